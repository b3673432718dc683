// `_pickle`: writing.
#include "eval/object/classes/closure.hpp"
#include "eval/object/codecs/codecs.hpp"
#include "eval/object/numbers/float_text.hpp"
#include "eval/object/tables/set.hpp"
#include "eval/vm/frames/function.hpp"
#include "modules/pickle/format.hpp"

namespace skerry::py::pickle {
namespace {

constexpr Size frame_target = Size{64} * 1024, frame_header = 9, batch_size = 1000;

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
    Status put(std::string_view bytes) {
        if (frames_ && frame_start_ < 0) {
            frame_start_ = output_.size();
            TRY(output_.resize(cx_, frame_start_ + frame_header));
        }
        return output_.append(cx_, bytes.data(), static_cast<Size>(bytes.size()));
    }
    // The opcode, then `width` bytes of the number.
    Status put(Opcode opcode, Size number = 0, int width = 0) {
        char bytes[9] = {static_cast<char>(opcode)};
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
        char* header = output_.data() + std::exchange(frame_start_, -1);
        const Size size = output_.end() - header - frame_header;
        if (size >= 4) {
            *header = static_cast<char>(frame);
            std::memcpy(header + 1, &size, sizeof size);
        } else {
            std::memmove(header, header + frame_header, size);
            output_.set_size(output_.size() - frame_header);
        }
    }
    Status flush() {
        return pickler_.write.empty() ? ok : (TRY(call(cx_, Ref<>(pickler_.write), TRY(take_output()))), ok);
    }

    // With the shortest of three opcodes that the protocol has. Large contents go outside any frame.
    Status put_sized(std::string_view contents, const Opcode (&opcodes)[3], bool has_short) {
        const auto size = static_cast<Size>(contents.size());
        const int kind = size < 256 && has_short ? 0 : size <= UINT32_MAX && opcodes[1] != opcodes[2] ? 1 : 2;
        if (kind == 2 && protocol_ < 4)
            return raise<OverflowError>(cx_, "serializing more than 4 GiB requires pickle protocol 4 or higher");
        const bool had_frames = frames_;
        if (size >= frame_target) end_frame(), frames_ = false;
        TRY(put(opcodes[kind], size, kind == 0 ? 1 : kind * 4));
        const bool goes_alone = size >= frame_target && !pickler_.write.empty();
        const Ref<Bytes> alone = goes_alone ? TRY(make_bytes(cx_, contents)) : Ref<Bytes>();
        TRY(goes_alone ? flush() : put(contents));
        if (goes_alone) TRY(call(cx_, Ref<>(pickler_.write), alone));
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
        TRY(pickler_.memo->set(cx_, key_of(value), TRY(tuple_of(cx_, Value::small(index), value))));
        return protocol_ >= 4 ? put(memoize) : put_index(index, text_put, put1, put4);
    }
    // -1 if it has not been written.
    Result<Size> index_in_memo(Value value) {
        const Ref<> entry = TRY(pickler_.memo->get(cx_, key_of(value)));
        return entry.empty() ? Result<Size>(-1) : to_int64(cx_, TRY(get_item(cx_, entry, Value::small(0))));
    }
    // For what turned out to contain itself: drops what was pushed, and refers to the first copy.
    Result<bool> refer_if_written(Value value, Opcode drop, Size drops) {
        const Size index = TRY(index_in_memo(value));
        if (index < 0) return false;
        while (drops-- > 0) TRY(put(drop));
        TRY(put_index(index, text_get, get1, get4));
        return true;
    }

