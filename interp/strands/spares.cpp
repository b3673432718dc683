// How carriers begin and end. A thread inherits its priority, affinity and signal mask, and not all of those can be set
// afterwards. So each carrier but the first is made by another: the last spare makes a new one before it takes a seat.
#include "interp/machine.hpp"
#include "interp/scheduling/blocked_signals.hpp"
#include "interp/scheduling/new_thread.hpp"
#include "interp/strands/carriers.hpp"

namespace skerry::interp {
namespace {

// Strands bring their own stacks. This is for the carrier's loop, and for the program's thread-local storage.
constexpr std::size_t stack_size = 2 * mebibyte;
constexpr std::chrono::seconds longest_as_further_spare{1};

}  // namespace

void Carriers::make_seats() {
    const int count = wanted_seats > 0 ? wanted_seats : machine_.cores();
    unfilled_.reserve(count);  // so that summoning cannot fail
    seats_ = std::make_unique<Seat[]>(count);
    for (int number = 0; number < count; ++number) seats_[number].number = number;
    resting_ = count;
    seat_count_.store(count, std::memory_order_release);
}

bool Carriers::can_stand_in() {
    const Worker* const caller = Worker::current();
    if (is_own_thread() && caller != nullptr && caller->is_carried()) return true;
    const ThreadTraits inherited = ThreadTraits::of_this_thread();
    const std::lock_guard lock(mutex_);
    if (!carriers_.empty()) return traits_.acts_like(inherited);
    if (seats().empty()) make_seats();
    traits_ = inherited;
    return add_spare();
}

// Needs the mutex, which the new thread takes before it does anything.
bool Carriers::add_spare() {
    try {
        carriers_.emplace_back(*this);
    } catch (const std::bad_alloc&) {
        return false;
    }
    Carrier& added = carriers_.back();
    added.place_ = std::prev(carriers_.end());
    const auto serve = [](void* carrier) -> void* {
        static_cast<Carrier*>(carrier)->serve();
        return nullptr;
    };
    ++new_spares_;
    if (start_new_thread(added.thread_, stack_size, serve, &added)) return true;
    --new_spares_;
    carriers_.pop_back();
    return false;
}

// For a carrier.
bool Carriers::has_spare() {
    const std::lock_guard lock(mutex_);
    return spares_ + new_spares_ > 0 || add_spare();
}

// The seat counts as employed from now, so that no stall is seen while its carrier is on the way.
void Carriers::summon(Seat& seat) {
    machine_.employ();
    const std::lock_guard lock(mutex_);
    unfilled_.push_back(&seat);
    summoned_.notify_one();
}

// Null if the thread is to end.
Seat* Carriers::wait_for_seat(bool is_new) {
    std::unique_lock lock(mutex_);
    if (is_new) --new_spares_;
    ++spares_;
    const auto is_called = [&] { return !unfilled_.empty() || is_stopping_.load(); };
    if (!is_called()) {
        const BlockedSignals idle;
        const bool has_waited_long = !summoned_.wait_for(lock, longest_as_further_spare, is_called);
        if (has_waited_long && spares_ == 1) summoned_.wait(lock, is_called);
    }
    --spares_;
    if (unfilled_.empty()) return nullptr;
    Seat* const seat = unfilled_.back();
    unfilled_.pop_back();
    // If the system refuses, the next carrier to need one tries again.
    if (spares_ + new_spares_ == 0 && !is_stopping_.load()) add_spare();
    return seat;
}

// A thread cannot join itself, so each joins the one that retired before it, and `stop` joins the last.
void Carriers::retire(Carrier& carrier) {
    std::list<Carrier> earlier;
    {
        const std::lock_guard lock(mutex_);
        earlier.swap(last_to_retire_);
        last_to_retire_.splice(last_to_retire_.end(), carriers_, carrier.place_);
        retired_.notify_all();
    }
    for (const Carrier& each : earlier) pthread_join(each.thread_, nullptr);
}

void Carriers::stop() {
    is_stopping_.store(true);
    for (Seat& seat : seats()) {
        Lock lock(seat.lock);
        if (seat.state() == Seat::State::asleep) alert(seat, lock);
    }
    std::unique_lock lock(mutex_);
    summoned_.notify_all();
    retired_.wait(lock, [&] { return carriers_.empty(); });
    lock.unlock();
    for (const Carrier& last : last_to_retire_) pthread_join(last.thread_, nullptr);
}

}  // namespace skerry::interp
