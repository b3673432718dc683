// csp.Channel, select and after.
#include "channels/cycles.hpp"
#include "channels/ring.hpp"
#include "eval/object/codecs/codecs.hpp"
#include "eval/object/prelude.hpp"
#include "interp/machine.hpp"
#include "modules/csp/waiting.hpp"

namespace skerry::py {
namespace {

using channels::Channel;
using channels::Outcome;

struct ChannelClosed;
struct ClosedMarker;

struct SelectState {
    std::uint64_t random = static_cast<std::uint64_t>(interp::now());
};

// A channel that counts against the limit of the interpreter that made it.
struct ChargedChannel : Channel {
    using Channel::Channel;

    // `extra` is what it holds elsewhere. The slots of its ring are charged to senders.
    Status charge_to(Context& cx, std::size_t extra) {
        constexpr std::size_t allocator_overhead = 192;  // these blocks are aligned to cache lines
        const std::size_t ring_size = capacity() > 0 ? sizeof(channels::Ring) : 0;
        const std::size_t size = sizeof(*this) + ring_size + allocator_overhead + name.size() + extra;
        return charge.add(cx.heap, size) ? ok : raise_no_memory(cx);
    }

    interp::Charge charge;
};

Result<channels::Message> encode_for(Context& cx, const Channel& channel, Value value) {
    channels::Message message = TRY(encode_message(cx, value, "message"));
    channels::note_destination(message, channel);
    return message;
}

std::string describe(const Channel& channel) {
    return channel.name.empty() ? "an unnamed channel" : "channel '" + channel.name + "'";
}

Status check(Context& cx, Outcome outcome, const Channel& channel, bool sends) {
    if (outcome == Outcome::done)
        return ++(sends ? cx.interpreter.core->messages_sent : cx.interpreter.core->messages_received), ok;
    const char* action = sends ? "send on" : "receive from";
    if (outcome == Outcome::no_memory) return raise_no_memory(cx);
    return raise_parts(cx, outcome == Outcome::closed ? type_for<ChannelClosed> : type_for<TimeoutError>,
                       outcome == Outcome::closed ? "cannot {} {}: it is closed" : "timed out waiting to {} {}",
                       {std::string_view(action), std::string_view(describe(channel))});
}

Status send(Context& cx, ChannelObject& self, Value value, Value timeout) {
    const interp::Instant deadline = timeout.is_none() ? interp::never : TRY(deadline_after(cx, timeout));
    channels::Message message = TRY(encode_for(cx, *self.channel, value));
    const InCspCall waiting(cx, [&] { return "to send on " + describe(*self.channel); });
    return check(cx,
                 TRY(block(cx, deadline, Outcome::interrupted,
                           [&](const interp::Wait& wait) { return self.channel->send(message, wait); })),
                 *self.channel, true);
}

// Empty if it is closed and that `ends_quietly`.
New<> receive(Context& cx, ChannelObject& self, interp::Instant deadline, bool ends_quietly) {
    channels::Message message;
    const Outcome outcome = TRY([&] {
        const InCspCall waiting(cx, [&] { return "to receive from " + describe(*self.channel); });
        return block(cx, deadline, Outcome::interrupted,
                     [&](const interp::Wait& wait) { return self.channel->receive(message, wait); });
    }());
    if (outcome == Outcome::closed && ends_quietly) return Value();
    TRY(check(cx, outcome, *self.channel, false));
    return decode_message(cx, message);
}

New<> create(Context& cx, Type& /*type*/, Optional<Size> capacity, bool ordered, Str* name) {
    if (capacity.value_or(0) < 0) return raise<ValueError>(cx, "capacity must be None or at least 0");
    if (!ordered && capacity.value_or(1) == 0)
        return raise<ValueError>(cx, "a channel that is not ordered needs a capacity other than 0");
    const std::size_t size = smaller(capacity.value_or(Channel::unbounded), Channel::unbounded);
    auto channel = std::make_shared<ChargedChannel>(size, ordered);
    if (name != nullptr) channel->name = lossless_utf8(*name);
    constexpr std::size_t size_of_pool = 4096;  // with one sender's first block
    TRY(channel->charge_to(cx, ordered ? 0 : size_of_pool));
    return wrap_channel(cx, std::move(channel));
}

const BuiltinType<ChannelObject> channel_type{
    "csp.Channel", [](TypeBuilder& type) {
        type.doc("Carries copies of values between tasks, threads and interpreters.");
        type.flags(Type::weakly_referenceable | Type::endless_source);
        type.generic();
        type.constructor("(capacity=0, *, ordered=True, name=None)", create);
        type.method("send(value, timeout=None)\nCopies the value now, then waits for room or a receiver.", send);
        type.method(
            "recv(timeout=None)\nWaits for a message.", [](Context& cx, ChannelObject& self, Value timeout) -> New<> {
                return receive(cx, self, timeout.is_none() ? interp::never : TRY(deadline_after(cx, timeout)), false);
            });
        type.method("close()\nWakes everyone. What is buffered can still be received.",
                    [](Context&, ChannelObject& self) { self.channel->close(); });
        type.method("__enter__()", [](Context&, Value self) { return self; });
        type.method("__exit__(*args)", [](Context&, ChannelObject& self, Values) { self.channel->close(); });
        type.iterator(
            [](Context& cx, Value self) { return receive(cx, self.as<ChannelObject>(), interp::never, true); });
        type.slots.length = [](Context&, Value self) -> Result<Size> {
            return static_cast<Size>(self.as<ChannelObject>().channel->size());
        };
        type.slots.truth = [](Context&, Value) -> Result<bool> { return true; };
        type.slots.hash = [](Context&, Value self) -> Result<std::int64_t> {
            return reinterpret_cast<std::intptr_t>(self.as<ChannelObject>().channel.get()) >> 4;
        };
        type.slots.compare = [](Context&, Value self, Value other, CompareOp op) -> New<> {
            if (!is<ChannelObject>(other) || !is_equality(op)) return not_implemented;
            return Value::boolean(holds(op, self.as<ChannelObject>().channel, other.as<ChannelObject>().channel));
        };
        type.slots.repr = [](Context& cx, Value self) {
            Channel& channel = *self.as<ChannelObject>().channel;
            return format_str(cx, "<csp.Channel {}{}, holding {}>",
                              std::string_view(channel.name.empty() ? "" : "'" + channel.name + "', "),
                              channel.closed() ? "closed" : "open", channel.size());
        };
        type.property("closed", [](Context&, ChannelObject& self) { return self.channel->closed(); });
        type.property("name", [](Context& cx, ChannelObject& self) {
            return self.channel->name.empty() ? New<>(none) : New<>(make_str(cx, self.channel->name));
        });
        type.property("capacity", [](Context& cx, ChannelObject& self) {
            return self.channel->capacity() == Channel::unbounded ? New<>(none)
                                                                  : make_int(cx, self.channel->capacity());
        });
    }};

Status read_case(Context& cx, Value given, channels::Case& entry) {
    const Tuple* pair = cast<Tuple>(given);
    entry.sends = pair != nullptr && pair->size == 2 && is<ChannelObject>((*pair)[0]);
    const ChannelObject* channel = cast<ChannelObject>(entry.sends ? Value((*pair)[0]) : given);
    entry.channel = channel != nullptr ? channel->channel.get() : completion_of(given);
    if (entry.sends) entry.message = TRY(encode_for(cx, *entry.channel, (*pair)[1]));
    if (entry.channel != nullptr || given.is_none()) return ok;
    return raise<TypeError>(cx, "a case must be a channel, a (channel, value) pair, a handle or None, not {}",
                            type_name(given));
}

New<> select(Context& cx, Values given, Value timeout, bool priority) {
    const interp::Instant deadline = TRY(deadline_after(cx, timeout));
    interp::Charge for_cases;
    const bool is_limited = cx.heap.limit() != interp::Heap::no_limit;
    if (is_limited && !for_cases.add(cx.heap, given.size() * sizeof(channels::Case))) return raise_no_memory(cx);
    std::vector<channels::Case> cases(given.size());
    for (Size index = 0; index < given.size(); ++index) TRY(read_case(cx, given[index], cases[index]));
    int index = 0;
    const Outcome outcome = TRY([&] {
        const InCspCall waiting(cx, [&] {
            std::string text = "in a select on";
            for (Size each = 0; each < given.size(); ++each) {
                if (cases[each].channel != nullptr)
                    (text += text.ends_with(" on") ? " " : ", ") += completion_of(given[each]) != nullptr
                                                                        ? describe_handle(given[each])
                                                                        : describe(*cases[each].channel);
            }
            return text;
        });
        return block(cx, deadline, Outcome::interrupted, [&](const interp::Wait& wait) {
            const channels::Selected selected =
                channels::select(cases, wait, priority ? nullptr : &cx.interpreter.state<SelectState>().random);
            index = selected.index;
            return selected.outcome;
        });
    }());
    if (outcome == Outcome::timed_out) return raise<TimeoutError>(cx, "timed out waiting in a select");
    const channels::Case& chosen = cases[index];
    if (outcome == Outcome::closed && !chosen.sends)
        return pack(cx, index,
                    completion_of(given[index]) != nullptr ? given[index]
                                                           : type_for<ClosedMarker>.dict->get_name("instance"_name));
    TRY(check(cx, outcome, *chosen.channel, chosen.sends));
    return pack(cx, index, chosen.sends ? New<>(none) : decode_message(cx, chosen.message));
}

// The timer goes with the last reference to its channel.
struct Timer : ChargedChannel {
    explicit Timer(interp::Machine& own_machine) : ChargedChannel(1), machine(own_machine.weak_from_this()) {}
    ~Timer() {
        if (const std::shared_ptr<interp::Machine> alive = machine.lock()) alive->monitor.cancel_alarm(alarm);
    }

