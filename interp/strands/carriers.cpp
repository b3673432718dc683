// Where strands are put, and when they make way for each other.
#include "interp/strands/carriers.hpp"

#include "interp/machine.hpp"
#include "interp/stress.hpp"

namespace skerry::interp {
namespace {

using State = Seat::State;

// An interpreter may shorten its slice with its switch interval, but may not lengthen it at the others' cost.
constexpr Duration longest_slice = 5 * millisecond;
constexpr Duration time_until_busy = Monitor::tick / 2;
// Beside one for each seat.
constexpr int more_threads_to_lend = 2;

// A switch reads no fine clock, so a strand that was woken is timed from the first tick that finds it.
void update_slice(Strand& strand) {
    const Instant time = real_now();
    if (strand.seen_at != 0) strand.slice_used += time - strand.seen_at;
    strand.seen_at = time;
    if (strand.slice_used >= time_until_busy) strand.is_busy = true;
}

Duration slice_of(const Strand& strand) { return std::min(strand.worker.interpreter().gil.interval(), longest_slice); }

}  // namespace

bool Carriers::is_own_thread() const {
    const Carrier* const carrier = Carrier::current();
    return carrier != nullptr && &carrier->all_ == this;
}

Seat* Carriers::own_seat() const {
    const Carrier* const carrier = Carrier::current();
    return carrier != nullptr && &carrier->all_ == this ? carrier->seat() : nullptr;
}

// For a thread that has no seat. In order: one that would see the strand at once, one whose carrier sleeps, one that is
// vacant, and any.
Seat& Carriers::choose_seat(Seat* favourite) {
    const auto rank = [](const Seat& seat) {
        if (seat.is_looking.load(std::memory_order_relaxed)) return 0;
        if (seat.state() == State::asleep) return 1;
        return seat.state() == State::vacant ? 2 : 3;
    };
    Seat* best = favourite != nullptr ? favourite : &seats().front();
    int best_rank = rank(*best);
    for (Seat& seat : seats()) {
        if (best_rank == 0) break;
        const int own_rank = rank(seat);
        const bool is_less_loaded = own_rank == best_rank && seat.waiting() < best->waiting();
        if (own_rank >= best_rank && !is_less_loaded) continue;
        best = &seat;
        best_rank = own_rank;
    }
    return *best;
}

// Makes sure that a carrier will look at the seat, and lets go of its lock. False if one was awake in it.
bool Carriers::alert(Seat& seat, Lock& lock) {
    const State before = seat.state();
    if (before == State::awake) {
        lock.unlock();
        return false;
    }
    seat.set_state(State::awake);
    --resting_;
    seat.bell.store(1);
    lock.unlock();
    stress::maybe_delay();
    if (before == State::asleep) {
        futex_wake(seat.bell);
    } else {
        summon(seat);
    }
    return true;
}

// The seat may be taken from this carrier at any moment, which only its lock tells for sure.
void Carriers::make_ready(Strand& strand) {
    Seat* const own = own_seat();
    if (own == nullptr) {
        put_in_other_seat(strand);
        return;
    }
    Lock lock(own->lock);
    own->woken.put(strand);
    const bool must_wait = own->running != nullptr;
    const bool was_resting = alert(*own, lock);
    if (was_resting || !must_wait) return;
    call_scout();
    resume_supervision();
}

void Carriers::put_in_other_seat(Strand& strand) {
    Seat& seat = choose_seat(strand.last_seat);
    strand.worker.interpreter().shared_writes.add();
    Lock lock(seat.lock);
    seat.woken.put(strand);
    const bool is_looking = seat.is_looking.load(std::memory_order_relaxed);
    Strand* const running = seat.running;
    // If that one is busy, it makes way now and not at the next tick.
    if (running != nullptr && !is_looking) running->worker.breaker.set(Request::tick);
    alert(seat, lock);
    if (running != nullptr) resume_supervision();
}

void Carriers::set_timer(Strand& strand) {
    Seat* const own = own_seat();
    Seat& seat = own != nullptr ? *own : choose_seat(strand.last_seat);
    Lock lock(seat.lock);
    seat.add_timer(strand);
    if (own == nullptr) strand.worker.interpreter().shared_writes.add();
    alert(seat, lock);
    if (own == nullptr) resume_supervision();
}

// Only a carrier that has a seat may do this. It looks at the queue before it sleeps, so nothing is left there.
void Carriers::share(Strand& strand) {
    const std::lock_guard lock(shared_lock_);
    strand.worker.interpreter().shared_writes.add();
    shared_.put(strand);
}

Strand* Carriers::take_shared() {
    if (shared_.size() == 0) return nullptr;
    const std::lock_guard lock(shared_lock_);
    return shared_.take();
}

void Carriers::call_scout() {
    if (scout_.load(std::memory_order_relaxed) != nullptr || resting_.load(std::memory_order_relaxed) == 0) return;
    Seat& seat = choose_seat(nullptr);
    Lock lock(seat.lock);
    if (seat.state() == State::awake) return;
    Seat* nobody = nullptr;
    const bool is_first = scout_.compare_exchange_strong(nobody, &seat);
    if (!is_first) return;
    alert(seat, lock);
}

// Parts the seat from its carrier, which is running a strand, and lets go of its lock.
void Carriers::vacate(Seat& seat, Lock& lock) {
    seat.carrier->seat_.store(nullptr, std::memory_order_relaxed);
    seat.carrier = nullptr;
    seat.running = nullptr;
    seat.is_looking.store(false, std::memory_order_relaxed);
    seat.set_state(State::vacant);
    ++resting_;
    const bool has_work = seat.waiting() > 0 || seat.next_timer() != never || shared_.size() > 0;
    if (has_work) {
        alert(seat, lock);
    } else {
        lock.unlock();
    }
}

bool Carriers::wait(Strand& strand, Instant deadline) {
    Worker& worker = strand.worker;
    strand.is_busy = false;
    strand.slice_used = 0;
    strand.seen_at = 0;
    if (!worker.must_stay() && !worker.poller.is_watching()) {
        strand.wait_until(deadline);
        return true;
    }
    strand.carrier->step_aside();
    worker.start_ticks();
    return false;
}

// With no seat, a strand runs as a thread would. It goes back to the queues once it has had a slice in that way.
void Carriers::answer_tick(Strand& strand) {
    update_slice(strand);
    const bool has_had_slice = strand.slice_used >= slice_of(strand);
    Seat* const seat = strand.carrier->seat();
    if (seat == nullptr) strand.worker.start_ticks();
    if (strand.worker.must_stay()) return;
    if (seat == nullptr) {
        if (has_had_slice) strand.yield();
        return;
    }
    seat->answers.add();
    if (has_had_slice) strand.is_overdue = false;
    const bool makes_way_for_any = has_had_slice && strand.carrier->is_wanted();
    const bool makes_way_for_woken = strand.is_busy && !strand.is_overdue && seat->woken.size() > 0;
    if (!makes_way_for_any && !makes_way_for_woken) return;
    if (has_had_slice) strand.slice_used = 0;
    strand.yield();
}

void Carriers::yield(Strand& strand) {
    if (strand.worker.must_stay() || !strand.carrier->is_wanted()) return;
    strand.slice_used = 0;
    strand.yield();
}

bool Carriers::lend_thread() {
    const int most = static_cast<int>(seats().size()) + more_threads_to_lend;
    if (lent_threads_.load(std::memory_order_relaxed) >= most) return false;
    const int before = lent_threads_.fetch_add(1);
    if (before < most && has_spare()) return true;
    take_thread_back();
    return false;
}

}  // namespace skerry::interp
