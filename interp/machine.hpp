// All that the interpreters of one Runtime share: memory pools, threads and the monitor. Running Python code, and
// passing messages between threads that are awake, write to none of it.
#pragma once

#include "interp/descriptors/shared_poller.hpp"
#include "interp/directory.hpp"
#include "interp/ledger.hpp"
#include "interp/memory/page_pool.hpp"
#include "interp/memory/stack_pool.hpp"
#include "interp/scheduling/cores.hpp"
#include "interp/scheduling/monitor.hpp"

namespace skerry::interp {

class Carriers;
class Scheduler;

class Machine : public std::enable_shared_from_this<Machine> {
public:
    Machine();
    // Waits for every task to end.
    ~Machine();

    // In a simulation, each of these two starts a strand of that instead.
    // Runs the task on a thread of its own. False if the system has no more threads.
    [[nodiscard]] bool start_thread(std::shared_ptr<GilDomain> interpreter, std::shared_ptr<Task> task);
    // Runs it on the carriers, or on a thread if they could not stand in for one. False if the system has no room.
    [[nodiscard]] bool start_strand(std::shared_ptr<GilDomain> interpreter, std::shared_ptr<Task> task);

    // Lets a host's thread run the task itself, whenever it holds the interpreter's GIL through the task's worker.
    void lend_worker(GilDomain& interpreter, Task& task);
    void take_back(Task& task);
    [[nodiscard]] bool is_own_thread() const;

    std::uint64_t next_interpreter_id();
    void register_interpreter(GilDomain& interpreter);
    void unregister(GilDomain& interpreter);
    // Those that are registered, oldest first. A simulation sees only its own.
    std::vector<std::shared_ptr<GilDomain>> interpreters();

    // Allocates nothing. The action runs under the machine's lock.
    template <class Action>
    void for_each_task(Action action) {
        const std::lock_guard lock(mutex_);
        for (GilDomain* each = interpreters_.first(); each != nullptr; each = interpreters_.after(*each)) {
            each->for_each_task(action);
        }
    }

    [[nodiscard]] int cores() const { return cores_.count(); }
    [[nodiscard]] Carriers& carriers() const { return *carriers_; }

    PagePool pages;
    StackPool task_stacks;
    StackPool strand_stacks;
    Directory directory;
    // Each is null unless it was asked for before anything ran.
    std::unique_ptr<Recorder> recorder;
    std::unique_ptr<Ledger> ledger;

private:
    friend class Worker;
    friend class Monitor;
    friend class Strand;
    friend class Carrier;
    friend class Carriers;

    [[nodiscard]] int awake() const {
        return employed_.load(std::memory_order_relaxed) - asleep_.load(std::memory_order_relaxed);
    }
    // A thread asks this on its way to its first job, which must not wait for files to be read.
    [[nodiscard]] bool has_spare_core() const { return awake() < cores_.estimate(); }
    // For a worker that is itself awake: whether another might soon wake its task, and none needs its core.
    // `uncounted` is one for a host's thread, which is not among the employed while it is awake.
    [[nodiscard]] bool may_spin(int uncounted) const {
        const bool is_alone = employed_.load(std::memory_order_relaxed) + uncounted <= 1;
        if (is_alone) return false;
        const int usable = cores();
        return usable > 1 && awake() + uncounted <= usable;
    }
    void add_worker();
    Worker& take_threadless();
    Worker* hire_strand(Scheduler& scheduler, std::shared_ptr<GilDomain> interpreter, std::shared_ptr<Task> task);
    bool start_simulated(Simulation& simulation, std::shared_ptr<GilDomain> interpreter, std::shared_ptr<Task> task);
    // A carrier is employed from when it is summoned until it is a spare again.
    void employ() { ++employed_; }
    void dismiss();
    // Whether the worker should keep its thread for another job.
    bool finish_job(Worker& worker, bool is_reusable);
    // For an idle worker that wants to end its thread. False if it has just been chosen for a job.
    bool retire(Worker& worker);
    void note_sleep(bool stalled);
    void note_waking(bool stalled);
    [[nodiscard]] bool is_stalled() const { return stalled_.load() > 0 && stalled_.load() == employed_.load(); }
    void announce_stall();
    // For the monitor. After a false answer, or report_next_stall, it is nudged when a stall next begins.
    bool watch_for_stall();
    void report_next_stall() { stall_wanted_.store(true); }
    [[nodiscard]] std::uint64_t wakings() const { return wakings_.load(); }

    Cores cores_;
    const std::unique_ptr<Carriers> carriers_;
    SharedPoller shared_poller_;
    std::atomic<std::uint64_t> next_id_ = 0;
    alignas(cache_line) std::atomic<int> employed_ = 0;  // threads that have a job or a seat
    std::atomic<int> asleep_ = 0;
    std::atomic<int> stalled_ = 0;            // asleep until another thread acts
    std::atomic<std::uint64_t> wakings_ = 0;  // from such a sleep
    std::atomic<bool> stall_wanted_ = true;
    alignas(cache_line) std::mutex mutex_;  // guards the rest
    std::condition_variable job_finished_;
    std::size_t jobs_ = 0;
    LinkedList<GilDomain> interpreters_;
    std::vector<std::unique_ptr<Worker>> workers_;
    std::vector<Worker*> idle_;  // their threads wait for a job
    std::vector<Worker*> threadless_;

public:
    Monitor monitor{*this};  // last, so that it stops first
};

}  // namespace skerry::interp
