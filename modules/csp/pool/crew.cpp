// The table of a pool's jobs, and `_pools.Crew`, through which the pool's owner uses it.
#include "modules/csp/pool/crew.hpp"

#include "eval/object/prelude.hpp"
#include "modules/csp/pool/carrier.hpp"

namespace skerry::py {
namespace {

// As at the end of a program: what has not answered a cancel by then is killed.
constexpr interp::Duration grace_after_cancel = interp::second;

channels::Outcome send_number(channels::Channel& channel, Crew::Number number) {
    channels::Message message{static_cast<std::uint64_t>(number), nullptr};
    return channel.try_send(message);
}

}  // namespace

channels::Outcome Crew::submit(Number number, channels::Message call) {
    {
        const std::lock_guard lock(mutex_);
        entries_.try_emplace(number).first->second.message = std::move(call);
    }
    const channels::Outcome outcome = send_number(waiting, number);
    if (outcome != channels::Outcome::done) withdraw(number);
    return outcome;
}

bool Crew::withdraw(Number number) {
    Entries::node_type doomed;
    const std::lock_guard lock(mutex_);
    const auto found = entries_.find(number);
    if (found == entries_.end() || found->second.stage != Stage::waiting) return false;
    doomed = entries_.extract(found);
    return true;
}

void Crew::cancel(Number number) {
    Entries::node_type doomed;
    const std::lock_guard lock(mutex_);
    doomed = entries_.extract(number);
    if (doomed.empty() || doomed.mapped().stage != Stage::running) return;
    const std::shared_ptr<Seat> seat = doomed.mapped().seat.lock();
    const std::shared_ptr<InterpreterJob> worker = seat != nullptr ? seat->worker.lock() : nullptr;
    if (worker == nullptr || seat->is_struck) return;
    seat->is_struck = true;
    worker->cancel();
    set_alarm(*seat, grace_after_cancel, [worker] { worker->kill_interpreter(); });
}

bool Crew::has_begun(Number number) {
    const std::lock_guard lock(mutex_);
    const auto found = entries_.find(number);
    return found != entries_.end() && found->second.stage != Stage::waiting;
}

std::optional<Crew::Outcome> Crew::collect(Number number) {
    std::unique_lock lock(mutex_);
    const Entries::node_type node = entries_.extract(number);
    lock.unlock();
    if (node.empty()) return std::nullopt;
    return Outcome{std::move(node.mapped().message), node.mapped().has_failed};
}

Crew::Number Crew::vacate(Seat& seat) {
    Entries::node_type doomed;
    const std::lock_guard lock(mutex_);
    clear_alarm(seat);
    doomed = entries_.extract(seat.job);
    return std::exchange(seat.job, no_job);
}

std::optional<channels::Message> Crew::begin(const std::shared_ptr<Seat>& seat, Number number) {
    const std::lock_guard lock(mutex_);
    const auto found = entries_.find(number);
    if (found == entries_.end()) return std::nullopt;
    Entry& entry = found->second;
    entry.stage = Stage::running;
    entry.seat = seat;
    seat->job = number;
    return std::move(entry.message);
}

void Crew::start_clock(const std::shared_ptr<Seat>& seat) {
    if (!time_limit) return;
    const std::lock_guard lock(mutex_);
    if (seat->is_struck) return;
    clear_alarm(*seat);
    set_alarm(*seat, *time_limit, [seat, clock = seat->clock] {
        const std::lock_guard alarm_lock(seat->crew->mutex_);
        seat->crew->enforce_limit(*seat, clock);
    });
}

// If there is no memory to announce the outcome, the seat keeps the job, and `vacate` reports it.
bool Crew::finish(Seat& seat, Outcome outcome) {
    std::unique_lock lock(mutex_);
    if (seat.is_struck) return false;
    clear_alarm(seat);
    const Number number = std::exchange(seat.job, no_job);
    Entry& entry = entries_.at(number);
    entry.message = std::move(outcome.message);
    entry.stage = Stage::finished;
    entry.has_failed = outcome.has_failed;
    entry.seat.reset();
    lock.unlock();
    if (send_number(finished, number) != channels::Outcome::no_memory) return true;
    lock.lock();
    seat.job = number;
    throw std::bad_alloc();
}

void Crew::set_alarm(Seat& seat, interp::Duration delay, interp::Monitor::Action action) {
    clear_alarm(seat);
    const std::shared_ptr<interp::Machine> machine = machine_.lock();
    const std::shared_ptr<InterpreterJob> worker = seat.worker.lock();
    if (machine == nullptr || worker == nullptr) return;
    worker->expiry = interp::now() + delay;
    seat.alarm = machine->monitor.set_time_limit(worker->expiry, std::move(action));
}

void Crew::clear_alarm(Seat& seat) {
    if (!seat.alarm) return;
    if (const std::shared_ptr<interp::Machine> machine = machine_.lock()) machine->monitor.cancel_alarm(*seat.alarm);
    if (const std::shared_ptr<InterpreterJob> worker = seat.worker.lock()) worker->expiry = interp::never;
    seat.alarm.reset();
    ++seat.clock;
}

void Crew::enforce_limit(Seat& seat, std::uint64_t clock) {
    const std::shared_ptr<InterpreterJob> worker = seat.worker.lock();
    if (seat.clock != clock || worker == nullptr) return;
    seat.is_struck = true;
    worker->timed_out = true;
    worker->kill_interpreter();
}

namespace {

struct CrewObject : Object {
    // Its workers would otherwise wait for ever.
    ~CrewObject() {
        if (crew != nullptr) crew->waiting.close();
    }

