// The classic protocol:
//
// 1. Take. A thread that finds the GIL held joins a queue. The first in it sleeps for up to one interval.
// 2. Request. If a whole interval passes with no switch, it sets the drop request in the holder's eval breaker.
//    A holder that lets go and takes the GIL straight back makes no switch, and so does not restart that interval.
// 3. The holder sees the request at its next safe point.
// 4. Drop. It clears `locked` and the request, and wakes the first waiter.
// 5. Forced switch. If the request was set, that waiter becomes the heir, and nobody else may take the GIL first. Still
//    hot on its core, the holder would otherwise win it straight back. A waiter never leaves the queue, so the heir
//    comes.
// 6. Hand-off. A thread that takes the GIL and did not hold it last adds one to the switch number.
//
// Under the responsive policy, a thread that last let go of its own accord goes ahead of those that were forced to, and
// makes its request at once. Holding the GIL runs up a debt, which passing time pays off a third as fast. A thread
// that owes an interval loses the privilege, so it cannot take more than a quarter of the time that way. Several could
// take all of it, so a waiter that has been passed over for an interval becomes urgent itself. A thread on an
// errand has the privilege under either policy, since a whole other interpreter may be waiting for it.
//
// These hand-offs come thousands of times a second. A busy thread that slept through each would be woken onto whichever
// core was free, and often hold up there the very client that is being served. So both sides spin briefly.
#include "interp/scheduling/gil.hpp"

#include <algorithm>

#include "interp/recorder.hpp"
#include "interp/scheduling/futex.hpp"

