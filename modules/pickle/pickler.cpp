// `_pickle`: writing. Each object becomes the opcodes that rebuild it on the reader's stack. The memo numbers what has
// been written, so that an object met again, through sharing or a cycle, is only referred to.
#include <optional>

#include "eval/object/classes/closure.hpp"
#include "eval/object/codecs/codecs.hpp"
#include "eval/object/numbers/float_text.hpp"
#include "eval/object/tables/set.hpp"
#include "eval/vm/frames/function.hpp"
#include "modules/pickle/format.hpp"

namespace skerry::py::pickle {
namespace {

constexpr Size frame_target = Size{64} * 1024;
constexpr Size frame_header = 1 + sizeof(Size);  // the opcode and the length
constexpr Size smallest_frame = 4;
constexpr Size batch_size = 1000;
constexpr char32_t dos_end_of_file = 0x1a;

// The opcodes for contents whose length takes one, four and eight bytes.
struct SizedOpcodes {
    std::optional<Opcode> one;
    std::optional<Opcode> four;
    Opcode eight;
};

// The places in the tuple that `__reduce__` gives.
enum ReductionPart : std::uint8_t { callable_part, arguments_part, state_part, list_part, dict_part, setter_part };

// Empty if it is left out or None.
Value optional_part(const Tuple& parts, ReductionPart index) {
    return index < parts.size ? parts[index].unless_none() : Value();
}

Raised refuse_part(Context& cx, std::string_view ordinal, std::string_view wanted, Value part) {
    return raise<PicklingError>(cx, "{} element of the tuple returned by __reduce__ must be {}, not {}", ordinal,
                                wanted, type_name(part));
}

Status check_reduction(Context& cx, const Tuple& parts) {
    if (parts.size < 2 || parts.size > 6)
        return raise<PicklingError>(cx, "tuple returned by __reduce__ must contain 2 through 6 elements");
    if (!is_callable(parts[callable_part]))
        return raise<PicklingError>(cx, "first item of the tuple returned by __reduce__ must be callable");
    if (!is<Tuple>(parts[arguments_part]))
        return raise<PicklingError>(cx, "second item of the tuple returned by __reduce__ must be a tuple");
    for (const ReductionPart index : {list_part, dict_part}) {
        const Value items = optional_part(parts, index);
        if (items.empty() || type_of(items).slots.next != nullptr) continue;
        return refuse_part(cx, index == list_part ? "fourth" : "fifth", "an iterator", items);
    }
    const Value setter = optional_part(parts, setter_part);
    if (!setter.empty() && !is_callable(setter)) return refuse_part(cx, "sixth", "a function", setter);
    return ok;
}

struct Pickler : Object {
    void visit(Visitor& visit) { visit(write, memo, buffer_callback, dispatch_table); }

    Ref<> write;     // empty for `dumps`
    Ref<Dict> memo;  // from an object's id to its number and itself; empty until `__init__`
    Ref<> buffer_callback;
    Ref<> dispatch_table;
    int protocol = default_protocol;
    bool fixes_imports = true;
    bool fast = false;
};

// One call of `dump`.
class Writer {
public:
    Writer(Context& cx, Pickler& pickler) : cx_(cx), pickler_(pickler), protocol_(pickler.protocol) {}

