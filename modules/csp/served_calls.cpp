// The calls that concurrent.interpreters makes into an interpreter that it has created, and the loop that serves them
// there. That is native so that such an interpreter starts with no file.
//
// The interpreter has three channels: its requests, a token that is there while it is idle, and one that closes as it
// ends. A caller takes the token and sends a request, and the server gives the token back before it answers.
#include "eval/object/prelude.hpp"
#include "eval/vm/loading/import.hpp"
#include "eval/vm/reports/report.hpp"
#include "modules/csp/channels.hpp"
#include "modules/csp/pool/carrier.hpp"
#include "modules/csp/pool/snapshot.hpp"

namespace skerry::py {
namespace {

using channels::Channel;
using channels::Message;
using channels::Outcome;

// A caller that stops waiting cancels the call. That cancel must reach nothing that the server does afterwards.
class Call {
public:
    // For the server. Each gives false if the caller has gone.
    bool begin(interp::Task& server) {
        const std::lock_guard lock(mutex_);
        if (!is_abandoned_) server_ = &server;
        return !is_abandoned_;
    }
    bool end() {
        const std::lock_guard lock(mutex_);
        if (is_abandoned_) server_->withdraw_cancel(cancel_);
        server_ = nullptr;
        return !is_abandoned_;
    }

    void abandon() {
        const std::lock_guard lock(mutex_);
        is_abandoned_ = true;
        if (server_ != nullptr) cancel_ = server_->request_cancel();
    }

