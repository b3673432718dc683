// A task, and the one way to block.
//
// To wait, a task calls begin_wait, makes itself known to whoever will end the wait, and parks. Whoever wins `claim`
// decides the outcome, and must then call `wake` exactly once. Timeouts and interrupts compete the same way, so a wait
// has one outcome, and a task cannot leave it while the winner is still handing something over.
#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "interp/clock.hpp"
#include "interp/linked_list.hpp"
#include "interp/scheduling/futex.hpp"

namespace skerry::interp {

class Lane;
class StackMeter;
class Worker;

namespace interrupt {
inline constexpr std::uint32_t none = 0;
inline constexpr std::uint32_t signal = 1;
inline constexpr std::uint32_t cancel = 2;
inline constexpr std::uint32_t kill = 4;
inline constexpr std::uint32_t deadlock = 8;
inline constexpr std::uint32_t stop = 16;  // a kill, unless the host's call that it was meant for has ended
inline constexpr std::uint32_t any = signal | cancel | kill | deadlock | stop;
}  // namespace interrupt

// The outcomes of a wait that nobody ended. Others are the claimant's own, from zero up to 2^29.
inline constexpr int timed_out = -1;
inline constexpr int interrupted = -2;

// How far a task has got with its requests to cancel, which are numbered from one.
struct CancelMark {
    std::uint64_t answered_through = 0;
    std::uint64_t answered = 0;  // how many of those have not been withdrawn
};

class alignas(cache_line) Task {
public:
    Task() = default;
    Task(const Task&) = delete;
    Task& operator=(const Task&) = delete;
    virtual ~Task() = default;

    // Runs with the GIL held. Native code must keep its stack pointer above `stack_limit`.
    virtual void run(const void* stack_limit) = 0;

    // For traces: labels of where it stands, and of what it is about to wait for.
    struct Pause {
        std::uint32_t place = 0;
        std::uint32_t target = 0;
    };
    [[nodiscard]] virtual Pause label_pause(Lane& /*lane*/, bool /*waits*/) const { return {}; }
    [[nodiscard]] virtual bool has_ended() const { return false; }

    // For the task itself. `accepted` are the interrupts that end the wait.
    void begin_wait(std::uint32_t accepted);
    // A task with no worker parks its whole thread. `mailbox` is where the waker will have written.
    int park(Instant deadline, const void* mailbox = nullptr);
    // Gives other threads a moment, unless this one has something else to do.
    void linger() const;
    [[nodiscard]] Worker& worker() const { return *worker_.load(std::memory_order_relaxed); }
    // Clears an interrupt, and says whether it was pending.
    bool take_interrupt(std::uint32_t kind) {
        if ((pending() & kind) == 0) return false;
        if (kind == interrupt::cancel) return take_cancel();
        const std::uint32_t before = pending_.fetch_and(~kind);
        return (before & kind) != 0;
    }
    // Requests to cancel that are pending together are taken as one. They are counted all the same, so that whoever
    // takes back its own leaves the others'.
    void withdraw_cancel(std::uint64_t request);
    [[nodiscard]] CancelMark cancel_mark();
    // Makes those that have been taken since the mark pending again.
    void renew_cancels(const CancelMark& mark);

    // For any thread.
    [[nodiscard]] bool claim(int outcome);
    void wake();
    void end_wait(int outcome) {
        if (claim(outcome)) wake();
    }
    void interrupt(std::uint32_t kind);
    // Interrupts it with a cancel, and gives the number of that request.
    std::uint64_t request_cancel();
    [[nodiscard]] std::uint32_t pending() const { return pending_.load(); }
    [[nodiscard]] bool is_waiting() const { return state_.load() >= open; }

private:
    friend class Worker;
    friend class Machine;
    static constexpr int open = 1 << 30;  // with the accepted interrupts
    enum Wakeup : std::uint32_t {
        awaited,    // the task is still running, and will see the wake-up for itself
        suspended,  // its worker must be told to run it
        asleep,     // it has no worker, and its thread sleeps on this word
        delivered,
    };

    void sleep_alone(Instant deadline);
    void announce(std::uint32_t kind);
    bool take_cancel();

    // All that a waker touches lies in the task's first cache line.
    std::atomic<int> state_ = 0;  // open, or else the outcome
    std::atomic<std::uint32_t> wakeup_ = Wakeup::awaited;
    std::atomic<std::uint32_t> pending_ = 0;
    std::atomic<Worker*> worker_ = nullptr;
    Links<Task> in_ready_queue_;
    StackMeter* stack_meter_ = nullptr;  // while it runs, unless on a host's thread
    void* fiber_ = nullptr;

    SpinLock cancel_lock_;  // guards these, and changes to the cancel's bit, which is set while any is unanswered
    std::uint64_t last_cancel_ = 0;
    std::uint64_t unanswered_cancels_ = 0;
    CancelMark cancel_mark_;

public:
    Links<Task> in_interpreter;
    // These are set before it runs.
    std::string name;
    // A brief job that another interpreter waits for, on a thread of its own. There may be thousands a second, so they
    // get no lanes in a trace.
    bool is_errand = false;
    // Its lane sets these when it first runs.
    std::uint32_t number_in_lane = 0;
    std::uint32_t name_in_lane = 0;
};

// The terms of a wait.
struct Wait {
    Task& task;
    Instant deadline = never;
    std::uint32_t accepted = interrupt::any;

    [[nodiscard]] bool expired() const { return deadline != never && (deadline == at_once || deadline <= now()); }
};

// Gives timed_out or interrupted.
int sleep(const Wait& wait);

// Tasks that wait for something of their own interpreter's, in the order they came. The GIL guards it.
class WaitQueue {
public:
    // Zero if it was woken.
    int wait(const Wait& wait);
    // False if nobody was waiting.
    bool wake_one();
    void wake_all() {
        while (wake_one()) {
        }
    }

private:
    struct Waiter {
        Task& task;
        Links<Waiter> links;
    };
    LinkedList<Waiter> waiters_;
};

}  // namespace skerry::interp