    Status dump(Value value) {
        persistent_id_ = TRY(find_attribute(cx_, pickler_, "persistent_id"_name));
        override_ = TRY(find_attribute(cx_, pickler_, "reducer_override"_name));
        if (protocol_ >= 2) TRY(put(protocol, protocol_, 1));
        frames_ = protocol_ >= 4;
        TRY(save(value));
        TRY(put(stop));
        end_frame();
        return flush();
    }
    New<Bytes> take_output() {
        Ref<Bytes> bytes = TRY(make_bytes(cx_, {output_.begin(), output_.end()}));
        output_.set_size(0);
        return bytes;
    }

private:
    // From protocol 4 on the output is cut into frames, so that a reader can fetch much at once. The first byte put
    // opens a frame, with room for a header that `end_frame` fills in. Frames end only between opcodes.
    Status put(std::string_view bytes) {
        if (frames_ && frame_start_ < 0) {
            frame_start_ = output_.size();
            TRY(output_.resize(cx_, frame_start_ + frame_header));
        }
        return output_.append(cx_, bytes.data(), static_cast<Size>(bytes.size()));
    }
    // The opcode, then `width` bytes of the number.
    Status put(Opcode opcode, Size number = 0, int width = 0) {
        char bytes[1 + sizeof number] = {static_cast<char>(opcode)};
        std::memcpy(bytes + 1, &number, sizeof number);
        return put({bytes, static_cast<std::size_t>(1 + width)});
    }
    Status put_line(Opcode opcode, std::string_view text) {
        TRY(put(opcode));
        TRY(put(text));
        return put("\n");
    }
    void end_frame() {
        if (frame_start_ < 0) return;
        char* header = output_.data() + frame_start_;
        frame_start_ = -1;
        const Size size = output_.end() - header - frame_header;
        if (size >= smallest_frame) {
            *header = static_cast<char>(frame);
            std::memcpy(header + 1, &size, sizeof size);
        } else {
            std::memmove(header, header + frame_header, size);
            output_.set_size(output_.size() - frame_header);
        }
    }
    Status flush() {
        if (pickler_.write.empty()) return ok;
        const Ref<Bytes> bytes = TRY(take_output());
        return write(bytes);
    }
    Status write(Value bytes) {
        const Ref<> method = pickler_.write;  // the call may run `__init__` again
        TRY(call(cx_, method, bytes));
        return ok;
    }

    // With the shortest opcode that can hold it.
    Status put_length(Size size, SizedOpcodes opcodes) {
        if (size <= UINT8_MAX && opcodes.one) return put(*opcodes.one, size, 1);
        if (size <= UINT32_MAX && opcodes.four) return put(*opcodes.four, size, 4);
        if (protocol_ < 4)
            return raise<OverflowError>(cx_, "serializing more than 4 GiB requires pickle protocol 4 or higher");
        return put(opcodes.eight, size, 8);
    }
    // Large contents go outside any frame, and to a file in a call of their own.
    Status put_sized(std::string_view contents, SizedOpcodes opcodes) {
        const auto size = static_cast<Size>(contents.size());
        if (size < frame_target) {
            TRY(put_length(size, opcodes));
            return put(contents);
        }
        end_frame();
        const bool had_frames = std::exchange(frames_, false);
        TRY(put_length(size, opcodes));
        if (pickler_.write.empty()) {
            TRY(put(contents));
        } else {
            const Ref<Bytes> copy = TRY(make_bytes(cx_, contents));  // before Python code can change them
            TRY(flush());
            TRY(write(copy));
        }
        frames_ = had_frames;
        return ok;
    }

    static Value key_of(Value value) { return Value::small(static_cast<Size>(identity_of(value))); }
    Status put_index(Size index, Opcode text, Opcode one, Opcode four) {
        if (protocol_ == 0) return put_line(text, std::to_string(index));
        return index < 256 ? put(one, index, 1) : put(four, index, 4);
    }
    Status remember(Value value) {
        if (pickler_.fast) return ok;
        const Size index = pickler_.memo->size;
        const Ref<> entry = TRY(tuple_of(cx_, Value::small(index), value));
        TRY(pickler_.memo->set(cx_, key_of(value), entry));
        return protocol_ >= 4 ? put(memoize) : put_index(index, text_put, put1, put4);
    }
    // -1 if it has not been written.
    Result<Size> index_in_memo(Value value) {
        const Ref<> entry = TRY(pickler_.memo->get(cx_, key_of(value)));
        if (entry.empty()) return Size{-1};
        const Ref<> index = TRY(get_item(cx_, entry, Value::small(0)));
        return to_int64(cx_, index);
    }
    // For what turned out to contain itself: drops what was pushed, and refers to the first copy.
    Result<bool> refer_if_written(Value value, Opcode drop, Size drops) {
        const Size index = TRY(index_in_memo(value));
        if (index < 0) return false;
        for (Size dropped = 0; dropped < drops; ++dropped) TRY(put(drop));
        TRY(put_index(index, text_get, get1, get4));
        return true;
    }

