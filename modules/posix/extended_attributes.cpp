// `posix`: the extended attributes of files, which `shutil.copy2` preserves.
#include <linux/limits.h>
#include <sys/xattr.h>

#include "eval/object/codecs/codecs.hpp"
#include "eval/object/prelude.hpp"
#include "modules/support/file_calls.hpp"

namespace skerry::py {
namespace {

// Each call comes in three forms: for a descriptor, for a path, and for a link itself.
template <auto on_descriptor, auto on_path, auto on_link, class... Arguments>
Result<Size> perform(Context& cx, const PathOrDescriptor& path, bool follow, Arguments... arguments) {
    if (path.is_descriptor() && !follow) return raise<ValueError>(cx, "cannot use fd and follow_symlinks together");
    const auto attempt = [&]() -> Size {
        if (path.is_descriptor()) return on_descriptor(path.descriptor, arguments...);
        if (follow) return on_path(path.c_str(), arguments...);
        return on_link(path.c_str(), arguments...);
    };
    return file_call(cx, attempt, path.given);
}

New<> get(Context& cx, const PathOrDescriptor& path, const Path& name, bool follow) {
    const Ref<Bytes> room = TRY(allocate_bytes(cx, XATTR_SIZE_MAX));
    const Size size =
        TRY((perform<fgetxattr, getxattr, lgetxattr>(cx, path, follow, name.c_str(), room->data, XATTR_SIZE_MAX)));
    return make_bytes(cx, room->view().substr(0, size));
}

Status set(Context& cx, const PathOrDescriptor& path, const Path& name, const Buffer& value, int flags, bool follow) {
    TRY((perform<fsetxattr, setxattr, lsetxattr>(cx, path, follow, name.c_str(), value.data(), value.size(), flags)));
    return ok;
}

Status remove(Context& cx, const PathOrDescriptor& path, const Path& name, bool follow) {
    TRY((perform<fremovexattr, removexattr, lremovexattr>(cx, path, follow, name.c_str())));
    return ok;
}

New<> list(Context& cx, const PathOrDescriptor& path, bool follow) {
    const Ref<Bytes> room = TRY(allocate_bytes(cx, XATTR_LIST_MAX));
    const Size size = TRY((perform<flistxattr, listxattr, llistxattr>(cx, path, follow, room->data, XATTR_LIST_MAX)));
    Ref<List> names = TRY(make<List>(cx));
    // A zero byte ends each name.
    for (const char* next = room->data; next < room->data + size; next += std::strlen(next) + 1) {
        const Ref<Str> name = TRY(decode_file_name(cx, next));
        TRY(names->append(cx, name));
    }
    return names;
}

void define(ModuleBuilder& module) {
    SKERRY_CONSTANTS(module, XATTR_CREATE, XATTR_REPLACE, XATTR_SIZE_MAX);
    module.function("getxattr(path, attribute, *, follow_symlinks=True)", get);
    module.function("setxattr(path, attribute, value, flags=0, *, follow_symlinks=True)", set);
    module.function("removexattr(path, attribute, *, follow_symlinks=True)", remove);
    module.function("listxattr(path=None, *, follow_symlinks=True)", list);
}

const BuiltinModule extended_attributes{"posix", define};

}  // namespace
}  // namespace skerry::py
