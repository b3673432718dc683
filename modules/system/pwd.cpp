// `pwd`: the database of users.
#include <pwd.h>

#include "eval/object/prelude.hpp"
#include "eval/object/sequences/struct_sequence.hpp"
#include "modules/system/accounts.hpp"

namespace skerry::py {
namespace {

New<> describe_user(Context& cx, const passwd& user) {
    const auto text = [&](const char* bytes) { return account_field(cx, bytes); };
    return pack_struct_sequence<passwd>(cx, text(user.pw_name), text(user.pw_passwd), user.pw_uid, user.pw_gid,
                                        text(user.pw_gecos), text(user.pw_dir), text(user.pw_shell));
}

New<> user_by_id(Context& cx, Value id) {
    return look_up_account<describe_user>(cx, getpwuid_r, id, "getpwuid(): uid");
}

New<> user_by_name(Context& cx, Value name) {
    return look_up_account<describe_user>(cx, getpwnam_r, name, "getpwnam(): name");
}

New<> all_users(Context& cx) { return list_accounts<describe_user>(cx, setpwent, getpwent_r, endpwent); }

void define_user(TypeBuilder& type) {
    define_struct_sequence(type, "pw_name pw_passwd pw_uid pw_gid pw_gecos pw_dir pw_shell");
}

void define_module(ModuleBuilder& module) {
    module.add_type<passwd>();
    module.function("getpwall()", all_users);
    module.function("getpwuid(uidobj, /)", user_by_id);
    module.function("getpwnam(name, /)", user_by_name);
}

const BuiltinType<passwd, StructSequence> user_type{"pwd.struct_passwd", type_for<Tuple>, define_user};
const BuiltinModule pwd_module{"pwd", define_module};

}  // namespace
}  // namespace skerry::py