    Status save(Value value, bool may_be_persistent = true) {
        if (frame_start_ >= 0 && output_.size() - frame_start_ - frame_header >= frame_target) {
            end_frame();
            TRY(flush());
        }
        if (may_be_persistent && !persistent_id_.empty()) {
            const Ref<> id = TRY(call(cx_, persistent_id_, value));
            if (!id.is_none()) return save_persistent(id);
        }
        if (value.is_none()) return put(none_value);
        if (value.is_bool()) return save_bool(value == true_value);
        if (is_exact_int(value)) return save_int(value);
        if (is_exact_float(value)) return save_float(float_value(value));
        if (TRY(refer_if_written(value, pop, 0))) return ok;
        if (is_exactly<Str>(value)) return save_str(value.as<Str>());
        const RecursionGuard guard(cx_);
        TRY(guard.check(" while pickling an object"));
        if (is_exactly<Bytes>(value)) return save_bytes(value, value.as<Bytes>().view());
        if (is_exactly<Dict>(value)) return save_dict(value.as<Dict>());
        if (is_exactly<List>(value)) return save_list(value);
        if (is_exactly<Tuple>(value)) return save_tuple(value.as<Tuple>());
        if (is_exactly<Set>(value) || is_exactly<FrozenSet>(value)) return save_set(value);
        if (is_exactly<ByteArray>(value)) return save_byte_array(value, TRY(Buffer::of(cx_, value)).view());
        if (is_exactly<PickleBuffer>(value)) return save_buffer(value);
        return save_object(value);
    }

    Status save_persistent(Value id) {
        if (protocol_ > 0) {
            TRY(save(id, false));
            return put(persistent);
        }
        const Ref<Str> text = TRY(to_str(cx_, id));
        if (!text->ascii) return raise<PicklingError>(cx_, "persistent IDs in protocol 0 must be ASCII strings");
        return put_line(text_persistent, text->latin1());
    }

    Status save_bool(bool truth) {
        if (protocol_ >= 2) return put(truth ? new_true : new_false);
        return put_line(text_int, truth ? "01" : "00");
    }

    Status save_int(Value value) {
        if (!value.is_small() || !std::in_range<std::int32_t>(value.as_small())) return save_long(value);
        const Size number = value.as_small();
        if (protocol_ == 0) return put_line(text_int, std::to_string(number));
        if (number < 0 || number > UINT16_MAX) return put(int4, number, 4);
        if (number > UINT8_MAX) return put(int2, number, 2);
        return put(int1, number, 1);
    }

    Status save_long(Value value) {
        if (protocol_ < 2) {
            const Ref<Str> digits = TRY(format_str(cx_, "{}L", Repr{value}));
            return put_line(text_long, digits->latin1());
        }
        // In two's complement a negative number takes as many bits as its inverse, and one for the sign.
        const Ref<> magnitude = int_sign(value) < 0 ? TRY(unary_op(cx_, UnaryOp::invert, value)) : Ref<>(value);
        const Ref<Bytes> bytes = TRY(allocate_bytes(cx_, int_bit_length(magnitude) / 8 + 1));
        TRY(int_to_bytes(cx_, value, bytes->data, bytes->size, true, true));
        const bool is_short = bytes->size <= UINT8_MAX;
        TRY(put(is_short ? long1 : long4, bytes->size, is_short ? 1 : 4));
        return put(bytes->view());
    }

    Status save_float(double number) {
        if (protocol_ == 0) {
            const Ref<Str> text = TRY(float_repr(cx_, number));
            return put_line(text_float, text->latin1());
        }
        const std::uint64_t big_endian = __builtin_bswap64(__builtin_bit_cast(std::uint64_t, number));
        return put(float8, static_cast<Size>(big_endian), 8);
    }

    Status save_str(Str& text) {
        if (protocol_ == 0) return save_escaped_str(text);
        const Utf8 encoded = TRY(Utf8::with_surrogates(cx_, text));
        SizedOpcodes opcodes{unicode1, unicode4, unicode8};
        if (protocol_ < 4) opcodes.one.reset();
        TRY(put_sized(encoded.view(), opcodes));
        return remember(text);
    }

