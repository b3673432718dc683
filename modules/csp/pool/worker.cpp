// A worker of csp.Pool. It is native so that it imports nothing, and so that a job's traceback starts at its function.
#include "eval/object/codecs/codecs.hpp"
#include "eval/object/prelude.hpp"
#include "eval/vm/reports/report.hpp"
#include "modules/csp/pool/carrier.hpp"
#include "modules/csp/pool/crew.hpp"
#include "modules/csp/pool/snapshot.hpp"

namespace skerry::py {
namespace {

using channels::Message;

// A call is a function or its snapshot, a tuple of arguments, and a dict of keywords or None.
bool is_call(Value value) {
    const Tuple* const parts = cast<Tuple>(value);
    return parts != nullptr && parts->size == 3 && is<Tuple>((*parts)[1]);
}

// Rebuilding a call can take long the first time, with its imports and globals. That has a time limit of its own, so
// that a job does not fail for being a worker's first.
New<> run_job(Context& cx, const std::shared_ptr<Seat>& seat, Message message) {
    Crew& crew = *seat->crew;
    crew.start_clock(seat);
    const interp::Instant start = crew.time_limit ? interp::now() : 0;
    const Ref<> call = TRY(decode_message(cx, std::exchange(message, {})));
    if (!is_call(call)) return raise<TypeError>(cx, "a job must be (function, args, kwargs)");
    const Tuple& parts = call.as<Tuple>();
    const Ref<> function = TRY(open_snapshot(cx, parts[0]));
    if (crew.time_limit && interp::now() - start > interp::millisecond) crew.start_clock(seat);
    if (cx.task->pending() != 0) TRY(answer_interrupts_at_wait(cx));
    return call_unpacked(cx, function, parts[1].as<Tuple>().values(), cast<Dict>(parts[2]));
}

// If the exception cannot be encoded, the error that says so goes in its place. A result must fit the memory limit, but
// the news that something did not must get out.
Result<Message> encode_failure(Context& cx) {
    const std::size_t limit = cx.heap.limit();
    allow_for_report(cx);
    const auto encode = [&] {
        const Ref<> error = take_error(cx);
        return encode_message(cx, error, lossless_utf8(type_name(error)));
    };
    Result<Message> encoded = encode();
    if (encoded.failed() && !cx.killed) encoded = encode();
    cx.heap.set_limit(limit);
    return encoded;
}

// An outcome that waits to be collected must not take room from the worker's next job.
void charge_to_owner(const Crew& crew, const Message& message) {
    if (message.parcel == nullptr || message.parcel->meter.payer == nullptr) return;
    channels::Parcel& parcel = *message.parcel;
    parcel.meter.charge.move_to_payer_of(crew.charge, sizeof parcel + parcel.bytes.capacity() + parcel.shared_size);
}

Result<Message> run_and_encode(Context& cx, const std::shared_ptr<Seat>& seat, Message call) {
    const Ref<> result = TRY(run_job(cx, seat, std::move(call)));
    return encode_message(cx, result, "result");
}

// False if the worker is to be replaced. One that has run out of memory is, since its globals may hold what filled it.
Result<bool> do_job(Context& cx, const std::shared_ptr<Seat>& seat, Message call) {
    Result<Message> encoded = or_memory_error(cx, [&] { return run_and_encode(cx, seat, std::move(call)); });
    Crew::Outcome outcome{{}, encoded.failed()};
    bool is_full = false;
    if (outcome.has_failed) {
        if (cx.killed || error_matches(cx, type_for<Cancelled>)) return Raised{};
        is_full = error_matches(cx, type_for<MemoryError>);
        outcome.message = TRY(encode_failure(cx));
    } else {
        outcome.message = encoded.take();
    }
    charge_to_owner(*seat->crew, outcome.message);
    const bool may_go_on = seat->crew->finish(*seat, std::move(outcome));
    if (may_go_on) return !is_full;
    TRY(answer_interrupts_at_wait(cx));  // what struck it is how it must end
    return false;
}

// A worker is quicker at small jobs than their submitter, who would have to wake it for nearly each one. But outcomes
// that pile up show that the owner is busy, and waits for none. Then a short rest lets the next jobs gather.
Status rest_if_ahead(Context& cx, Crew& crew) {
    constexpr std::size_t pile = 16;
    constexpr interp::Duration length_of_rest = 100 * interp::microsecond;
    if (crew.finished.size() < pile) return ok;
    return sleep_until(cx, interp::now() + length_of_rest);
}

// No job once there will be no more. An idle worker is no sign of a deadlock, so this is not noted as a `csp` call.
Result<Crew::Number> wait_for_job(Context& cx, Crew& crew) {
    Message message;
    channels::Outcome outcome = crew.waiting.try_receive(message);
    if (outcome == channels::Outcome::timed_out) {
        TRY(rest_if_ahead(cx, crew));
        const Waiting waiting(cx, target::Other{"for a job"});
        const auto attempt = [&](const interp::Wait& wait) { return crew.waiting.receive(message, wait); };
        outcome = TRY(block(cx, interp::never, channels::Outcome::interrupted, attempt));
    }
    return outcome == channels::Outcome::done ? static_cast<Crew::Number>(message.scalar) : Crew::no_job;
}

Status initialize(Context& cx, Value snapshot) {
    if (snapshot.is_none()) return ok;
    const Ref<> initializer = TRY(open_snapshot(cx, snapshot));
    TRY(call(cx, initializer));
    return ok;
}

}  // namespace

Status serve_crew(Context& cx, Value carrier, Value initializer) {
    const std::shared_ptr<Seat> seat = cargo_of<Seat>(carrier);
    const auto self = std::dynamic_pointer_cast<InterpreterJob>(PythonTask::of(cx).shared_from_this());
    if (seat == nullptr || self == nullptr || seat->is_ready)
        return raise<TypeError>(cx, "a worker must be spawned, with a new seat");
    Crew& crew = *seat->crew;
    seat->worker = self;
    TRY(initialize(cx, initializer));
    seat->is_ready = true;
    Size jobs_done = 0;
    while (jobs_done < crew.most_jobs) {
        const Crew::Number number = TRY(wait_for_job(cx, crew));
        if (number == Crew::no_job) break;
        std::optional<Message> call = crew.begin(seat, number);
        if (!call) continue;
        const bool goes_on = TRY(do_job(cx, seat, std::move(*call)));
        if (!goes_on) break;
        ++jobs_done;
    }
    return ok;
}

}  // namespace skerry::py
