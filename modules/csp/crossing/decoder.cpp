// Decoding plain data, and opening a message.
#include "modules/csp/crossing/decoder.hpp"

#include "eval/object/bytes/memory_loans.hpp"
#include "eval/object/bytes/memory_view.hpp"
#include "eval/object/numbers/int/boxed_int.hpp"
#include "eval/object/tables/set.hpp"
#include "eval/vm/tasks/wait_target.hpp"
#include "interp/scheduling/worker.hpp"
#include "modules/csp/frozen/frozen.hpp"
#include "modules/csp/stored_text.hpp"

namespace skerry::py::wire {

New<> Decoder::value() {
    const std::uint8_t tag = byte();
    if (tag == immediate) return Value::from_bits(number());
    if (tag == short_name) {
        const Size length = byte();
        return intern(cx_, take(length));
    }
    if (tag == repeat) {
        const Value earlier = numbered_[number()];
        if (earlier.empty()) return raise<ValueError>(cx_, "an object is needed to build itself");
        return earlier;
    }
    Size slot = no_slot;
    if ((tag & remembered) != 0) {
        slot = numbered_.size();
        TRY(numbered_.push(cx_, {}));
    }
    const auto kind = static_cast<Tag>(tag & ~remembered);
    Ref<> result = TRY(descent_.is_at_floor() ? object_below(kind, slot) : object(kind, slot));
    remember(slot, result);
    return result;
}

New<> Decoder::object_below(Tag tag, Size slot) {
    Ref<> result;
    TRY(descent_.go_below(" while decoding a message", [&]() -> Status {
        result = TRY(object(tag, slot));
        return ok;
    }));
    return result;
}

New<> Decoder::object(Tag tag, Size slot) {
    switch (tag) {
        case builtin: return builtin_object();
        case big_int: return big_int_object();
        case nan: return make_float(cx_, number<double>());
        case str: return text_object();
        case shared_str: return shared_text_object();
        case utf8: return make_str(cx_, take(number()));
        case bytes: return make_bytes(cx_, take(number()));
        case shared_bytes: return shared_bytes_object();
        case byte_array: return make_byte_array(cx_, take(number()));
        case tuple: return tuple_object(slot);
        case list: return list_object(slot);
        case set: return set_object(type_for<Set>, slot);
        case frozen_set: return set_object(type_for<FrozenSet>, slot);
        case dict: return dict_object(slot);
        case channel: return wrap_channel(cx_, std::static_pointer_cast<channels::Channel>(attachment()));
        case module: return module_object();
        case module_copy: return module_copy_object(slot);
        case by_name: return named_object();
        case marker: return marker_object();
        case code: return code_object();
        case cell: return cell_object(slot);
        case function: return function_object(slot);
        case after_others: return value_after_others();
        case whole_class: return class_object(slot);
        case definition: return defined_class();
        case instance: return instance_object(slot);
        case exception: return exception_object(slot);
        case trace: return traceback();
        case reduced:
        case singular: return by_recipe(tag, slot);
        case decimal: return decimal_object();
        case date: return date_object();
        case time_of_day:
        case date_time: return zoned_object(tag);
        case time_delta: return delta_object();
        case time_zone: return zone_object();
        case open_socket: return socket_object(slot);
        case lent_view: return borrowed_view();
        case frozen_part: return frozen::receive(cx_, attachment());
        case immediate:
        case repeat:
        case short_name:
        case remembered: break;  // `value` has dealt with these
    }
    __builtin_unreachable();
}

New<> Decoder::text_object() {
    const TextForm form = TextForm::unpack(number());
    return restore_str(cx_, take(form.byte_count()), form.length, form.width, form.is_ascii);
}

New<> Decoder::shared_text_object() {
    interp::SharedBuffer& contents = buffer();
    const TextForm form = TextForm::unpack(number());
    return share_str(cx_, contents, form.length, form.width, form.is_ascii);
}

New<> Decoder::shared_bytes_object() {
    interp::SharedBuffer& contents = buffer();
    const Size size = number();
    return share_bytes(cx_, contents, size);
}

New<> Decoder::big_int_object() {
    const Size signed_size = number();
    const Size size = larger(signed_size, -signed_size);
    Ref<BoxedInt> made = TRY(allocate_int(cx_, size));
    const std::string_view limbs = take(size * Size{sizeof(Limb)});
    std::memcpy(made->limbs(), limbs.data(), limbs.size());
    return finish_int(cx_, std::move(made), size, signed_size < 0);
}

New<> Decoder::tuple_object(Size slot) {
    const Size count = number();
    Ref<Tuple> made = TRY(allocate_tuple(cx_, count));
    if (slot != no_slot) {
        // Python code may come upon it before it is filled.
        for (Size index = 0; index < count; ++index) (*made)[index] = none;
        remember(slot, made);
    }
    for (Size index = 0; index < count; ++index) (*made)[index] = TRY(value());
    return made;
}

Status Decoder::list_items(List& target) {
    const Size count = number();
    TRY(target.items.reserve(cx_, count));
    for (Size index = 0; index < count; ++index) {
        Ref<> item = TRY(value());
        TRY(target.append(cx_, std::move(item)));
    }
    return ok;
}

New<> Decoder::list_object(Size slot) {
    Ref<List> made = TRY(make<List>(cx_));
    remember(slot, made);
    TRY(list_items(*made));
    return made;
}

New<> Decoder::set_object(Type& type, Size slot) {
    const Size count = number();
    Ref<AnySet> made = TRY(make_as<AnySet>(cx_, type));
    remember(slot, made);
    for (Size index = 0; index < count; ++index) {
        const Ref<> item = TRY(value());
        TRY(made->add(cx_, item));
    }
    return made;
}

Status Decoder::dict_entries(Dict& target) {
    const Size count = number();
    TRY(target.reserve(cx_, count));
    return entries(count, [&](Value key, Value item) { return target.set(cx_, key, item); });
}

New<> Decoder::dict_object(Size slot) {
    Ref<Dict> made = TRY(make<Dict>(cx_));
    remember(slot, made);
    TRY(dict_entries(*made));
    return made;
}

New<> Decoder::borrowed_view() {
    const Ref<> memory = TRY(borrow_memory(cx_, std::static_pointer_cast<Loan>(attachment())));
    const auto& layout = *static_cast<ViewLayout*>(attachment().get());
    return make_view_like(cx_, memory, layout);
}

// The others are read only so that they exist, and are remembered, by the time the value refers to them.
New<> Decoder::value_after_others() {
    while (true) {
        const Ref<> other = TRY(value());
        if (other.empty()) return value();
    }
}

}  // namespace skerry::py::wire

