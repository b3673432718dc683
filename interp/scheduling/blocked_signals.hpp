// The kernel gives a signal for the process to any thread that does not block it. So the threads that run no program
// code block them all: a program that blocks one in each thread of its own can then rely on its staying pending.
#pragma once

#include <pthread.h>

#include <csignal>
#include <initializer_list>

namespace skerry::interp {

// While it lives, the calling thread takes only the signals that report its own faults.
class BlockedSignals {
public:
    BlockedSignals() {
        sigset_t blocked;
        sigfillset(&blocked);
        for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGSYS, SIGTRAP}) sigdelset(&blocked, fault);
        pthread_sigmask(SIG_BLOCK, &blocked, &earlier_);
    }
    BlockedSignals(const BlockedSignals&) = delete;
    BlockedSignals& operator=(const BlockedSignals&) = delete;
    ~BlockedSignals() { pthread_sigmask(SIG_SETMASK, &earlier_, nullptr); }

    [[nodiscard]] const sigset_t& earlier_mask() const { return earlier_; }

private:
    sigset_t earlier_{};
};

}  // namespace skerry::interp
