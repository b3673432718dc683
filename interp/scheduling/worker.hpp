// What Python sees as a thread, and the scheduler of the tasks on it. It serves one interpreter at a time, and holds
// that GIL while any of its tasks runs. All its tasks but the first are fibers.
//
// It has an OS thread of its own, or is lent to a host's thread, or runs as a Strand on threads that it shares. One
// that is lent has one task and no fibers.
//
// A Worker lives as long as its machine, even after its thread has ended, so waking one is always safe.
#pragma once

#include <pthread.h>

#include <utility>

#include "interp/descriptors/poller.hpp"
#include "interp/gil_domain.hpp"
#include "interp/recorder.hpp"
#include "interp/scheduling/futex.hpp"
#include "interp/scheduling/spinner.hpp"
#include "interp/scheduling/thread_traits.hpp"

namespace skerry::interp {

class Strand;

class Worker : public ThreadState {
public:
    Worker(Machine& machine, std::size_t number);
    ~Worker();

    // These are for the task that is running.
    [[nodiscard]] GilDomain& interpreter() const { return *interpreter_; }
    // The worker that the calling thread is running. Null on a host's thread.
    static Worker* current();
    // A number that stays the same for the calling task, whichever thread runs it, and is seldom another's.
    static std::size_t number_of_caller();
    static bool is_own_thread_of(const Machine& machine);
    [[nodiscard]] bool is_running(const Task& task) const { return running_ == &task; }
    // Whether the task has the thread, and the thread's own stack, to itself.
    [[nodiscard]] bool runs_one_task() const { return task_count_ <= 1 && !draining_; }
    // Adds a task to this thread. False if there is no memory for its stack. `is_listed`: its interpreter knows of it.
    [[nodiscard]] bool start(std::shared_ptr<Task> task, bool is_listed = false);
    // Lets the tasks that are ready run first.
    void yield();
    // Answers Request::tick: wakes what is due, and yields if the task has had its slice.
    void on_tick();
    // As Poller::wait, with whichever poller suits it.
    int wait_for_descriptors(const Wait& wait, std::span<const pollfd> wanted);

    // Whether it may go on upon another OS thread, whenever it waits or is preempted.
    [[nodiscard]] bool is_carried() const { return is_carried_; }
    [[nodiscard]] bool must_stay() const { return stays_ > 0; }
    // Gives it the calling thread for the rest of its job. False if the system has no thread to take that one's place.
    [[nodiscard]] bool pin();
    // What the thread's CPU clock has counted for others, before a strand was pinned to it.
    [[nodiscard]] Duration cpu_time_of_others() const { return cpu_time_of_others_; }
    // These go round native work without the GIL. If it is known to be slow, other strands get a thread at once.
    void begin_call(bool is_slow);
    void end_call();
    // Has the monitor tick for it, until it leaves its thread.
    void start_ticks();
    // Whether its jobs have freed much memory since this was last asked.
    bool take_surplus() { return std::exchange(has_left_surplus_, false); }

    // For a lent worker, around each call, with the GIL.
    void begin_visit() {
        if (cpu_mark != not_counted) cpu_mark = thread_cpu_time();
        trace_run(running_);
    }
    void end_visit() { trace_run(nullptr); }
    // For any thread, while one of its tasks is alive. Null if it is lent to a host's thread, or carried.
    [[nodiscard]] const pthread_t* own_thread() const { return is_lent() || is_carried_ ? nullptr : &thread_; }
    // Notes in the trace where the running task is, as it stops.
    void trace_pause(bool waits) {
        if (lane != nullptr) [[unlikely]] {
            lane->record_pause(*running_, waits, !ready_.empty());
        }
    }

    Poller poller;
    Links<Worker> ticked;  // in the monitor's list

private:
    friend class Task;
    friend class Machine;
    friend class Monitor;
    friend class Strand;
    friend class StayOnThread;
    class StackSource;
    struct Timer;
    struct Timers;
    enum Sleep : std::uint32_t { awake, on_futex, in_poller, off_thread };

