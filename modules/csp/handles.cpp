// csp.go and spawn, and the handles that they return. No failure passes in silence: it is raised by `join`, or else
// reported when the handle is dropped.
#include "eval/object/prelude.hpp"
#include "eval/vm/reports/report.hpp"
#include "modules/csp/interpreter_job.hpp"
#include "modules/csp/task_hooks.hpp"

namespace skerry::py {
namespace {

using channels::Outcome;
using Ending = Job::Ending;

struct Stopped;

// Null for a task.
InterpreterJob* interpreter_job(const Handle& handle) {
    return handle.job->is_interpreter() ? static_cast<InterpreterJob*>(handle.job.get()) : nullptr;
}

Status wait_for_end(Context& cx, Job& job, Value timeout) {
    const interp::Instant deadline = TRY(deadline_after(cx, timeout));
    const InCspCall waiting(cx, target::Join{&job}, deadline);
    channels::Message nothing;
    const auto attempt = [&](const interp::Wait& wait) { return job.completion.receive(nothing, wait); };
    const Outcome outcome = TRY(block(cx, deadline, Outcome::interrupted, attempt));
    if (outcome == Outcome::closed) return ok;
    return raise<TimeoutError>(cx, "timed out waiting to join {}", std::string_view(job.heading()));
}

// The two details are ordinary attributes, so that they cross and are pickled with the exception.
Raised raise_stopped(Context& cx, const Job& job, Str& reason, const char* how) {
    const Ref<Str> message = TRY(format_str(cx, "{} {}", std::string_view(job.heading()), how));
    const Ref<Str> where = TRY(make_str(cx, job.last_stack));
    const Ref<> error = TRY(call(cx, type_for<Stopped>, message));
    TRY(set_attribute(cx, error, "reason"_name, reason));
    TRY(set_attribute(cx, error, "where"_name, where));
    return raise_object(cx, error);
}

// For a job whose function returned or raised.
New<> deliver_outcome(Context& cx, Handle& self) {
    const bool is_first_join = !self.joined;
    self.joined = true;
    if (InterpreterJob* remote = interpreter_job(self); remote != nullptr && self.result.empty())
        self.result = TRY(remote->take_outcome(cx));
    if (self.job->ending == Ending::returned) return self.result;
    const Ref<BaseException> error = TRY(to_exception(cx, self.result));
    // Each join starts from the job's own traceback, and not from one that an earlier join has added to.
    if (is_first_join) {
        self.traceback = error->traceback;
    } else {
        error->traceback = self.traceback;
    }
    if (error->context.empty()) return raise_object(cx, error);
    return restore_error(cx, error);
}

Status report_if_unjoined(Context& cx, Value value) {
    auto& self = value.as<Handle>();
    if (self.joined) return ok;
    self.joined = true;
    if (InterpreterJob* remote = interpreter_job(self)) {
        remote->note(InterpreterJob::is_abandoned);
        return ok;
    }
    const Job& job = *self.job;
    if (job.ending != Ending::raised || !is<BaseException>(self.result) || is<SystemExit>(self.result)) return ok;
    job.failures->abandon(job.identity);
    if (TRY(offer_to_thread_hook(cx, job, self.result))) return ok;
    const Ref<Str> traceback = TRY(format_exception(cx, self.result));
    const Ref<Str> report = TRY(format_str(cx, "Exception in {}:\n{}", std::string_view(job.heading()), *traceback));
    return write_to_stderr(cx, *report);
}

New<Str> represent(Context& cx, Value self) {
    Job& job = *self.as<Handle>().job;
    const char* const state = job.completion.closed() ? "done" : "running";
    return format_str(cx, "<csp.Handle of {}, {}>", std::string_view(job.heading()), state);
}

Status kill_job(Context& cx, Handle& self) {
    if (!self.job->is_interpreter()) return raise<TypeError>(cx, "only an interpreter can be killed; cancel a task");
    self.job->kill_interpreter();
    return ok;
}

New<Handle> go(Context& cx, Values call, Str* name) { return start_task_job(cx, call, name, nullptr); }

New<Handle> spawn(Context& cx, Values call, Str* name, Optional<Size> memory_limit, Value time_limit, Str* policy) {
    return start_interpreter_job(cx, call, {name, memory_limit, time_limit, policy}, nullptr);
}

void define_handle(TypeBuilder& type) {
    type.doc("A task or an interpreter that has been started.");
    type.flags(Type::weakly_referenceable);
    type.generic();
    type.slots.finalize = report_if_unjoined;
    type.slots.repr = represent;
    type.method("join(timeout=None)\nWaits for the result, or raises the exception.", join_handle);
    type.method("done()", [](Context&, Handle& self) { return self.job->completion.closed(); });
    type.method("cancel()\nRaises csp.Cancelled there, once.", [](Context&, Handle& self) { self.job->cancel(); });
    type.method("kill()\nEnds an interpreter with no Python handler run.", kill_job);
    type.property("name", [](Context&, Handle& self) { return std::string_view(self.job->name); });
}

void define_stopped(TypeBuilder& type) {
    type.doc("What was joined did not finish. `reason` says why, and `where` is its stack at that moment.");
    type.flags(Type::subclassable);
    type.constant("reason", none);
    type.constant("where", std::string_view());
}

void define_module(ModuleBuilder& module) {
    module.add_types<Handle, Stopped, Cancelled, Deadlock>();
    module.function("go(*args, name=None)\nRuns args[0](*args[1:]) as a task of this interpreter.", go);
    module.function(
        "spawn(*args, name=None, memory_limit=None, time_limit=None, gil=None)\n"
        "Runs args[0](*args[1:]) in a new interpreter.",
        spawn);
}

const BuiltinType<Handle> handle_type{"csp.Handle", define_handle};
const BuiltinType<Stopped, BaseException> stopped_type{"csp.Stopped", type_for<RuntimeError>, define_stopped};
const BuiltinModule csp_module{"csp", define_module};

}  // namespace

New<> join_handle(Context& cx, Handle& self, Value timeout) {
    Job& job = *self.job;
    if (&job == cx.task) return raise<RuntimeError>(cx, "a task cannot join itself");
    TRY(wait_for_end(cx, job, timeout));
    if (job.has_failed()) job.failures->remove(job.identity);
    switch (job.ending) {
        case Ending::returned:
        case Ending::raised: break;
        case Ending::cancelled: return raise_stopped(cx, job, "cancelled"_name, "was cancelled");
        case Ending::killed: return raise_stopped(cx, job, "killed"_name, "was killed");
        case Ending::out_of_time: return raise_stopped(cx, job, "time_limit"_name, "passed its time limit");
        case Ending::starved:
            self.joined = true;  // this is the report
            return raise_no_memory(cx);
    }
    return deliver_outcome(cx, self);
}

channels::Channel* completion_of(Value handle) {
    return is_exactly<Handle>(handle) ? &handle.as<Handle>().job->completion : nullptr;
}

}  // namespace skerry::py
