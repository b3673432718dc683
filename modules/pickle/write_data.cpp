// Writing the built-in types that have opcodes of their own.
#include "eval/object/codecs/codecs.hpp"
#include "eval/object/numbers/float_text.hpp"
#include "eval/object/tables/set.hpp"
#include "modules/pickle/writer.hpp"

namespace skerry::py::pickle {
namespace {

constexpr Size batch_size = 1000;  // items go in batches, to bound the reader's stack
constexpr char32_t dos_end_of_file = 0x1a;

}  // namespace

SKERRY_INLINE Status Writer::save_small_int(Size number) {
    if (number < 0 || number > UINT16_MAX) return out_.put(int4, number, 4);
    if (number > UINT8_MAX) return out_.put(int2, number, 2);
    return out_.put(int1, number, 1);
}

// The same as `save`, for the loops over containers: it writes the commonest items with no call, and holds the others.
SKERRY_INLINE Status Writer::save_item(Value value) {
    if (value.is_object() || protocol_ == 0 || !hooks_.persistent_id.empty()) return save(Ref<>(value));
    TRY(out_.end_frame_if_full());
    if (value.is_small() && std::in_range<std::int32_t>(value.as_small())) return save_small_int(value.as_small());
    if (value.is_none()) return out_.put(none_value);
    return save_itself(value);
}

Status Writer::dump(Value value) {
    TRY(out_.start(protocol_));
    TRY(save(value));
    return out_.finish();
}

Status Writer::save(Value value) {
    TRY(out_.end_frame_if_full());
    if (!hooks_.persistent_id.empty()) return save_or_persist(value);
    return save_itself(value);
}

Status Writer::save_or_persist(Value value) {
    const Ref<> id = TRY(call(cx_, hooks_.persistent_id, value));
    if (id.is_none()) return save_itself(value);
    if (protocol_ > 0) {
        TRY(save_itself(id));
        return out_.put(persistent);
    }
    const Ref<Str> text = TRY(to_str(cx_, id));
    if (!text->ascii) return raise<PicklingError>(cx_, "persistent IDs in protocol 0 must be ASCII strings");
    return out_.put_line(text_persistent, text->latin1());
}

Status Writer::save_itself(Value value) {
    if (value.is_object()) {
        const Size index = pickler_.memo.find(value);
        if (index != WriterMemo::absent) return put_index(index, text_get, get1, get4);
        if (is_exactly<Str>(value)) return save_str(value.as<Str>());
        return save_boxed(value);
    }
    if (value.is_real()) return save_float(value.as_real());
    if (value.is_none()) return out_.put(none_value);
    if (value.is_bool()) return save_bool(value == true_value);
    if (!value.is_small()) return save_singleton(value);
    if (!std::in_range<std::int32_t>(value.as_small())) return save_long(value);
    if (protocol_ == 0) return out_.put_number_line(text_int, value.as_small());
    return save_small_int(value.as_small());
}

// Ellipsis and NotImplemented go by their names, though they are not objects.
Status Writer::save_singleton(Value value) {
    if (TRY(refer_if_written(value, pop, 0))) return ok;
    return save_boxed(value);
}

Status Writer::save_boxed(Value value) {
    const RecursionGuard guard(cx_);
    TRY(guard.check(" while pickling an object"));
    if (is_exactly<Dict>(value)) return save_dict(value.as<Dict>());
    if (is_exactly<List>(value)) return save_list(value.as<List>());
    if (is_exactly<Tuple>(value)) return save_tuple(value.as<Tuple>());
    if (is_exactly<Bytes>(value)) return save_bytes(value, value.as<Bytes>().view());
    if (is_exact_int(value)) return save_long(value);
    if (is_exact_float(value)) return save_float(float_value(value));
    if (is_exactly<Set>(value) || is_exactly<FrozenSet>(value)) return save_set(value);
    if (is_exactly<ByteArray>(value)) return save_byte_array(value, TRY(Buffer::of(cx_, value)).view());
    if (is_exactly<PickleBuffer>(value)) return save_buffer(value);
    return save_object(value);
}

Status Writer::put_index(Size index, Opcode text, Opcode one, Opcode four) {
    if (protocol_ == 0) return out_.put_number_line(text, index);
    if (index > UINT32_MAX) return raise<PicklingError>(cx_, "memo id too large for this protocol");
    return index <= UINT8_MAX ? out_.put(one, index, 1) : out_.put(four, index, 4);
}

Status Writer::remember(Value value) {
    if (pickler_.fast) return ok;
    const Size index = pickler_.memo.size();
    TRY(pickler_.memo.set(cx_, value, index));
    return protocol_ >= 4 ? out_.put(memoize) : put_index(index, text_put, put1, put4);
}

// For what turned out to contain itself: drops what was pushed, and refers to the first copy.
Result<bool> Writer::refer_if_written(Value value, Opcode drop, Size drops) {
    const Size index = pickler_.memo.find(value);
    if (index == WriterMemo::absent) return false;
    for (Size dropped = 0; dropped < drops; ++dropped) TRY(out_.put(drop));
    TRY(put_index(index, text_get, get1, get4));
    return true;
}

Status Writer::save_bool(bool truth) {
    if (protocol_ >= 2) return out_.put(truth ? new_true : new_false);
    return out_.put_line(text_int, truth ? "01" : "00");
}

Status Writer::save_long(Value value) {
    if (protocol_ < 2) {
        const Ref<Str> digits = TRY(format_str(cx_, "{}L", Repr{value}));
        return out_.put_line(text_long, digits->latin1());
    }
    // In two's complement a negative number takes as many bits as its inverse, and one for the sign.
    if (value.is_small()) {
        const Size number = value.as_small();
        const auto magnitude = static_cast<std::uint64_t>(number < 0 ? ~number : number);
        const auto size = static_cast<std::size_t>(std::bit_width(magnitude) / 8 + 1);
        return out_.put_sized(long1, 1, {reinterpret_cast<const char*>(&number), size});
    }
    const Ref<> magnitude = int_sign(value) < 0 ? TRY(unary_op(cx_, UnaryOp::invert, value)) : Ref<>(value);
    const Ref<Bytes> bytes = TRY(allocate_bytes(cx_, int_bit_length(magnitude) / 8 + 1));
    TRY(int_to_bytes(cx_, value, bytes->data, bytes->size, true, true));
    const bool is_short = bytes->size <= UINT8_MAX;
    TRY(out_.put(is_short ? long1 : long4, bytes->size, is_short ? 1 : 4));
    return out_.put(bytes->view());
}

Status Writer::save_float(double number) {
    if (protocol_ == 0) {
        const Ref<Str> text = TRY(float_repr(cx_, number));
        return out_.put_line(text_float, text->latin1());
    }
    const std::uint64_t big_endian = __builtin_bswap64(__builtin_bit_cast(std::uint64_t, number));
    return out_.put(float8, static_cast<Size>(big_endian), 8);
}

// With the shortest opcode that can hold the length.
Status Writer::put_sized(std::string_view contents, SizedOpcodes opcodes) {
    if (contents.size() <= UINT8_MAX && opcodes.one) return out_.put_sized(*opcodes.one, 1, contents);
    if (contents.size() <= UINT32_MAX && opcodes.four) return out_.put_sized(*opcodes.four, 4, contents);
    if (protocol_ < 4)
        return raise<OverflowError>(cx_, "serializing more than 4 GiB requires pickle protocol 4 or higher");
    return out_.put_sized(opcodes.eight, 8, contents);
}

Status Writer::save_str(Str& text) {
    if (text.ascii && text.length <= UINT8_MAX && protocol_ >= 4) {
        TRY(out_.put_sized(unicode1, 1, text.latin1()));
        return remember(text);
    }
    if (protocol_ == 0) return save_escaped_str(text);
    const Utf8 encoded = TRY(Utf8::with_surrogates(cx_, text));
    SizedOpcodes opcodes{unicode1, unicode4, unicode8};
    if (protocol_ < 4) opcodes.one.reset();
    TRY(put_sized(encoded.view(), opcodes));
    return remember(text);
}

// As raw-unicode-escape, and with escapes too for whatever could end a line or a text file.
Status Writer::save_escaped_str(Str& text) {
    StrBuilder escaped(cx_);
    for (Size index = 0; index < text.length; ++index) {
        const char32_t c = text[index];
        if (c == '\\' || c == 0 || c == '\n' || c == '\r' || c == dos_end_of_file) {
            const Ref<Str> escape = TRY(format_str(cx_, c < 16 ? "\\u000{:x}" : "\\u00{:x}", static_cast<Size>(c)));
            TRY(escaped.append(*escape));
        } else if (c <= UINT8_MAX) {
            TRY(escaped.append(c));
        } else {
            TRY(escaped.append_escape(c));
        }
    }
    const Ref<Str> line = TRY(escaped.finish());
    TRY(out_.put_line(text_unicode, line->latin1()));
    return remember(text);
}

Status Writer::save_bytes(Value value, std::string_view contents) {
    if (protocol_ >= 3) {
        TRY(put_sized(contents, {bytes1, bytes4, bytes8}));
        return remember(value);
    }
    if (contents.empty()) return save_call(type_for<Bytes>, empty_tuple(), value);
    const Ref<> encode = TRY(import_attribute(cx_, "codecs", "encode"));
    const Ref<> arguments = TRY(pack(cx_, decode_latin1(cx_, contents), "latin1"_name));
    return save_call(encode, arguments, value);
}

Status Writer::save_byte_array(Value value, std::string_view contents) {
    if (protocol_ >= 5) {
        TRY(put_sized(contents, {std::nullopt, std::nullopt, byte_array8}));
        return remember(value);
    }
    if (contents.empty()) return save_call(type_for<ByteArray>, empty_tuple(), value);
    const Ref<> arguments = TRY(pack(cx_, make_bytes(cx_, contents)));
    return save_call(type_for<ByteArray>, arguments, value);
}

Result<bool> Writer::goes_in_band(Value buffer) {
    const Ref<> callback = pickler_.buffer_callback;
    if (callback.empty()) return true;
    const Ref<> answer = TRY(call(cx_, callback, buffer));
    return is_true(cx_, answer);
}

Status Writer::save_buffer(Value value) {
    if (protocol_ < 5) return raise<PicklingError>(cx_, "PickleBuffer can only pickled with protocol >= 5");
    Result<Buffer> exported = Buffer::of(cx_, value);
    if (exported.failed() && catch_error<BufferError>(cx_)) {
        return raise<PicklingError>(cx_, "PickleBuffer can not be pickled when pointing to a non-contiguous buffer");
    }
    const Buffer buffer = TRY(exported);
    const bool is_read_only = buffer.info().read_only;
    if (TRY(goes_in_band(value)))
        return is_read_only ? save_bytes(value, buffer.view()) : save_byte_array(value, buffer.view());
    TRY(out_.put(next_buffer));
    if (is_read_only) TRY(out_.put(read_only_buffer));
    return ok;
}

Status Writer::save_tuple(Tuple& items) {
    if (items.size == 0) return protocol_ > 0 ? out_.put(tuple0) : out_.put("(t");
    const bool is_short = items.size <= 3 && protocol_ >= 2;
    if (!is_short) TRY(out_.put(mark));
    for (const Value item : items) TRY(save_item(item));
    // A tuple that contains itself has been written by now, from within one of its items.
    const bool has_pop_mark = !is_short && protocol_ > 0;
    const Size pushed = is_short ? items.size : items.size + 1;
    const Opcode drop = has_pop_mark ? pop_mark : pop;
    const Size drops = has_pop_mark ? 1 : pushed;
    if (TRY(refer_if_written(items, drop, drops))) return ok;
    TRY(out_.put(is_short ? static_cast<Opcode>(tuple1 + items.size - 1) : tuple));
    return remember(items);
}

// Protocol 0 has no opcode for an empty container, and builds one from a mark.
Status Writer::put_empty(Opcode empty, Opcode from_mark) {
    if (protocol_ > 0) return out_.put(empty);
    TRY(out_.put(mark));
    return out_.put(from_mark);
}

Status Writer::save_dict(Dict& table) {
    TRY(put_empty(empty_dict, dict));
    TRY(remember(table));
    const Size size = table.size;
    if (protocol_ == 0) {
        const Ref<> iterator = TRY(iterate_dict(cx_, table, DictPart::items));
        return save_batches(iterator, set_item, set_items);
    }
    Size position = 0;
    for (Size written = 0; written < size;) {
        if (size > 1) TRY(out_.put(mark));
        for (const Size end = smaller(size, written + batch_size); written < end; ++written) {
            const Dict::Entry* const entry = table.next(position);
            if (entry == nullptr) return raise<RuntimeError>(cx_, "dictionary keys changed during iteration");
            const Ref<> value = entry->value;  // saving the key may change the dict
            TRY(save_item(entry->key));
            TRY(save_item(value));
            if (table.size != size) return raise<RuntimeError>(cx_, "dictionary changed size during iteration");
        }
        TRY(out_.put(size > 1 ? set_items : set_item));
        TRY(check_interrupts(cx_));
    }
    return ok;
}

// Saving an item may change the list, so its size is read afresh for each.
Status Writer::save_list(List& items) {
    TRY(put_empty(empty_list, list));
    TRY(remember(items));
    if (protocol_ == 0) {
        const Ref<> iterator = TRY(iterate(cx_, items));
        return save_batches(iterator, append, appends);
    }
    if (items.size() == 1) {
        TRY(save(Ref<>(items.items[0])));
        return out_.put(append);
    }
    for (Size index = 0; index < items.size();) {
        TRY(out_.put(mark));
        for (const Size end = index + batch_size; index < smaller(end, items.size()); ++index)
            TRY(save_item(items.items[index]));
        TRY(out_.put(appends));
        TRY(check_interrupts(cx_));
    }
    return ok;
}

// `one` is for a batch of a single item, which needs no mark, unless it is the same as `many`. The iterator is kept one
// item ahead, to tell such a batch.
Status Writer::save_batches(Value iterator, Opcode one, Opcode many) {
    Ref<> next = TRY(next_item(cx_, iterator));
    while (!next.empty()) {
        bool is_single = false;
        for (Size count = 0; count < batch_size && !next.empty() && !is_single; ++count) {
            const Ref<> item = std::move(next);
            next = TRY(next_item(cx_, iterator));
            is_single = count == 0 && one != many && (next.empty() || protocol_ == 0);
            if (count == 0 && !is_single) TRY(out_.put(mark));
            TRY(save_batch_item(item, one));
        }
        TRY(out_.put(is_single ? one : many));
    }
    return ok;
}

Status Writer::save_batch_item(Value item, Opcode opcode) {
    if (opcode != set_item) return save(item);
    if (!is<Tuple>(item) || item.as<Tuple>().size != 2)
        return raise<TypeError>(cx_, "dict items iterator must return 2-tuples");
    for (const Value part : item.as<Tuple>()) TRY(save(part));
    return ok;
}

Status Writer::save_set(Value value) {
    if (protocol_ < 4) {
        const Ref<> arguments = TRY(pack(cx_, to_list(cx_, value)));
        return save_call(type_of(value), arguments, value);
    }
    if (is<Set>(value)) {
        TRY(out_.put(empty_set));
        TRY(remember(value));
        const Ref<> iterator = TRY(iterate(cx_, value));
        return save_batches(iterator, add_items, add_items);
    }
    TRY(out_.put(mark));
    TRY(for_each(cx_, value, [&](const Ref<>& item) { return save(item); }));
    if (TRY(refer_if_written(value, pop_mark, 1))) return ok;
    TRY(out_.put(frozen_set));
    return remember(value);
}

}  // namespace skerry::py::pickle