    // As raw-unicode-escape, and with escapes too for whatever could end a line or a text file.
    Status save_escaped_str(Str& text) {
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
        TRY(put_line(text_unicode, line->latin1()));
        return remember(text);
    }

    Status save_bytes(Value value, std::string_view contents) {
        if (protocol_ >= 3) {
            TRY(put_sized(contents, {bytes1, bytes4, bytes8}));
            return remember(value);
        }
        if (contents.empty()) return save_call(type_for<Bytes>, empty_tuple(), value);
        const Ref<> encode = TRY(import_attribute(cx_, "codecs", "encode"));
        const Ref<> arguments = TRY(pack(cx_, decode_latin1(cx_, contents), "latin1"_name));
        return save_call(encode, arguments, value);
    }

    Status save_byte_array(Value value, std::string_view contents) {
        if (protocol_ >= 5) {
            TRY(put_sized(contents, {std::nullopt, std::nullopt, byte_array8}));
            return remember(value);
        }
        if (contents.empty()) return save_call(type_for<ByteArray>, empty_tuple(), value);
        const Ref<> arguments = TRY(pack(cx_, make_bytes(cx_, contents)));
        return save_call(type_for<ByteArray>, arguments, value);
    }

    Result<bool> goes_in_band(Value buffer) {
        const Ref<> callback = pickler_.buffer_callback;
        if (callback.empty()) return true;
        const Ref<> answer = TRY(call(cx_, callback, buffer));
        return is_true(cx_, answer);
    }

    Status save_buffer(Value value) {
        if (protocol_ < 5) return raise<PicklingError>(cx_, "PickleBuffer can only pickled with protocol >= 5");
        Result<Buffer> exported = Buffer::of(cx_, value);
        if (exported.failed() && catch_error<BufferError>(cx_)) {
            return raise<PicklingError>(cx_,
                                        "PickleBuffer can not be pickled when pointing to a non-contiguous buffer");
        }
        const Buffer buffer = TRY(exported);
        const bool is_read_only = buffer.info().read_only;
        if (TRY(goes_in_band(value)))
            return is_read_only ? save_bytes(value, buffer.view()) : save_byte_array(value, buffer.view());
        TRY(put(next_buffer));
        if (is_read_only) TRY(put(read_only_buffer));
        return ok;
    }

    Status save_tuple(Tuple& items) {
        if (items.size == 0) return protocol_ > 0 ? put(tuple0) : put("(t");
        const bool is_short = items.size <= 3 && protocol_ >= 2;
        if (!is_short) TRY(put(mark));
        for (const Value item : items) TRY(save(item));
        // A tuple that contains itself has been written by now, from within one of its items.
        const bool has_pop_mark = !is_short && protocol_ > 0;
        const Size pushed = is_short ? items.size : items.size + 1;
        const Opcode drop = has_pop_mark ? pop_mark : pop;
        const Size drops = has_pop_mark ? 1 : pushed;
        if (TRY(refer_if_written(items, drop, drops))) return ok;
        TRY(put(is_short ? static_cast<Opcode>(tuple1 + items.size - 1) : tuple));
        return remember(items);
    }

    // Protocol 0 has no opcode for an empty container, and builds one from a mark.
    Status put_empty(Opcode empty, Opcode from_mark) {
        if (protocol_ > 0) return put(empty);
        TRY(put(mark));
        return put(from_mark);
    }

    Status save_dict(Dict& table) {
        TRY(put_empty(empty_dict, dict));
        TRY(remember(table));
        const Ref<> iterator = TRY(iterate_dict(cx_, table, DictPart::items));
        return save_batches(iterator, set_item, set_items);
    }

    Status save_list(Value items) {
        TRY(put_empty(empty_list, list));
        TRY(remember(items));
        const Ref<> iterator = TRY(iterate(cx_, items));
        return save_batches(iterator, append, appends);
    }