    Status save(Value value, bool may_be_persistent = true) {
        if (frame_start_ >= 0 && output_.size() - frame_start_ - frame_header >= frame_target) {
            end_frame();
            TRY(flush());
        }
        if (may_be_persistent && !persistent_id_.empty()) {
            if (const Ref<> id = TRY(call(cx_, persistent_id_, value)); !id.is_none()) return save_persistent(id);
        }
        if (value.is_none()) return put(none_value);
        if (value.is_bool() && protocol_ >= 2) return put(value == true_value ? new_true : new_false);
        if (value.is_bool()) return put_line(text_int, value == true_value ? "01" : "00");
        if (is_exact_int(value)) return save_int(value);
        if (is_exact_float(value)) return save_float(float_value(value));
        if (TRY(refer_if_written(value, pop, 0))) return ok;
        if (is_exactly<Str>(value)) return save_str(value.as<Str>());
        const RecursionGuard guard(cx_);
        TRY(guard.check(" while pickling an object"));
        if (is_exactly<Bytes>(value)) return save_bytes(value, value.as<Bytes>().view());
        if (is_exactly<Dict>(value) || is_exactly<List>(value)) return save_container(value);
        if (is_exactly<Tuple>(value)) return save_tuple(value.as<Tuple>());
        if (is_exactly<Set>(value) || is_exactly<FrozenSet>(value)) return save_set(value);
        if (is_exactly<ByteArray>(value)) return save_byte_array(value, TRY(Buffer::of(cx_, value)).view());
        if (is_exactly<PickleBuffer>(value)) return save_buffer(value);
        return save_object(value);
    }

    Status save_persistent(Value id) {
        if (protocol_ > 0) return TRY(save(id, false)), put(persistent);
        const Ref<Str> text = TRY(to_str(cx_, id));
        if (!text->ascii) return raise<PicklingError>(cx_, "persistent IDs in protocol 0 must be ASCII strings");
        return put_line(text_persistent, text->latin1());
    }

    Status save_int(Value value) {
        if (const Size number = value.as_small(); value.is_small() && std::in_range<std::int32_t>(number)) {
            if (protocol_ == 0) return put_line(text_int, std::to_string(number));
            return number < 0 || number > 0xffff ? put(int4, number, 4)
                   : number > 0xff               ? put(int2, number, 2)
                                                 : put(int1, number, 1);
        }
        if (protocol_ < 2) return put_line(text_long, TRY(format_str(cx_, "{}L", Repr{value}))->latin1());
        const Ref<> magnitude = int_sign(value) < 0 ? TRY(unary_op(cx_, UnaryOp::invert, value)) : Ref<>(value);
        const Ref<Bytes> bytes = TRY(allocate_bytes(cx_, int_bit_length(magnitude) / 8 + 1));
        TRY(int_to_bytes(cx_, value, bytes->data, bytes->size, true, true));
        TRY(bytes->size < 256 ? put(long1, bytes->size, 1) : put(long4, bytes->size, 4));
        return put(bytes->view());
    }

    Status save_float(double number) {
        if (protocol_ == 0) return put_line(text_float, TRY(float_repr(cx_, number))->latin1());
        return put(float8, static_cast<Size>(__builtin_bswap64(__builtin_bit_cast(std::uint64_t, number))), 8);
    }

    Status save_str(Str& text) {
        if (protocol_ > 0) {
            TRY(put_sized(TRY(Utf8::with_surrogates(cx_, text)).view(), {unicode1, unicode4, unicode8},
                          protocol_ >= 4));
            return remember(text);
        }
        StrBuilder escaped(cx_);
        for (Size index = 0; index < text.length; ++index) {
            const char32_t c = text[index];
            if (c == '\\' || c == 0 || c == '\n' || c == '\r' || c == 0x1a) {
                TRY(escaped.append(*TRY(format_str(cx_, c < 16 ? "\\u000{:x}" : "\\u00{:x}", static_cast<Size>(c)))));
            } else {
                TRY(c < 256 ? escaped.append(c) : escaped.append_escape(c));
            }
        }
        TRY(put_line(text_unicode, TRY(escaped.finish())->latin1()));
        return remember(text);
    }

