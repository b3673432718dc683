#include "interp/scheduling/monitor.hpp"

#include <system_error>
#include <utility>

#include "interp/machine.hpp"

namespace skerry::interp {
namespace {

constexpr Duration stall_patience = 150 * millisecond;

void run_unlocked(std::unique_lock<std::mutex>& lock,
                  Monitor::Action action) {  // NOLINT(performance-unnecessary-value-param): must outlive the lock
    lock.unlock();
    if (action) std::exchange(action, {})();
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
        if (!thread_.joinable()) thread_ = std::thread([this] { run(); });
    } catch (const std::system_error&) {
        return false;
    }
    return true;
}

void Monitor::nudge() {
    nudges_.fetch_add(1);
    futex_wake(nudges_);
}

Monitor::Alarm Monitor::set_alarm(Instant time, Action action) {
    const std::lock_guard lock(mutex_);
    const Alarm alarm{time, ++alarms_set_};
    alarms_.emplace(alarm, std::move(action));
    if (alarms_.begin()->first == alarm) nudge();
    return alarm;
}

void Monitor::cancel_alarm(const Alarm& alarm) {
    const std::lock_guard lock(mutex_);
    if (alarms_.erase(alarm) > 0 && alarms_.empty()) nudge();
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
        if (!std::exchange(any_awake, true)) ticking_.store(true);
        worker->breaker.set(Request::tick);
    }
    return any_awake;
}

Instant Monitor::look_for_stall(std::unique_lock<std::mutex>& lock) {
    if (stall_check_ != never && now() < stall_check_) return stall_check_;
    const bool stalled = on_stall_ && alarms_.empty() && machine_.watch_for_stall();
    const bool unchanged =
        std::exchange(wakings_seen_, machine_.wakings()) == machine_.wakings() && stall_check_ != never;
    stall_check_ = stalled && !unchanged ? now() + stall_patience : never;
    if (stalled && unchanged) {
        machine_.report_next_stall();
        run_unlocked(lock, on_stall_);
    }
    return stall_check_;
}

void Monitor::run() {
    std::unique_lock lock(mutex_);
    while (!stopping_) {
        const std::uint32_t seen = nudges_.load();
        if (signalled_.exchange(false)) run_unlocked(lock, on_signal_);
        while (!alarms_.empty() && alarms_.begin()->first.first <= now())
            run_unlocked(lock, std::move(alarms_.extract(alarms_.begin()).mapped()));
        Instant next = look_for_stall(lock);
        if (tick_workers()) next = std::min(next, now() + tick);
        if (!alarms_.empty()) next = std::min(next, alarms_.begin()->first.first);
        if (stopping_) return;
        lock.unlock();
        futex_wait(nudges_, seen, next);
        lock.lock();
    }
}

}  // namespace skerry::interp
