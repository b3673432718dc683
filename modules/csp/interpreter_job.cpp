#include "modules/csp/interpreter_job.hpp"

#include "eval/object/binding/unreplayable.hpp"
#include "eval/object/codecs/codecs.hpp"
#include "eval/object/prelude.hpp"
#include "eval/vm/reports/report.hpp"
#include "eval/vm/tasks/simulated.hpp"

namespace skerry::py {
namespace {

using Policy = interp::Gil::Policy;

Status check_options(Context& cx, const SpawnOptions& options) {
    if (options.memory_limit.value_or(1) <= 0)
        return raise<ValueError>(cx, "memory_limit must be a positive number of bytes");
    Str* const policy = options.policy;
    if (policy != nullptr && !policy->equals("classic") && !policy->equals("responsive"))
        return raise<ValueError>(cx, "gil must be 'classic' or 'responsive', not {}", Repr{policy});
    return ok;
}

Policy choose_policy(const Str* name, Policy inherited) {
    if (name == nullptr) return inherited;
    return name->equals("classic") ? Policy::classic : Policy::responsive;
}

std::shared_ptr<PythonInterpreter> make_child(PythonInterpreter& parent, const InterpreterJob& job,
                                              const SpawnOptions& options) {
    auto child = std::make_shared<PythonInterpreter>(parent.machine, job.configuration);
    const Size wanted_limit = options.memory_limit.value_or(INT64_MAX);
    child->heap.set_limit(smaller(wanted_limit, static_cast<Size>(parent.heap.limit())));
    child->gil.policy = choose_policy(options.policy, parent.gil.policy);
    child->gil.set_interval(job.configuration->switch_interval);
    return child;
}

Result<channels::Message> encode_call(Context& cx, Values call) {
    const Ref<Tuple> parts = TRY(tuple_from(cx, call));
    return encode_message(cx, parts, "(function, *args)", Audience::new_interpreter);
}

// Nothing in a simulation may wait for anything outside it.
Status cut_off(Context& cx, InterpreterJob& job) {
    const channels::Parcel* const call = job.message.parcel.get();
    if (call != nullptr && !call->channel_places.empty()) return raise_unreplayable(cx, "a channel from outside");
    job.leads_simulation = true;
    forget_ancestors(job.inheritance);
    return ok;
}

}  // namespace

void InterpreterJob::note(Event event) {
    const int other = event == has_finished ? is_abandoned : has_finished;
    const bool is_second = events_.fetch_or(event) == other;
    if (!is_second) return;
    if (report_.empty() && ending != Ending::starved) return;
    failures->abandon(identity);
    const std::string_view text =
        report_.empty() ? "MemoryError in an interpreter that nobody joined\n" : std::string_view(report_);
    configuration->standard_output->flush();
    configuration->standard_error->write_now(text);
}

bool InterpreterJob::wait_until_ended(const interp::Wait& wait) {
    channels::Message nothing;
    return completion.receive(nothing, wait) == channels::Outcome::closed;
}

New<> InterpreterJob::take_outcome(Context& cx) {
    ++readers_;
    New<> outcome = or_memory_error(cx, [&] { return decode_message(cx, message); });
    --readers_;
    if (!outcome.failed() && readers_ == 0) message = {};
    return outcome;
}

New<> InterpreterJob::run_function(Context& cx) {
    inherit(cx, std::move(inheritance));
    Ref<> call = TRY(decode_message(cx, std::exchange(message, {})));
    const OwnCall started(*this, Ref<Tuple>::from(std::move(call)));
    New<> result = begin(cx, *started.parts);
    if (leads_simulation) TRY(conclude_simulation(cx, result.failed() ? Status(Raised{}) : ok));
    return result;
}

void InterpreterJob::work(Context& cx) {
    New<> result = or_memory_error(cx, [&] { return run_function(cx); });
    Ref<> outcome = settle(cx, std::move(result));
    const std::size_t limit = cx.heap.limit();
    encode_outcome(cx, std::move(outcome));
    cx.heap.set_limit(limit);
    end_program(cx);
    if (time_limit) cx.interpreter.core->machine.monitor.cancel_alarm(*time_limit);
    if (ending == Ending::killed && timed_out) ending = Ending::out_of_time;
}

// If the outcome cannot be encoded, the error that says so becomes the outcome. That may fail in its turn, so the
// attempts are counted, and a job that has used them up counts as killed.
//
// A result must fit the memory limit, but the news that something did not must get out. So the limit is raised, once,
// for an exception.
void InterpreterJob::encode_outcome(Context& cx, Ref<> outcome) {
    constexpr int most_attempts = 3;
    const std::size_t limit = cx.heap.limit();
    for (int attempt = 0; !outcome.empty() && attempt < most_attempts; ++attempt) {
        const CancelShield shield(cx);
        std::string root = "result";
        if (ending == Ending::raised) {
            if (cx.heap.limit() == limit) allow_for_report(cx);
            if (report_.empty() && !is<SystemExit>(outcome)) describe_failure(cx, outcome);
            root = lossless_utf8(type_name(outcome));
        }
        Result<channels::Message> encoded = encode_message(cx, outcome, root);
        if (encoded.failed()) {
            outcome = settle(cx, Raised{});
        } else {
            message = encoded.take();
            outcome.reset();
        }
    }
    if (!outcome.empty()) ending = Ending::killed;
}

void InterpreterJob::describe_failure(Context& cx, Value error) {
    New<Str> text = format_exception(cx, error);
    if (!text.failed()) report_ = "Exception in " + heading() + ":\n" + lossless_utf8(*text.take());
    static_cast<void>(discard_error(cx));
    if (!report_.empty()) note_failure(error);
}

void InterpreterJob::starved(interp::Machine& machine) {
    ending = Ending::starved;
    if (time_limit) machine.monitor.cancel_alarm(*time_limit);
}

void InterpreterJob::finished() {
    note(has_finished);
    Job::finished();
}

New<Handle> start_interpreter_job(Context& cx, Values call, const SpawnOptions& options,
                                  std::shared_ptr<JobWatcher> watcher, interp::Simulation* simulation) {
    TRY(check_options(cx, options));
    const interp::Instant deadline = TRY(deadline_after(cx, options.time_limit));
    const auto job = std::make_shared<InterpreterJob>();
    job->watcher = std::move(watcher);
    Ref<Handle> handle = TRY(make_handle(cx, job, call, options.name));
    job->message = TRY(encode_call(cx, call));
    job->configuration = TRY(inherit_configuration(cx));
    job->inheritance = TRY(bequeath(cx));
    if (simulation != nullptr) TRY(cut_off(cx, *job));

    const interp::SimulationScope scope(simulation != nullptr ? simulation : interp::current_simulation());
    PythonInterpreter& parent = PythonInterpreter::of(cx);
    const std::shared_ptr<PythonInterpreter> child = make_child(parent, *job, options);
    job->own_interpreter = child;
    if (deadline != interp::never) {
        job->expiry = deadline;
        job->time_limit = parent.machine.monitor.set_time_limit(deadline, [job] {
            job->timed_out = true;
            job->kill_interpreter();
        });
    }
    TRY(start_child(cx, child, job));
    return handle;
}

}  // namespace skerry::py