    Status save_bytes(Value value, std::string_view contents) {
        if (protocol_ >= 3) return TRY(put_sized(contents, {bytes1, bytes4, bytes8}, true)), remember(value);
        if (contents.empty()) return save_call(type_for<Bytes>, empty_tuple(), value);
        return save_call(TRY(import_attribute(cx_, "codecs", "encode")),
                         TRY(pack(cx_, decode_latin1(cx_, contents), "latin1"_name)), value);
    }

    Status save_byte_array(Value value, std::string_view contents) {
        if (protocol_ >= 5)
            return TRY(put_sized(contents, {byte_array8, byte_array8, byte_array8}, false)), remember(value);
        if (contents.empty()) return save_call(type_for<ByteArray>, empty_tuple(), value);
        return save_call(type_for<ByteArray>, TRY(pack(cx_, make_bytes(cx_, contents))), value);
    }

    Status save_buffer(Value value) {
        if (protocol_ < 5) return raise<PicklingError>(cx_, "PickleBuffer can only pickled with protocol >= 5");
        Result<Buffer> exported = Buffer::of(cx_, value);
        if (exported.failed() && catch_error<BufferError>(cx_))
            return raise<PicklingError>(cx_,
                                        "PickleBuffer can not be pickled when pointing to a non-contiguous buffer");
        const Buffer buffer = TRY(exported);
        const bool is_read_only = buffer.info().read_only;
        if (pickler_.buffer_callback.empty() ||
            TRY(is_true(cx_, TRY(call(cx_, Ref<>(pickler_.buffer_callback), value)))))
            return is_read_only ? save_bytes(value, buffer.view()) : save_byte_array(value, buffer.view());
        TRY(put(next_buffer));
        return is_read_only ? put(read_only_buffer) : ok;
    }

    Status save_tuple(Tuple& items) {
        if (items.size == 0) return protocol_ > 0 ? put(tuple0) : put("(t");
        const bool is_short = items.size <= 3 && protocol_ >= 2;
        if (!is_short) TRY(put(mark));
        for (const Value item : items) TRY(save(item));
        const bool has_pop_mark = !is_short && protocol_ > 0;
        if (TRY(refer_if_written(items, has_pop_mark ? pop_mark : pop,
                                 has_pop_mark ? 1 : items.size + (is_short ? 0 : 1))))
            return ok;
        TRY(put(is_short ? static_cast<Opcode>(tuple1 + items.size - 1) : tuple));
        return remember(items);
    }

    Status save_container(Value value) {
        const bool is_dict = is<Dict>(value);
        TRY(protocol_ > 0 ? put(is_dict ? empty_dict : empty_list) : put(is_dict ? "(d" : "(l"));
        TRY(remember(value));
        const Ref<> iterator =
            TRY(is_dict ? iterate_dict(cx_, value.as<Dict>(), DictPart::items) : iterate(cx_, value));
        return is_dict ? save_batches(iterator, set_item, set_items) : save_batches(iterator, append, appends);
    }

    // `one` is for a batch of a single item, unless it is the same as `many`.
    Status save_batches(Value iterator, Opcode one, Opcode many) {
        Ref<> next = TRY(next_item(cx_, iterator));
        while (!next.empty()) {
            bool is_single = false;
            for (Size count = 0; count < batch_size && !next.empty() && !is_single; ++count) {
                const Ref<> item = std::exchange(next, TRY(next_item(cx_, iterator)));
                is_single = count == 0 && one != many && (next.empty() || protocol_ == 0);
                if (count == 0 && !is_single) TRY(put(mark));
                if (one == set_item && (!is<Tuple>(item) || item.as<Tuple>().size != 2))
                    return raise<TypeError>(cx_, "dict items iterator must return 2-tuples");
                for (const Value part : one == set_item ? item.as<Tuple>().values() : Values(&item, 1)) TRY(save(part));
            }
            TRY(put(is_single ? one : many));
        }
        return ok;
    }

