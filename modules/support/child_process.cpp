// What runs in the child shares the parent's memory, so it writes to nothing but its own stack and errno.
#include "modules/support/child_process.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <charconv>
#include <climits>

#include "eval/object/prelude.hpp"
#include "eval/vm/tasks/blocking.hpp"
#include "interp/scheduling/blocked_signals.hpp"

namespace skerry::py {
namespace {

constexpr int stream_count = 3;

// Each step gives false if it failed, and leaves the reason in errno.

bool set_streams(std::array<int, stream_count> sources) {
    // A source that is itself a standard stream could be replaced before its turn.
    for (int target = 0; target < stream_count; ++target) {
        int& source = sources[target];
        if (source < 0 || source >= stream_count || source == target) continue;
        source = fcntl(source, F_DUPFD_CLOEXEC, stream_count);
        if (source < 0) return false;
    }
    for (int target = 0; target < stream_count; ++target) {
        const int source = sources[target];
        if (source < 0) continue;
        const int result = source == target ? fcntl(target, F_SETFD, 0) : dup2(source, target);
        if (result < 0) return false;
    }
    return true;
}

bool hand_on_descriptors(const ChildPlan& plan) {
    for (const int descriptor : plan.kept) {
        if (descriptor != plan.report && fcntl(descriptor, F_SETFD, 0) != 0) return false;
    }
    return true;
}

// Kernels before 5.9 have no close_range.
void close_between(int first, int last) {
    if (first > last || close_range(first, last, 0) == 0) return;
    const Size end = smaller(last, sysconf(_SC_OPEN_MAX));
    for (Size descriptor = first; descriptor <= end; ++descriptor) close(static_cast<int>(descriptor));
}

void close_all_but(const std::vector<int>& kept) {
    int next = stream_count;
    for (const int descriptor : kept) {
        close_between(next, descriptor - 1);
        next = std::max(next, descriptor + 1);
    }
    close_between(next, INT_MAX);
}

// The C library's own functions would try to make the parent's threads follow.
bool change_identity(const ChildPlan& plan) {
    if (plan.extra_groups && syscall(SYS_setgroups, plan.extra_groups->size(), plan.extra_groups->data()) != 0)
        return false;
    if (plan.group && syscall(SYS_setregid, *plan.group, *plan.group) != 0) return false;
    return !plan.user || syscall(SYS_setreuid, *plan.user, *plan.user) == 0;
}

// None of the parent's handlers may run here, so they are removed before any signal is let in.
void reset_signals(const ChildPlan& plan, const sigset_t& mask) {
    const struct sigaction default_action {};
    for (int number = 1; number < NSIG; ++number) {
        struct sigaction current {};
        if (sigaction(number, nullptr, &current) != 0 || current.sa_handler == SIG_DFL) continue;
        const bool is_restored = plan.restores_signals && (number == SIGPIPE || number == SIGXFSZ);
        if (current.sa_handler != SIG_IGN || is_restored) sigaction(number, &default_action, nullptr);
    }
    pthread_sigmask(SIG_SETMASK, &mask, nullptr);
}

bool prepare(const ChildPlan& plan) {
    if (!hand_on_descriptors(plan) || !set_streams(plan.streams)) return false;
    if (plan.folder != nullptr && chdir(plan.folder) != 0) return false;
    if (plan.umask >= 0) umask(plan.umask);
    if (plan.starts_session && setsid() < 0) return false;
    if (plan.process_group >= 0 && setpgid(0, plan.process_group) != 0) return false;
    if (plan.closes_others) close_all_but(plan.kept);
    return change_identity(plan);
}

// Gives the first error that says more than "not here", or else the last.
int try_programs(const ChildPlan& plan) {
    int error = ENOENT;
    for (Size index = 0; index < plan.programs.size(); ++index) {
        execve(plan.programs.data()[index], plan.arguments.data(), plan.variables.data());
        if (error == ENOENT || error == ENOTDIR) error = errno;
    }
    return error;
}

void report_failure(int descriptor, int error, bool is_before_exec) {
    constexpr int hexadecimal = 16;
    char digits[sizeof error * 2];
    char* const end = std::to_chars(digits, std::end(digits), error, hexadecimal).ptr;
    const std::string_view parts[] = {"OSError:", {digits, end}, is_before_exec ? ":noexec" : ":"};
    for (const std::string_view part : parts) {
        if (write(descriptor, part.data(), part.size()) < 0) return;
    }
}

[[noreturn, gnu::noinline]] void run_child(const ChildPlan& plan, const sigset_t& mask) {
    if (prepare(plan)) {
        reset_signals(plan, mask);
        report_failure(plan.report, try_programs(plan), false);
    } else {
        report_failure(plan.report, errno, true);
    }
    // The sanitizers replace `_exit`, and would wind up what is the parent's.
    while (true) syscall(SYS_exit_group, status_of_failed_start);
}

// A child that becomes another user gets a copy of the memory. With the memory shared, that user could stop the
// child and so hold up this thread, and the kernel would mark this process as one that may not dump core.
[[gnu::noinline]] pid_t create_child(const ChildPlan& plan, const sigset_t& mask) {
    const bool changes_identity = plan.user || plan.group || plan.extra_groups;
    const pid_t child = changes_identity || !plan.allows_vfork ? fork() : vfork();
    if (child == 0) run_child(plan, mask);
    return child;
}

}  // namespace

Result<pid_t> start_child_process(Context& cx, const ChildPlan& plan) {
    pid_t child = -1;
    int error = 0;
    {
        const WithoutGil released(cx);
        const interp::BlockedSignals blocked;
        child = create_child(plan, blocked.earlier_mask());
        error = errno;
    }
    if (child < 0) return raise_os_error(cx, error);
    return child;
}

}  // namespace skerry::py
