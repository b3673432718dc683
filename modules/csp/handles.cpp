// csp.go and spawn, and the handles that they return.
#include <optional>

#include "eval/object/codecs/codecs.hpp"
#include "eval/object/prelude.hpp"
#include "eval/vm/frames/function.hpp"
#include "eval/vm/reports/report.hpp"
#include "interp/machine.hpp"
#include "modules/csp/job.hpp"
#include "modules/csp/task_hooks.hpp"

namespace skerry::py {
namespace {

using channels::Outcome;

struct Stopped;

std::string failure_heading(const Job& job) {
    return std::string(job.kind == PythonTask::Kind::main ? "interpreter '" : "task '") + job.name + "'";
}

std::string failure_summary(const Job& job, std::string_view error_type) {
    return failure_heading(job).append(" failed with ").append(error_type);
}

class TaskJob final : public Job {
public:
    Ref<Handle> handle;
    Ref<Tuple> call;  // the function, then its arguments

private:
    void work(Context& cx) override {
        const Ref<Handle> own = std::move(handle);
        const Ref<Tuple> parts = std::move(call);
        const auto run_function = [&] {
            adopt_thread_tracers(cx);
            return begin(cx, *parts);
        };
        own->result = settle(cx, or_memory_error(cx, run_function));
        if (ending == Ending::raised && !is<SystemExit>(own->result))
            failures->add(identity, failure_summary(*this, lossless_utf8(type_name(own->result))));
    }
};

class InterpreterJob final : public Job {
public:
    // A failure is reported by whichever of these comes second.
    enum Event : std::uint8_t { has_finished = 1, is_abandoned = 2 };

    void note(Event event) {
        const int other = event == has_finished ? is_abandoned : has_finished;
        if (events_.fetch_or(event) != other || (report.empty() && ending != Ending::starved)) return;
        failures->abandon(identity);
        configuration->standard_output->flush();
        configuration->standard_error->write_now(report.empty() ? "MemoryError in an interpreter that nobody joined\n"
                                                                : std::string_view(report));
    }
    bool wait_until_ended(const interp::Wait& wait) override {
        channels::Message nothing;
        return completion.receive(nothing, wait) == Outcome::closed;
    }

    std::shared_ptr<const Configuration> configuration;
    channels::Message message;  // the call, and then the result or the exception
    std::string report;
    std::atomic<bool> timed_out = false;
    std::optional<interp::Monitor::Alarm> time_limit;

private:
    New<> run_function(Context& cx) {
        const Ref<> parts = TRY(decode_message(cx, std::exchange(message, {})));
        return begin(cx, parts.as<Tuple>());
    }

    void work(Context& cx) override {
        Ref<> outcome = settle(cx, or_memory_error(cx, [&] { return run_function(cx); }));
        // A result must fit the limit, but the news that something did not must get out.
        const std::size_t limit = cx.heap.limit();
        for (int attempt = 0; !outcome.empty() && attempt < 3; ++attempt) {
            const CancelShield shield(cx);
            if (ending == Ending::raised && cx.heap.limit() == limit) allow_for_report(cx);
            if (ending == Ending::raised && report.empty() && !is<SystemExit>(outcome)) describe_failure(cx, outcome);
            Result<channels::Message> encoded =
                encode_message(cx, outcome, ending == Ending::raised ? lossless_utf8(type_name(outcome)) : "result");
            if (!encoded.failed()) message = encoded.take();
            outcome = encoded.failed() ? settle(cx, Raised{}) : Ref<>();
        }
        if (!outcome.empty()) ending = Ending::killed;
        outcome.reset();
        cx.heap.set_limit(limit);
        end_program(cx);
        if (time_limit) cx.interpreter.core->machine.monitor.cancel_alarm(*time_limit);
        if (ending == Ending::killed && timed_out) ending = Ending::out_of_time;
    }

    void starved(interp::Machine& machine) override {
        ending = Ending::starved;
        if (time_limit) machine.monitor.cancel_alarm(*time_limit);
    }

    void describe_failure(Context& cx, Value error) {
        New<Str> text = format_exception(cx, error);
        if (!text.failed()) report = "Exception in " + failure_heading(*this) + ":\n" + lossless_utf8(*text.take());
        static_cast<void>(discard_error(cx));
        if (!report.empty()) failures->add(identity, failure_summary(*this, lossless_utf8(type_name(error))));
    }

    void finished() override {
        note(has_finished);
        Job::finished();
    }

