// The system gives a signal to any thread, and interrupts only that one's system call. Skerry's own waits are woken in
// another way, but C code that waits can be reached in no other. So while the task that takes signals is in such code,
// they are sent on to the thread that runs it.
#pragma once

#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>

namespace skerry::py {

// Brings signals to the thread that makes it, while it lives.
class SignalRoute {
public:
    SignalRoute() : outer_(wanted_.load(std::memory_order_relaxed)) {
        static constinit thread_local pid_t own = 0;
        if (own == 0) own = gettid();
        wanted_.store(own, std::memory_order_relaxed);
    }
    SignalRoute(const SignalRoute&) = delete;
    SignalRoute& operator=(const SignalRoute&) = delete;
    ~SignalRoute() { wanted_.store(outer_, std::memory_order_relaxed); }

    // For the handler. True if it will hear of the signal again, on that thread. If the route has ended by then, the
    // signal is only handled there and not here.
    static bool send_on(int number) {
        const pid_t thread = wanted_.load(std::memory_order_relaxed);
        if (thread == 0) return false;
        if (thread == gettid()) {
            has_arrived_.store(true, std::memory_order_relaxed);
            return false;
        }
        const int saved = errno;
        const bool is_sent = tgkill(getpid(), thread, number) == 0;
        errno = saved;
        return is_sent;
    }
    // Whether a signal has come by a route since this was last asked.
    static bool take_arrival() { return has_arrived_.load(std::memory_order_relaxed) && has_arrived_.exchange(false); }

private:
    // Signals belong to the process. Only one task takes them, so there is one writer at a time.
    static inline constinit std::atomic<pid_t> wanted_ = 0;
    static inline constinit std::atomic<bool> has_arrived_ = false;
    pid_t outer_;
};

}  // namespace skerry::py
