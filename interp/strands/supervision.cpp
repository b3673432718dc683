// What the monitor does for the seats whose carriers are running a strand, and so look at nothing themselves. A strand
// that has a seat to itself is left alone.
#include "interp/machine.hpp"
#include "interp/strands/carriers.hpp"

namespace skerry::interp {
namespace {

// How many ticks a strand may leave unanswered before its carrier loses the seat. One that has let go of the GIL is
// probably blocked. Any other may only have lost its core for a moment, and a spare would fare no better.
constexpr int patience_with_calls = 1;
constexpr int patience_with_others = 5;

}  // namespace

// Whoever gives a reason does so under a seat's lock, or sets `has_tasks`, and then reads the flag. The monitor clears
// the flag and then looks, under that lock. So one of the two sees the other.
void Carriers::resume_supervision() {
    if (is_supervised_.load()) return;
    const bool was_supervised = is_supervised_.exchange(true);
    if (!was_supervised) machine_.monitor.nudge();
}

// Needs the seat's lock.
bool Carriers::needs_ticks(Seat& seat) {
    if (seat.running == nullptr) return false;
    return seat.waiting() > 0 || shared_.size() > 0 || seat.running->has_tasks.load();
}

// Whether it should be ticked again.
bool Carriers::tick(Seat& seat) {
    if (seat.state() != Seat::State::awake) return false;
    seat.fire_timers();
    Lock lock(seat.lock);
    ++seat.ticks;
    const std::uint64_t progress = seat.turns.read() + seat.answers.read();
    const bool has_progressed = std::exchange(seat.progress_seen, progress) != progress;
    const bool is_wanted = seat.waiting() > 0 || shared_.size() > 0;
    seat.ticks_unanswered = has_progressed || !is_wanted ? 0 : seat.ticks_unanswered + 1;
    if (!needs_ticks(seat)) return has_progressed;

    EvalBreaker& breaker = seat.running->worker.breaker;
    const bool is_in_call = seat.running->is_in_call.load(std::memory_order_relaxed);
    const int patience = is_in_call ? patience_with_calls : patience_with_others;
    if (seat.ticks_unanswered >= patience) {
        vacate(seat, lock);
    } else {
        lock.unlock();
    }
    breaker.set(Request::tick);  // only now, so that a strand which has lost its seat is sure to find out
    if (is_wanted) call_scout();
    return true;
}

Instant Carriers::supervise() {
    if (seats().empty()) return never;
    const Instant time = real_now();
    if (time < next_tick_) return next_tick_;
    bool is_active = false;
    for (Seat& seat : seats()) is_active = tick(seat) || is_active;

    Instant next = time + Monitor::tick;
    if (!is_active) {
        is_supervised_.store(false);
        Instant first_timer = never;
        for (Seat& seat : seats()) {
            const std::lock_guard lock(seat.lock);
            is_active = is_active || needs_ticks(seat);
            if (seat.running != nullptr) first_timer = std::min(first_timer, seat.next_timer());
        }
        if (!is_active) return first_timer;
    }
    if (!is_supervised_.load(std::memory_order_relaxed)) is_supervised_.store(true);
    next_tick_ = next;
    return next;
}

}  // namespace skerry::interp