namespace skerry::py {
namespace {

const BuiltinError<ReceiveError> error_type{"csp.ReceiveError", type_for<RuntimeError>};

Raised replace_with_receive_error(Context& cx) {
    const Ref<> cause = take_error(cx);
    static_cast<void>(
        raise<ReceiveError>(cx, "the message could not be rebuilt: {}: {}", type_name(cause), StrOf{cause}));
    return caused_by(cx, cause);
}

void trace_receipt(Context& cx, interp::Lane& lane, const channels::Parcel& parcel, Arrival arrival) {
    const interp::Label place = label_place(lane, PythonTask::of(cx));
    if (arrival == Arrival::with_wake_up) {
        lane.record_at_once(interp::Event::Kind::receive, parcel.trace_number, place);
    } else {
        lane.record(interp::Event::Kind::receive, parcel.trace_number, place);
    }
}

}  // namespace

New<> decode_message(Context& cx, const channels::Message& message, Arrival arrival) {
    if (message.parcel == nullptr) return Value::from_bits(message.scalar);
    if (interp::Lane* lane = cx.task->worker().lane) trace_receipt(cx, *lane, *message.parcel, arrival);
    if (const channels::Parcel::Bytes& bytes = message.parcel->bytes; bytes.front() == wire::immediate) {
        std::uint64_t bits = 0;
        std::memcpy(&bits, bytes.data() + 1, sizeof bits);
        return Value::from_bits(bits);
    }
    // The message has left its channel, so a cancel that landed now would lose it.
    const CancelShield shield(cx);
    wire::tidy_after_crossings(cx);
    New<> value = wire::Decoder(cx, *message.parcel).value();
    if (!value.failed()) return value;
    const bool is_fault_of_message =
        error_matches(cx, type_for<Exception>) && !error_matches(cx, type_for<MemoryError>);
    if (!is_fault_of_message) return Raised{};
    return replace_with_receive_error(cx);
}

}  // namespace skerry::py