namespace skerry::interp {
namespace {

const GilClock real_clock{};
constexpr Duration longest_spin = 100 * microsecond;
constexpr int tries_before_sleeping = 200;
// Passing time pays a debt off this many times more slowly than holding the GIL runs it up.
constexpr Duration slowness_of_repayment = 3;
constexpr Duration most_intervals_owed = 2;

// `called` only ends a spin, after which the waiter takes the mutex. That does the ordering, so the flag is relaxed.
void call(ThreadState& thread) {
    thread.called.store(true, std::memory_order_relaxed);
    thread.turn.notify_one();
}

void lock_without_sleeping(std::unique_lock<std::mutex>& lock) {
    for (int tries = 0; tries < tries_before_sleeping; ++tries) {
        if (lock.try_lock()) return;
        relax();
    }
    lock.lock();
}

void trace(ThreadState& thread, Event::Kind kind, bool forced = false) {
    if (thread.lane != nullptr) [[unlikely]] {
        thread.lane->record(kind, forced ? 1 : 0);
    }
}

}  // namespace

void GilClock::sleep(ThreadState& thread, std::unique_lock<std::mutex>& lock, Instant deadline) const {
    if (deadline == never) {
        thread.turn.wait(lock);
        return;
    }
    const std::chrono::steady_clock::time_point until{std::chrono::nanoseconds(deadline)};
    thread.turn.wait_until(lock, until);
}

bool GilClock::spin(ThreadState& thread, std::unique_lock<std::mutex>& lock) const {
    thread.called.store(false, std::memory_order_relaxed);
    const Instant give_up = thread.waiting_since + longest_spin;
    lock.unlock();
    while (!thread.called.load(std::memory_order_relaxed) && real_now() < give_up) relax();
    lock_without_sleeping(lock);
    return thread.called.load(std::memory_order_relaxed);
}

Gil::Gil(const GilClock* clock) : clock_(clock != nullptr ? *clock : real_clock) {}

std::unique_lock<std::mutex> Gil::enter() {
    std::unique_lock lock(mutex_, std::defer_lock);
    if (policy == Policy::responsive) {
        lock_without_sleeping(lock);
    } else {
        lock.lock();
    }
    return lock;
}

// Whether only one other thread is ahead of it, on another core, and one of the two is in a hurry.
bool Gil::expects_turn_soon(const ThreadState& thread) const {
    const ThreadState* ahead = locked_ ? last_holder_ : waiters_.first();
    const ThreadState* next = locked_ ? waiters_.first() : waiters_.after(*waiters_.first());
    return next == &thread && thread.urgent != ahead->urgent && thread.core != ahead->core;
}

void Gil::take(ThreadState& thread) {
    std::unique_lock lock = enter();
    take_locked(thread, lock);
}

void Gil::drop(ThreadState& thread) {
    const std::unique_lock lock = enter();
    drop_locked(thread);
}

void Gil::pass_on(ThreadState& thread) {
    std::unique_lock lock = enter();
    drop_locked(thread);
    take_locked(thread, lock);
}

void Gil::take_locked(ThreadState& thread, std::unique_lock<std::mutex>& lock) {
    if (locked_ || heir_ != nullptr) wait_for_turn(thread, lock);
    locked_ = true;
    trace(thread, Event::Kind::take_gil);
    if (policy == Policy::responsive) settle_debt(thread, false);
    if (last_holder_ == &thread) return;
    last_holder_ = &thread;
    ++counters_.switch_number;
    if (waiters_.empty()) return;
    switched_at_ = clock_.read();
    call(*waiters_.first());
}

// An urgent thread goes behind the heir and the others that are urgent, and before the rest. If the first of those has
// been passed over for an interval, it becomes urgent instead, and keeps its place.
void Gil::join_queue(ThreadState& thread) {
    ThreadState* place = thread.urgent ? waiters_.first() : nullptr;
    while (place != nullptr && (place->urgent || place == heir_)) place = waiters_.after(*place);
    thread.passed_since = never;
    if (place != nullptr) {
        place->passed_since = std::min(place->passed_since, thread.waiting_since);
        place->urgent = thread.waiting_since - place->passed_since >= interval();
        if (place->urgent) place = waiters_.after(*place);
    }
    waiters_.insert(thread, place);
    has_waiters_.store(true, std::memory_order_relaxed);
}

// For the first waiter, while the GIL is held. Gives the time at which it must look again, if it is not called before.
Instant Gil::request_drop_if_due(ThreadState& thread) {
    const bool goes_first = thread.urgent && !last_holder_->urgent;
    const Instant due = goes_first ? at_once : std::max(thread.waiting_since, switched_at_) + interval();
    if (clock_.read() < due) return due;
    if (!last_holder_->breaker.has(Request::drop_gil)) trace(thread, Event::Kind::request_drop);
    last_holder_->breaker.set(Request::drop_gil);
    return never;
}

void Gil::wait_for_turn(ThreadState& thread, std::unique_lock<std::mutex>& lock) {
    trace(thread, Event::Kind::wait_for_gil);
    thread.waiting_since = clock_.read();
    const bool is_responsive = policy == Policy::responsive;
    if (is_responsive) settle_debt(thread, false);
    const bool has_privilege = thread.is_on_errand || (is_responsive && thread.debt < interval());
    thread.urgent = has_privilege && !thread.was_forced;
    join_queue(thread);

    bool may_spin = is_responsive;
    while (locked_ || waiters_.first() != &thread) {
        const bool is_next = waiters_.first() == &thread;
        const Instant deadline = is_next ? request_drop_if_due(thread) : never;
        if (may_spin && expects_turn_soon(thread)) {
            may_spin = clock_.spin(thread, lock);
        } else {
            clock_.sleep(thread, lock, deadline);
        }
    }

    heir_ = nullptr;
    waiters_.remove(thread);
    has_waiters_.store(!waiters_.empty(), std::memory_order_relaxed);
    counters_.waited += clock_.read() - thread.waiting_since;
}

void Gil::drop_locked(ThreadState& thread) {
    locked_ = false;
    thread.was_forced = thread.breaker.take(Request::drop_gil);
    trace(thread, Event::Kind::drop_gil, thread.was_forced);
    if (thread.cpu_mark != ThreadState::not_counted) [[unlikely]] {
        const Duration used = thread_cpu_time();
        counters_.cpu_time += used - thread.cpu_mark;
        thread.cpu_mark = used;
    }
    if (policy == Policy::responsive) settle_debt(thread, true);
    ThreadState* next = waiters_.first();
    if (next == nullptr) return;
    if (thread.was_forced) ++counters_.forced_switches;
    // Threads that pass the GIL among themselves keep restarting the interval, so a long wait also makes an heir.
    if (thread.was_forced || clock_.read() - next->waiting_since >= interval()) heir_ = next;
    call(*next);
}

void Gil::settle_debt(ThreadState& thread, bool was_holding) {
    thread.core = sched_getcpu();
    const Instant time = clock_.read();
    const Duration passed = time - thread.debt_time;
    thread.debt_time = time;
    const Duration change = was_holding ? passed : -passed / slowness_of_repayment;
    const Duration owed = std::max<Duration>(thread.debt + change, 0);
    thread.debt = std::min(owed, most_intervals_owed * interval());
}

void Gil::set_interval(Duration interval) {
    const std::lock_guard lock(mutex_);
    interval_.store(std::max(interval, microsecond), std::memory_order_relaxed);
    if (!waiters_.empty()) call(*waiters_.first());
}

Gil::Counters Gil::counters() {
    const std::lock_guard lock(mutex_);
    return counters_;
}

}  // namespace skerry::interp
