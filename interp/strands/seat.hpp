// A seat is the right to keep one core busy with strands. It has a queue and timers of its own, so a carrier that
// passes from one strand to the next writes to nothing that others use. Seats stay; the carriers in them may change.
#pragma once

#include <mutex>

#include "interp/strands/strand.hpp"

namespace skerry::interp {

class StrandQueue {
public:
    void put(Strand& strand) {
        strands_.insert(strand);
        size_.store(size() + 1, std::memory_order_relaxed);
    }
    // Null if it is empty.
    Strand* take() {
        Strand* const first = strands_.take_first();
        if (first != nullptr) size_.store(size() - 1, std::memory_order_relaxed);
        return first;
    }
    // Without the lock that guards the queue, this is a hint.
    [[nodiscard]] std::uint32_t size() const { return size_.load(std::memory_order_relaxed); }

private:
    LinkedList<Strand> strands_;
    std::atomic<std::uint32_t> size_ = 0;
};

class alignas(cache_line) Seat {
public:
    enum class State : std::uint8_t {
        vacant,  // it has no carrier, no strand and no timer
        asleep,  // its carrier sleeps on `bell` until the first timer
        awake,   // it has a carrier that will look at it again before it sleeps, or one has been summoned
    };

    // These need no lock, and are then hints.
    [[nodiscard]] State state() const { return state_.load(std::memory_order_relaxed); }
    [[nodiscard]] std::uint32_t waiting() const { return woken.size() + paused.size(); }
    [[nodiscard]] Instant next_timer() const { return next_timer_.load(std::memory_order_relaxed); }

    // These need the lock.
    void set_state(State state) { state_.store(state, std::memory_order_relaxed); }
    void add_timer(Strand& strand);
    // Does nothing if it has fired.
    void remove_timer(Strand& strand);

    // Rouses the strands that are due. It takes the lock.
    void fire_timers();

    SpinLock lock;                         // guards what is not marked otherwise. Nothing is roused under it
    std::atomic<bool> is_looking = false;  // a hint: its carrier spins, and will see a new strand at once
    StrandQueue woken;
    StrandQueue paused;  // busy strands that made way for woken ones, and have some of their slice left
    Carrier* carrier = nullptr;
    Strand* running = nullptr;
    Tally turns;  // one for each strand that it has taken up

    // The monitor counts the ticks, and the carrier notes when it last had a look at each kind of busy strand.
    std::uint32_t ticks = 0;
    std::uint32_t paused_served_at = 0;
    std::uint32_t shared_served_at = 0;
    Tally answers;  // to ticks. The strand that runs adds to it, with no lock

    Futex bell = 0;
    int number = 0;

    // Only the monitor uses these.
    std::uint64_t progress_seen = 0;
    int ticks_unanswered = 0;

private:
    void note_next_timer();

    std::atomic<State> state_ = State::vacant;
    std::atomic<Instant> next_timer_ = never;
    boost::intrusive::multiset<Strand> timers_;
};

}  // namespace skerry::interp