    // Items go in batches, to bound the reader's stack. `one` is for a batch of a single item, which needs no mark,
    // unless it is the same as `many`. The iterator is kept one item ahead, to tell such a batch.
    Status save_batches(Value iterator, Opcode one, Opcode many) {
        Ref<> next = TRY(next_item(cx_, iterator));
        while (!next.empty()) {
            bool is_single = false;
            for (Size count = 0; count < batch_size && !next.empty() && !is_single; ++count) {
                const Ref<> item = std::move(next);
                next = TRY(next_item(cx_, iterator));
                is_single = count == 0 && one != many && (next.empty() || protocol_ == 0);
                if (count == 0 && !is_single) TRY(put(mark));
                TRY(save_batch_item(item, one));
            }
            TRY(put(is_single ? one : many));
        }
        return ok;
    }

    Status save_batch_item(Value item, Opcode opcode) {
        if (opcode != set_item) return save(item);
        if (!is<Tuple>(item) || item.as<Tuple>().size != 2)
            return raise<TypeError>(cx_, "dict items iterator must return 2-tuples");
        for (const Value part : item.as<Tuple>()) TRY(save(part));
        return ok;
    }

    Status save_set(Value value) {
        if (protocol_ < 4) {
            const Ref<> arguments = TRY(pack(cx_, to_list(cx_, value)));
            return save_call(type_of(value), arguments, value);
        }
        if (is<Set>(value)) {
            TRY(put(empty_set));
            TRY(remember(value));
            const Ref<> iterator = TRY(iterate(cx_, value));
            return save_batches(iterator, add_items, add_items);
        }
        TRY(put(mark));
        TRY(for_each(cx_, value, [&](const Ref<>& item) { return save(item); }));
        if (TRY(refer_if_written(value, pop_mark, 1))) return ok;
        TRY(put(frozen_set));
        return remember(value);
    }

    // What the dispatch table has for a type, or empty.
    New<> registered_reducer(Type& type) {
        if (reducers_.empty()) reducers_ = pickler_.dispatch_table;
        if (reducers_.empty()) reducers_ = TRY(import_attribute(cx_, "copyreg", "dispatch_table"));
        New<> reducer =
            is_exactly<Dict>(reducers_) ? reducers_.as<Dict>().get(cx_, type) : get_item(cx_, reducers_, type);
        if (reducer.failed() && catch_error<KeyError>(cx_)) return Value();
        return reducer;
    }

    // Empty for a class or function that goes by name.
    New<> reduction_of(Value value) {
        if (!override_.empty()) {
            Ref<> reduced = TRY(call(cx_, override_, value));
            if (reduced != not_implemented) return reduced;
        }
        for (const Value singleton : {none, ellipsis, not_implemented}) {
            if (value == type_of(singleton)) return pack(cx_, type_for<Type>, pack(cx_, singleton));
        }
        if (is_exactly<Type>(value) || is_exactly<Function>(value)) return Value();
        const Ref<> reducer = TRY(registered_reducer(type_of(value)));
        if (!reducer.empty()) return call(cx_, reducer, value);
        if (is<Type>(value)) return Value();
        const Ref<> extended = TRY(find_attribute(cx_, value, "__reduce_ex__"_name));
        if (!extended.empty()) return call(cx_, extended, Value::small(protocol_));
        const Ref<> plain = TRY(find_attribute(cx_, value, "__reduce__"_name));
        if (!plain.empty()) return call(cx_, plain);
        return raise<PicklingError>(cx_, "can't pickle '{}' object: {}", type_name(value), Repr{value});
    }

    Status save_object(Value value) {
        const Ref<> reduced = TRY(reduction_of(value));
        if (reduced.empty() || is<Str>(reduced)) return save_global(value, reduced);
        if (!is<Tuple>(reduced)) return raise<PicklingError>(cx_, "__reduce__ must return a string or tuple");
        const Tuple& parts = reduced.as<Tuple>();
        TRY(check_reduction(cx_, parts));
        TRY(save_call(parts[callable_part], parts[arguments_part], value));
        const Value list_items = optional_part(parts, list_part);
        if (!list_items.empty()) TRY(save_batches(list_items, append, appends));
        const Value dict_items = optional_part(parts, dict_part);
        if (!dict_items.empty()) TRY(save_batches(dict_items, set_item, set_items));
        const Value state = optional_part(parts, state_part);
        if (state.empty()) return ok;
        return save_state(value, state, optional_part(parts, setter_part));
    }

