// Starting tasks, threads and interpreters that run Python code, and ending an interpreter.
#pragma once

#include <string>

#include "eval/vm/tasks/configuration.hpp"
#include "eval/vm/tasks/unjoined_failures.hpp"
#include "eval/vm/virtual_machine.hpp"
#include "interp/gil_domain.hpp"

namespace skerry::py {

class Waiting;

// For native code that no Python frame lies beneath, and so no run_frame.
template <class Action>
auto or_memory_error(Context& cx, Action action) -> decltype(action()) {
    try {
        return action();
    } catch (const std::bad_alloc&) {
        return raise_no_memory(cx);
    }
}

// An interpreter with its Python objects. They are torn down by the last of its tasks to end.
class PythonInterpreter : public interp::GilDomain {
public:
    PythonInterpreter(interp::Machine& own_machine, std::shared_ptr<const Configuration> own_configuration)
        : interp::GilDomain(own_machine), configuration(std::move(own_configuration)) {
        python.core = this;
        python.program = &virtual_machine;
    }
    static PythonInterpreter& of(Context& cx) { return static_cast<PythonInterpreter&>(*cx.interpreter.core); }

    py::ObjectSpace python{heap};
    const std::shared_ptr<const Configuration> configuration;

    std::weak_ptr<class PythonTask> main_task;

    // The GIL guards the rest.
    Size live_tasks = 0;
    std::uint64_t ended_tasks = 0;
    std::shared_ptr<UnjoinedFailures> unjoined_failures;  // of what it has started; null until that is anything
    interp::WaitQueue task_ended;
    std::weak_ptr<void> callbacks;                    // lives while a foreign thread may call in
    std::vector<std::weak_ptr<PythonTask>> children;  // the main tasks of the interpreters that it has started
};

class PythonTask : public interp::Task, public std::enable_shared_from_this<PythonTask> {
public:
    enum class Kind : std::uint8_t { main, thread, task, host };

    static PythonTask& of(Context& cx) { return static_cast<PythonTask&>(*cx.task); }
    void run(const void* stack_limit) final;

    // For a main task, from any thread: waits until its interpreter has ended, or the deadline.
    virtual bool wait_until_ended(const interp::Wait& /*wait*/) { return true; }
    // From any thread: whether some task is waiting for it to end.
    virtual bool is_awaited() { return false; }
    // Kills its interpreter, if that is still there.
    void kill_interpreter() const;
    void cancel() { request_cancel(); }
    [[nodiscard]] std::uint64_t identity_of_interpreter() const { return (identity >> task_bits) - 1; }
    [[nodiscard]] std::uint64_t identity_of_main_task() const { return identity >> task_bits << task_bits; }

    // A task may serve one call from the host after another, so a request to stop names the call that it is meant for.
    void begin_call() { step_calls(); }
    void end_call() { step_calls(); }
    // For any thread. Zero between calls.
    [[nodiscard]] std::uint64_t call_in_progress() const {
        const std::uint64_t calls = calls_.load();
        return calls % 2 == 1 ? calls : 0;
    }
    // For any thread. Zero stands for the call that is in progress.
    void stop_call(const char* reason, std::uint64_t call = 0);
    // For the task itself.
    [[nodiscard]] bool is_call_stopped() const {
        return call_in_progress() != 0 && stopped_call_.load() == call_in_progress();
    }
    [[nodiscard]] const char* why_stopped() const {
        return is_call_stopped() ? reason_.load() : "the interpreter was closed";
    }

    // "task 'name'" or "interpreter 'name'"
    [[nodiscard]] std::string heading() const;
    [[nodiscard]] Pause label_pause(interp::Lane& lane, bool waits) const override;
    [[nodiscard]] bool has_ended() const override { return ended; }

    Kind kind = Kind::task;
    std::weak_ptr<PythonInterpreter> own_interpreter;     // of a main task
    std::uint64_t identity = 0;                           // _thread.get_ident()
    std::atomic<interp::Instant> expiry = interp::never;  // when a time limit will kill its interpreter

    interp::Charge charge;  // for this object, which a handle keeps after the task has ended