    // For the machine: gives an idle worker its next job, or ends its thread if there is no task.
    bool assign(std::shared_ptr<GilDomain> interpreter, std::shared_ptr<Task> task);
    void set_job(std::shared_ptr<GilDomain> interpreter, std::shared_ptr<Task> task);
    bool create_thread();
    void join_thread();
    static void set_current(Worker* worker);
    void call_thread();
    bool wait_for_job();
    void serve();
    void begin_lane(const std::string& name);
    void trace_run(Task* task) {
        if (lane != nullptr) [[unlikely]] {
            lane->record_run(task);
        }
    }
    void trace_carrier();
    void run_job(const void* stack_limit);
    void run_task(Task& task, const void* stack_limit);

    [[nodiscard]] bool is_lent() const { return held_interpreter_ == nullptr; }
    char* take_stack();
    void free_spare_stacks();
    [[nodiscard]] bool has_carrier_to_itself() const;
    void ask_for_ticks();
    void stop_ticks();
    void end_stay();
    void return_lent_thread();
    static bool mark_suspended(Task& task);
    void park(Task& task, Instant deadline, const void* mailbox);
    void spin(const Task& task, Instant deadline, const void* mailbox);
    void linger() const;
    void favour_from(Task& woken);
    void switch_from(Task& task);
    Task& take_ready();
    void make_ready(Task& task);
    void end_sleep();
    [[nodiscard]] bool has_wakeups() const { return inbox_.load() != nullptr; }
    void collect_wakeups();
    void yield_to_tasks();
    void tick_tasks();
    [[nodiscard]] Instant next_timer() const;
    void fire_timers();
    void idle_until_ready();
    void sleep_until_ready(Instant latest);
    void tidy();
    void sleep_until(Instant deadline);
    void sleep_on_thread(Instant deadline);

    Machine& machine_;
    const std::size_t number_;
    const std::unique_ptr<Strand> strand_;
    alignas(cache_line) std::atomic<Task*> inbox_ = nullptr;  // the tasks that other threads have woken, last first
    Futex sleep_ = awake;
    Futex assigned_ = 0;

    // Only its own thread touches the rest while it has a job.
    alignas(cache_line) GilDomain* interpreter_ = nullptr;
    std::shared_ptr<GilDomain> held_interpreter_;  // null while it is lent to a host's thread
    std::shared_ptr<Task> first_task_;
    Task* running_ = nullptr;
    void* departed_fiber_ = nullptr;  // where to keep the fiber of the task that is being switched from
    LinkedList<Task, &Task::in_ready_queue_> ready_;
    std::unique_ptr<Timers> timers_;
    std::size_t task_count_ = 0;
    bool draining_ = false;    // the first task has ended, and waits for the others
    Instant slice_start_ = 0;  // zero until a tick finds the running task
    Instant next_favour_ = 0;
    bool is_ticked_ = false;  // it is in the monitor's list
    bool is_carried_ = false;
    bool has_lent_thread_ = false;  // see Carriers::lend_thread
    int stays_ = 0;
    Duration cpu_time_of_others_ = 0;
    Spinner answer_spinner_;
    std::vector<char*> spare_stacks_;
    pthread_t thread_{};
    ThreadTraits traits_;            // that the thread began with
    bool has_left_surplus_ = false;  // a job of this thread's freed much memory
    bool has_thread_ = false;
    bool joinable_ = false;
};

// Keeps a strand on its OS thread while it lives. It goes round Python code that foreign code has called, which may
// hold a mutex or rely on a thread_local.
class StayOnThread {
public:
    explicit StayOnThread(Worker& worker) : worker_(worker) { ++worker_.stays_; }
    StayOnThread(const StayOnThread&) = delete;
    StayOnThread& operator=(const StayOnThread&) = delete;
    ~StayOnThread() {
        --worker_.stays_;
        if (worker_.is_carried_) worker_.end_stay();
    }

private:
    Worker& worker_;
};

// Releases the GIL while it lives, for native work that touches no object. The thread's other tasks wait meanwhile.
class GilReleased {
public:
    explicit GilReleased(Worker& worker) : worker_(worker) { worker_.interpreter().gil.drop(worker_); }
    GilReleased(const GilReleased&) = delete;
    GilReleased& operator=(const GilReleased&) = delete;
    ~GilReleased() { worker_.interpreter().gil.take(worker_); }

private:
    Worker& worker_;
};

}  // namespace skerry::interp