    std::weak_ptr<interp::Machine> machine;
    interp::Monitor::Alarm alarm;
};

New<> after(Context& cx, double seconds) {
    constexpr std::size_t size_of_alarm = 192;
    const interp::Instant deadline = TRY(deadline_after(cx, TRY(make_float(cx, seconds))));
    interp::Machine& machine = cx.interpreter.core->machine;
    const auto timer = std::make_shared<Timer>(machine);
    TRY(timer->charge_to(cx, size_of_alarm));
    const auto fire = [target = std::weak_ptr(timer)] {
        channels::Message message{none.bits(), nullptr};
        if (const std::shared_ptr<Timer> alive = target.lock()) alive->try_send(message);
    };
    if (deadline == interp::at_once) {
        fire();
    } else {
        timer->alarm = machine.monitor.set_alarm(deadline, fire);
    }
    return wrap_channel(cx, timer);
}

const BuiltinError<ChannelClosed> closed_error_type{"csp.ChannelClosed", type_for<Exception>};

const BuiltinType<ClosedMarker, Object> marker_type{"csp._Closed", [](TypeBuilder& type) {
                                                        type.slots.repr = [](Context&, Value) -> New<Str> {
                                                            return "csp.CLOSED"_name;
                                                        };
                                                        type.add("instance", make_as<Object>(type.cx, type.type));
                                                    }};

const BuiltinModule csp_module{
    "csp", [](ModuleBuilder& module) {
        module.doc("Tasks, parallel interpreters, and the channels between them.");
        module.add_types<ChannelObject, ChannelClosed, NotShareableError, ReceiveError>();
        module.constant("CLOSED", type_for<ClosedMarker>.dict->get_name("instance"_name));
        module.function(
            "select(*cases, timeout=None, priority=False)\nPerforms exactly one case, and returns (index, value).",
            select);
        module.function("after(seconds)\nA channel that yields one None after that time.", after);
    }};

}  // namespace

New<> wrap_channel(Context& cx, std::shared_ptr<Channel> channel) {
    Ref<ChannelObject> made = TRY(make<ChannelObject>(cx));
    made->channel = std::move(channel);
    return made;
}

}  // namespace skerry::py