    Status save_set(Value value) {
        if (protocol_ < 4) return save_call(type_of(value), TRY(pack(cx_, to_list(cx_, value))), value);
        if (is<Set>(value)) {
            TRY(put(empty_set));
            TRY(remember(value));
            return save_batches(TRY(iterate(cx_, value)), add_items, add_items);
        }
        TRY(put(mark));
        TRY(for_each(cx_, value, [&](const Ref<>& item) { return save(item); }));
        if (TRY(refer_if_written(value, pop_mark, 1))) return ok;
        TRY(put(frozen_set));
        return remember(value);
    }

    // Empty for a class or function that goes by name.
    New<> reduction_of(Value value) {
        if (!override_.empty()) {
            if (Ref<> reduced = TRY(call(cx_, override_, value)); reduced != not_implemented) return reduced;
        }
        for (const Value singleton : {none, ellipsis, not_implemented}) {
            if (value == type_of(singleton)) return pack(cx_, type_for<Type>, pack(cx_, singleton));
        }
        if (is_exactly<Type>(value) || is_exactly<Function>(value)) return Value();
        if (reducers_.empty())
            reducers_ = pickler_.dispatch_table.empty() ? TRY(import_attribute(cx_, "copyreg", "dispatch_table"))
                                                        : pickler_.dispatch_table;
        New<> reducer = is_exactly<Dict>(reducers_) ? reducers_.as<Dict>().get(cx_, type_of(value))
                                                    : get_item(cx_, reducers_, type_of(value));
        if (!reducer.failed() || !catch_error<KeyError>(cx_)) {
            if (const Ref<> found = TRY(reducer); !found.empty()) return call(cx_, found, value);
        }
        if (is<Type>(value)) return Value();
        if (const Ref<> method = TRY(find_attribute(cx_, value, "__reduce_ex__"_name)); !method.empty())
            return call(cx_, method, Value::small(protocol_));
        if (const Ref<> method = TRY(find_attribute(cx_, value, "__reduce__"_name)); !method.empty())
            return call(cx_, method);
        return raise<PicklingError>(cx_, "can't pickle '{}' object: {}", type_name(value), Repr{value});
    }

    Status save_object(Value value) {
        const Ref<> reduced = TRY(reduction_of(value));
        if (reduced.empty() || is<Str>(reduced)) return save_global(value, reduced);
        if (!is<Tuple>(reduced)) return raise<PicklingError>(cx_, "__reduce__ must return a string or tuple");
        const Tuple& parts = reduced.as<Tuple>();
        if (parts.size < 2 || parts.size > 6)
            return raise<PicklingError>(cx_, "tuple returned by __reduce__ must contain 2 through 6 elements");
        const auto part = [&](Size index) { return index < parts.size ? parts[index].unless_none() : Value(); };
        if (!is_callable(parts[0]))
            return raise<PicklingError>(cx_, "first item of the tuple returned by __reduce__ must be callable");
        if (!is<Tuple>(parts[1]))
            return raise<PicklingError>(cx_, "second item of the tuple returned by __reduce__ must be a tuple");
        for (const Size index : {3, 4, 5}) {
            if (part(index).empty() || (index == 5 ? is_callable(part(5)) : type_of(part(index)).slots.next != nullptr))
                continue;
            return raise<PicklingError>(cx_, "{} element of the tuple returned by __reduce__ must be {}, not {}",
                                        index == 3   ? "fourth"
                                        : index == 4 ? "fifth"
                                                     : "sixth",
                                        index == 5 ? "a function" : "an iterator", type_name(part(index)));
        }
        TRY(save_call(parts[0], parts[1], value));
        if (!part(3).empty()) TRY(save_batches(part(3), append, appends));
        if (!part(4).empty()) TRY(save_batches(part(4), set_item, set_items));
        if (part(2).empty()) return ok;
        if (part(5).empty()) return TRY(save(part(2))), put(build);
        for (const Value item : {part(5), value, part(2)}) TRY(save(item));
        return put("\x86R0");  // calls the setter with the pair, and drops its result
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
        return value.empty() || TRY(refer_if_written(value, pop, 1)) ? ok : remember(value);
    }