    Status save_state(Value value, Value state, Value setter) {
        if (setter.empty()) {
            TRY(save(state));
            return put(build);
        }
        // Calls the setter with the object and its state, and drops the result.
        for (const Value item : {setter, value, state}) TRY(save(item));
        for (const Opcode opcode : {tuple2, reduce, pop}) TRY(put(opcode));
        return ok;
    }

    // `value` is what the call will stand for, or empty.
    Status save_call(Value function, Value arguments, Value value) {
        const Ref<> name = protocol_ >= 2 ? TRY(find_attribute(cx_, function, "__name__"_name)) : Ref<>();
        if (is<Str>(name) && name.as<Str>().equals("__newobj_ex__")) {
            TRY(save_new_with_keywords(arguments.as<Tuple>()));
        } else if (is<Str>(name) && name.as<Str>().equals("__newobj__")) {
            TRY(save_new(arguments.as<Tuple>(), value));
        } else {
            TRY(save(function));
            TRY(save(arguments));
            TRY(put(reduce));
        }
        if (value.empty()) return ok;
        if (TRY(refer_if_written(value, pop, 1))) return ok;
        return remember(value);
    }

    Status save_new(Tuple& arguments, Value value) {
        if (arguments.size == 0) return raise<PicklingError>(cx_, "__newobj__ arglist is empty");
        if (!is<Type>(arguments[0])) return raise<PicklingError>(cx_, "args[0] from __newobj__ args is not a type");
        if (!value.empty()) {
            const Ref<> kind = TRY(get_attribute(cx_, value, "__class__"_name));
            if (kind != arguments[0])
                return raise<PicklingError>(cx_, "args[0] from __newobj__ args has the wrong class");
        }
        TRY(save(arguments[0]));
        const Ref<> rest = TRY(tuple_from(cx_, arguments.values().after(1)));
        TRY(save(rest));
        return put(new_object);
    }

    Status save_new_with_keywords(Tuple& parts) {
        if (parts.size != 3 || !is<Type>(parts[0]) || !is<Tuple>(parts[1]) || !is<Dict>(parts[2]))
            return raise<PicklingError>(cx_, "the arguments of __newobj_ex__ must be a class, a tuple and a dict");
        if (protocol_ >= 4) {
            for (const Value part : parts) TRY(save(part));
            return put(new_object_ex);
        }
        // Older protocols cannot pass keywords, so they are bound in `partial(cls.__new__, cls, *args, **keywords)`.
        const Ref<> start = TRY(pack(cx_, get_attribute(cx_, parts[0], "__new__"_name), parts[0]));
        const Ref<> arguments = TRY(binary_op(cx_, BinaryOp::add, start, parts[1]));
        const Ref<> partial = TRY(import_attribute(cx_, "functools", "partial"));
        const Ref<Tuple> positional = TRY(to_tuple(cx_, arguments));
        const Ref<> bound = TRY(call_unpacked(cx_, partial, positional->values(), &parts[2].as<Dict>()));
        return save_call(bound, empty_tuple(), {});
    }

    // For what does not name its module, all modules are searched.
    New<> module_name_for(Value value, Str& name) {
        Ref<> own = TRY(find_attribute(cx_, value, "__module__"_name));
        if (!own.unless_none().empty()) return own;
        const Ref<Dict> modules = TRY(copy_dict(cx_, *cx_.interpreter.modules));
        for (Size position = 0; const Dict::Entry* entry = modules->next(position);) {
            if (entry->value.is_none() || !is<Str>(entry->key) || entry->key.as<Str>().equals("__main__")) continue;
            New<> found = find_dotted(cx_, entry->value, name);
            if (found.failed() && catch_error<AttributeError>(cx_)) continue;
            if (TRY(found) == value) return entry->key;
        }
        return "__main__"_name;
    }

