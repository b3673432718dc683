// A scheduler whose every choice follows from a seed. It runs its strands one at a time, on the thread that calls
// `run`. Each task, thread and interpreter that they start is one more strand, so their GILs are never contended.
//
// Its clock stands still while anything can run, and then jumps to the next timer. Only long stretches of computing
// move it too, or a loop that waits for the time to pass would never end.
#pragma once

#include <map>
#include <unordered_map>

#include "interp/directory.hpp"
#include "interp/scheduling/monitor.hpp"
#include "interp/simulation/current.hpp"
#include "interp/simulation/schedule.hpp"

namespace skerry::interp {

class Simulation final : public Scheduler {
public:
    // What the clocks read as it begins: an arbitrary uptime, and the first moment of the year 2000.
    static constexpr Instant first_instant = 1000 * second;
    static constexpr Duration first_calendar_time = 946'684'800 * second;
    static constexpr int cores = 2;

    // Hashes that differ from process to process, each with the one that programs see in its place, and the reverse.
    struct Aliases {
        std::unordered_map<std::int64_t, std::int64_t> shown;
        std::unordered_map<std::int64_t, std::int64_t> real;
    };

    Simulation(Machine& own_machine, std::uint64_t own_seed);
    Simulation(const Simulation&) = delete;
    Simulation& operator=(const Simulation&) = delete;
    // Every strand must have ended.
    ~Simulation();

    // Runs until every strand has ended, and then gives true. It gives false once `watched`, which may be null, has one
    // of those interrupts, and can then be called again. The first task that was started is told of a deadlock.
    bool run(const Task* watched = nullptr, std::uint32_t interrupts = interrupt::none);
    // Kills all its interpreters.
    void kill();

    // For the machine.
    void make_room_for_strand();
    void admit(Strand& strand, Task& task);
    std::uint64_t next_interpreter_id() { return next_id_++; }
    Monitor::Alarm set_alarm(Instant time, Monitor::Action action);
    static bool is_simulated(const Monitor::Alarm& alarm) { return alarm.second >= first_alarm_number; }
    void cancel_alarm(const Monitor::Alarm& alarm) { alarms_.erase(alarm); }

    void make_ready(Strand& strand) override;
    bool wait(Strand& strand, Instant deadline) override;
    void answer_tick(Strand& /*strand*/) override { step(); }
    void yield(Strand& strand) override;

    // These are for the task that is running.
    // A point at which another may run first.
    void step();
    // The same, in code that has no bearing on the program's races, such as an import. It seldom makes way.
    void step_quietly();
    // Counts computing that had no steps.
    void work_for(Duration length);
    // The program's own code is over, so a deadlock from now on has nobody to tell, and ends it.
    void forget_first_task() { first_task_ = nullptr; }

    [[nodiscard]] const Instant& time() const { return time_; }
    [[nodiscard]] Duration cpu_time() const { return cpu_time_; }

    Machine& machine;
    const std::uint64_t seed;
    Dice dice;  // for what programs draw. The schedule has its own, so that drawing does not change it
    Aliases aliases;
    Directory directory;

private:
    // No machine counts this far.
    static constexpr std::uint64_t first_interpreter_id = 1 << 30;
    static constexpr std::uint64_t first_alarm_number = std::uint64_t{1} << 63;

    [[nodiscard]] bool must_pause() const;
    [[nodiscard]] bool may_switch();
    void run_strand(Strand& strand);
    void admit_outside_wakeups();
    [[nodiscard]] Instant next_timer() const;
    void fire_timers();
    void resolve_stall();

    Schedule schedule_;
    Instant time_ = first_instant;
    Duration cpu_time_ = 0;
    Duration cpu_time_at_jump_ = 0;
    std::uint64_t quiet_steps_ = 0;
    std::uint64_t next_id_ = first_interpreter_id;
    std::size_t strands_ = 0;
    Strand* running_ = nullptr;
    Task* first_task_ = nullptr;
    const Strand* first_strand_ = nullptr;
    const Task* watched_ = nullptr;
    std::uint32_t watched_interrupts_ = interrupt::none;
    boost::intrusive::multiset<Strand> timers_;
    std::map<Monitor::Alarm, Monitor::Action> alarms_;

    // A signal or a kill wakes a strand from another thread.
    std::atomic<bool> has_outside_wakeups_ = false;
    std::mutex mutex_;  // guards the rest
    std::condition_variable woken_from_outside_;
    LinkedList<Strand> outside_wakeups_;
};

}  // namespace skerry::interp
