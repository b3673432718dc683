// `posix`: making, removing and renaming files, folders and links.
#include "modules/posix/files.hpp"

#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <climits>
#include <cstdio>

#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

// `create` is mkdirat or mkfifoat.
template <auto create>
Status make_file(Context& cx, const Path& path, int mode, BaseFolder folder) {
    const auto attempt = [&] { return create(base_descriptor(folder), path.c_str(), mode); };
    return file_action(cx, attempt, path.given);
}

Status make_node(Context& cx, const Path& path, int mode, dev_t device, BaseFolder folder) {
    const auto attempt = [&] { return mknodat(base_descriptor(folder), path.c_str(), mode, device); };
    return file_action(cx, attempt, path.given);
}

template <int flags>
Status remove_file(Context& cx, const Path& path, BaseFolder folder) {
    const auto attempt = [&] { return unlinkat(base_descriptor(folder), path.c_str(), flags); };
    return file_action(cx, attempt, path.given);
}

Status rename_file(Context& cx, const Path& from, const Path& to, BaseFolder from_folder, BaseFolder to_folder) {
    const auto attempt = [&] {
        return renameat(base_descriptor(from_folder), from.c_str(), base_descriptor(to_folder), to.c_str());
    };
    return file_action(cx, attempt, from.given, to.given);
}

Status make_hard_link(Context& cx, const Path& from, const Path& to, BaseFolder from_folder, BaseFolder to_folder,
                      bool follow) {
    // Given no folder, CPython calls link(2), which does not follow links on Linux.
    const bool has_folder = from_folder.given || to_folder.given;
    const int flags = follow && has_folder ? AT_SYMLINK_FOLLOW : 0;
    const auto attempt = [&] {
        return linkat(base_descriptor(from_folder), from.c_str(), base_descriptor(to_folder), to.c_str(), flags);
    };
    return file_action(cx, attempt, from.given, to.given);
}

Status make_symbolic_link(Context& cx, const Path& from, const Path& to, bool /*is_folder*/, BaseFolder folder) {
    const auto attempt = [&] { return symlinkat(from.c_str(), base_descriptor(folder), to.c_str()); };
    return file_action(cx, attempt, from.given, to.given);
}

New<> read_link(Context& cx, const Path& path, BaseFolder folder) {
    char target[PATH_MAX];
    const auto attempt = [&] { return readlinkat(base_descriptor(folder), path.c_str(), target, sizeof target); };
    const Size size = TRY(file_call(cx, attempt, path.given));
    return file_name_as(cx, path.wants_bytes, {target, target + size});
}

void define_files(ModuleBuilder& module) {
    module.constant("error", Value(type_for<OSError>));
    // `os` works out from these which functions take descriptors, `dir_fd` and `follow_symlinks`.
    module.add("_have_functions",
               pack(module.cx, "HAVE_FACCESSAT", "HAVE_FCHDIR", "HAVE_FCHOWN", "HAVE_FCHOWNAT", "HAVE_FPATHCONF",
                    "HAVE_FSTATVFS", "HAVE_FTRUNCATE", "HAVE_LCHOWN", "HAVE_FCHMOD", "HAVE_FCHMODAT", "HAVE_FDOPENDIR",
                    "HAVE_FEXECVE", "HAVE_FSTATAT", "HAVE_FUTIMENS", "HAVE_LINKAT", "HAVE_LSTAT", "HAVE_MKDIRAT",
                    "HAVE_MKFIFOAT", "HAVE_MKNODAT", "HAVE_OPENAT", "HAVE_READLINKAT", "HAVE_RENAMEAT",
                    "HAVE_SYMLINKAT", "HAVE_UNLINKAT", "HAVE_UTIMENSAT"));
    SKERRY_CONSTANTS(module, TMP_MAX);
    module.function("fspath(path)", file_system_path);
    module.function("mkdir(path, mode=0o777, *, dir_fd=None)", make_file<mkdirat>);
    module.function("mkfifo(path, mode=0o666, *, dir_fd=None)", make_file<mkfifoat>);
    module.function("mknod(path, mode=0o600, device=0, *, dir_fd=None)", make_node);
    module.function("rmdir(path, *, dir_fd=None)", remove_file<AT_REMOVEDIR>);
    module.function("unlink(path, *, dir_fd=None)", remove_file<0>);
    module.function("rename(src, dst, *, src_dir_fd=None, dst_dir_fd=None)", rename_file);
    module.function("remove(path, *, dir_fd=None)", remove_file<0>);
    module.function("replace(src, dst, *, src_dir_fd=None, dst_dir_fd=None)", rename_file);
    module.function("link(src, dst, *, src_dir_fd=None, dst_dir_fd=None, follow_symlinks=True)", make_hard_link);
    module.function("symlink(src, dst, target_is_directory=False, *, dir_fd=None)", make_symbolic_link);
    module.function("readlink(path, *, dir_fd=None)", read_link);
    module.function("major(device, /)", [](Context&, dev_t device) { return major(device); });
    module.function("minor(device, /)", [](Context&, dev_t device) { return minor(device); });
    module.function("makedev(major, minor, /)", [](Context&, int high, int low) { return makedev(high, low); });
}

const BuiltinModule files{"posix", define_files};

}  // namespace

Status Parameter<BaseFolder>::load(const Argument& argument) {
    if (argument.omitted()) return ok;
    if (!has_index(argument.value))
        return raise<TypeError>(argument.cx, "argument should be integer or None, not {}", type_name(argument.value));
    Parameter<int> number;
    TRY(number.load(argument));
    return hold(BaseFolder{{number.get(), true}});
}

}  // namespace skerry::py
