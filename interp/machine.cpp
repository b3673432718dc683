#include "interp/machine.hpp"

#include <bit>
#include <utility>

#include "interp/simulation/simulation.hpp"
#include "interp/strands/carriers.hpp"
#include "interp/stress.hpp"

namespace skerry::interp {
namespace {

constexpr std::size_t most_idle_threads = 64;
constexpr std::size_t task_stack_size = 512 * kibibyte;
constexpr std::size_t task_stacks_in_slab = 256;
// As deep as a thread's. It is no power of two, or the tops of all of them would compete for one set of the TLB.
constexpr std::size_t strand_stack_size = 16 * mebibyte + 64 * kibibyte;
constexpr std::size_t strand_stacks_in_slab = 4;

}  // namespace

Machine::Machine()
    : task_stacks(task_stack_size, task_stacks_in_slab),
      strand_stacks(strand_stack_size, strand_stacks_in_slab),
      carriers_(std::make_unique<Carriers>(*this)) {
    stress::count_allocations();
}

Machine::~Machine() {
    std::unique_lock lock(mutex_);
    job_finished_.wait(lock, [&] { return jobs_ == 0; });
    for (Worker* worker : idle_) worker->assign(nullptr, nullptr);
    lock.unlock();
    shared_poller_.stop();
    carriers_->stop();
}

bool Machine::is_own_thread() const {
    return Worker::is_own_thread_of(*this) || carriers_->is_own_thread() || monitor.is_own_thread();
}

// The lists get their room now, so that ending a job cannot run out of memory.
void Machine::add_worker() {
    idle_.reserve(most_idle_threads);
    threadless_.reserve(std::bit_ceil(workers_.size() + 1));
    workers_.push_back(std::make_unique<Worker>(*this, workers_.size()));
    threadless_.push_back(workers_.back().get());
}

bool Machine::start_thread(std::shared_ptr<GilDomain> interpreter, std::shared_ptr<Task> task) {
    if (Simulation* const simulation = current_simulation())
        return start_simulated(*simulation, std::move(interpreter), std::move(task));
    std::unique_lock lock(mutex_);
    if (!monitor.start()) return false;
    std::vector<Worker*>& source = idle_.empty() ? threadless_ : idle_;
    if (source.empty()) add_worker();
    Worker& worker = *source.back();
    source.pop_back();
    ++employed_;
    ++jobs_;
    lock.unlock();
    if (worker.assign(std::move(interpreter), std::move(task))) return true;
    lock.lock();
    --employed_;
    --jobs_;
    threadless_.push_back(&worker);
    return false;
}

Worker& Machine::take_threadless() {
    std::unique_lock lock(mutex_);
    if (threadless_.empty()) add_worker();
    Worker& worker = *threadless_.back();
    threadless_.pop_back();
    lock.unlock();
    worker.join_thread();
    return worker;
}

bool Machine::start_strand(std::shared_ptr<GilDomain> interpreter, std::shared_ptr<Task> task) {
    const bool is_carried = current_simulation() == nullptr && monitor.start() && carriers_->can_stand_in();
    if (!is_carried) return start_thread(std::move(interpreter), std::move(task));
    Worker* const worker = hire_strand(*carriers_, std::move(interpreter), std::move(task));
    if (worker == nullptr) return false;
    carriers_->make_ready(*worker->strand_);
    return true;
}

bool Machine::start_simulated(Simulation& simulation, std::shared_ptr<GilDomain> interpreter,
                              std::shared_ptr<Task> task) {
    simulation.make_room_for_strand();
    interpreter->simulation = &simulation;
    Task& started = *task;
    Worker* const worker = hire_strand(simulation, std::move(interpreter), std::move(task));
    if (worker == nullptr) return false;
    simulation.admit(*worker->strand_, started);
    return true;
}

// Null if there is no stack for it.
Worker* Machine::hire_strand(Scheduler& scheduler, std::shared_ptr<GilDomain> interpreter, std::shared_ptr<Task> task) {
    Worker& worker = take_threadless();
    char* const stack = strand_stacks.take();
    std::unique_lock lock(mutex_);
    if (stack == nullptr) {
        threadless_.push_back(&worker);
        return nullptr;
    }
    ++jobs_;
    lock.unlock();
    worker.set_job(std::move(interpreter), std::move(task));
    worker.is_carried_ = true;
    worker.strand_->begin(scheduler, stack);
    return &worker;
}

void Machine::lend_worker(GilDomain& interpreter, Task& task) {
    Worker& worker = take_threadless();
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
    const bool had_thread = worker.has_thread_;
    worker.has_thread_ = is_reusable && idle_.size() < most_idle_threads;
    std::vector<Worker*>& reserve = worker.has_thread_ ? idle_ : threadless_;
    reserve.push_back(&worker);
    if (had_thread) dismiss();
    --jobs_;
    if (jobs_ == 0) job_finished_.notify_all();
    return worker.has_thread_;
}

void Machine::dismiss() {
    --employed_;
    announce_stall();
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

// A simulation numbers its own, so that their threads have the same identities in every run.
std::uint64_t Machine::next_interpreter_id() {
    Simulation* const simulation = current_simulation();
    return simulation != nullptr ? simulation->next_interpreter_id() : next_id_.fetch_add(1);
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
    const Simulation* const simulation = current_simulation();
    const std::lock_guard lock(mutex_);
    for (GilDomain* entry = interpreters_.first(); entry != nullptr; entry = interpreters_.after(*entry)) {
        if (simulation != nullptr && entry->simulation != simulation) continue;
        if (std::shared_ptr<GilDomain> alive = entry->weak_from_this().lock()) all.push_back(std::move(alive));
    }
    return all;
}

}  // namespace skerry::interp
