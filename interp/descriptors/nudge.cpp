#include "interp/descriptors/nudge.hpp"

#include <unistd.h>

#include <atomic>
#include <cerrno>

namespace skerry::interp {
namespace {

constexpr int nudge_mark = 0x536b7279;  // arbitrary

// Signal handlers belong to the process, so this does.
constinit std::atomic<bool> has_handler = false;

}  // namespace

void allow_nudges() {
    struct sigaction current {};
    sigaction(nudge_signal, nullptr, &current);
    if (current.sa_handler == SIG_DFL || current.sa_handler == SIG_IGN) ignore_nudges();
    has_handler = true;
}

bool may_nudge() { return has_handler; }

int ignore_nudges() {
    struct sigaction wanted {};
    wanted.sa_handler = [](int) {};
    return sigaction(nudge_signal, &wanted, nullptr);
}

void nudge(pthread_t thread) {
    sigval mark{};
    mark.sival_int = nudge_mark;
    pthread_sigqueue(thread, nudge_signal, mark);
}

bool is_nudge(const siginfo_t& signal) {
    const bool has_value = signal.si_code == SI_QUEUE || signal.si_code == SI_TIMER;
    return signal.si_signo == nudge_signal && has_value && signal.si_value.sival_int == nudge_mark;
}

// The timer repeats, since its first signal may come before the call has begun.
CallLimit::CallLimit(Duration period) {
    if (!may_nudge()) return;
    sigset_t only_nudges;
    sigemptyset(&only_nudges);
    sigaddset(&only_nudges, nudge_signal);
    pthread_sigmask(SIG_UNBLOCK, &only_nudges, &earlier_mask_);

    sigevent event{};
    event.sigev_notify = SIGEV_THREAD_ID;
    event.sigev_signo = nudge_signal;
    event.sigev_value.sival_int = nudge_mark;
    event._sigev_un._tid = gettid();  // glibc 2.36 has no other name for the field
    has_timer_ = timer_create(CLOCK_MONOTONIC, &event, &timer_) == 0;
    const itimerspec schedule{to_timespec(period), to_timespec(period)};
    if (has_timer_) timer_settime(timer_, 0, &schedule, nullptr);
}

CallLimit::~CallLimit() {
    const int saved = errno;
    if (has_timer_) timer_delete(timer_);
    if (sigismember(&earlier_mask_, nudge_signal) == 1) pthread_sigmask(SIG_SETMASK, &earlier_mask_, nullptr);
    errno = saved;
}

}  // namespace skerry::interp
