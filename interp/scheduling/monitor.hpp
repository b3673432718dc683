// The machine's timekeeper: one thread that ticks for the workers with several tasks, supervises the carriers, runs
// alarms, forwards signals and notices when everything is stuck. It sleeps while there is none of that to do.
#pragma once

#include <functional>
#include <map>
#include <thread>

#include "interp/scheduling/worker.hpp"

namespace skerry::interp {

class Monitor {
public:
    static constexpr Duration tick = millisecond;
    using Action = std::function<void()>;
    using Alarm = std::pair<Instant, std::uint64_t>;  // its time, and a number that tells it from others at that time

    explicit Monitor(Machine& machine) : machine_(machine) {}
    ~Monitor();

    // Starts its thread, unless that is running. False if the system refuses.
    [[nodiscard]] bool start();

    // Actions run on the monitor's thread, one at a time, and must not block. A simulation keeps and runs its own.
    Alarm set_alarm(Instant time, Action action) { return add_alarm(time, {std::move(action), true}); }
    // An alarm that stops code and wakes none, so that a stall is reported in spite of it.
    Alarm set_time_limit(Instant time, Action action) { return add_alarm(time, {std::move(action), false}); }
    void cancel_alarm(const Alarm& alarm);
    // For when every worker has slept, with no timer or descriptor to wait for, through two looks.
    void on_stall(Action action);
    void on_signal(Action action);
    // Has the action of on_signal run. Safe in a signal handler.
    void post_signal();

    void start_ticking(Worker& worker);
    void stop_ticking(Worker& worker);
    // For a ticked worker that has woken.
    void resume_ticking() {
        if (!ticking_.load()) nudge();
    }
    void nudge();
    [[nodiscard]] bool is_own_thread() const { return thread_.get_id() == std::this_thread::get_id(); }

private:
    struct Pending {
        Action action;
        bool may_wake;
    };

    Alarm add_alarm(Instant time, Pending pending);
    void run();
    [[nodiscard]] Instant next_alarm() const;
    void run_due_alarms(std::unique_lock<std::mutex>& lock);
    // False if they are all asleep.
    bool tick_workers();
    Instant look_for_stall(std::unique_lock<std::mutex>& lock);

    Machine& machine_;
    Futex nudges_ = 0;
    std::atomic<bool> ticking_ = false;
    std::atomic<bool> signalled_ = false;
    std::mutex mutex_;  // guards the rest, and is not held during an action
    std::thread thread_;
    bool stopping_ = false;
    LinkedList<Worker, &Worker::ticked> ticked_;
    std::map<Alarm, Pending> alarms_;
    std::size_t wakers_ = 0;  // the alarms that may wake a task
    std::uint64_t alarms_set_ = 0;
    Action on_stall_;
    Action on_signal_;
    std::uint64_t wakings_seen_ = 0;
    Instant stall_check_ = never;
};

}  // namespace skerry::interp
