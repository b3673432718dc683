#include "modules/csp/encoder.hpp"

#include "eval/object/bytes/byte_array.hpp"
#include "eval/object/numbers/int/boxed_int.hpp"
#include "eval/object/tables/set.hpp"
#include "interp/memory/shared_buffer.hpp"
#include "interp/scheduling/worker.hpp"

namespace skerry::py::wire {

// A level of Python data may take three of these.
constexpr int deepest = 3200;

Status Encoder::value(Value item) {
    if (!item.is_object()) {
        parcel_.bytes += static_cast<char>(immediate);
        number(item.bits());
        return ok;
    }
    if (const Str* text = cast<Str>(item); text != nullptr && text->interned && text->ascii && text->length < 256) {
        ((parcel_.bytes += static_cast<char>(short_name)) += static_cast<char>(text->length)) += text->latin1();
        return ok;
    }
    if (item.object().count > 1 && !numbers_.empty()) {
        if (const Size known = number_of(item); known >= 0) {
            parcel_.bytes += static_cast<char>(repeat);
            number(known);
            return ok;
        }
    }
    if (depth_ >= deepest || cx_.stack_is_low())
        return RecursionGuard::raise_too_deep(cx_, " while encoding a message");
    ++depth_;
    const bool shared = item.object().count > 1;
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
        const Ref<> key = entry->key, kept = key.is_object() && !is_exactly<Str>(key) ? entry->value : Value();
        const Value item = entry->value;
        TRY(part(key, [] { return " (a key)"; }));
        TRY(as_attributes && is<Str>(key) ? attribute(key.as<Str>(), item)
                                          : part(item, [&] { return "[" + shown(key) + "]"; }));
        return true;
    });
}

Status Encoder::object(Value item, bool shared) {
    const Type* const type = item.object().type;
    if (type == &type_for<Str>) {
        const auto& text = item.as<Str>();
        TRY(start(text.shared ? shared_str : str, item, shared));
        if (text.shared) attach_buffer(text.data);
        number(text.length << 8 | text.width << 1 | (text.ascii ? 1 : 0));
        if (!text.shared) raw(text.data, text.length * text.width);
    } else if (item.object().immortal()) {
        TRY(start(builtin, item, false));
        attach({std::shared_ptr<void>(), &item.object()});
    } else if (type == &type_for<Tuple> || type == &type_for<List>) {
        TRY(start(type == &type_for<Tuple> ? tuple : list, item, shared));
        return type == &type_for<Tuple> ? items(item.as<Tuple>().values()) : items(item.as<List>().items);
    } else if (type == &type_for<Dict>) {
        TRY(start(dict, item, shared));
        return entries(item.as<Dict>(), false);
    } else if (type == &type_for<Bytes> || type == &type_for<ByteArray>) {
        const bool in_buffer = type == &type_for<Bytes> && item.as<Bytes>().shared;
        const std::string_view contents =
            type == &type_for<Bytes> ? item.as<Bytes>().view() : item.as<ByteArray>().view();
        TRY(start(in_buffer ? shared_bytes : type == &type_for<Bytes> ? bytes : byte_array, item, shared));
        if (in_buffer) attach_buffer(item.as<Bytes>().data);
        number(contents.size());
        if (!in_buffer) parcel_.bytes += contents;
    } else if (type == &type_for<Int>) {
        TRY(start(big_int, item, shared));
        number(item.as<BoxedInt>().signed_size);
        raw(item.as<BoxedInt>().limbs(), item.as<BoxedInt>().size() * 8);
    } else if (type == &type_for<Float>) {
        TRY(start(nan, item, shared));
        raw(&item.as<BoxedFloat>().value, sizeof(double));
    } else if (type == &type_for<Set> || type == &type_for<FrozenSet>) {
        TRY(start(type == &type_for<Set> ? set : frozen_set, item, shared));
        return items(TRY(to_list(cx_, item))->items);
    } else if (type == &type_for<ChannelObject>) {
        TRY(start(channel, item, shared));
        number(parcel_.attachments.size());
        parcel_.attach_channel(item.as<ChannelObject>().channel);
    } else {
        return program_object(item);
    }
    return ok;
}

void Encoder::attach_buffer(void* data) {
    interp::SharedBuffer::holding(data).retain();
    parcel_.shared_size += interp::SharedBuffer::holding(data).size();
    attach({&interp::SharedBuffer::holding(data), [](interp::SharedBuffer* buffer) { buffer->release(); }});
}

}  // namespace skerry::py::wire

namespace skerry::py {
namespace {

// What a parcel holds besides its bytes, which are metered as they grow.
std::size_t size_around_bytes(const channels::Parcel& parcel) {
    constexpr std::size_t size_of_attachment = 48;  // with its count
    return sizeof parcel + parcel.attachments.capacity() * size_of_attachment + parcel.shared_size;
}

const BuiltinType<Sharing> sharing_type{"_pools.Sharing", [](TypeBuilder&) {}};
const BuiltinError<NotShareableError> error_type{"csp.NotShareableError", type_for<TypeError>};

}  // namespace

Result<channels::Message> encode_message(Context& cx, Value value, std::string_view root, Audience audience) {
    const bool is_limited = cx.heap.limit() != interp::Heap::no_limit;
    interp::Lane* const lane = cx.task->worker().lane;
    if (!value.is_object() && !is_limited && (lane == nullptr || lane->is_full()))
        return channels::Message{value.bits(), nullptr};
    if (is_exactly<Sharing>(value)) return encode_message(cx, value.as<Sharing>().value, root, Audience::borrower);
    wire::tidy_after_crossings(cx);
    try {
        channels::Message message{0, std::make_unique<channels::Parcel>()};
        if (is_limited) message.parcel->meter.payer = &cx.heap;
        message.parcel->bytes.reserve(value.is_object() && value.object().type->prefix_size != 0 ? 240 : 0);
        wire::Encoder encoder(cx, *message.parcel, audience);
        if (encoder.value(value).failed()) {
            if (encoder.culprit.empty()) return Raised{};
            return raise<NotShareableError>(cx, "{}{} is {}, which cannot cross between interpreters",
                                            encoder.path_is_whole ? "" : root, std::string_view(encoder.path),
                                            std::string_view(encoder.culprit));
        }
        const std::size_t size = size_around_bytes(*message.parcel);
        message.parcel->meter.add(size);
        if (!is_limited) cx.heap.note_outflow(size + message.parcel->bytes.size());
        if (lane != nullptr)
            lane->record(interp::Event::Kind::send, message.parcel->trace_number = lane->next_message());
        return message;
    } catch (const std::bad_alloc&) {
        return raise_no_memory(cx);
    }
}

}  // namespace skerry::py
