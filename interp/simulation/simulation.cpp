#include "interp/simulation/simulation.hpp"

#include <bit>

#include "interp/machine.hpp"
#include "interp/scheduling/thread_bound.hpp"

namespace skerry::interp {
namespace {

constexpr Duration length_of_step = 100;  // nanoseconds
// So much computing between two jumps of the clock takes no time, so that programs can count on exact times.
constexpr Duration free_computing = 10 * millisecond;
constexpr std::uint64_t quiet_steps_in_turn = 10'000;
constexpr std::chrono::milliseconds longest_without_look{50};

[[gnu::tls_model("initial-exec")]] constinit thread_local Simulation* own_simulation = nullptr;
// An alarm may be cancelled after its simulation has ended, and within another.
constinit std::atomic<std::uint64_t> alarms_set = 0;

SKERRY_THREAD_BOUND void enter(Simulation* simulation) {
    own_simulation = simulation;
    simulate_time(simulation != nullptr ? &simulation->time() : nullptr);
}

}  // namespace

SKERRY_THREAD_BOUND Simulation* simulation_of_thread() { return own_simulation; }

SimulationScope::SimulationScope(Simulation* simulation) : outer_(current_simulation()) {
    if (simulation != outer_) enter(simulation);
}

SimulationScope::~SimulationScope() {
    if (current_simulation() != outer_) enter(outer_);
}

Simulation::Simulation(Machine& own_machine, std::uint64_t own_seed)
    : machine(own_machine), seed(own_seed), dice(Dice::scramble(~seed)), schedule_(Dice::scramble(seed)) {
    ++simulation_count;
}

// A waker from outside may still be inside make_ready.
Simulation::~Simulation() {
    const std::lock_guard lock(mutex_);
    --simulation_count;
}

void Simulation::make_room_for_strand() { schedule_.reserve(std::bit_ceil(strands_ + 1)); }

void Simulation::admit(Strand& strand, Task& task) {
    if (first_strand_ == nullptr && strands_ == 0) {
        first_strand_ = &strand;
        first_task_ = &task;
    }
    ++strands_;
    schedule_.give_priority(strand);
    schedule_.put(strand);
}

Monitor::Alarm Simulation::set_alarm(Instant time, Monitor::Action action) {
    const Monitor::Alarm alarm{time, first_alarm_number + alarms_set.fetch_add(1)};
    alarms_.emplace(alarm, std::move(action));
    return alarm;
}

void Simulation::make_ready(Strand& strand) {
    if (current_simulation() == this) {
        schedule_.put_woken(strand);
        return;
    }
    const std::lock_guard lock(mutex_);
    outside_wakeups_.insert(strand);
    has_outside_wakeups_.store(true);
    woken_from_outside_.notify_one();
}

void Simulation::admit_outside_wakeups() {
    if (!has_outside_wakeups_.load(std::memory_order_relaxed)) return;
    const std::lock_guard lock(mutex_);
    has_outside_wakeups_.store(false);
    while (Strand* const woken = outside_wakeups_.take_first()) schedule_.put(*woken);
}

// A wait is a step too, so that strands which only pass messages lose their priority like any other.
bool Simulation::wait(Strand& strand, Instant deadline) {
    work_for(length_of_step);
    if (!schedule_.is_empty()) schedule_.step(strand);
    strand.wait_until(deadline);
    return true;
}

void Simulation::yield(Strand& strand) {
    schedule_.demote(strand);
    step();
}

// It may go on upon another thread, so it does not pause beneath foreign code.
bool Simulation::must_pause() const {
    const bool is_interrupted = watched_ != nullptr && (watched_->pending() & watched_interrupts_) != 0;
    return is_interrupted && (running_ == nullptr || !running_->worker.must_stay());
}

// What every step does. Whether another strand is ready.
bool Simulation::may_switch() {
    running_->worker.breaker.set(Request::tick);  // so that the next safe point is a step too
    work_for(length_of_step);
    admit_outside_wakeups();
    // An alarm's action may run for any interpreter, so the strand gives up its GIL and leaves that to `run`.
    if (must_pause() || next_timer() <= time_) running_->yield();
    return !schedule_.is_empty();
}

void Simulation::step() {
    if (may_switch() && schedule_.step(*running_)) running_->yield();
}

void Simulation::step_quietly() {
    if (!may_switch()) return;
    ++quiet_steps_;
    if (quiet_steps_ % quiet_steps_in_turn != 0) return;
    schedule_.demote(*running_);
    running_->yield();
}

void Simulation::work_for(Duration length) {
    cpu_time_ += length;
    if (cpu_time_ - cpu_time_at_jump_ > free_computing) time_ += length;
}

Instant Simulation::next_timer() const {
    const Instant of_strand = timers_.empty() ? never : timers_.begin()->deadline;
    const Instant of_alarm = alarms_.empty() ? never : alarms_.begin()->first.first;
    return std::min(of_strand, of_alarm);
}

void Simulation::fire_timers() {
    while (!timers_.empty() && timers_.begin()->deadline <= time_) {
        Strand& due = *timers_.begin();
        timers_.erase(timers_.begin());
        due.rouse();
    }
    while (!alarms_.empty() && alarms_.begin()->first.first <= time_) {
        const auto due = alarms_.extract(alarms_.begin());
        due.mapped()();
    }
}

void Simulation::kill() {
    const SimulationScope inside(this);
    for (const std::shared_ptr<GilDomain>& each : machine.interpreters()) each->kill();
}

// Nothing is ready, and nothing will fall due.
void Simulation::resolve_stall() {
    if (first_task_ != nullptr) first_task_->interrupt(interrupt::deadlock);
    if (schedule_.is_empty()) kill();
    if (!schedule_.is_empty()) return;
    std::unique_lock lock(mutex_);
    woken_from_outside_.wait_for(lock, longest_without_look, [&] { return has_outside_wakeups_.load(); });
}

void Simulation::run_strand(Strand& strand) {
    if (strand.is_linked()) timers_.erase(timers_.iterator_to(strand));
    running_ = &strand;
    strand.worker.breaker.set(Request::tick);
    const Strand::Departure departure = strand.run();
    running_ = nullptr;
    switch (departure) {
        case Strand::Departure::waits:
            if (strand.deadline < distant_future) timers_.insert(strand);
            strand.fall_asleep();
            break;
        case Strand::Departure::yields: schedule_.put(strand); break;
        case Strand::Departure::ends:
            if (&strand == first_strand_) first_task_ = nullptr;
            --strands_;
            strand.end();
            break;
    }
}

bool Simulation::run(const Task* watched, std::uint32_t interrupts) {
    const SimulationScope inside(this);
    watched_ = watched;
    watched_interrupts_ = interrupts;
    while (strands_ > 0) {
        if (must_pause()) return false;
        admit_outside_wakeups();
        fire_timers();
        if (Strand* const strand = schedule_.take()) {
            run_strand(*strand);
        } else if (next_timer() < distant_future) {
            time_ = next_timer();
            cpu_time_at_jump_ = cpu_time_;
        } else {
            resolve_stall();
        }
    }
    alarms_.clear();
    return true;
}

}  // namespace skerry::interp
