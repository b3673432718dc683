// A task or interpreter that `csp` has started, and the handle through which Python sees it.
#pragma once

#include "modules/csp/waiting.hpp"

namespace skerry::py {

class Job;

// Told of a job's end, on that job's thread, before anyone can join it.
class JobWatcher {
public:
    virtual ~JobWatcher() = default;
    virtual void note_end(const Job& job) = 0;
};

class Job : public PythonTask {
public:
    enum class Ending : std::uint8_t { returned, raised, cancelled, killed, out_of_time, starved };

    Job() { completion.job = this; }

    bool is_awaited() override { return completion.has_receivers(); }
    [[nodiscard]] bool has_failed() const { return ending != Ending::returned && ending != Ending::cancelled; }
    [[nodiscard]] bool is_interpreter() const { return kind == Kind::main; }

    channels::Channel completion;  // closed once it has finished; nothing is ever sent
    Ending ending = Ending::killed;
    std::string last_stack;  // if it was cancelled or killed
    std::shared_ptr<JobWatcher> watcher;
    std::shared_ptr<UnjoinedFailures> failures;  // of the interpreter that started it

protected:
    // Calls `call[0]` with the rest, unless the job has been cancelled or killed already.
    static New<> begin(Context& cx, Tuple& call);
    // Sorts out how the function ended. Gives its result or its exception.
    Ref<> settle(Context& cx, New<> result);
    // Lists it among the `failures`, until someone joins it.
    void note_failure(Value error);
    void finished() override;
};

struct Handle : Object {
    void visit(Visitor& visit) { visit(result, traceback); }

    std::shared_ptr<Job> job;
    Ref<> result;     // or the exception; for an interpreter, once it has been decoded
    Ref<> traceback;  // the exception's, before any `join` added to it
    bool joined = false;
};

struct SpawnOptions {
    Str* name;
    Optional<Size> memory_limit;
    Value time_limit;
    Str* policy;
};

// Checks the call and names the job, which is not yet started.
New<Handle> make_handle(Context& cx, const std::shared_ptr<Job>& job, Values call, const Str* name);

// `call` is the function, then its arguments. The watcher may be null. With a simulation, the job is its first.
New<Handle> start_task_job(Context& cx, Values call, Str* name, std::shared_ptr<JobWatcher> watcher);
New<Handle> start_interpreter_job(Context& cx, Values call, const SpawnOptions& options,
                                  std::shared_ptr<JobWatcher> watcher, interp::Simulation* simulation = nullptr);
New<> join_handle(Context& cx, Handle& self, Value timeout);

}  // namespace skerry::py
