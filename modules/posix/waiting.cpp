// `posix`: waiting for child processes, which parks only the task, and reading their statuses.
#include <poll.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "eval/object/prelude.hpp"
#include "eval/object/struct_sequence.hpp"
#include "eval/vm/blocking.hpp"
#include "modules/paths.hpp"
#include "modules/posix/usage.hpp"

namespace skerry::py {
namespace {

int open_process(int process, unsigned flags) { return static_cast<int>(syscall(SYS_pidfd_open, process, flags)); }

// `reap(options)` gives a process, or zero. `ending` is positive if only the end of that process is awaited.
template <class Reap>
Result<Size> wait_until_reaped(Context& cx, int ending, int options, Reap reap) {
    // A process's descriptor becomes readable when it ends. Without one, look again now and then.
    while (true) {
        const Size found = TRY(system_call(cx, [&] { return reap(options | WNOHANG); }));
        if (found != 0 || (options & WNOHANG) != 0) return found;
        const int watch = ending > 0 ? open_process(std::exchange(ending, 0), 0) : -1;
        const bool failed = watch >= 0 ? wait_for_descriptor(cx, watch, POLLIN).failed()
                                       : sleep_until(cx, interp::now() + interp::millisecond).failed();
        if (watch >= 0) close(watch);
        if (failed) return Raised{};
    }
}

template <bool with_usage>
New<> wait_for_child(Context& cx, int process, int options) {
    int status = 0;
    rusage used{};
    const Size found = TRY(wait_until_reaped(cx, options == 0 ? process : 0, options,
                                             [&](int how) { return wait4(process, &status, how, &used); }));
    return with_usage ? pack(cx, found, status, describe_usage(cx, used)) : pack(cx, found, status);
}

New<> wait_for_change(Context& cx, int kind, int id, int options) {
    siginfo_t change{};
    const auto reap = [&](int how) {
        return waitid(static_cast<idtype_t>(kind), id, &change, how) == 0 ? change.si_pid : -1;
    };
    const int ending = kind == P_PID && (options & ~WNOWAIT) == WEXITED ? id : 0;
    if (TRY(wait_until_reaped(cx, ending, options, reap)) == 0) return none;
    return pack_struct_sequence<siginfo_t>(cx, change.si_pid, change.si_uid, change.si_signo, change.si_status,
                                           change.si_code);
}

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
    module.function("waitstatus_to_exitcode(status)", [](Context& cx, int status) -> Result<int> {
        if (!WIFEXITED(status) && !WIFSIGNALED(status)) return raise<ValueError>(cx, "unknown wait status: {}", status);
        return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
    });
    module.guarded(true);
    module.function("wait()", [](Context& cx) { return wait_for_child<false>(cx, -1, 0); });
    module.function("waitpid(pid, options, /)", wait_for_child<false>);
    module.function("wait3(options)", [](Context& cx, int options) { return wait_for_child<true>(cx, -1, options); });
    module.function("wait4(pid, options)", wait_for_child<true>);
    module.function("waitid(idtype, id, options, /)", wait_for_change);
    module.function("pidfd_open(pid, flags=0)", number_from<open_process, int, unsigned>);
}

const BuiltinType<siginfo_t, StructSequence> change_type{
    "posix.waitid_result", type_for<Tuple>,
    [](TypeBuilder& type) { define_struct_sequence(type, "si_pid si_uid si_signo si_status si_code"); }};
const BuiltinModule waiting{"posix", define};

}  // namespace
}  // namespace skerry::py
