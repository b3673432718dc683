#include "interp/scheduling/monitor.hpp"

#include <system_error>
#include <utility>

#include "interp/machine.hpp"
#include "interp/scheduling/blocked_signals.hpp"
#include "interp/simulation/simulation.hpp"
#include "interp/strands/carriers.hpp"

namespace skerry::interp {
namespace {

constexpr Duration stall_patience = 150 * millisecond;

// Takes a copy, since the original may be replaced while the lock is free. The copy is destroyed without the lock too:
// what it holds may come back to the monitor as it goes.
void run_unlocked(std::unique_lock<std::mutex>& lock, Monitor::Action action) {
    lock.unlock();
    if (action) action();
    action = nullptr;
    lock.lock();
}

}  // namespace

Monitor::~Monitor() {
    {
        const std::lock_guard lock(mutex_);
        stopping_ = true;
    }
    nudge();
    if (thread_.joinable()) thread_.join();
}

bool Monitor::start() {
    const std::lock_guard lock(mutex_);
    try {
        if (thread_.joinable()) return true;
        const BlockedSignals inherited;
        thread_ = std::thread([this] { run(); });
    } catch (const std::system_error&) {
        return false;
    }
    return true;
}

void Monitor::nudge() {
    nudges_.fetch_add(1);
    futex_wake(nudges_);
}

Monitor::Alarm Monitor::add_alarm(Instant time, Pending pending) {
    if (Simulation* const simulation = current_simulation())
        return simulation->set_alarm(time, std::move(pending.action));
    const std::lock_guard lock(mutex_);
    ++alarms_set_;
    const Alarm alarm{time, alarms_set_};
    if (alarms_.emplace(alarm, std::move(pending)).first->second.may_wake) ++wakers_;
    if (alarms_.begin()->first == alarm) nudge();
    return alarm;
}

void Monitor::cancel_alarm(const Alarm& alarm) {
    if (Simulation::is_simulated(alarm)) {
        if (Simulation* const simulation = current_simulation()) simulation->cancel_alarm(alarm);
        return;
    }
    const std::lock_guard lock(mutex_);
    const auto cancelled = alarms_.extract(alarm);
    if (cancelled.empty() || !cancelled.mapped().may_wake) return;
    --wakers_;
    if (wakers_ == 0) nudge();  // no stall is reported while there is one, so look again
}

void Monitor::on_stall(Action action) {
    const std::lock_guard lock(mutex_);
    on_stall_ = std::move(action);
}

void Monitor::on_signal(Action action) {
    const std::lock_guard lock(mutex_);
    on_signal_ = std::move(action);
}

void Monitor::post_signal() {
    signalled_.store(true);
    nudge();
}

void Monitor::start_ticking(Worker& worker) {
    const std::lock_guard lock(mutex_);
    ticked_.insert(worker);
    resume_ticking();
}

void Monitor::stop_ticking(Worker& worker) {
    const std::lock_guard lock(mutex_);
    ticked_.remove(worker);
}

// A waking worker clears its `sleep_` and then reads `ticking_`; this clears that and then reads each `sleep_`.
bool Monitor::tick_workers() {
    ticking_.store(false);
    bool any_awake = false;
    for (Worker* worker = ticked_.first(); worker != nullptr; worker = ticked_.after(*worker)) {
        if (worker->sleep_.load() != Worker::awake) continue;
        if (!any_awake) ticking_.store(true);
        any_awake = true;
        worker->breaker.set(Request::tick);
    }
    return any_awake;
}

// One look proves nothing, since a wake-up may be on its way to a worker that still counts as stalled. So a stall is
// reported only if a second look finds it too, and no worker has woken in between. Gives the time of the next look.
Instant Monitor::look_for_stall(std::unique_lock<std::mutex>& lock) {
    const bool is_second_look = stall_check_ != never;
    if (is_second_look && now() < stall_check_) return stall_check_;
    const bool is_stalled = on_stall_ && wakers_ == 0 && machine_.watch_for_stall();
    const std::uint64_t wakings = machine_.wakings();
    const bool is_confirmed = is_stalled && is_second_look && wakings == wakings_seen_;
    wakings_seen_ = wakings;
    stall_check_ = is_stalled && !is_confirmed ? now() + stall_patience : never;
    if (is_confirmed) {
        machine_.report_next_stall();
        run_unlocked(lock, on_stall_);
    }
    return stall_check_;
}

Instant Monitor::next_alarm() const {
    if (alarms_.empty()) return never;
    const Alarm& earliest = alarms_.begin()->first;
    return earliest.first;
}

void Monitor::run_due_alarms(std::unique_lock<std::mutex>& lock) {
    while (!alarms_.empty() && next_alarm() <= now()) {
        auto due = alarms_.extract(alarms_.begin());
        if (due.mapped().may_wake) --wakers_;
        run_unlocked(lock, std::move(due.mapped().action));
    }
}

// The count of nudges is read before anything that a nudge announces, so one that comes later prevents the sleep.
void Monitor::run() {
    std::unique_lock lock(mutex_);
    while (!stopping_) {
        const std::uint32_t seen = nudges_.load();
        const bool was_signalled = signalled_.exchange(false);
        if (was_signalled) run_unlocked(lock, on_signal_);
        run_due_alarms(lock);
        Instant next = look_for_stall(lock);
        if (tick_workers()) next = std::min(next, now() + tick);
        next = std::min(next, next_alarm());
        if (stopping_) return;
        lock.unlock();
        next = std::min(next, machine_.carriers().supervise());
        futex_wait(nudges_, seen, next);
        lock.lock();
    }
}

}  // namespace skerry::interp
