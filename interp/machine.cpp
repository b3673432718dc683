#include "interp/machine.hpp"

#include <bit>
#include <utility>

#include "interp/stress.hpp"

namespace skerry::interp {
namespace {

constexpr std::size_t most_idle_threads = 64;

}  // namespace

Machine::Machine() { stress::count_allocations(); }

Machine::~Machine() {
    std::unique_lock lock(mutex_);
    job_finished_.wait(lock, [&] { return employed_.load() == 0; });
    for (Worker* worker : idle_) worker->assign(nullptr, nullptr);
}

// The lists get their room now, so that ending a job cannot run out of memory.
void Machine::add_worker() {
    idle_.reserve(most_idle_threads);
    threadless_.reserve(std::bit_ceil(workers_.size() + 1));
    workers_.push_back(std::make_unique<Worker>(*this));
    threadless_.push_back(workers_.back().get());
}

bool Machine::start_thread(std::shared_ptr<GilDomain> interpreter, std::shared_ptr<Task> task) {
    std::unique_lock lock(mutex_);
    if (!monitor.start()) return false;
    std::vector<Worker*>& source = idle_.empty() ? threadless_ : idle_;
    if (source.empty()) add_worker();
    Worker& worker = *source.back();
    source.pop_back();
    ++employed_;
    lock.unlock();
    if (worker.assign(std::move(interpreter), std::move(task))) return true;
    lock.lock();
    --employed_;
    threadless_.push_back(&worker);
    return false;
}

void Machine::lend_worker(GilDomain& interpreter, Task& task) {
    std::unique_lock lock(mutex_);
    if (threadless_.empty()) add_worker();
    Worker& worker = *threadless_.back();
    threadless_.pop_back();
    lock.unlock();
    worker.join_thread();
    worker.interpreter_ = &interpreter;
    worker.running_ = &task;
    worker.is_on_errand = false;
    worker.begin_lane("host");
    task.worker_ = &worker;
    interpreter.add_task(task);
}

void Machine::take_back(Task& task) {
    Worker& worker = task.worker();
    worker.interpreter_->remove_task(task);
    worker.poller.close();
    const std::lock_guard lock(mutex_);
    threadless_.push_back(&worker);
}

bool Machine::finish_job(Worker& worker, bool is_reusable) {
    const std::lock_guard lock(mutex_);
    worker.has_thread_ = is_reusable && idle_.size() < most_idle_threads;
    std::vector<Worker*>& reserve = worker.has_thread_ ? idle_ : threadless_;
    reserve.push_back(&worker);
    const bool was_last = employed_.fetch_sub(1) == 1;
    if (was_last) job_finished_.notify_all();
    announce_stall();
    return worker.has_thread_;
}

bool Machine::retire(Worker& worker) {
    const std::lock_guard lock(mutex_);
    // The destructor calls every idle thread, and after that the lists may be gone.
    if (worker.assigned_.load() != 0) return false;
    const bool was_idle = std::erase(idle_, &worker) != 0;
    if (!was_idle) return false;
    worker.has_thread_ = false;
    threadless_.push_back(&worker);
    return true;
}

void Machine::note_sleep(bool stalled) {
    ++asleep_;
    if (!stalled) return;
    ++stalled_;
    announce_stall();
}

void Machine::note_waking(bool stalled) {
    --asleep_;
    if (!stalled) return;
    ++wakings_;
    --stalled_;
}

// A worker changes a count and then reads `stall_wanted_`; the monitor sets that and then reads the counts. All are
// sequentially consistent, so one of the two sees the stall. The exchange lets only one worker nudge.
void Machine::announce_stall() {
    if (!is_stalled() || !stall_wanted_.load()) return;
    const bool is_first = stall_wanted_.exchange(false);
    if (is_first) monitor.nudge();
}

bool Machine::watch_for_stall() {
    stall_wanted_.store(true);
    const bool stalled = is_stalled();
    if (stalled) stall_wanted_.store(false);
    return stalled;
}

void Machine::register_interpreter(GilDomain& interpreter) {
    const std::lock_guard lock(mutex_);
    interpreters_.insert(interpreter);
}

void Machine::unregister(GilDomain& interpreter) {
    const std::lock_guard lock(mutex_);
    interpreters_.remove(interpreter);
}

std::vector<std::shared_ptr<GilDomain>> Machine::interpreters() {
    std::vector<std::shared_ptr<GilDomain>> all;
    const std::lock_guard lock(mutex_);
    for (GilDomain* entry = interpreters_.first(); entry != nullptr; entry = interpreters_.after(*entry)) {
        if (std::shared_ptr<GilDomain> alive = entry->weak_from_this().lock()) all.push_back(std::move(alive));
    }
    return all;
}

}  // namespace skerry::interp
