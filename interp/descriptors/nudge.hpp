// Getting a thread out of a system call. A signal is the only way to do that which takes no descriptor.
//
// SIGURG is used because it is ignored by default, debuggers pass it on, and a spurious one means nothing. Signals are
// the host's, so there are no nudges until a program has asked to handle signals.
#pragma once

#include <pthread.h>

#include <csignal>

#include "interp/clock.hpp"

namespace skerry::interp {

inline constexpr int nudge_signal = SIGURG;

// Installs a handler that does nothing, unless there is one: any handler serves.
void allow_nudges();
bool may_nudge();
// Installs that handler in place of any other. An ignored signal would interrupt nothing.
int ignore_nudges();

// Makes the thread's system call fail with EINTR, if it is in one. Only if `may_nudge()`.
void nudge(pthread_t thread);
// For a handler, to tell these from the signals that are meant for it.
bool is_nudge(const siginfo_t& signal);

// While it lives, a system call of this thread's that blocks comes back within `period`, with EINTR or with a short
// count. It is for the calls that have no flag for not waiting.
class CallLimit {
public:
    explicit CallLimit(Duration period = 2 * millisecond);
    CallLimit(const CallLimit&) = delete;
    CallLimit& operator=(const CallLimit&) = delete;
    ~CallLimit();  // keeps errno

    // False if there are no nudges, or the system had no timer left.
    [[nodiscard]] bool holds() const { return has_timer_; }

private:
    timer_t timer_{};
    bool has_timer_ = false;
    sigset_t earlier_mask_{};
};

}  // namespace skerry::interp
