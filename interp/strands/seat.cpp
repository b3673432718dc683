#include "interp/strands/seat.hpp"

namespace skerry::interp {

void Seat::note_next_timer() {
    const Instant first = timers_.empty() ? never : timers_.begin()->deadline;
    next_timer_.store(first, std::memory_order_relaxed);
}

void Seat::add_timer(Strand& strand) {
    timers_.insert(strand);
    strand.timer_seat = this;
    note_next_timer();
}

void Seat::remove_timer(Strand& strand) {
    if (!strand.is_linked()) return;
    timers_.erase(timers_.iterator_to(strand));
    note_next_timer();
}

void Seat::fire_timers() {
    if (next_timer() == never) return;
    const Instant time = real_now();
    while (next_timer() <= time) {
        std::unique_lock guard(lock);
        if (next_timer() > time) return;
        Strand& due = *timers_.begin();
        remove_timer(due);
        guard.unlock();
        due.rouse();
    }
}

}  // namespace skerry::interp
