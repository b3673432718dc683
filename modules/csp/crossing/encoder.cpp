// Encoding plain data, and making a message of the result.
#include "modules/csp/crossing/encoder.hpp"

#include <algorithm>

#include "eval/object/bytes/byte_array.hpp"
#include "eval/object/numbers/int/boxed_int.hpp"
#include "eval/object/tables/set.hpp"
#include "eval/vm/tasks/wait_target.hpp"
#include "interp/memory/shared_buffer.hpp"
#include "interp/scheduling/worker.hpp"
#include "modules/csp/frozen/frozen.hpp"

namespace skerry::py::wire {
namespace {

bool is_short_name(const Str& text) { return text.interned && text.ascii && text.length <= longest_short_name; }

bool is_scalar_or_text(Value item) { return !item.is_object() || is_exactly<Str>(item) || is_exactly<Bytes>(item); }

// The commonest messages, in which nothing can lead back to the whole.
bool is_flat(Value item) {
    if (!is_exactly<Tuple>(item)) return is_scalar_or_text(item);
    const Values parts = item.as<Tuple>().values();
    return std::all_of(parts.begin(), parts.end(), is_scalar_or_text);
}

}  // namespace

// What need not be remembered spares both sides an allocation.
Status Encoder::root(Value item) {
    const bool is_name = is_exactly<Str>(item) && is_short_name(item.as<Str>());
    if (item.is_object() && !is_name && is_flat(item)) return object(item, false);
    return value(item);
}

Status Encoder::value(Value item) {
    if (!item.is_object()) {
        byte(immediate);
        number(item.bits());
        return ok;
    }
    if (const Str* text = cast<Str>(item); text != nullptr && is_short_name(*text)) {
        byte(short_name);
        byte(static_cast<int>(text->length));
        parcel_.bytes += text->latin1();
        return ok;
    }
    const bool shared = item.object().count > 1;
    if (shared && !numbers_.empty()) {
        if (const Size known = numbers_.find(item); known >= 0) {
            if (numbers_.is_unbuilt(known)) return unbuilt_object(item);
            byte(repeat);
            number(known);
            return ok;
        }
    }
    if (descent_.is_at_floor()) return object_below(item, shared);
    return object(Ref<>(item), shared);
}

Status Encoder::object_below(Value item, bool shared) {
    return descent_.go_below(" while encoding a message", [&] { return object(Ref<>(item), shared); });
}

// Each time round, more of what the object needs has been written. If it is its own argument, that never helps.
Status Encoder::unbuilt_object(Value item) {
    constexpr int most_rounds = 1000;
    if (unbuilt_depth_ >= most_rounds) return refuse(item, " that is needed to build itself");
    has_met_unbuilt_ = true;
    ++unbuilt_depth_;
    const Status status = descent_.is_at_floor() ? object_below(item, true) : object(Ref<>(item), true);
    --unbuilt_depth_;
    return status;
}

Result<Size> Encoder::start_unbuilt(Tag tag, Value item) {
    const Size own_number = numbers_.size();
    TRY(start(tag, item, true));
    numbers_.set_unbuilt(own_number, true);
    return own_number;
}

bool Encoder::must_be_built(Value item, Size own_number) {
    numbers_.set_unbuilt(own_number, false);
    const Size latest = has_met_unbuilt_ ? numbers_.find(item) : own_number;
    const bool is_built = latest != own_number;
    byte(is_built ? 1 : 0);
    if (is_built) number(latest);
    return !is_built;
}

std::string Refusal::path(std::string_view root) const {
    constexpr std::size_t steps_at_each_end = 20;
    std::string text(is_whole ? "" : root);
    for (std::size_t taken = 0; taken < steps.size(); ++taken) {
        const std::size_t left = steps.size() - taken;
        if (taken < steps_at_each_end || left <= steps_at_each_end) {
            text += steps[left - 1];
        } else if (taken == steps_at_each_end) {
            text += " ... ";
        }
    }
    return text;
}

Raised Encoder::refuse(Value item, const char* detail) {
    refusal.culprit = "a '" + lossless_utf8(type_name(item)) + "' object" + detail;
    return raise_with(cx_, type_for<NotShareableError>);
}

void Encoder::root_path_at(const Str& name) {
    if (refusal.is_whole) return;
    refusal.is_whole = true;
    refusal.steps.push_back(lossless_utf8(name));
}

std::string Encoder::shown(Value key) {
    const ErrorAside aside(cx_);
    New<Str> text = to_repr(cx_, key);
    return text.failed() ? "?" : lossless_utf8(*text.take());
}

Encoder::Checkpoint Encoder::checkpoint() const {
    return {parcel_.bytes.size(), parcel_.attachments.size(), parcel_.channel_places.size(), parcel_.shared_size,
            numbers_.size(),      late_functions_.size()};
}

Status Encoder::recover(const Checkpoint& before) {
    if (error_matches(cx_, type_for<MemoryError>) || !catch_error<Exception>(cx_)) return Raised{};
    refusal = {};
    parcel_.bytes.resize(before.bytes);
    parcel_.attachments.resize(before.attachments);
    parcel_.channel_places.resize(before.channel_places);
    parcel_.shared_size = before.shared_size;
    numbers_.truncate(before.numbers);
    return late_functions_.resize(cx_, before.late_functions);
}

Status Encoder::value_or_empty(Value item) {
    const Checkpoint before = checkpoint();
    if (!value(item).failed()) return ok;
    TRY(recover(before));
    return value({});
}

Status Encoder::value_or_repr(Value item) {
    const Checkpoint before = checkpoint();
    if (!value(item).failed()) return ok;
    TRY(recover(before));
    New<Str> text = to_repr(cx_, item);
    if (!text.failed()) {
        // A subclass of str would cross as an instance.
        const Ref<Str> given = text.take();
        return text_object(*given, false);
    }
    TRY(recover(before));
    const Ref<Str> by_type = TRY(format_str(cx_, "<{} object>", type_name(item)));
    return value(by_type);
}

Status Encoder::entries(const Dict& source, Labels labels, Parts parts) {
    Size position = 0;
    return counted([&](Size) -> Result<bool> {
        const Dict::Entry* entry = source.next(position);
        if (entry == nullptr) return false;
        const Ref<> key = entry->key;
        const Value item = entry->value;
        // Encoding such a key may run Python code, which may take the item out of the dict.
        const bool key_may_run_code = key.is_object() && !is_exactly<Str>(key);
        const Ref<> kept = key_may_run_code ? item : Value();
        TRY(part(key, [] { return " (a key)"; }));
        if (labels == Labels::attributes && is<Str>(key)) {
            TRY(attribute(key.as<Str>(), item, parts));
        } else {
            TRY(part(item, [&] { return "[" + shown(key) + "]"; }));
        }
        return true;
    });
}

Status Encoder::object(Value item, bool shared) {
    const Type* const type = item.object().type;
    if (type == &type_for<Str>) return text_object(item.as<Str>(), shared);
    if (item.object().immortal()) {
        TRY(start(builtin, item, false));
        attach({std::shared_ptr<void>(), &item.object()});  // a pointer that owns nothing
        return ok;
    }
    if (type == &type_for<Tuple>) {
        TRY(start(tuple, item, shared));
        return items(item.as<Tuple>().values());
    }
    if (type == &type_for<List>) {
        TRY(start(list, item, shared));
        return items(item.as<List>().items);
    }
    if (type == &type_for<Dict>) {
        TRY(start(dict, item, shared));
        return entries(item.as<Dict>(), Labels::keys);
    }
    if (type == &type_for<Bytes>) return bytes_object(item.as<Bytes>(), shared);
    if (type->has(Type::is_class)) return program_object(item);
    return rarer_object(item, shared);
}

Status Encoder::rarer_object(Value item, bool shared) {
    const Type* const type = item.object().type;
    if (type == &type_for<ByteArray>) return plain_bytes(byte_array, item, item.as<ByteArray>().view(), shared);
    if (type == &type_for<Int>) return big_int_object(item, shared);
    if (type == &type_for<Float>) {
        TRY(start(nan, item, shared));
        raw(&item.as<BoxedFloat>().value, sizeof(double));
        return ok;
    }
    if (type == &type_for<Set>) return set_object(set, item, shared);
    if (type == &type_for<FrozenSet>) return set_object(frozen_set, item, shared);
    if (type == &type_for<ChannelObject>) {
        TRY(start(channel, item, shared));
        number(parcel_.attachments.size());
        parcel_.attach_channel(item.as<ChannelObject>().channel);
        return ok;
    }
    if (frozen::is_frozen(item)) {
        TRY(start(frozen_part, item, shared));
        attach(frozen::share(item.as<frozen::Proxy>()));
        return ok;
    }
    if (TRY(as_native_value(item, shared))) return ok;
    return program_object(item);
}

Status Encoder::text_object(Str& text, bool shared) {
    const TextForm form{text.length, text.width, text.ascii};
    if (text.shared) {
        TRY(start(shared_str, text, shared));
        attach_buffer(text.data);
        number(form.pack());
        return ok;
    }
    TRY(start(str, text, shared));
    number(form.pack());
    raw(text.data, form.byte_count());
    return ok;
}

Status Encoder::bytes_object(Bytes& source, bool shared) {
    if (!source.shared) return plain_bytes(bytes, source, source.view(), shared);
    TRY(start(shared_bytes, source, shared));
    attach_buffer(source.data);
    number(source.view().size());
    return ok;
}

Status Encoder::plain_bytes(Tag tag, Value item, std::string_view contents, bool shared) {
    TRY(start(tag, item, shared));
    number(contents.size());
    parcel_.bytes += contents;
    return ok;
}

Status Encoder::big_int_object(Value item, bool shared) {
    TRY(start(big_int, item, shared));
    auto& integer = item.as<BoxedInt>();
    number(integer.signed_size);
    raw(integer.limbs(), integer.size() * Size{sizeof(Limb)});
    return ok;
}

Status Encoder::set_object(Tag tag, Value item, bool shared) {
    const bool may_be_met_again = shared || (item.object().marks & Object::weakly_referenced) != 0;
    TRY(start(tag, item, may_be_met_again));
    const Ref<List> members = TRY(to_list(cx_, item));
    return items(members->items);
}

void Encoder::attach_buffer(void* data) {
    interp::SharedBuffer& buffer = interp::SharedBuffer::holding(data);
    buffer.retain();
    parcel_.shared_size += buffer.size();
    attach({&buffer, [](interp::SharedBuffer* attached) { attached->release(); }});
}

}  // namespace skerry::py::wire

