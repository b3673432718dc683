// A strand is a Worker with no thread of its own. Its first task runs on a fiber too, so all its stacks can be put down
// on one thread and taken up on another. It holds no GIL while it is down.
//
// Whoever takes it up is its Scheduler: the machine's carriers, or a simulation. Like its Worker, a Strand lives as
// long as the machine, so rousing one is always safe, and at worst wakes a later job for nothing.
#pragma once

#include <boost/context/fiber.hpp>
#include <boost/intrusive/set.hpp>

#include "interp/scheduling/worker.hpp"

namespace skerry::interp {

class Carrier;
class Seat;

class Scheduler {
public:
    // For any thread: the strand is new, or has been woken.
    virtual void make_ready(Strand& strand) = 0;

    // These are for the strand that is running.
    // Puts it down until it is roused, or until the deadline. False if it must sleep on its thread instead.
    virtual bool wait(Strand& strand, Instant deadline) = 0;
    virtual void answer_tick(Strand& strand) = 0;
    virtual void yield(Strand& strand) = 0;

protected:
    ~Scheduler() = default;
};

// The hook is for its scheduler's timers, which are ordered by `deadline`.
class Strand : public boost::intrusive::set_base_hook<> {
public:
    enum class Departure : std::uint8_t { waits, yields, ends };

    explicit Strand(Worker& own_worker) : worker(own_worker) {}
    bool operator<(const Strand& other) const { return deadline < other.deadline; }

    // Readies it for its worker's job, on a stack of the machine's `strand_stacks`.
    void begin(Scheduler& own_scheduler, char* stack);

    // For the scheduler: runs it on the calling thread, until it departs.
    Departure run();
    // After `waits`. From here on it may be made ready, and so be running elsewhere.
    void fall_asleep();
    // After `ends`. Its worker goes back to the machine.
    void end();

    // For the strand itself.
    void wait_until(Instant time);
    void yield();
    // Nothing until it has run for a few milliseconds, and only as fine as that.
    [[nodiscard]] Duration time_run() const;
    // Goes round a time in which it has a thread, but does not run.
    void stop_timing() { time_run_ = time_run(); }
    void start_timing();

    // For any thread: ends its present sleep, or else its next one.
    void rouse();

    Worker& worker;
    Scheduler* scheduler = nullptr;
    Instant deadline = never;
    Links<Strand> links;  // in a queue of those that are ready

    std::int64_t priority = 0;  // in a simulation

    // The rest of these are for the carriers, and belong to whoever has the strand.
    Carrier* carrier = nullptr;            // that runs it; null in a simulation
    Seat* last_seat = nullptr;             // whose core may have it in its caches
    Seat* timer_seat = nullptr;            // whose timers it was put among
    std::atomic<bool> has_tasks = false;   // so it needs ticks even when no other strand waits. The monitor reads it
    std::atomic<bool> is_in_call = false;  // it runs without the GIL, and answers no tick. Likewise
    bool is_busy = false;                  // it has been running for a while, and was not just woken
    bool is_overdue = false;               // it has waited long, so no other cuts its slice short
    Duration slice_used = 0;
    Instant seen_at = 0;  // when `slice_used` was brought up to date; zero if no tick has found it running

private:
    using Fiber = boost::context::fiber;
    // The C++ ABI's record of a thread's exceptions, which must go along with the stack that they are on.
    struct Exceptions {
        void* being_caught = nullptr;
        unsigned uncaught = 0;
    };

    void depart(Departure departure);
    void exchange_exceptions();

    Fiber own_side_;        // while it is down
    Fiber scheduler_side_;  // while it runs
    Departure departure_ = Departure::waits;
    std::atomic<bool> is_roused_ = false;
    Exceptions exceptions_;
    char* stack_ = nullptr;
    Duration time_run_ = 0;
    Instant running_since_ = 0;
};

}  // namespace skerry::interp