    std::shared_ptr<Crew> crew;
};

New<> create(Context& cx, Type& /*type*/, Value time_limit, Optional<Size> most_jobs) {
    const auto crew = std::make_shared<Crew>(cx.interpreter.core->machine);
    const interp::Instant start = interp::now();
    const interp::Instant deadline = TRY(deadline_after(cx, time_limit));
    if (deadline != interp::never) crew->time_limit = std::max(deadline, start) - start;
    crew->most_jobs = most_jobs.value_or(INT64_MAX);
    if (!crew->charge.add(cx.heap, sizeof(Crew))) return raise_no_memory(cx);
    Ref<CrewObject> made = TRY(make<CrewObject>(cx));
    made->crew = crew;
    return made;
}

Result<bool> submit(Context& cx, CrewObject& self, Size number, Tuple& call) {
    if (number < 0) return raise<ValueError>(cx, "a job's number cannot be negative");
    channels::Message message = TRY(encode_message(cx, call, "(function, args, kwargs)"));
    const channels::Outcome outcome = self.crew->submit(number, std::move(message));
    if (outcome == channels::Outcome::no_memory) return raise_no_memory(cx);
    return outcome == channels::Outcome::done;
}

// An outcome that cannot be rebuilt fails its own job, and no other.
New<> open_outcome(Context& cx, Crew::Number number, const Crew::Outcome& outcome) {
    New<> value = decode_message(cx, outcome.message);
    if (!value.failed()) return pack(cx, number, outcome.has_failed, value.take());
    if (cx.killed) return Raised{};
    const Ref<> error = take_error(cx);
    return pack(cx, number, true, error);
}

// An idle pool is no sign of a deadlock, so this is not noted as a `csp` call.
New<> next_outcome(Context& cx, CrewObject& self) {
    Crew& crew = *self.crew;
    while (true) {
        channels::Message news;
        const Waiting waiting(cx, target::Other{"for the outcome of a pool's job"});
        const auto attempt = [&](const interp::Wait& wait) { return crew.finished.receive(news, wait); };
        const channels::Outcome waited = TRY(block(cx, interp::never, channels::Outcome::interrupted, attempt));
        if (waited != channels::Outcome::done) return none;
        const auto number = static_cast<Crew::Number>(news.scalar);
        if (const std::optional<Crew::Outcome> outcome = crew.collect(number))
            return open_outcome(cx, number, *outcome);
    }
}

New<> vacate(Context& cx, CrewObject& self, Value carrier) {
    const std::shared_ptr<Seat> seat = cargo_of<Seat>(carrier);
    if (seat == nullptr || seat->crew != self.crew) return raise<TypeError>(cx, "expected a seat of this crew");
    return pack(cx, seat->is_ready.load(), self.crew->vacate(*seat));
}

void define_crew(TypeBuilder& type) {
    type.constructor("(time_limit, max_jobs, /)", create);
    type.method("submit(number, call, /)\nFalse if it takes no more jobs.", submit);
    type.method("withdraw(number, /)\nCancels a job, unless it has begun.",
                [](Context&, CrewObject& self, Size number) { return self.crew->withdraw(number); });
    type.method("cancel(number, /)", [](Context&, CrewObject& self, Size number) { self.crew->cancel(number); });
    type.method("has_begun(number, /)",
                [](Context&, CrewObject& self, Size number) { return self.crew->has_begun(number); });
    type.method("next_outcome()\nWaits for (number, has_failed, value). None after the last.", next_outcome);
    type.method("new_seat()",
                [](Context& cx, CrewObject& self) { return make_carrier(cx, std::make_shared<Seat>(self.crew)); });
    type.method("vacate(seat, /)\nGives whether its worker was ever ready, and the job that it lost, or -1.", vacate);
    type.method("close()\nTakes no more jobs.", [](Context&, CrewObject& self) { self.crew->waiting.close(); });
    type.method("is_drained()\nWhether it is closed, and no job waits.", [](Context&, CrewObject& self) {
        return self.crew->waiting.closed() && self.crew->waiting.size() == 0;
    });
    type.method("disband()\nFor when no worker is left.",
                [](Context&, CrewObject& self) { self.crew->finished.close(); });
}

void define_module(ModuleBuilder& module) {
    module.add_type<CrewObject>();
    module.function("serve(seat, initializer, /)", serve_crew);
}

const BuiltinType<CrewObject> crew_type{"_pools.Crew", define_crew};
const BuiltinModule pools_module{"_pools", define_module};

}  // namespace
}  // namespace skerry::py
