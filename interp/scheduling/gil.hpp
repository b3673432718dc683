// One interpreter's global lock. gil.cpp explains the protocol.
#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>

#include "interp/clock.hpp"
#include "interp/linked_list.hpp"
#include "interp/scheduling/eval_breaker.hpp"

namespace skerry::interp {

class Lane;

// What the GIL knows of a thread.
struct ThreadState {
    static constexpr Duration not_counted = -1;

    EvalBreaker breaker;
    Lane* lane = nullptr;             // null unless it is traced
    Duration cpu_mark = not_counted;  // its CPU time when that was last added to a GIL's counters

    // Guarded by the GIL's mutex.
    Links<ThreadState> links;
    std::condition_variable turn;
    std::atomic<bool> called = false;  // `turn` was notified; read without the mutex by a waiter that spins
    int core = -1;                     // where it last took or waited for the GIL, under the responsive policy
    Instant waiting_since = 0;
    Instant passed_since = never;  // when an urgent thread first went ahead of it, in this wait
    bool was_forced = false;       // to drop the GIL, when it last did
    bool urgent = false;
    bool is_on_errand = false;  // set before it first takes the GIL
    Duration debt = 0;          // for the responsive policy: see gil.cpp
    Instant debt_time = 0;
};

// The time that the GIL goes by. Tests supply their own.
class GilClock {
public:
    virtual ~GilClock() = default;
    [[nodiscard]] virtual Instant read() const { return real_now(); }
    virtual void sleep(ThreadState& thread, std::unique_lock<std::mutex>& lock, Instant deadline) const;
    // Like `sleep`, for a moment and without leaving the core. False if nothing came of it.
    virtual bool spin(ThreadState& thread, std::unique_lock<std::mutex>& lock) const;
};

class Gil {
public:
    enum class Policy : std::uint8_t { classic, responsive };
    struct Counters {
        std::uint64_t switch_number = 0;
        std::uint64_t forced_switches = 0;
        Duration waited = 0;
        Duration cpu_time = 0;
    };

    explicit Gil(const GilClock* clock = nullptr);

    void take(ThreadState& thread);
    void drop(ThreadState& thread);
    // Drops it and joins the queue in one step, so that the wait counts from now even if this thread loses its core.
    void pass_on(ThreadState& thread);
    // Runs the action with the GIL, for a thread that is not of its interpreter and holds no other.
    template <class Action>
    void inspect(Action action) {
        ThreadState visitor;
        take(visitor);
        try {
            action();
        } catch (...) {
            drop(visitor);
            throw;
        }
        drop(visitor);
    }

    [[nodiscard]] bool has_waiters() const { return has_waiters_.load(std::memory_order_relaxed); }
    [[nodiscard]] Duration interval() const { return interval_.load(std::memory_order_relaxed); }
    void set_interval(Duration interval);
    [[nodiscard]] Counters counters();

    Policy policy = Policy::classic;  // set before any thread runs

private:
    std::unique_lock<std::mutex> enter();
    [[nodiscard]] bool expects_turn_soon(const ThreadState& thread) const;
    void take_locked(ThreadState& thread, std::unique_lock<std::mutex>& lock);
    void drop_locked(ThreadState& thread);
    void join_queue(ThreadState& thread);
    Instant request_drop_if_due(ThreadState& thread);
    void wait_for_turn(ThreadState& thread, std::unique_lock<std::mutex>& lock);
    void settle_debt(ThreadState& thread, bool was_holding);

    const GilClock& clock_;
    // Written under the mutex. Without it they are read only as hints, so they are relaxed.
    std::atomic<Duration> interval_ = 5 * millisecond;
    std::atomic<bool> has_waiters_ = false;
    std::mutex mutex_;  // guards the rest
    bool locked_ = false;
    ThreadState* last_holder_ = nullptr;
    ThreadState* heir_ = nullptr;  // the only thread that may take it next
    Instant switched_at_ = 0;
    LinkedList<ThreadState> waiters_;
    Counters counters_;
};

}  // namespace skerry::interp