    Status save_new(Tuple& arguments, Value value) {
        if (arguments.size == 0) return raise<PicklingError>(cx_, "__newobj__ arglist is empty");
        if (!is<Type>(arguments[0])) return raise<PicklingError>(cx_, "args[0] from __newobj__ args is not a type");
        if (!value.empty() && TRY(get_attribute(cx_, value, "__class__"_name)) != arguments[0])
            return raise<PicklingError>(cx_, "args[0] from __newobj__ args has the wrong class");
        TRY(save(arguments[0]));
        TRY(save(TRY(tuple_from(cx_, arguments.values().after(1)))));
        return put(new_object);
    }

    Status save_new_with_keywords(Tuple& parts) {
        if (parts.size != 3 || !is<Type>(parts[0]) || !is<Tuple>(parts[1]) || !is<Dict>(parts[2]))
            return raise<PicklingError>(cx_, "the arguments of __newobj_ex__ must be a class, a tuple and a dict");
        if (protocol_ >= 4) {
            for (const Value part : parts) TRY(save(part));
            return put(new_object_ex);
        }
        const Ref<> start = TRY(pack(cx_, get_attribute(cx_, parts[0], "__new__"_name), parts[0]));
        const Ref<> arguments = TRY(binary_op(cx_, BinaryOp::add, start, parts[1]));
        const Ref<> partial = TRY(import_attribute(cx_, "functools", "partial"));
        return save_call(
            TRY(call_unpacked(cx_, partial, TRY(to_tuple(cx_, arguments))->values(), &parts[2].as<Dict>())),
            empty_tuple(), {});
    }

    New<> module_name_for(Value value, Str& name) {
        if (Ref<> own = TRY(find_attribute(cx_, value, "__module__"_name)); !own.unless_none().empty()) return own;
        const Ref<Dict> modules = TRY(copy_dict(cx_, *cx_.interpreter.modules));
        for (Size position = 0; const Dict::Entry* entry = modules->next(position);) {
            if (entry->value.is_none() || !is<Str>(entry->key) || entry->key.as<Str>().equals("__main__")) continue;
            New<> found = find_dotted(cx_, entry->value, name);
            if (!(found.failed() && catch_error<AttributeError>(cx_)) && TRY(found) == value) return entry->key;
        }
        return "__main__"_name;
    }

    Status save_global(Value value, Ref<> name) {
        if (name.empty()) name = TRY(find_attribute(cx_, value, "__qualname__"_name));
        if (name.empty()) name = TRY(get_attribute(cx_, value, "__name__"_name));
        Str& dotted = *TRY(attribute_name(cx_, name));
        if (TRY(contains(cx_, name, "<locals>"_name)))
            return raise<AttributeError>(cx_, "Can't pickle local object {}", Repr{name});
        Ref<> module_name = TRY(module_name_for(value, dotted)), parent;
        New<> imported = is<Str>(module_name) ? import_module(cx_, lossless_utf8(module_name.as<Str>()))
                                              : raise_with(cx_, type_for<ImportError>);
        if (imported.failed() && catch_error<Exception>(cx_))
            return raise<PicklingError>(cx_, "Can't pickle {}: import of module {} failed", Repr{value},
                                        Repr{module_name});
        const Ref<> module = TRY(imported);
        New<> found = find_dotted(cx_, module, dotted, &parent);
        if (found.failed() && catch_error<AttributeError>(cx_))
            return raise<PicklingError>(cx_, "Can't pickle {}: attribute lookup {} on {} failed", Repr{value}, dotted,
                                        StrOf{module_name});
        if (TRY(found) != value)
            return raise<PicklingError>(cx_, "Can't pickle {}: it's not the same object as {}.{}", Repr{value},
                                        StrOf{module_name}, dotted);
        if (protocol_ >= 2 && TRY(save_extension(module_name, name))) return ok;
        if (protocol_ >= 4) {
            TRY(save(module_name));
            TRY(save(name));
            TRY(put(stack_global));
        } else if (parent != module) {
            const Ref<> last =
                TRY(get_item(cx_, TRY(call_method(cx_, name, "rpartition"_name, "."_name)), Value::small(2)));
            TRY(save_call(TRY(find_builtin(cx_, "getattr"_name)), TRY(tuple_of(cx_, parent, last)), {}));
        } else {
            if (pickler_.fixes_imports && protocol_ < 3)
                TRY(translate_name(cx_, "REVERSE_NAME_MAPPING", "REVERSE_IMPORT_MAPPING", module_name, name));
            const Ref<Str> lines = TRY(format_str(cx_, "{}\n{}", StrOf{module_name}, StrOf{name}));
            if (protocol_ < 3 && !lines->ascii)
                return raise<PicklingError>(cx_, "can't pickle global identifier '{}' using pickle protocol {}",
                                            StrOf{name}, protocol_);
            TRY(put_line(global, TRY(Utf8::of(cx_, *lines)).view()));
        }
        return remember(value);
    }

