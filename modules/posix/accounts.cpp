// `pwd` and `grp`. The databases may be on a network, so they are read aside.
#include <grp.h>
#include <pwd.h>

#include "eval/object/codecs/codecs.hpp"
#include "eval/object/prelude.hpp"
#include "eval/object/sequences/struct_sequence.hpp"
#include "eval/vm/tasks/blocking.hpp"
#include "modules/support/paths.hpp"

namespace skerry::py {
namespace {

New<> describe(Context& cx, const passwd& user) {
    const auto text = [&](const char* bytes) { return decode_file_name(cx, bytes != nullptr ? bytes : ""); };
    return pack_struct_sequence<passwd>(cx, text(user.pw_name), text(user.pw_passwd), user.pw_uid, user.pw_gid,
                                        text(user.pw_gecos), text(user.pw_dir), text(user.pw_shell));
}

New<> describe(Context& cx, const group& entry) {
    const Ref<List> members = TRY(make<List>(cx));
    for (char** member = entry.gr_mem; *member != nullptr; ++member)
        TRY(members->append(cx, TRY(decode_file_name(cx, *member))));
    return pack_struct_sequence<group>(cx, decode_file_name(cx, entry.gr_name),
                                       decode_file_name(cx, entry.gr_passwd != nullptr ? entry.gr_passwd : ""),
                                       entry.gr_gid, members);
}

template <class Key, class Entry>
New<> look_up(Context& cx, int (*find)(Key, Entry*, char*, std::size_t, Entry**), Value given, const char* missing) {
    Ref<Bytes> name;
    Key key{};
    if constexpr (std::is_pointer_v<Key>) {
        if (!is<Str>(given)) return raise<TypeError>(cx, "a name must be str, not {}", type_name(given));
        key = (name = TRY(path_as_bytes(cx, given)))->data;
    } else {
        const Size number = TRY(to_clamped_size(cx, given));
        key = std::in_range<Key>(number) ? static_cast<Key>(number) : ~Key{};
    }
    Entry entry{}, *found = nullptr;
    Vector<char> room;
    for (int error = ERANGE; error == ERANGE;) {
        TRY(room.resize(cx, room.size() * 2 + 4096));
        run_aside(cx, [&] { error = find(key, &entry, room.data(), room.size(), &found); });
    }
    return found != nullptr ? describe(cx, entry) : raise<KeyError>(cx, "{} not found: {}", missing, Repr{given});
}

void define_users(ModuleBuilder& module) {
    module.add_type<passwd>();
    module.function("getpwuid(uidobj, /)",
                    [](Context& cx, Value id) { return look_up(cx, getpwuid_r, id, "getpwuid(): uid"); });
    module.function("getpwnam(name, /)",
                    [](Context& cx, Value name) { return look_up(cx, getpwnam_r, name, "getpwnam(): name"); });
}

void define_groups(ModuleBuilder& module) {
    module.add_type<group>();
    module.function("getgrgid(id)",
                    [](Context& cx, Value id) { return look_up(cx, getgrgid_r, id, "getgrgid(): gid"); });
    module.function("getgrnam(name)",
                    [](Context& cx, Value name) { return look_up(cx, getgrnam_r, name, "getgrnam(): name"); });
}

const BuiltinType<passwd, StructSequence> user_type{
    "pwd.struct_passwd", type_for<Tuple>, [](TypeBuilder& type) {
        define_struct_sequence(type, "pw_name pw_passwd pw_uid pw_gid pw_gecos pw_dir pw_shell");
    }};
const BuiltinType<group, StructSequence> group_type{"grp.struct_group", type_for<Tuple>, [](TypeBuilder& type) {
                                                        define_struct_sequence(type, "gr_name gr_passwd gr_gid gr_mem");
                                                    }};
const BuiltinModule users_module{"pwd", define_users};
const BuiltinModule groups_module{"grp", define_groups};

}  // namespace
}  // namespace skerry::py
