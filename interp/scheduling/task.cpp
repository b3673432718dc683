#include "interp/scheduling/task.hpp"

#include <mutex>
#include <utility>

#include "interp/scheduling/worker.hpp"
#include "interp/stress.hpp"

namespace skerry::interp {
namespace {

constexpr int looks_before_sleeping = 500;

}  // namespace

// An interrupt sets its bit and then looks at the state; this opens the state and then looks at the bits. All four are
// sequentially consistent, so at least one of the two sees the other.
void Task::begin_wait(std::uint32_t accepted) {
    wakeup_.store(Wakeup::awaited, std::memory_order_relaxed);
    state_.store(open | static_cast<int>(accepted));
    stress::maybe_delay();
    if ((pending() & accepted) != 0) end_wait(interrupted);
}

void Task::interrupt(std::uint32_t kind) {
    if ((kind & interrupt::cancel) != 0) request_cancel();
    const std::uint32_t others = kind & ~interrupt::cancel;
    if (others == 0) return;
    pending_.fetch_or(others);
    announce(others);
}

void Task::announce(std::uint32_t kind) {
    if (Worker* own = worker_.load()) own->breaker.set(Request::interrupt);
    int state = state_.load();
    stress::maybe_delay();
    const bool is_accepted = state >= open && (state & kind) != 0;
    if (!is_accepted) return;
    const bool has_claimed = state_.compare_exchange_strong(state, interrupted);
    if (has_claimed) wake();
}

std::uint64_t Task::request_cancel() {
    std::unique_lock lock(cancel_lock_);
    ++last_cancel_;
    const std::uint64_t request = last_cancel_;
    ++unanswered_cancels_;
    pending_.fetch_or(interrupt::cancel);
    lock.unlock();
    announce(interrupt::cancel);
    return request;
}

bool Task::take_cancel() {
    const std::lock_guard lock(cancel_lock_);
    const std::uint64_t taken = std::exchange(unanswered_cancels_, 0);
    cancel_mark_.answered_through = last_cancel_;
    cancel_mark_.answered += taken;
    pending_.fetch_and(~interrupt::cancel);
    return taken > 0;
}

// Groups that end out of turn, as in generators, can misplace a request. So neither count is trusted to hold it.
void Task::withdraw_cancel(std::uint64_t request) {
    const std::lock_guard lock(cancel_lock_);
    const bool is_answered = request <= cancel_mark_.answered_through;
    std::uint64_t& count = is_answered ? cancel_mark_.answered : unanswered_cancels_;
    if (count > 0) --count;
    if (unanswered_cancels_ == 0) pending_.fetch_and(~interrupt::cancel);
}

CancelMark Task::cancel_mark() {
    const std::lock_guard lock(cancel_lock_);
    return cancel_mark_;
}

void Task::renew_cancels(const CancelMark& mark) {
    std::unique_lock lock(cancel_lock_);
    if (cancel_mark_.answered <= mark.answered) return;
    unanswered_cancels_ += cancel_mark_.answered - mark.answered;
    cancel_mark_ = mark;
    pending_.fetch_or(interrupt::cancel);
    lock.unlock();
    announce(interrupt::cancel);
}

// The first load is only a guess. The exchange picks the one winner, and acquires what the task wrote before
// begin_wait.
bool Task::claim(int outcome) {
    int state = state_.load(std::memory_order_relaxed);
    stress::maybe_delay();
    return state >= open && state_.compare_exchange_strong(state, outcome, std::memory_order_acq_rel);
}

// The exchange releases the outcome and whatever was handed over. A task that has not yet suspended sees it and goes
// on, and may be gone before this returns.
void Task::wake() {
    stress::maybe_delay();
    const std::uint32_t before = wakeup_.exchange(Wakeup::delivered, std::memory_order_acq_rel);
    if (before == Wakeup::suspended) worker().make_ready(*this);
    if (before == Wakeup::asleep) futex_wake(wakeup_);  // which only names the address
}

void Task::sleep_alone(Instant deadline) {
    for (int look = 0; look < looks_before_sleeping; ++look) {
        if (wakeup_.load(std::memory_order_relaxed) != Wakeup::awaited) break;
        relax();
    }
    std::uint32_t expected = Wakeup::awaited;
    wakeup_.compare_exchange_strong(expected, Wakeup::asleep);
    while (wakeup_.load() != Wakeup::delivered) {
        if (deadline != never && now() >= deadline) {
            if (claim(timed_out)) return;
            deadline = never;  // somebody else has won, and is about to wake it
        }
        futex_wait(wakeup_, Wakeup::asleep, deadline);
    }
}

void Task::linger() const {
    if (const Worker* own = worker_.load(std::memory_order_relaxed)) own->linger();
}

int Task::park(Instant deadline, const void* mailbox) {
    if (Worker* own = worker_.load(std::memory_order_relaxed)) {
        own->park(*this, deadline, mailbox);
    } else {
        sleep_alone(deadline);
    }
    // The wake-up came after the claim, and has been acquired.
    return state_.load(std::memory_order_relaxed);
}

int sleep(const Wait& wait) {
    wait.task.begin_wait(wait.accepted);
    return wait.task.park(wait.deadline);
}

int WaitQueue::wait(const Wait& wait) {
    if (wait.expired()) return timed_out;
    Waiter waiter{wait.task, {}};
    waiters_.insert(waiter);
    const int outcome = sleep(wait);
    waiters_.remove(waiter);
    return outcome;
}

bool WaitQueue::wake_one() {
    while (const Waiter* waiter = waiters_.take_first()) {
        if (!waiter->task.claim(0)) continue;
        waiter->task.wake();
        return true;
    }
    return false;
}

}  // namespace skerry::interp
