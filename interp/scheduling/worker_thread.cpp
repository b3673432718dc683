// The life of a Worker's thread: it is created, runs one job after another, and ends when none has come for a while.
// A job is a first task, with all the tasks that this starts.
#include <optional>
#include <utility>

#include "interp/machine.hpp"
#include "interp/scheduling/blocked_signals.hpp"
#include "interp/scheduling/new_thread.hpp"
#include "interp/scheduling/worker.hpp"

namespace skerry::interp {
namespace {

constexpr std::size_t thread_stack_size = 16 * mebibyte;
// What native code may use between two checks of its depth, and the thread-local storage.
constexpr std::size_t thread_margin = mebibyte;
// Only the end of a thread frees all that it holds: its stack, and what mimalloc keeps for it.
constexpr Duration longest_without_job = second;

}  // namespace

void Worker::join_thread() {
    if (!joinable_) return;
    joinable_ = false;
    pthread_join(thread_, nullptr);
}

bool Worker::create_thread() {
    join_thread();
    const auto serve_as = [](void* self) -> void* {
        static_cast<Worker*>(self)->serve();
        return nullptr;
    };
    has_thread_ = start_new_thread(thread_, thread_stack_size, serve_as, this);
    joinable_ = has_thread_;
    return has_thread_;
}

// The idle thread runs `first_task_`, or ends if there is none. The store publishes the job.
void Worker::call_thread() {
    assigned_.store(1);
    futex_wake(assigned_);
}

bool Worker::assign(std::shared_ptr<GilDomain> interpreter, std::shared_ptr<Task> task) {
    if (task == nullptr) {
        call_thread();
        return true;
    }
    // A trait such as a low priority cannot be undone, so an idle thread that differs makes way for a new one.
    const ThreadTraits inherited = ThreadTraits::of_this_thread();
    if (has_thread_ && traits_ != inherited) {
        has_thread_ = false;
        call_thread();
    }
    if (!has_thread_ && !create_thread()) return false;
    traits_ = inherited;
    set_job(std::move(interpreter), std::move(task));
    call_thread();
    return true;
}

void Worker::set_job(std::shared_ptr<GilDomain> interpreter, std::shared_ptr<Task> task) {
    task->worker_ = this;
    interpreter->add_task(*task);
    interpreter_ = interpreter.get();
    held_interpreter_ = std::move(interpreter);
    first_task_ = std::move(task);
}

// False if the thread is to end.
bool Worker::wait_for_job() {
    Instant deadline = now() + longest_without_job;
    std::optional<BlockedSignals> idle;  // not for a job that is there already
    while (assigned_.exchange(0) == 0) {
        if (!idle) idle.emplace();
        if (now() >= deadline) {
            if (machine_.retire(*this)) return false;
            deadline = never;  // it is about to be called
        }
        futex_wait(assigned_, 0, deadline);
    }
    return first_task_ != nullptr;
}

void Worker::serve() {
    set_current(this);
    const char* const stack_top = static_cast<char*>(__builtin_frame_address(0));
    const char* const stack_limit = stack_top - thread_stack_size + thread_margin;
    const auto is_called = [&] { return assigned_.load(std::memory_order_relaxed) != 0; };
    Spinner job_spinner;
    while (true) {
        if (machine_.has_spare_core()) job_spinner.spin_until(is_called);
        if (!wait_for_job()) break;
        run_job(stack_limit);
        const bool keeps_thread = machine_.finish_job(*this, traits_.is_thread_as_new());
        if (!keeps_thread) break;
    }
    // The next thread of this worker starts only after joining this one.
    set_current(nullptr);
    free_spare_stacks();
    if (!take_surplus()) return;
    machine_.pages.cool();
    return_free_memory();
}

void Worker::begin_lane(const std::string& name) {
    Recorder* const recorder = is_on_errand ? nullptr : machine_.recorder.get();
    lane = recorder != nullptr ? recorder->add_lane({interpreter_->id, interpreter_->name, name}) : nullptr;
    cpu_mark = machine_.ledger != nullptr ? thread_cpu_time() : not_counted;
}

void Worker::run_job(const void* stack_limit) {
    Task& task = *first_task_;
    running_ = &task;
    task_count_ = 1;
    was_forced = false;
    debt = 0;
    answer_spinner_ = {};
    is_on_errand = task.is_errand;
    begin_lane(task.name);
    if (is_carried_) trace_carrier();
    interpreter_->gil.take(*this);
    trace_run(&task);
    run_task(task, stack_limit);

    // The first task's stack is the thread's, so it stays parked until the fibers have ended.
    draining_ = true;
    while (task_count_ > 0) sleep({task, never, interrupt::none});
    draining_ = false;

    if (interpreter_->heap.may_hold_surplus()) has_left_surplus_ = true;
    interpreter_->gil.drop(*this);
    stop_ticks();
    return_lent_thread();
    poller.close();
    held_interpreter_.reset();
    first_task_.reset();
    is_carried_ = false;
    cpu_time_of_others_ = 0;
}

void Worker::start_ticks() {
    if (!std::exchange(is_ticked_, true)) machine_.monitor.start_ticking(*this);
}

void Worker::stop_ticks() {
    if (std::exchange(is_ticked_, false)) machine_.monitor.stop_ticking(*this);
}

}  // namespace skerry::interp