    Message request;   // (function, args, kwargs)
    Message outcome;   // the result or the exception; None for one that cannot cross
    Message failure;   // None after a result, () for an error in sending that, or else what `excinfo` says
    Channel answered;  // closed once those two are there

private:
    std::mutex mutex_;  // guards the rest
    interp::Task* server_ = nullptr;
    bool is_abandoned_ = false;
    std::uint64_t cancel_ = 0;
};

Result<Message> lend(Context& cx, Value value) { return encode_message(cx, value, "message", Audience::borrower); }

New<> message_of(Context& cx, Value error) {
    New<Str> text = format_str(cx, "{}", StrOf{error});
    if (text.failed() && catch_error<Exception>(cx)) return "<exception str() failed>"_name;
    return text;
}

New<Tuple> describe_failure(Context& cx, Value error) {
    Type& kind = type_of(error);
    const Ref<> name = TRY(get_attribute(cx, kind, "__name__"_name));
    const Ref<> qualified_name = TRY(get_attribute(cx, kind, "__qualname__"_name));
    const Ref<> module = TRY(get_attribute(cx, kind, "__module__"_name));
    const Ref<> message = TRY(message_of(cx, error));
    const Ref<Str> report = TRY(format_exception(cx, error));
    const Ref<> display = TRY(call_method(cx, report, "rstrip"_name, "\n"_name));
    return tuple_of(cx, name, qualified_name, module, message, display);
}

Status answer_with_error(Context& cx, Call& call, Value error) {
    Result<Message> lent = lend(cx, error);
    if (lent.failed() && catch_error<Exception>(cx)) lent = lend(cx, none);
    call.outcome = TRY(lent);
    const Ref<Tuple> description = TRY(describe_failure(cx, error));
    call.failure = TRY(encode_message(cx, description, "failure"));
    return ok;
}

Status answer_with_result(Context& cx, Call& call, Value result) {
    Result<Message> lent = lend(cx, result);
    const bool is_refused = lent.failed() && !cx.killed;
    if (is_refused) lent = lend(cx, take_error(cx));
    call.outcome = TRY(lent);
    call.failure = TRY(encode_message(cx, is_refused ? Value(empty_tuple()) : none, "failure"));
    return ok;
}

New<> invoke(Context& cx, Call& call) {
    const Ref<> request = TRY(decode_message(cx, std::exchange(call.request, {})));
    const Tuple& parts = request.as<Tuple>();
    const Ref<> function = TRY(open_snapshot(cx, parts[0]));
    if (cx.task->pending() != 0) TRY(answer_interrupts_at_wait(cx));
    return call_unpacked(cx, function, parts[1].as<Tuple>().values(), cast<Dict>(parts[2]));
}

Status perform(Context& cx, Call& call) {
    if (!call.begin(*cx.task)) return ok;
    New<> result = or_memory_error(cx, [&] { return invoke(cx, call); });
    const bool is_awaited = call.end();
    if (cx.killed) return Raised{};
    const bool has_failed = result.failed();
    const Ref<> outcome = has_failed ? Ref<>(take_error(cx)) : result.take();
    if (!is_awaited) return ok;
    return has_failed ? answer_with_error(cx, call, outcome) : answer_with_result(cx, call, outcome);
}

// Null once the channel is closed. An idle server is no sign of a deadlock, so this is not noted as a `csp` call.
Result<std::shared_ptr<Call>> next_call(Context& cx, Channel& requests) {
    Message message;
    const Waiting waiting(cx, target::Other{"for a job"});
    const auto attempt = [&](const interp::Wait& wait) { return requests.receive(message, wait); };
    const Outcome outcome = TRY(block(cx, interp::never, Outcome::interrupted, attempt));
    if (outcome != Outcome::done) return std::shared_ptr<Call>();
    const Ref<> carrier = TRY(decode_message(cx, message));
    return cargo_of<Call>(carrier);
}

Status serve(Context& cx, ChannelObject& requests, ChannelObject& idle) {
    while (true) {
        const std::shared_ptr<Call> call = TRY(next_call(cx, *requests.channel));
        if (call == nullptr) return ok;
        TRY(perform(cx, *call));
        Message token{none.bits(), nullptr};
        idle.channel->try_send(token);
        call->answered.close();
    }
}

// Taking the token and using it are one step, so that no interrupt can leave the interpreter busy with nothing to do.
// False if it is not idle.
Result<bool> hand_over(Context& cx, Channel& idle, Channel& requests, const std::shared_ptr<Call>& call) {
    const Ref<> carrier = TRY(make_carrier(cx, call));
    Message message = TRY(encode_message(cx, carrier, "request"));
    Message token;
    if (idle.try_receive(token) != Outcome::done) return false;
    const Outcome outcome = requests.try_send(message);
    if (outcome == Outcome::done) return true;
    idle.try_send(token);
    if (outcome == Outcome::no_memory) return raise_no_memory(cx);
    return false;
}

// False if the interpreter has ended instead.
Result<bool> wait_for_answer(Context& cx, Call& call, Channel& ended) {
    channels::Case cases[] = {{.channel = &call.answered}, {.channel = &ended}};
    const InCspCall waiting(cx, target::Select{cases, std::size(cases)}, interp::never);
    channels::Selected selected{};
    const auto attempt = [&](const interp::Wait& wait) {
        selected = channels::select(cases, wait, nullptr);
        return selected.outcome;
    };
    const auto wait = [&] { return block(cx, interp::never, Outcome::interrupted, attempt); };
    if (!or_memory_error(cx, wait).failed()) return selected.index == 0;
    call.abandon();
    return Raised{};
}

New<> call_in(Context& cx, ChannelObject& requests, ChannelObject& idle, ChannelObject& ended, Tuple& request,
              bool wants_error) {
    if (request.size != 3 || !is<Tuple>(request[1]))
        return raise<TypeError>(cx, "a request must be (function, args, kwargs)");
    const auto call = std::make_shared<Call>();
    call->answered.name = "replies";
    call->request = TRY(lend(cx, request));
    const bool is_taken = TRY(hand_over(cx, *idle.channel, *requests.channel, call));
    if (!is_taken) return false_value;
    const bool is_answered = TRY(wait_for_answer(cx, *call, *ended.channel));
    if (!is_answered) return none;
    // The server may hold the call for a moment longer, and the outcome must not last that long: it may be on loan.
    const Message outcome = std::move(call->outcome);
    const Ref<> failure = TRY(decode_message(cx, call->failure));
    const bool is_described = is<Tuple>(failure) && failure.as<Tuple>().size > 0;
    if (is_described && !wants_error) return tuple_of(cx, none, failure);
    const Ref<> value = TRY(decode_message(cx, outcome));
    return tuple_of(cx, value, failure);
}

bool close_if_idle(Context& /*cx*/, ChannelObject& requests, ChannelObject& idle) {
    Message token;
    if (idle.channel->try_receive(token) != Outcome::done) return false;
    requests.channel->close();
    idle.channel->try_send(token);
    return true;
}

New<> main_namespace(Context& cx) {
    const Ref<> main = TRY(import_module(cx, "__main__"_name));
    return get_attribute(cx, main, "__dict__"_name);
}

Status execute(Context& cx, Value code) {
    const Ref<> globals = TRY(main_namespace(cx));
    const Ref<> exec = TRY(get_item(cx, cx.interpreter.builtins, "exec"_name));
    TRY(call(cx, exec, code, globals));
    return ok;
}

Status bind(Context& cx, Dict& names) {
    const Ref<> globals = TRY(main_namespace(cx));
    TRY(call_method(cx, globals, "update"_name, names));
    return ok;
}

void define_module(ModuleBuilder& module) {
    module.function("serve(requests, idle, /)", serve);
    module.function(
        "call_in(requests, idle, ended, request, wants_error, /)\n"
        "Gives (outcome, failure); False if the interpreter is not idle, and None if it ends first.",
        call_in);
    module.function("close_if_idle(requests, idle, /)", close_if_idle);
    module.function("execute(code, /)\nIn `__main__`.", execute);
    module.function("bind(names, /)\nIn `__main__`.", bind);
}

const BuiltinModule calls_module{"_served_calls", define_module};

}  // namespace
}  // namespace skerry::py