    New<> import_home(Value value, Value module_name) {
        New<> imported = is<Str>(module_name) ? import_module(cx_, lossless_utf8(module_name.as<Str>()))
                                              : raise_with(cx_, type_for<ImportError>);
        if (imported.failed() && catch_error<Exception>(cx_)) {
            return raise<PicklingError>(cx_, "Can't pickle {}: import of module {} failed", Repr{value},
                                        Repr{module_name});
        }
        return imported;
    }

    // Checks that a reader would find this very object by the name, and gives what holds it.
    New<> find_holder(Value value, Value module, Value module_name, Str& dotted) {
        Ref<> holder;
        New<> found = find_dotted(cx_, module, dotted, &holder);
        if (found.failed() && catch_error<AttributeError>(cx_)) {
            return raise<PicklingError>(cx_, "Can't pickle {}: attribute lookup {} on {} failed", Repr{value}, dotted,
                                        StrOf{module_name});
        }
        if (TRY(found) != value) {
            return raise<PicklingError>(cx_, "Can't pickle {}: it's not the same object as {}.{}", Repr{value},
                                        StrOf{module_name}, dotted);
        }
        return holder;
    }

    Status save_global(Value value, Ref<> name) {
        if (name.empty()) name = TRY(find_attribute(cx_, value, "__qualname__"_name));
        if (name.empty()) name = TRY(get_attribute(cx_, value, "__name__"_name));
        Str& dotted = *TRY(attribute_name(cx_, name));
        if (TRY(contains(cx_, name, "<locals>"_name)))
            return raise<AttributeError>(cx_, "Can't pickle local object {}", Repr{name});
        const Ref<> module_name = TRY(module_name_for(value, dotted));
        const Ref<> module = TRY(import_home(value, module_name));
        const Ref<> holder = TRY(find_holder(value, module, module_name, dotted));
        if (protocol_ >= 2 && TRY(save_extension(module_name, name))) return ok;
        if (protocol_ >= 4) {
            TRY(save(module_name));
            TRY(save(name));
            TRY(put(stack_global));
        } else if (holder != module) {
            TRY(save_nested_global(holder, name));
        } else {
            TRY(save_text_global(module_name, name));
        }
        return remember(value);
    }

    // Before protocol 4 a name has no dots, so this is written as a call of `getattr`.
    Status save_nested_global(Value holder, Value name) {
        const Ref<> pieces = TRY(call_method(cx_, name, "rpartition"_name, "."_name));
        const Ref<> last = TRY(get_item(cx_, pieces, Value::small(2)));
        const Ref<> getter = TRY(find_builtin(cx_, "getattr"_name));
        const Ref<> arguments = TRY(tuple_of(cx_, holder, last));
        return save_call(getter, arguments, {});
    }

    Status save_text_global(Ref<> module_name, Ref<> name) {
        if (pickler_.fixes_imports && protocol_ < 3)
            TRY(translate_name(cx_, "REVERSE_NAME_MAPPING", "REVERSE_IMPORT_MAPPING", module_name, name));
        const Ref<Str> lines = TRY(format_str(cx_, "{}\n{}", StrOf{module_name}, StrOf{name}));
        if (protocol_ < 3 && !lines->ascii) {
            return raise<PicklingError>(cx_, "can't pickle global identifier '{}' using pickle protocol {}",
                                        StrOf{name}, protocol_);
        }
        const Utf8 encoded = TRY(Utf8::of(cx_, *lines));
        return put_line(global, encoded.view());
    }

    // Whether `copyreg` has a code for the name, which is then written in its place.
    Result<bool> save_extension(Value module_name, Value name) {
        const Ref<> key = TRY(tuple_of(cx_, module_name, name));
        const Ref<> found = TRY(look_up_in(cx_, "copyreg", "_extension_registry", key));
        if (found.is_none()) return false;
        const Size code = TRY(to_int64(cx_, found));
        if (code <= 0 || code > INT32_MAX) return raise<PicklingError>(cx_, "extension code {} is out of range", code);
        if (code <= UINT8_MAX) {
            TRY(put(extension1, code, 1));
        } else if (code <= UINT16_MAX) {
            TRY(put(extension2, code, 2));
        } else {
            TRY(put(extension4, code, 4));
        }
        return true;
    }

