// `_posixsubprocess`: starts a program in a child, for `subprocess`.
#include <unistd.h>

#include <climits>

#include "eval/object/prelude.hpp"
#include "modules/support/child_process.hpp"
#include "modules/support/ids.hpp"
#include "modules/support/integers.hpp"
#include "modules/support/paths.hpp"

namespace skerry::py {
namespace {

// The places of the arguments that `subprocess` passes to fork_exec in Python 3.11.
namespace place {
enum : std::uint8_t {
    arguments,
    programs,
    closes_others,
    kept,
    folder,
    environment,
    child_input,
    parent_input,
    parent_output,
    child_output,
    parent_errors,
    child_errors,
    parent_report,
    child_report,
    restores_signals,
    new_session,
    process_group,
    group,
    extra_groups,
    user,
    umask,
    before_exec,
    allows_vfork,
    count
};
}  // namespace place

Status read_descriptors(Context& cx, ChildPlan& plan, Values given) {
    plan.streams[STDIN_FILENO] = TRY(to_integer<int>(cx, given[place::child_input]));
    plan.streams[STDOUT_FILENO] = TRY(to_integer<int>(cx, given[place::child_output]));
    plan.streams[STDERR_FILENO] = TRY(to_integer<int>(cx, given[place::child_errors]));
    plan.report = TRY(to_integer<int>(cx, given[place::child_report]));
    plan.closes_others = TRY(is_true(cx, given[place::closes_others]));
    return for_each(cx, given[place::kept], [&](const Ref<>& item) -> Status {
        const Size descriptor = item.is_small() ? item.as_small() : -1;
        const int previous = plan.kept.empty() ? -1 : plan.kept.back();
        if (descriptor <= previous || descriptor >= INT_MAX)
            return raise<ValueError>(cx, "bad value(s) in fds_to_keep");
        plan.kept.push_back(static_cast<int>(descriptor));
        return ok;
    });
}

Result<std::vector<gid_t>> read_groups(Context& cx, Value given) {
    std::vector<gid_t> groups;
    TRY(for_each(cx, given, [&](const Ref<>& item) -> Status {
        if (groups.size() == NGROUPS_MAX) return raise<ValueError>(cx, "too many groups");
        if (!is_int(item)) return raise<TypeError>(cx, "groups must be integers");
        Result<Id> group = to_id(cx, item);
        if (group.failed() && catch_error<OverflowError>(cx)) return raise<ValueError>(cx, "invalid group id");
        groups.push_back(TRY(group));
        return ok;
    }));
    return groups;
}

Status read_identity(Context& cx, ChildPlan& plan, Values given) {
    if (!given[place::extra_groups].is_none()) plan.extra_groups = TRY(read_groups(cx, given[place::extra_groups]));
    if (!given[place::group].is_none()) plan.group = TRY(to_id(cx, given[place::group])).number;
    if (!given[place::user].is_none()) plan.user = TRY(to_id(cx, given[place::user])).number;
    return ok;
}

bool is_function_of_os(Value function, std::string_view name) {
    const NativeFunction* native = cast<NativeFunction>(function);
    if (native == nullptr || native->spec->module == nullptr) return false;
    return native->spec->module->equals("posix") && native->spec->name->equals(name);
}

// The child can run no Python code, but the two functions that programs mostly give need none.
Status read_function_before_exec(Context& cx, ChildPlan& plan, Value function) {
    if (is_function_of_os(function, "setsid")) {
        plan.starts_session = true;
    } else if (is_function_of_os(function, "setpgrp")) {
        plan.process_group = 0;
    } else if (!function.is_none()) {
        return raise<NotImplementedError>(
            cx, "a preexec_fn other than os.setsid or os.setpgrp needs fork, which Skerry does not have");
    }
    return ok;
}

Status read_command(Context& cx, ChildPlan& plan, Values given) {
    TRY(plan.arguments.fill(cx, given[place::arguments]));
    TRY(plan.programs.fill(cx, given[place::programs]));
    const Value environment = given[place::environment];
    if (environment.is_none()) return plan.variables.fill_from_environment(cx);
    return plan.variables.fill(cx, environment);
}

Result<int> start_process(Context& cx, Values given) {
    if (given.size() != place::count)
        return raise<TypeError>(cx, "fork_exec expected {} arguments, got {}", int{place::count}, given.size());
    ChildPlan plan;
    TRY(read_descriptors(cx, plan, given));
    TRY(read_identity(cx, plan, given));
    plan.umask = TRY(to_integer<int>(cx, given[place::umask]));
    plan.restores_signals = TRY(is_true(cx, given[place::restores_signals]));
    plan.allows_vfork = TRY(is_true(cx, given[place::allows_vfork]));
    plan.starts_session = TRY(is_true(cx, given[place::new_session]));
    plan.process_group = TRY(to_integer<int>(cx, given[place::process_group]));
    TRY(read_function_before_exec(cx, plan, given[place::before_exec]));
    Ref<Bytes> folder;
    if (!given[place::folder].is_none()) {
        folder = TRY(path_as_bytes(cx, given[place::folder]));
        plan.folder = folder->data;
    }
    TRY(read_command(cx, plan, given));
    return start_child_process(cx, plan);
}

void define_module(ModuleBuilder& module) { module.function("fork_exec(*args)", start_process); }

const BuiltinModule subprocess_module{"_posixsubprocess", define_module};

}  // namespace
}  // namespace skerry::py
