// Waiting, for native functions. Only the calling task parks; its thread lets go of the GIL if no other task can run.
#pragma once

#include "eval/object/core/errors.hpp"
#include "eval/vm/tasks/safe_points.hpp"
#include "interp/scheduling/task.hpp"

struct pollfd;

namespace skerry::py {

// A timeout in seconds as a deadline. None, or the empty value, is `never`. ValueError if it is negative.
Result<interp::Instant> deadline_after(Context& cx, Value seconds);

// The interrupts that could be answered at a wait now.
std::uint32_t accepted_interrupts(Context& cx);

// Calls `attempt(const interp::Wait&)` until it gives something other than `interrupted`, answering the interrupts in
// between.
template <class Outcome, class Attempt>
Result<Outcome> block(Context& cx, interp::Instant deadline, Outcome interrupted, Attempt attempt) {
    while (true) {
        // Finding out whether a cancel may land takes a look at the frames, so it is left until there is an interrupt.
        const bool is_undisturbed = cx.task->pending() == 0;
        const std::uint32_t accepted = is_undisturbed ? interp::interrupt::any : accepted_interrupts(cx);
        {
            const SwitchScope switching(cx);
            const Outcome outcome = attempt(interp::Wait{*cx.task, deadline, accepted});
            if (outcome != interrupted) return outcome;
        }
        TRY(answer_interrupts_at_wait(cx));
    }
}

Status sleep_until(Context& cx, interp::Instant deadline);
// These give false at the deadline.
// Until it is woken, or has answered an interrupt, during which it was out of the queue. So the caller must check.
Result<bool> wait_in(Context& cx, interp::WaitQueue& queue, interp::Instant deadline);
// Until one of them may be ready, which the caller must check.
Result<bool> wait_for_descriptors(Context& cx, const pollfd* wanted, Size count, interp::Instant deadline);
// Until it is ready. `events` are poll's.
Result<bool> wait_for_descriptor(Context& cx, int descriptor, short events, interp::Instant deadline = interp::never);

// Releases the GIL while it lives. No object may be touched meanwhile.
class WithoutGil {
public:
    // `is_slow`: the work is expected to block.
    explicit WithoutGil(Context& cx, bool is_slow = false);
    WithoutGil(const WithoutGil&) = delete;
    WithoutGil& operator=(const WithoutGil&) = delete;
    ~WithoutGil();  // keeps errno

private:
    Context& cx_;
    SwitchScope switching_;  // ends after the destructor has taken the GIL back
};

// Runs slow native work without the GIL, and on another thread if this one has other tasks to run.
void run_aside(Context& cx, void (*work)(void*), void* argument);
template <class Work>
void run_aside(Context& cx, Work work) {
    const auto call_erased = [](void* erased) { (*static_cast<Work*>(erased))(); };
    run_aside(cx, call_erased, &work);
}

// A lock for tasks, which the GIL guards. Whoever is running may take it before a waiter that has been woken, or two
// threads that both use it in a loop would switch at every round. Once a waiter has lost that race, it goes by turns.
class TaskLock {
public:
    Result<bool> acquire(Context& cx, interp::Instant deadline = interp::never) {
        if (try_take()) return true;
        return contend(cx, deadline);
    }
    void release() {
        const bool has_woken = waiters_.wake_one();
        handed_on_ = has_woken && passed_over_ > 0;
        held_ = handed_on_;
    }
    [[nodiscard]] bool held() const { return held_; }

private:
    bool try_take() { return !std::exchange(held_, true); }
    Result<bool> contend(Context& cx, interp::Instant deadline);

    bool held_ = false;
    bool handed_on_ = false;  // it is held for a waiter that has been woken
    int passed_over_ = 0;     // waiters that were woken and found it taken again
    interp::WaitQueue waiters_;
};

}  // namespace skerry::py