    std::atomic<int> events_ = 0;
};

InterpreterJob* interpreter_job(const Handle& handle) {
    return handle.job->kind == PythonTask::Kind::main ? static_cast<InterpreterJob*>(handle.job.get()) : nullptr;
}

}  // namespace

// A native function has no safe point at its entry, and the library's functions answer a cancel only at waits.
New<> Job::begin(Context& cx, Tuple& call) {
    if (cx.task->pending() != 0) TRY(answer_interrupts_at_wait(cx));
    return call_with(cx, call[0], {call.begin() + 1, call.size - 1});
}

Ref<> Job::settle(Context& cx, New<> result) {
    ending = !result.failed()             ? Ending::returned
             : cx.killed                  ? Ending::killed
             : catch_error<Cancelled>(cx) ? Ending::cancelled
                                          : Ending::raised;
    return ending == Ending::returned ? result.take() : ending == Ending::raised ? Ref<>(take_error(cx)) : Ref<>();
}

void Job::finished() {
    if (watcher != nullptr) std::exchange(watcher, nullptr)->note_end(*this);
    completion.close();
}

New<> join_handle(Context& cx, Handle& self, Value timeout) {
    Job& job = *self.job;
    if (&job == cx.task) return raise<RuntimeError>(cx, "a task cannot join itself");
    const interp::Instant deadline = TRY(deadline_after(cx, timeout));
    {
        const InCspCall waiting(cx, [&] { return "to join " + describe_handle(self); });
        channels::Message nothing;
        if (TRY(block(cx, deadline, Outcome::interrupted, [&](const interp::Wait& wait) {
                return job.completion.receive(nothing, wait);
            })) != Outcome::closed) {
            return raise<TimeoutError>(cx, "timed out waiting to join {}", std::string_view(describe_handle(self)));
        }
    }
    if (job.has_failed()) job.failures->remove(job.identity);
    if (job.ending == Job::Ending::starved) {
        self.joined = true;
        return raise_no_memory(cx);
    }
    if (job.ending > Job::Ending::raised) {
        const char* how = job.ending == Job::Ending::cancelled ? "was cancelled"
                          : job.ending == Job::Ending::killed  ? "was killed"
                                                               : "passed its time limit";
        return raise<Stopped>(cx, "{} {}", std::string_view(describe_handle(self)), how);
    }
    const bool is_first = !std::exchange(self.joined, true);
    if (InterpreterJob* remote = interpreter_job(self); remote != nullptr && self.result.empty())
        self.result = TRY(decode_message(cx, remote->message));
    if (job.ending == Job::Ending::returned) return self.result;
    const Ref<BaseException> error = TRY(to_exception(cx, self.result));
    (is_first ? self.traceback : error->traceback) = is_first ? error->traceback : self.traceback;
    return error->context.empty() ? raise_object(cx, error) : restore_error(cx, error);
}

namespace {

Status report_if_unjoined(Context& cx, Value value) {
    auto& self = value.as<Handle>();
    if (std::exchange(self.joined, true)) return ok;
    if (InterpreterJob* remote = interpreter_job(self)) {
        remote->note(InterpreterJob::is_abandoned);
        return ok;
    }
    const Job& job = *self.job;
    if (job.ending != Job::Ending::raised || !is<BaseException>(self.result) || is<SystemExit>(self.result)) return ok;
    job.failures->abandon(job.identity);
    if (TRY(offer_to_thread_hook(cx, job, self.result))) return ok;
    return write_to_stderr(cx, *TRY(format_str(cx, "Exception in {}:\n{}", std::string_view(describe_handle(self)),
                                               *TRY(format_exception(cx, self.result)))));
}

const BuiltinType<Handle> handle_type{
    "csp.Handle", [](TypeBuilder& type) {
        type.doc("A task or an interpreter that has been started.");
        type.flags(Type::weakly_referenceable);
        type.generic();
        type.slots.finalize = report_if_unjoined;
        type.slots.repr = [](Context& cx, Value self) {
            return format_str(cx, "<csp.Handle of {}, {}>", std::string_view(describe_handle(self)),
                              completion_of(self)->closed() ? "done" : "running");
        };
        type.method("join(timeout=None)\nWaits for the result, or raises the exception.", join_handle);
        type.method("done()", [](Context&, Handle& self) { return self.job->completion.closed(); });
        type.method("cancel()\nRaises csp.Cancelled there, once.", [](Context&, Handle& self) { self.job->cancel(); });
        type.method("kill()\nEnds an interpreter with no Python handler run.", [](Context& cx, Handle& self) -> Status {
            if (interpreter_job(self) == nullptr)
                return raise<TypeError>(cx, "only an interpreter can be killed; cancel a task");
            self.job->kill_interpreter();
            return ok;
        });
        type.property("name", [](Context&, Handle& self) { return std::string_view(self.job->name); });
    }};

New<Handle> make_handle(Context& cx, const std::shared_ptr<Job>& job, Values call, const Str* name) {
    if (call.empty()) return raise<TypeError>(cx, "the function to run is missing");
    if (!is_callable(call[0])) return raise<TypeError>(cx, "'{}' object is not callable", type_name(call[0]));
    const Ref<> own_name = name != nullptr                 ? Ref<>(name)
                           : is_exactly<Function>(call[0]) ? Ref<>(call[0].as<Function>().name)
                                                           : TRY(find_attribute(cx, call[0], "__name__"_name));
    job->name = lossless_utf8(is<Str>(own_name) ? own_name.as<Str>() : type_name(call[0]));
    std::shared_ptr<UnjoinedFailures>& failures = PythonInterpreter::of(cx).unjoined_failures;
    if (failures == nullptr) failures = std::make_shared<UnjoinedFailures>();
    job->failures = failures;
    Ref<Handle> handle = TRY(make<Handle>(cx));
    handle->job = job;
    return handle;
}

}  // namespace

New<Handle> start_task_job(Context& cx, Values call, Str* name, std::shared_ptr<JobWatcher> watcher) {
    const auto job = std::make_shared<TaskJob>();
    job->watcher = std::move(watcher);
    Ref<Handle> handle = TRY(make_handle(cx, job, call, name));
    job->call = TRY(tuple_from(cx, call));
    TRY(start_task(cx, job));
    job->handle = handle;
    return handle;
}

New<Handle> start_interpreter_job(Context& cx, Values call, const SpawnOptions& options,
                                  std::shared_ptr<JobWatcher> watcher) {
    const auto& [name, memory_limit, time_limit, policy] = options;
    if (memory_limit.value_or(1) <= 0) return raise<ValueError>(cx, "memory_limit must be a positive number of bytes");
    if (policy != nullptr && !policy->equals("classic") && !policy->equals("responsive"))
        return raise<ValueError>(cx, "gil must be 'classic' or 'responsive', not {}", Repr{policy});
    const interp::Instant deadline = TRY(deadline_after(cx, time_limit));
    PythonInterpreter& parent = PythonInterpreter::of(cx);
    const auto job = std::make_shared<InterpreterJob>();
    job->watcher = std::move(watcher);
    Ref<Handle> handle = TRY(make_handle(cx, job, call, name));
    job->message = TRY(encode_message(cx, TRY(tuple_from(cx, call)), "(function, *args)", Audience::new_interpreter));
    job->configuration = TRY(inherit_configuration(cx));

    const auto child = std::make_shared<PythonInterpreter>(parent.machine, job->configuration);
    child->heap.set_limit(smaller(memory_limit.value_or(INT64_MAX), static_cast<Size>(parent.heap.limit())));
    child->gil.policy = policy == nullptr           ? parent.gil.policy
                        : policy->equals("classic") ? interp::Gil::Policy::classic
                                                    : interp::Gil::Policy::responsive;
    child->gil.set_interval(job->configuration->switch_interval);
    job->own_interpreter = child;
    if (deadline != interp::never) {
        job->time_limit = parent.machine.monitor.set_alarm(deadline, [job] {
            job->timed_out = true;
            job->kill_interpreter();
        });
    }
    TRY(start_child(cx, child, job));
    return handle;
}

namespace {

New<> statistics(Context& cx) {
    PythonInterpreter& isolate = PythonInterpreter::of(cx);
    const interp::Gil::Counters counters = isolate.gil.counters();
    return call(cx, type_for<Dict>,
                TRY(pack(cx, pack(cx, "gil_switches", counters.switch_number),
                         pack(cx, "forced_switches", counters.forced_switches),
                         pack(cx, "gil_wait_seconds", static_cast<double>(counters.waited) / interp::second),
                         pack(cx, "tasks", isolate.live_tasks), pack(cx, "memory_bytes", cx.heap.used()),
                         pack(cx, "peak_memory_bytes", cx.heap.peak()))));
}

const BuiltinError<Stopped> stopped_type{"csp.Stopped", type_for<RuntimeError>};

const BuiltinModule csp_module{
    "csp", [](ModuleBuilder& module) {
        module.add_types<Handle, Stopped, Cancelled, Deadlock>();
        module.function("go(*args, name=None)\nRuns args[0](*args[1:]) as a task of this interpreter.",
                        [](Context& cx, Values call, Str* name) { return start_task_job(cx, call, name, nullptr); });
        module.function(
            "spawn(*args, name=None, memory_limit=None, time_limit=None, gil=None)\nRuns args[0](*args[1:]) in a new "
            "interpreter.",
            [](Context& cx, Values call, Str* name, Optional<Size> memory, Value time, Str* policy) {
                return start_interpreter_job(cx, call, {name, memory, time, policy}, nullptr);
            });

        module.function("stats()\nThis interpreter's counters.", statistics);
        module.function("dump()\nEvery task, where it is, and what it waits for.",
                        [](Context& cx) { return describe_tasks(cx, "tasks"); });
    }};

}  // namespace

channels::Channel* completion_of(Value handle) {
    return is_exactly<Handle>(handle) ? &handle.as<Handle>().job->completion : nullptr;
}

std::string describe_handle(Value handle) { return failure_heading(*handle.as<Handle>().job); }

}  // namespace skerry::py
