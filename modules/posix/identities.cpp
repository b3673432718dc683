// `posix`: the users and groups that the process acts as.
#include <grp.h>
#include <unistd.h>

#include <climits>

#include "eval/object/prelude.hpp"
#include "eval/vm/tasks/blocking.hpp"
#include "modules/support/ids.hpp"
#include "modules/support/paths.hpp"

namespace skerry::py {
namespace {

New<> list_of(Context& cx, const Vector<gid_t>& groups) {
    Ref<List> list = TRY(make<List>(cx));
    for (const gid_t group : groups) TRY(list->append(cx, Value::small(group)));
    return list;
}

New<> own_groups(Context& cx) {
    Vector<gid_t> groups;
    TRY(groups.resize(cx, getgroups(0, nullptr)));
    const Size count = TRY(number_from<getgroups>(cx, static_cast<int>(groups.size()), groups.data()));
    TRY(groups.resize(cx, count));
    return list_of(cx, groups);
}

Status set_groups(Context& cx, Value given) {
    Vector<gid_t> groups;
    TRY(for_each(cx, given, [&](const Ref<>& item) -> Status {
        const Id group = TRY(to_id(cx, item));
        return groups.push(cx, group);
    }));
    return effect_of<setgroups>(cx, groups.size(), groups.data());
}

// The database may be on a network. Given too little room, getgrouplist fails and sets `room` to what it needs.
Status fill_groups(Context& cx, Vector<gid_t>& groups, const char* user, Id first) {
    constexpr int first_room = 16;
    int room = first_room;
    while (true) {
        TRY(groups.resize(cx, room));
        int found = 0;
        run_aside(cx, [&] { found = getgrouplist(user, first, groups.data(), &room); });
        if (found >= 0) {
            groups.set_size(found);
            return ok;
        }
        if (room <= groups.size()) return raise_os_error(cx, ENOMEM);
    }
}

New<> groups_of_user(Context& cx, const char* user, Id first) {
    Vector<gid_t> groups;
    TRY(fill_groups(cx, groups, user, first));
    return list_of(cx, groups);
}

Status join_groups_of_user(Context& cx, const char* user, Id first) {
    Vector<gid_t> groups;
    TRY(fill_groups(cx, groups, user, first));
    return effect_of<setgroups>(cx, groups.size(), groups.data());
}

template <auto query>
New<> three_ids(Context& cx) {
    id_t real = 0;
    id_t effective = 0;
    id_t saved = 0;
    TRY(effect_of<query>(cx, &real, &effective, &saved));
    return pack(cx, real, effective, saved);
}

void define(ModuleBuilder& module) {
    SKERRY_CONSTANTS(module, NGROUPS_MAX);
    module.function("getuid()", [](Context&) { return getuid(); });
    module.function("geteuid()", [](Context&) { return geteuid(); });
    module.function("getgid()", [](Context&) { return getgid(); });
    module.function("getegid()", [](Context&) { return getegid(); });
    module.function("getresuid()", three_ids<getresuid>);
    module.function("getresgid()", three_ids<getresgid>);
    module.function("setuid(uid, /)", effect_of<setuid, Id>);
    module.function("seteuid(euid, /)", effect_of<seteuid, Id>);
    module.function("setgid(gid, /)", effect_of<setgid, Id>);
    module.function("setegid(egid, /)", effect_of<setegid, Id>);
    module.function("setreuid(ruid, euid, /)", effect_of<setreuid, Id, Id>);
    module.function("setregid(rgid, egid, /)", effect_of<setregid, Id, Id>);
    module.function("setresuid(ruid, euid, suid, /)", effect_of<setresuid, Id, Id, Id>);
    module.function("setresgid(rgid, egid, sgid, /)", effect_of<setresgid, Id, Id, Id>);
    module.function("getgroups()", own_groups);
    module.function("setgroups(groups, /)", set_groups);
    module.function("getgrouplist(user, group, /)", groups_of_user);
    module.function("initgroups(username, gid, /)", join_groups_of_user);
}

const BuiltinModule identities{"posix", define};

}  // namespace
}  // namespace skerry::py
