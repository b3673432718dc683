// csp.Channel: Python's end of a channel. Each crossing makes a new such object, so they compare by the channel behind.
#include "modules/csp/channels.hpp"

#include "channels/cycles.hpp"
#include "channels/lanes.hpp"
#include "channels/ring.hpp"
#include "eval/object/codecs/codecs.hpp"
#include "eval/vm/tasks/simulated.hpp"

namespace skerry::py {
namespace {

using channels::Channel;
using channels::Outcome;

struct ChannelClosed;

// Most calls have no timeout, and are spared the conversion.
Result<interp::Instant> deadline_for(Context& cx, Value timeout) {
    if (timeout.is_none()) return interp::never;
    return deadline_after(cx, timeout);
}

Status send(Context& cx, ChannelObject& self, Value value, Value timeout) {
    const interp::Instant deadline = TRY(deadline_for(cx, timeout));
    Channel& channel = *self.channel;
    channels::Message message = TRY(encode_for_channel(cx, channel, value));
    offer_switch(cx);
    const InCspCall waiting(cx, target::Send{&channel, &message}, deadline);
    const auto attempt = [&](const interp::Wait& wait) { return channel.send(message, wait); };
    const Outcome outcome = TRY(block(cx, deadline, Outcome::interrupted, attempt));
    offer_switch(cx);
    return conclude_operation(cx, outcome, channel, ChannelAction::send);
}

struct Receipt {
    channels::Message message;
    Arrival arrival = Arrival::unknown;
};

Result<Outcome> wait_for_message(Context& cx, Channel& channel, Receipt& receipt, interp::Instant deadline) {
    const InCspCall call(cx, target::Receive{&channel}, deadline);
    const auto attempt = [&](const interp::Wait& wait) {
        call.waiting.is_paused_in_trace = false;
        return channel.receive(receipt.message, wait);
    };
    const Outcome outcome = TRY(block(cx, deadline, Outcome::interrupted, attempt));
    if (call.waiting.is_paused_in_trace) receipt.arrival = Arrival::with_wake_up;
    return outcome;
}

enum class WhenClosed : std::uint8_t { raise, give_empty };

New<> receive_until(Context& cx, Channel& channel, interp::Instant deadline, WhenClosed when_closed) {
    offer_switch(cx);
    Receipt receipt;
    const Outcome outcome = TRY(wait_for_message(cx, channel, receipt, deadline));
    if (outcome == Outcome::closed && when_closed == WhenClosed::give_empty) return Value();
    TRY(conclude_operation(cx, outcome, channel, ChannelAction::receive));
    return decode_message(cx, receipt.message, receipt.arrival);
}

New<> receive(Context& cx, ChannelObject& self, Value timeout) {
    const interp::Instant deadline = TRY(deadline_for(cx, timeout));
    return receive_until(cx, *self.channel, deadline, WhenClosed::raise);
}

New<> next_message(Context& cx, Value self) {
    return receive_until(cx, *self.as<ChannelObject>().channel, interp::never, WhenClosed::give_empty);
}

New<> create(Context& cx, Type& /*type*/, Optional<Size> capacity, bool ordered, Str* name) {
    if (capacity.value_or(0) < 0) return raise<ValueError>(cx, "capacity must be None or at least 0");
    if (!ordered && capacity.value_or(1) == 0)
        return raise<ValueError>(cx, "a channel that is not ordered needs a capacity other than 0");
    const std::size_t size = smaller(capacity.value_or(Channel::unbounded), Channel::unbounded);
    auto channel = std::make_shared<ChargedChannel>(size, ordered);
    channel->has_unseen_user.store(false, std::memory_order_relaxed);
    if (name != nullptr) channel->name = lossless_utf8(*name);
    const bool has_lanes = !ordered && channels::Lanes::suit(size);
    TRY(channel->charge_to(cx, has_lanes ? sizeof(channels::Lanes) : 0));
    return wrap_channel(cx, std::move(channel));
}

void close_channel(Context& cx, ChannelObject& self) {
    offer_switch(cx);
    self.channel->close();
    offer_switch(cx);
}

// What these two say may be out of date by the time that it is used.
Result<Size> length(Context& cx, Value self) {
    const std::size_t size = self.as<ChannelObject>().channel->size();
    offer_switch(cx);
    return static_cast<Size>(size);
}

bool is_closed(Context& cx, ChannelObject& self) {
    const bool was_closed = self.channel->closed();
    offer_switch(cx);
    return was_closed;
}

Result<std::int64_t> hash_channel(Context& /*cx*/, Value self) {
    constexpr int alignment_bits = 4;
    const Channel* const channel = self.as<ChannelObject>().channel.get();
    return reinterpret_cast<std::intptr_t>(channel) >> alignment_bits;
}

New<> compare_channels(Context& /*cx*/, Value self, Value other, CompareOp op) {
    if (!is<ChannelObject>(other) || !is_equality(op)) return not_implemented;
    return Value::boolean(holds(op, self.as<ChannelObject>().channel, other.as<ChannelObject>().channel));
}

New<Str> represent(Context& cx, Value self) {
    Channel& channel = *self.as<ChannelObject>().channel;
    const std::string label = channel.name.empty() ? "" : "'" + channel.name + "', ";
    const char* const state = channel.closed() ? "closed" : "open";
    return format_str(cx, "<csp.Channel {}{}, holding {}>", std::string_view(label), state, channel.size());
}

New<> get_name(Context& cx, ChannelObject& self) {
    if (self.channel->name.empty()) return none;
    return make_str(cx, self.channel->name);
}

New<> get_capacity(Context& cx, ChannelObject& self) {
    if (self.channel->capacity() == Channel::unbounded) return none;
    return make_int(cx, self.channel->capacity());
}

void define_channel(TypeBuilder& type) {
    type.doc("Carries copies of values between tasks, threads and interpreters.");
    type.flags(Type::weakly_referenceable | Type::endless_source);
    type.generic();
    type.constructor("(capacity=0, *, ordered=True, name=None)", create);
    type.method("send(value, timeout=None)\nCopies the value now, then waits for room or a receiver.", send);
    type.method("recv(timeout=None)\nWaits for a message.", receive);
    type.method("close()\nWakes everyone. What is buffered can still be received.", close_channel);
    type.method("__enter__()", [](Context&, Value self) { return self; });
    type.method("__exit__(*args)", [](Context& cx, ChannelObject& self, Values) { close_channel(cx, self); });
    type.iterator(next_message);
    type.slots.length = length;
    type.slots.truth = [](Context&, Value) -> Result<bool> { return true; };
    type.slots.hash = hash_channel;
    type.slots.compare = compare_channels;
    type.slots.repr = represent;
    type.property("closed", is_closed);
    type.property("name", get_name);
    type.property("capacity", get_capacity);
}

void define_module(ModuleBuilder& module) {
    module.doc(
        "Tasks, parallel interpreters, and the channels between them.\n\n"
        "go(fn, *args) starts a task, which shares this interpreter's objects and core.\n"
        "spawn(fn, *args) starts an interpreter, which gets copies and uses another core.\n"
        "Both give a Handle to join. They talk over a Channel, select() waits for the\n"
        "first of several, a Group ends them together, and pmap() is map() on all cores.");
    module.add_types<ChannelObject, ChannelClosed, NotShareableError, ReceiveError>();
}

const BuiltinType<ChannelObject> channel_type{"csp.Channel", define_channel};
const BuiltinError<ChannelClosed> closed_error_type{"csp.ChannelClosed", type_for<Exception>};
const BuiltinModule csp_module{"csp", define_module};

}  // namespace

Status ChargedChannel::charge_to(Context& cx, std::size_t extra) {
    if (name.empty()) origin = origin_here(cx);
    constexpr std::size_t allocator_overhead = 192;  // these blocks are aligned to cache lines
    const std::size_t ring_size = capacity() > 0 ? sizeof(channels::Ring) : 0;
    const std::size_t size = sizeof(*this) + ring_size + allocator_overhead + name.size() + extra;
    if (!charge.add(cx.heap, size)) return raise_no_memory(cx);
    return ok;
}

Result<channels::Message> encode_for_channel(Context& cx, const Channel& channel, Value value) {
    channels::Message message = TRY(encode_message(cx, value, "message", Audience::any, &channel));
    channels::note_destination(message, channel);
    return message;
}

Raised raise_channel_failure(Context& cx, Outcome outcome, const Channel& channel, ChannelAction action) {
    if (outcome == Outcome::no_memory) return raise_no_memory(cx);
    const std::string_view verb = action == ChannelAction::send ? "send on" : "receive from";
    const std::string name = describe_channel(channel);
    if (outcome == Outcome::closed)
        return raise<ChannelClosed>(cx, "cannot {} {}: it is closed", verb, std::string_view(name));
    return raise<TimeoutError>(cx, "timed out waiting to {} {}", verb, std::string_view(name));
}

New<> wrap_channel(Context& cx, std::shared_ptr<Channel> channel) {
    Ref<ChannelObject> made = TRY(make<ChannelObject>(cx));
    made->channel = std::move(channel);
    return made;
}

}  // namespace skerry::py
