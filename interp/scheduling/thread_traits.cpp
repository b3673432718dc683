#include "interp/scheduling/thread_traits.hpp"

#include <pthread.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cfenv>
#include <clocale>
#include <cstring>

#include "interp/clock.hpp"

namespace skerry::interp {
namespace {

// A thread's CPU clock cannot be set back. Beside this much work, making a new thread costs little.
constexpr Duration most_cpu_time_passed_on = 5 * millisecond;

// IOPRIO_WHO_PROCESS. Some versions of <linux/ioprio.h> name a parameter `class`, and so are not C++.
constexpr int io_priority_of_thread = 1;

// To the calls that schedule, this id means the calling thread, and not its process.
constexpr int caller = 0;

bool has_pending_signal() {
    sigset_t pending = {};
    const sigset_t no_signals = {};
    sigpending(&pending);
    return std::memcmp(&pending, &no_signals, sizeof pending) != 0;
}

}  // namespace

// A call that the system refuses leaves the same value for every thread.
ThreadTraits ThreadTraits::of_this_thread() {
    ThreadTraits traits;
    traits.niceness_ = getpriority(PRIO_PROCESS, caller);
    traits.policy_ = sched_getscheduler(caller);
    if (traits.policy_ != SCHED_OTHER) {
        sched_param parameters = {};
        sched_getparam(caller, &parameters);
        traits.real_time_priority_ = parameters.sched_priority;
    }
    traits.io_priority_ = syscall(SYS_ioprio_get, io_priority_of_thread, caller);
    traits.rounding_ = std::fegetround();
    prctl(PR_GET_NAME, traits.name_.data());
    sched_getaffinity(caller, sizeof traits.cores_, &traits.cores_);
    pthread_sigmask(SIG_BLOCK, nullptr, &traits.blocked_signals_);
    return traits;
}

bool ThreadTraits::acts_like(const ThreadTraits& other) const {
    return niceness_ == other.niceness_ && policy_ == other.policy_ &&
           real_time_priority_ == other.real_time_priority_ && io_priority_ == other.io_priority_ &&
           rounding_ == other.rounding_ && CPU_EQUAL(&cores_, &other.cores_) &&
           std::memcmp(&blocked_signals_, &other.blocked_signals_, sizeof blocked_signals_) == 0;
}

// A new thread inherits no locale of its own, no pending signal and no CPU time.
bool ThreadTraits::is_thread_as_new() const {
    return thread_cpu_time() < most_cpu_time_passed_on && uselocale(nullptr) == LC_GLOBAL_LOCALE &&
           !has_pending_signal() && of_this_thread() == *this;
}

}  // namespace skerry::interp