    Context& cx_;
    Pickler& pickler_;
    const int protocol_;
    Ref<> persistent_id_;
    Ref<> override_;
    Ref<> reducers_;  // the dispatch table, found when first needed
    Vector<char> output_;
    Size frame_start_ = -1;  // negative while no frame is open
    bool frames_ = false;
};

// An empty file is for `dumps`.
Status initialize(Context& cx, Pickler& self, Value file, Optional<int> wanted, bool fixes_imports,
                  Value buffer_callback) {
    const int version = wanted.value_or(default_protocol);
    if (version > highest_protocol) return raise<ValueError>(cx, "pickle protocol must be <= {}", highest_protocol);
    self.protocol = version < 0 ? highest_protocol : version;
    self.fixes_imports = fixes_imports;
    self.buffer_callback = buffer_callback.unless_none();
    if (!buffer_callback.is_none() && self.protocol < 5)
        return raise<ValueError>(cx, "buffer_callback needs protocol >= 5");
    if (!file.empty()) {
        self.write = TRY(find_attribute(cx, file, "write"_name));
        if (self.write.empty()) return raise<TypeError>(cx, "file must have a 'write' attribute");
    }
    self.memo = TRY(make<Dict>(cx));
    return ok;
}

Status dump(Context& cx, Pickler& self, Value value) {
    if (self.memo.empty())
        return raise<PicklingError>(cx, "Pickler.__init__() was not called by {}.__init__()", *self.type);
    self.dispatch_table = TRY(find_attribute(cx, self, "dispatch_table"_name));
    return Writer(cx, self).dump(value);
}

New<> dump_once(Context& cx, Value value, Value file, Optional<int> version, bool fixes_imports,
                Value buffer_callback) {
    const Ref<Pickler> pickler = TRY(make<Pickler>(cx));
    TRY(initialize(cx, *pickler, file, version, fixes_imports, buffer_callback));
    Writer writer(cx, *pickler);
    TRY(writer.dump(value));
    if (file.empty()) return writer.take_output();
    return none;
}

New<> dump_to_bytes(Context& cx, Value value, Optional<int> version, bool fixes_imports, Value buffer_callback) {
    return dump_once(cx, value, {}, version, fixes_imports, buffer_callback);
}

void clear_memo(Context& /*cx*/, Pickler& self) {
    if (!self.memo.empty()) self.memo->clear();
}

Status set_memo(Context& cx, Pickler& self, Value memo) {
    if (!is<Dict>(memo)) return raise<TypeError>(cx, "'memo' attribute must be a dict");
    self.memo = TRY(copy_dict(cx, memo.as<Dict>()));
    return ok;
}

Status set_fast(Context& cx, Pickler& self, Value on) {
    self.fast = TRY(is_true(cx, on.or_none()));
    return ok;
}

// `persistent_id` and `dispatch_table` are ordinary attributes, of the instance or of a subclass.
void define_pickler(TypeBuilder& type) {
    type.flags(Type::subclassable | Type::has_dict);
    type.blank_constructor<Pickler>();
    type.method("__init__(file, protocol=None, fix_imports=True, buffer_callback=None)", initialize);
    type.method("dump(obj, /)", dump);
    type.method("clear_memo()", clear_memo);
    type.property(
        "memo", [](Context&, Pickler& self) { return self.memo; }, set_memo);
    type.property(
        "fast", [](Context&, Pickler& self) { return self.fast; }, set_fast);
    type.property("bin", [](Context&, Pickler& self) { return self.protocol > 0; });
}

void define_module(ModuleBuilder& module) {
    module.add_type<Pickler>();
    module.function("dump(obj, file, protocol=None, *, fix_imports=True, buffer_callback=None)", dump_once);
    module.function("dumps(obj, protocol=None, *, fix_imports=True, buffer_callback=None)", dump_to_bytes);
}

const BuiltinType<Pickler> pickler_type{"_pickle.Pickler", define_pickler};
const BuiltinModule pickle_module{"_pickle", define_module};

}  // namespace
}  // namespace skerry::py::pickle
