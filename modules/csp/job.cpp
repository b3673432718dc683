// What all jobs share, and the job that runs a function as a task of the calling interpreter.
#include "modules/csp/job.hpp"

#include "eval/object/codecs/codecs.hpp"
#include "eval/object/prelude.hpp"
#include "eval/vm/frames/function.hpp"
#include "eval/vm/tasks/last_stack.hpp"
#include "interp/memory/aligned_sharing.hpp"
#include "modules/csp/task_hooks.hpp"

namespace skerry::py {
namespace {

class TaskJob final : public Job {
public:
    Ref<Handle> handle;
    Ref<Tuple> call;  // the function, then its arguments

private:
    void work(Context& cx) override {
        // These must be released here, under the GIL, since any thread may be the last to hold the job.
        const Ref<Handle> own = std::move(handle);
        const OwnCall started(*this, std::move(call));
        const auto run_function = [&] {
            adopt_thread_tracers(cx);
            return begin(cx, *started.parts);
        };
        own->result = settle(cx, or_memory_error(cx, run_function));
        if (!last_stack.empty() && !charge.add(cx.heap, last_stack.size())) last_stack = std::string();
        if (ending == Ending::raised && !is<SystemExit>(own->result)) note_failure(own->result);
    }
};

// The name that was given, or else the function's own, or else that of its type.
Result<std::string> name_for_job(Context& cx, Value function, const Str* given) {
    if (given != nullptr) return lossless_utf8(*given);
    if (is_exactly<Function>(function)) return lossless_utf8(*function.as<Function>().name);
    const Ref<> own_name = TRY(find_attribute(cx, function, "__name__"_name));
    return lossless_utf8(is<Str>(own_name) ? own_name.as<Str>() : type_name(function));
}

}  // namespace

// A native function has no safe point at its entry, and the library's functions answer a cancel only at waits.
New<> Job::begin(Context& cx, Tuple& call) {
    if (cx.task->pending() != 0) TRY(answer_interrupts_at_wait(cx));
    return call_with(cx, call[0], {call.begin() + 1, call.size - 1});
}

Ref<> Job::settle(Context& cx, New<> result) {
    if (!result.failed()) {
        ending = Ending::returned;
        return result.take();
    }
    if (cx.killed) {
        ending = Ending::killed;
        last_stack = stack_at_kill(cx);
        return {};
    }
    if (error_matches(cx, type_for<Cancelled>)) {
        ending = Ending::cancelled;
        last_stack = stack_at_raise(*take_error(cx));
        return {};
    }
    ending = Ending::raised;
    return take_error(cx);
}

void Job::note_failure(Value error) {
    failures->add(identity, heading() + " failed with " + lossless_utf8(type_name(error)));
}

void Job::finished() {
    if (const std::shared_ptr<JobWatcher> told = std::move(watcher)) told->note_end(*this);
    completion.close();
}

New<Handle> make_handle(Context& cx, const std::shared_ptr<Job>& job, Values call, const Str* name) {
    if (call.empty()) return raise<TypeError>(cx, "the function to run is missing");
    const Value function = call[0];
    if (!is_callable(function)) return raise<TypeError>(cx, "'{}' object is not callable", type_name(function));
    job->name = TRY(name_for_job(cx, function, name));
    std::shared_ptr<UnjoinedFailures>& failures = PythonInterpreter::of(cx).unjoined_failures;
    if (failures == nullptr) failures = std::make_shared<UnjoinedFailures>();
    job->failures = failures;
    Ref<Handle> handle = TRY(make<Handle>(cx));
    handle->job = job;
    return handle;
}

New<Handle> start_task_job(Context& cx, Values call, Str* name, std::shared_ptr<JobWatcher> watcher) {
    const auto job = interp::make_shared_aligned<TaskJob>();
    job->watcher = std::move(watcher);
    Ref<Handle> handle = TRY(make_handle(cx, job, call, name));
    job->call = TRY(tuple_from(cx, call));
    TRY(start_task(cx, job));
    job->handle = handle;
    return handle;
}

}  // namespace skerry::py