    // These need its interpreter's GIL.
    bool ended = false;
    Context* context = nullptr;        // while it runs
    const Waiting* waiting = nullptr;  // see wait_target.hpp
    Tuple* own_call = nullptr;         // see OwnCall
    std::atomic<bool> in_csp_call = false;

protected:
    // It must drop every Ref that the task holds, and leave no exception pending.
    virtual void work(Context& cx) = 0;
    // For a main task: its interpreter could not be set up, so `work` never ran, or `work` had no memory even to report
    // how it ended. No object may be touched.
    virtual void starved(interp::Machine& /*machine*/) {}
    // Runs after all Python code, and for the last task after its interpreter's objects are gone.
    virtual void finished() {}
    static std::uint64_t first_identity(const PythonInterpreter& home) { return (home.id + 1) << task_bits; }
    void note_end(PythonInterpreter& home) {
        context = nullptr;
        home.python.current = nullptr;
        ended = true;
        ++home.ended_tasks;
        home.task_ended.wake_all();
    }

private:
    // An identity has its interpreter's number, plus one, above these bits, and the task's own number in them.
    static constexpr int task_bits = 32;

    // Only the task itself writes the count, so a load and a store will do, and a call takes no locked instruction.
    void step_calls() {
        const std::uint64_t calls = calls_.load(std::memory_order_relaxed);
        calls_.store(calls + 1, std::memory_order_release);
    }
    bool try_work(Context& cx);
    bool admit_errand(PythonInterpreter& home);

    PythonInterpreter* home_ = nullptr;
    std::atomic<std::uint64_t> calls_ = 0;  // odd during a call
    std::atomic<std::uint64_t> stopped_call_ = 0;
    std::atomic<const char*> reason_ = nullptr;
    friend Status start_task(Context&, const std::shared_ptr<PythonTask>&);
    friend bool start_errand(const std::shared_ptr<PythonInterpreter>&, const std::shared_ptr<PythonTask>&);
    friend void make_main_task(const std::shared_ptr<PythonInterpreter>&, const std::shared_ptr<PythonTask>&);
};

// Keeps the function and the arguments that a task was started with, and lets the search for stuck tasks know that this
// reference is the task's.
class OwnCall {
public:
    OwnCall(PythonTask& task, Ref<Tuple> own_parts) : parts(std::move(own_parts)), task_(task) {
        task_.own_call = parts.get();
    }
    OwnCall(const OwnCall&) = delete;
    OwnCall& operator=(const OwnCall&) = delete;
    ~OwnCall() { task_.own_call = nullptr; }

    const Ref<Tuple> parts;

private:
    PythonTask& task_;
};

// Starts a task or a thread of this interpreter, as its `kind` says.
Status start_task(Context& cx, const std::shared_ptr<PythonTask>& task);
// On a thread of its own. `live_tasks` already counts it. False if the system has no more threads.
bool start_main_task(const std::shared_ptr<PythonInterpreter>& interpreter, const std::shared_ptr<PythonTask>& main);
// From any thread: starts a short-lived thread in that interpreter, which may be null. False if it cannot. If the
// interpreter is ending by the time that the thread has its GIL, the task is `finished` with no `work`.
bool start_errand(const std::shared_ptr<PythonInterpreter>& interpreter, const std::shared_ptr<PythonTask>& task);
// Starts a new interpreter, which this one will stop when it ends itself.
Status start_child(Context& cx, const std::shared_ptr<PythonInterpreter>& child,
                   const std::shared_ptr<PythonTask>& main);

// Makes a call that was kept for later, as a tuple of a function, its arguments, and its keywords or None.
New<> call_stored(Context& cx, Tuple& call);

// What a main task does after its own code: waits for threads, stops tasks and children, runs `atexit`, and finalizes.
// False if standard output could not be written.
bool end_program(Context& cx);

// Frees the interpreter's objects, for the last of its tasks.
void tear_down(Context& cx);

// Every task of every interpreter, where it is, and what it waits for.
New<Str> describe_tasks(Context& cx, std::string_view headline);
// For the monitor, when everything is waiting: has Deadlock raised, if that is what it amounts to.
void answer_stall(interp::Machine& machine);

}  // namespace skerry::py
