// `posix`: waiting for child processes, which parks only the task, and reading their statuses.
#include <poll.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "eval/object/prelude.hpp"
#include "eval/object/sequences/struct_sequence.hpp"
#include "eval/vm/tasks/blocking.hpp"
#include "interp/descriptors/nudge.hpp"
#include "interp/scheduling/worker.hpp"
#include "modules/support/owned_descriptor.hpp"
#include "modules/support/paths.hpp"
#include "modules/system/resource.hpp"

namespace skerry::py {
namespace {

int open_process(int process, unsigned flags) { return static_cast<int>(syscall(SYS_pidfd_open, process, flags)); }

constexpr interp::Duration look_for_interrupts_every = 50 * interp::millisecond;

// As waitid(2) names them.
struct Children {
    idtype_t kind;
    id_t id;
    int changes;
};

// From the arguments of waitpid(2), whose WUNTRACED is waitid's WSTOPPED.
Children children_for(int process, int options) {
    const int changes = options | WEXITED;
    if (process > 0) return {P_PID, static_cast<id_t>(process), changes};
    if (process == -1) return {P_ALL, 0, changes};
    if (process == 0) return {P_PGID, static_cast<id_t>(getpgrp()), changes};
    return {P_PGID, -static_cast<id_t>(process), changes};
}

// For a thread with no other task. It reaps nothing. False if it could not wait.
bool wait_in_kernel(Context& cx, const Children& children) {
    const std::uint32_t accepted = accepted_interrupts(cx);
    const WithoutGil released(cx, true);
    const interp::CallLimit limit(look_for_interrupts_every);
    if (!limit.holds()) return false;
    siginfo_t change{};
    while ((cx.task->pending() & accepted) == 0) {
        if (waitid(children.kind, children.id, &change, children.changes | WNOWAIT) == 0) break;
        if (errno != EINTR) return errno == ECHILD;
    }
    return true;
}

// Until one of them may have changed.
Status wait_for_children(Context& cx, const Children& children) {
    const interp::Worker& worker = cx.task->worker();
    const bool awaits_one_end = children.kind == P_PID && (children.changes & ~WNOWAIT) == WEXITED;
    const bool may_keep_thread = worker.runs_one_task() && !(worker.is_carried() && awaits_one_end);
    if (may_keep_thread && wait_in_kernel(cx, children)) return answer_interrupts_at_wait(cx);
    // A process's descriptor becomes readable when it ends. Without one, look again now and then.
    const OwnedDescriptor watch(awaits_one_end ? open_process(static_cast<int>(children.id), 0) : -1);
    if (watch.number < 0) return sleep_until(cx, interp::now() + interp::millisecond);
    TRY(wait_for_descriptor(cx, watch.number, POLLIN));
    return ok;
}

// `reap(options)` gives a process, or zero.
template <class Reap>
Result<Size> wait_until_reaped(Context& cx, const Children& children, int options, Reap reap) {
    while (true) {
        const Size found = TRY(system_call(cx, [&] { return reap(options | WNOHANG); }));
        if (found != 0 || (options & WNOHANG) != 0) return found;
        TRY(wait_for_children(cx, children));
    }
}

template <bool with_usage>
New<> wait_for_child(Context& cx, int process, int options) {
    int status = 0;
    rusage used{};
    const auto reap = [&](int how) { return wait4(process, &status, how, &used); };
    const Size found = TRY(wait_until_reaped(cx, children_for(process, options), options, reap));
    if (with_usage) return pack(cx, found, status, describe_usage(cx, used));
    return pack(cx, found, status);
}

New<> wait_for_change(Context& cx, int kind, int id, int options) {
    siginfo_t change{};
    const auto reap = [&](int how) {
        if (waitid(static_cast<idtype_t>(kind), id, &change, how) != 0) return -1;
        return change.si_pid;
    };
    const Children children{static_cast<idtype_t>(kind), static_cast<id_t>(id), options};
    const Size found = TRY(wait_until_reaped(cx, children, options, reap));
    if (found == 0) return none;
    return pack_struct_sequence<siginfo_t>(cx, change.si_pid, change.si_uid, change.si_signo, change.si_status,
                                           change.si_code);
}

Result<int> exit_code(Context& cx, int status) {
    if (WIFEXITED(status)) return WEXITSTATUS(status);
    if (WIFSIGNALED(status)) return -WTERMSIG(status);
    if (WIFSTOPPED(status)) return raise<ValueError>(cx, "process stopped by delivery of signal {}", WSTOPSIG(status));
    return raise<ValueError>(cx, "unknown wait status: {}", status);
}

void define_change(TypeBuilder& type) { define_struct_sequence(type, "si_pid si_uid si_signo si_status si_code"); }

void define(ModuleBuilder& module) {
    module.add_type<siginfo_t>();
    SKERRY_CONSTANTS(module, WNOHANG, WUNTRACED, WCONTINUED, WEXITED, WSTOPPED, WNOWAIT, P_ALL, P_PID, P_PGID, P_PIDFD,
                     CLD_EXITED, CLD_KILLED, CLD_DUMPED, CLD_TRAPPED, CLD_STOPPED, CLD_CONTINUED);
    module.function("WCOREDUMP(status, /)", [](Context&, int status) { return WCOREDUMP(status) != 0; });
    module.function("WIFEXITED(status)", [](Context&, int status) { return WIFEXITED(status); });
    module.function("WIFSIGNALED(status)", [](Context&, int status) { return WIFSIGNALED(status); });
    module.function("WIFSTOPPED(status)", [](Context&, int status) { return WIFSTOPPED(status); });
    module.function("WIFCONTINUED(status)", [](Context&, int status) { return WIFCONTINUED(status); });
    module.function("WEXITSTATUS(status)", [](Context&, int status) { return WEXITSTATUS(status); });
    module.function("WTERMSIG(status)", [](Context&, int status) { return WTERMSIG(status); });
    module.function("WSTOPSIG(status)", [](Context&, int status) { return WSTOPSIG(status); });
    module.function("waitstatus_to_exitcode(status)", exit_code);
    module.function("wait()", [](Context& cx) { return wait_for_child<false>(cx, -1, 0); });
    module.function("waitpid(pid, options, /)", wait_for_child<false>);
    module.function("wait3(options)", [](Context& cx, int options) { return wait_for_child<true>(cx, -1, options); });
    module.function("wait4(pid, options)", wait_for_child<true>);
    module.function("waitid(idtype, id, options, /)", wait_for_change);
    module.function("pidfd_open(pid, flags=0)", number_from<open_process, int, unsigned>);
}

const BuiltinType<siginfo_t, StructSequence> change_type{"posix.waitid_result", type_for<Tuple>, define_change};
const BuiltinModule waiting{"posix", define};

}  // namespace
}  // namespace skerry::py
