// An OS thread of the machine's, and the scheduler of the tasks on it. It serves one interpreter at a time, and holds
// that GIL while any of its tasks runs. Its first task uses the thread's own stack, and the others are fibers.
//
// A worker that is lent to a host's thread has one task and no fibers.
//
// A Worker lives as long as its machine, even after its thread has ended, so waking one is always safe.
#pragma once

#include <pthread.h>

#include "interp/descriptors/poller.hpp"
#include "interp/gil_domain.hpp"
#include "interp/recorder.hpp"
#include "interp/scheduling/futex.hpp"
#include "interp/scheduling/spinner.hpp"
#include "interp/scheduling/thread_traits.hpp"

namespace skerry::interp {

class Worker : public ThreadState {
public:
    explicit Worker(Machine& machine);
    ~Worker();

    // These are for the task that is running.
    [[nodiscard]] GilDomain& interpreter() const { return *interpreter_; }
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

    // For a lent worker, around each call, with the GIL.
    void begin_visit() {
        if (cpu_mark != not_counted) cpu_mark = thread_cpu_time();
        trace_run(running_);
    }
    void end_visit() { trace_run(nullptr); }
    // For any thread, while one of its tasks is alive. Null if it is lent to a host's thread.
    [[nodiscard]] const pthread_t* own_thread() const { return is_lent() ? nullptr : &thread_; }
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
    class Algorithm;
    class StackSource;
    struct Inbox;
    struct Timer;
    struct Timers;
    enum Sleep : std::uint32_t { awake, on_futex, in_poller };

    // For the machine: gives an idle worker its next job, or ends its thread if there is no task.
    bool assign(std::shared_ptr<GilDomain> interpreter, std::shared_ptr<Task> task);
    bool create_thread();
    void join_thread();
    // For the thread itself, as it begins and ends.
    void adopt_thread();
    void disown_thread();
    void call_thread();
    bool wait_for_job();
    void serve();
    void begin_lane(const std::string& name);
    void trace_run(Task* task) {
        if (lane != nullptr) [[unlikely]] {
            lane->record_run(task);
        }
    }
    void run_job(const void* stack_limit);
    void run_task(Task& task, const void* stack_limit);

    [[nodiscard]] bool is_lent() const { return held_interpreter_ == nullptr; }
    char* take_stack();
    static bool mark_suspended(Task& task);
    void park(Task& task, Instant deadline, const void* mailbox);
    void spin(const Task& task, Instant deadline, const void* mailbox);
    void linger() const;
    void favour_from(Task& woken);
    void switch_from(Task& task);
    Task& take_ready();
    void make_ready(Task& task);
    void collect_wakeups();
    [[nodiscard]] Instant next_timer() const;
    void fire_timers();
    void idle_until_ready();
    void sleep_until_ready(Instant latest);
    void tidy();
    void sleep_until(Instant deadline);

    Machine& machine_;
    std::unique_ptr<Inbox> inbox_;
    alignas(cache_line) std::atomic<std::uint32_t> inbox_count_ = 0;
    Futex sleep_ = awake;
    Futex assigned_ = 0;

    // Only its own thread touches the rest while it has a job.
    alignas(cache_line) GilDomain* interpreter_ = nullptr;
    std::shared_ptr<GilDomain> held_interpreter_;  // null while it is lent to a host's thread
    std::shared_ptr<Task> first_task_;
    Task* running_ = nullptr;
    Task* starting_ = nullptr;  // whose fiber is being made
    LinkedList<Task, &Task::in_ready_queue_> ready_;
    std::unique_ptr<Timers> timers_;
    std::size_t task_count_ = 0;
    bool draining_ = false;    // the first task has ended, and waits for the others
    Instant slice_start_ = 0;  // zero until a tick finds the running task
    Instant next_favour_ = 0;
    bool is_ticked_ = false;
    Spinner answer_spinner_;
    Algorithm* algorithm_ = nullptr;
    std::vector<char*> spare_stacks_;
    int unreleased_fibers_ = 0;
    pthread_t thread_{};
    ThreadTraits traits_;            // that the thread began with
    bool has_left_surplus_ = false;  // a job of this thread's freed much memory
    bool has_thread_ = false;
    bool joinable_ = false;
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
