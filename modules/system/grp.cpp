// `grp`: the database of groups.
#include <grp.h>

#include "eval/object/prelude.hpp"
#include "eval/object/sequences/struct_sequence.hpp"
#include "modules/system/accounts.hpp"

namespace skerry::py {
namespace {

New<> describe_group(Context& cx, const group& entry) {
    const Ref<List> members = TRY(make<List>(cx));
    for (char** member = entry.gr_mem; *member != nullptr; ++member) {
        const Ref<Str> name = TRY(account_field(cx, *member));
        TRY(members->append(cx, name));
    }
    return pack_struct_sequence<group>(cx, account_field(cx, entry.gr_name), account_field(cx, entry.gr_passwd),
                                       entry.gr_gid, members);
}

New<> group_by_id(Context& cx, Value id) {
    return look_up_account<describe_group>(cx, getgrgid_r, id, "getgrgid(): gid");
}

New<> group_by_name(Context& cx, Value name) {
    return look_up_account<describe_group>(cx, getgrnam_r, name, "getgrnam(): name");
}

New<> all_groups(Context& cx) { return list_accounts<describe_group>(cx, setgrent, getgrent_r, endgrent); }

void define_group(TypeBuilder& type) { define_struct_sequence(type, "gr_name gr_passwd gr_gid gr_mem"); }

void define_module(ModuleBuilder& module) {
    module.add_type<group>();
    module.function("getgrall()", all_groups);
    module.function("getgrgid(id)", group_by_id);
    module.function("getgrnam(name)", group_by_name);
}

const BuiltinType<group, StructSequence> group_type{"grp.struct_group", type_for<Tuple>, define_group};
const BuiltinModule grp_module{"grp", define_module};

}  // namespace
}  // namespace skerry::py
