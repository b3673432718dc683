// Encoding plain data, and making a message of the result.
#include "modules/csp/crossing/encoder.hpp"

#include "eval/object/bytes/byte_array.hpp"
#include "eval/object/numbers/int/boxed_int.hpp"
#include "eval/object/tables/set.hpp"
#include "interp/memory/shared_buffer.hpp"
#include "interp/scheduling/worker.hpp"
#include "modules/csp/frozen/frozen.hpp"

namespace skerry::py::wire {
namespace {

// A level of Python data may take three of these.
constexpr int deepest = 3200;

bool is_short_name(const Str& text) { return text.interned && text.ascii && text.length <= longest_short_name; }

}  // namespace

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
        if (const Size known = number_of(item); known >= 0) {
            byte(repeat);
            number(known);
            return ok;
        }
    }
    if (depth_ >= deepest || cx_.stack_is_low())
        return RecursionGuard::raise_too_deep(cx_, " while encoding a message");
    ++depth_;
    const Status status = object(Ref<>(item), shared);
    --depth_;
    return status;
}

Size Encoder::number_of(Value item) {
    for (Size index = 0; index < smaller(numbers_.size(), few); ++index) {
        if (numbers_[index] == item) return index;
    }
    const auto found = later_numbers_.find(item.bits());
    return found == later_numbers_.end() ? -1 : found->second;
}

Raised Encoder::refuse(Value item) {
    culprit = "a '" + lossless_utf8(type_name(item)) + "' object";
    return raise_with(cx_, type_for<NotShareableError>);
}

void Encoder::root_path_at(const Str& name) {
    if (path_is_whole) return;
    path_is_whole = true;
    path.insert(0, lossless_utf8(name));
}

std::string Encoder::shown(Value key) {
    const ErrorAside aside(cx_);
    New<Str> text = to_repr(cx_, key);
    return text.failed() ? "?" : lossless_utf8(*text.take());
}

Status Encoder::entries(const Dict& source, bool as_attributes) {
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
        if (as_attributes && is<Str>(key)) {
            TRY(attribute(key.as<Str>(), item));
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
        return entries(item.as<Dict>(), false);
    }
    if (type == &type_for<Bytes>) return bytes_object(item.as<Bytes>(), shared);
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
    TRY(start(tag, item, shared));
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
    if (!encoder.value(value).failed()) return ok;
    if (encoder.culprit.empty()) return Raised{};
    const std::string_view start_of_path = encoder.path_is_whole ? "" : root;
    return raise<NotShareableError>(cx, "{}{} is {}, which cannot cross between interpreters", start_of_path,
                                    std::string_view(encoder.path), std::string_view(encoder.culprit));
}

const BuiltinError<NotShareableError> error_type{"csp.NotShareableError", type_for<TypeError>};

}  // namespace

Result<channels::Message> encode_message(Context& cx, Value value, std::string_view root, Audience audience) {
    const bool is_limited = cx.heap.limit() != interp::Heap::no_limit;
    interp::Lane* const lane = cx.task->worker().lane;
    // An unboxed value needs a parcel only to carry a charge, or its number in a trace.
    const bool needs_parcel = value.is_object() || is_limited || (lane != nullptr && !lane->is_full());
    if (!needs_parcel) return channels::Message{value.bits(), nullptr};
    if (is_exactly<Sharing>(value)) return encode_message(cx, value.as<Sharing>().value, root, Audience::borrower);
    wire::tidy_after_crossings(cx);
    try {
        channels::Message message{0, std::make_unique<channels::Parcel>()};
        channels::Parcel& parcel = *message.parcel;
        if (is_limited) parcel.meter.payer = &cx.heap;
        TRY(fill_parcel(cx, parcel, value, root, audience));
        const std::size_t size = size_around_bytes(parcel);
        parcel.meter.add(size);
        if (!is_limited) cx.heap.note_outflow(size + parcel.bytes.size());
        if (lane != nullptr) {
            parcel.trace_number = lane->next_message();
            lane->record(interp::Event::Kind::send, parcel.trace_number);
        }
        return message;
    } catch (const std::bad_alloc&) {
        return raise_no_memory(cx);
    }
}

}  // namespace skerry::py