namespace skerry::py {
namespace {

// What a parcel holds besides its bytes, which are metered as they grow.
std::size_t size_around_bytes(const channels::Parcel& parcel) {
    constexpr std::size_t size_of_attachment = 48;  // with its count
    return sizeof parcel + parcel.attachments.capacity() * size_of_attachment + parcel.shared_size;
}

Status fill_parcel(Context& cx, channels::Parcel& parcel, Value value, std::string_view root, Audience audience) {
    // A container starts with room for a typical small message, which saves growing several times.
    constexpr std::size_t room_for_container = 240;
    const bool is_container = value.is_object() && value.object().type->prefix_size != 0;
    if (is_container) parcel.bytes.reserve(room_for_container);
    wire::Encoder encoder(cx, parcel, audience);
    if (!encoder.root(value).failed()) return ok;
    const wire::Refusal& refusal = encoder.refusal;
    if (refusal.culprit.empty()) return Raised{};
    return raise<NotShareableError>(cx, "{} is {}, which cannot cross between interpreters",
                                    std::string_view(refusal.path(root)), std::string_view(refusal.culprit));
}

// Gives the number of the message.
std::uint64_t trace_send(Context& cx, interp::Lane& lane, std::string_view root, const channels::Channel* destination) {
    const interp::Label place = label_place(lane, PythonTask::of(cx));
    if (destination != nullptr) return lane.record_send(label_channel(lane, *destination), place);
    const interp::LabelKey key(std::hash<std::string_view>()(root));
    const interp::Label contents = lane.label(key, [&] { return std::string("no channel: ").append(root); });
    return lane.record_send(contents, place);
}

// An unboxed value that would have no parcel but for the trace. An Encoder would cost more than the rest of its
// passage.
Result<channels::Message> encode_for_trace(Context& cx, interp::Lane& lane, Value value, std::string_view root,
                                           const channels::Channel* destination) {
    const std::uint64_t bits = value.bits();
    char bytes[1 + sizeof bits] = {wire::immediate};
    std::memcpy(bytes + 1, &bits, sizeof bits);
    try {
        channels::Message message{0, std::make_unique<channels::Parcel>()};
        message.parcel->bytes.append(bytes, sizeof bytes);
        message.parcel->trace_number = trace_send(cx, lane, root, destination);
        return message;
    } catch (const std::bad_alloc&) {
        return raise_no_memory(cx);
    }
}

const BuiltinError<NotShareableError> error_type{"csp.NotShareableError", type_for<TypeError>};

}  // namespace

Result<channels::Message> encode_message(Context& cx, Value value, std::string_view root, Audience audience,
                                         const channels::Channel* destination) {
    const bool is_limited = cx.heap.limit() != interp::Heap::no_limit;
    interp::Lane* const lane = cx.task->worker().lane;
    // An unboxed value needs a parcel only to carry a charge, or its number in a trace.
    const bool needs_parcel = value.is_object() || is_limited || (lane != nullptr && !lane->is_full());
    if (!needs_parcel) return channels::Message{value.bits(), nullptr};
    if (!value.is_object() && !is_limited) return encode_for_trace(cx, *lane, value, root, destination);
    if (is_exactly<Sharing>(value))
        return encode_message(cx, value.as<Sharing>().value, root, Audience::borrower, destination);
    wire::tidy_after_crossings(cx);
    try {
        channels::Message message{0, std::make_unique<channels::Parcel>()};
        channels::Parcel& parcel = *message.parcel;
        if (is_limited) parcel.meter.payer = &cx.heap;
        TRY(fill_parcel(cx, parcel, value, root, audience));
        const std::size_t size = size_around_bytes(parcel);
        parcel.meter.add(size);
        if (!is_limited) cx.heap.note_outflow(size + parcel.bytes.size());
        if (lane != nullptr) parcel.trace_number = trace_send(cx, *lane, root, destination);
        return message;
    } catch (const std::bad_alloc&) {
        return raise_no_memory(cx);
    }
}

}  // namespace skerry::py