    Result<bool> save_extension(Value module_name, Value name) {
        const Ref<> registry = TRY(import_attribute(cx_, "copyreg", "_extension_registry"));
        const Ref<> found = TRY(call_method(cx_, registry, "get"_name, TRY(tuple_of(cx_, module_name, name))));
        if (found.is_none()) return false;
        const Size code = TRY(to_int64(cx_, found));
        if (code <= 0 || code > INT32_MAX) return raise<PicklingError>(cx_, "extension code {} is out of range", code);
        TRY(code < 0x100     ? put(extension1, code, 1)
            : code < 0x10000 ? put(extension2, code, 2)
                             : put(extension4, code, 4));
        return true;
    }

    Context& cx_;
    Pickler& pickler_;
    const int protocol_;
    Ref<> persistent_id_, override_, reducers_;
    Vector<char> output_;
    Size frame_start_ = -1;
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
    return file.empty() ? New<>(writer.take_output()) : New<>(none);
}

// `persistent_id` and `dispatch_table` are ordinary attributes, of the instance or of a subclass.
void define_pickler(TypeBuilder& type) {
    type.flags(Type::subclassable | Type::has_dict);
    type.blank_constructor<Pickler>();
    type.method("__init__(file, protocol=None, fix_imports=True, buffer_callback=None)", initialize);
    type.method("dump(obj, /)", dump);
    type.method("clear_memo()", [](Context&, Pickler& self) {
        if (!self.memo.empty()) self.memo->clear();
    });
    type.property(
        "memo", [](Context&, Pickler& self) { return self.memo; },
        +[](Context& cx, Pickler& self, Value memo) -> Status {
            if (!is<Dict>(memo)) return raise<TypeError>(cx, "'memo' attribute must be a dict");
            self.memo = TRY(copy_dict(cx, memo.as<Dict>()));
            return ok;
        });
    type.property(
        "fast", [](Context&, Pickler& self) { return self.fast; },
        +[](Context& cx, Pickler& self, Value on) -> Status { return self.fast = TRY(is_true(cx, on.or_none())), ok; });
    type.property("bin", [](Context&, Pickler& self) { return self.protocol > 0; });
}

void define_module(ModuleBuilder& module) {
    module.add_type<Pickler>();
    module.function("dump(obj, file, protocol=None, *, fix_imports=True, buffer_callback=None)", dump_once);
    module.function("dumps(obj, protocol=None, *, fix_imports=True, buffer_callback=None)",
                    [](Context& cx, Value value, Optional<int> version, bool fixes_imports, Value buffer_callback) {
                        return dump_once(cx, value, {}, version, fixes_imports, buffer_callback);
                    });
}

const BuiltinType<Pickler> pickler_type{"_pickle.Pickler", define_pickler};
const BuiltinModule pickle_module{"_pickle", define_module};

}  // namespace
}  // namespace skerry::py::pickle
