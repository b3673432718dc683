// `_pickle`: reading. A file is never read past the end of its pickle: one that can peek is looked ahead in.
#include "eval/object/bytes/memory_view.hpp"
#include "eval/object/codecs/codecs.hpp"
#include "eval/object/numbers/float_text.hpp"
#include "eval/object/tables/set.hpp"
#include "modules/pickle/format.hpp"

namespace skerry::py::pickle {
namespace {

struct Unpickler : Object {
    void visit(Visitor& visit) { visit(file, memo, buffers); }

    Ref<> file;
    Ref<Dict> memo;  // empty until `__init__`
    Ref<> buffers;   // an iterator, or empty
    Ref<Str> encoding, errors;
    int protocol = 0;
    bool fixes_imports = true;
};

// The bytes of a pickle. What it gives is valid until the next call.
class Input {
public:
    Input(Context& cx, Value file, std::string_view contents) : cx_(cx), file_(file), rest_(contents) {}

    Result<std::string_view> take(Size size) {
        if (size > static_cast<Size>(rest_.size())) TRY(fetch(size));
        const std::string_view taken = rest_.substr(0, size);
        rest_.remove_prefix(size);
        return taken;
    }
    Result<Size> take_number(int width) {
        Size number = 0;
        std::memcpy(&number, TRY(take(width)).data(), width);
        return number;
    }
    // Without its newline.
    Result<std::string_view> take_line() {
        if (rest_.find('\n') == std::string_view::npos && !file_.empty()) {
            TRY(settle());
            TRY(hold(TRY(call_method(cx_, file_, "readline"_name))));
        }
        if (rest_.find('\n') == std::string_view::npos) return truncated();
        const std::string_view line = TRY(take(static_cast<Size>(rest_.find('\n')) + 1));
        return line.substr(0, line.size() - 1);
    }
    Status fetch(Size size) {
        if (size <= static_cast<Size>(rest_.size())) return ok;
        if (file_.empty()) return truncated();
        TRY(settle());
        if (const Ref<> peek = size < 1024 ? TRY(find_attribute(cx_, file_, "peek"_name)) : Ref<>(); !peek.empty()) {
            New<> ahead = call(cx_, peek, Value::small(8192));
            if (!ahead.failed() || !catch_error<NotImplementedError>(cx_)) TRY(hold(TRY(ahead)));
            peeked_ = static_cast<Size>(rest_.size());
            if (peeked_ >= size) return ok;
            peeked_ = 0;
        }
        TRY(hold(TRY(call_method(cx_, file_, "read"_name, TRY(make_int(cx_, size))))));
        return size <= static_cast<Size>(rest_.size()) ? ok : truncated();
    }
    // Really reads what was peeked at and used.
    Status settle() {
        const Size used = std::exchange(peeked_, 0) - static_cast<Size>(std::exchange(rest_, {}).size());
        return used > 0 ? (TRY(call_method(cx_, file_, "read"_name, Value::small(used))), ok) : ok;
    }

private:
    Raised truncated() { return raise<UnpicklingError>(cx_, "pickle data was truncated"); }
    Status hold(Value bytes) {
        held_ = TRY(Buffer::of(cx_, bytes));
        rest_ = held_.view();
        return ok;
    }

    Context& cx_;
    Ref<> file_;
    Buffer held_;
    std::string_view rest_;
    Size peeked_ = 0;
};

// One call of `load`.
class Reader {
public:
    Reader(Context& cx, Unpickler& unpickler, std::string_view contents)
        : cx_(cx), unpickler_(unpickler), input_(cx, unpickler.file, contents) {}

    New<> load() {
        unpickler_.protocol = 0;
        while (true) {
            Result<Size> opcode = input_.take_number(1);
            if (opcode.failed() && catch_error<UnpicklingError>(cx_)) return raise<EOFError>(cx_, "Ran out of input");
            const auto code = static_cast<Opcode>(TRY(opcode));
            if (code == stop) return TRY(input_.settle()), take();
            if (Ref<> made = TRY(step(code)); !made.empty()) TRY(stack_.push(cx_, std::move(made)));
            TRY(check_interrupts(cx_));
        }
    }

private:
    [[nodiscard]] Size fence() const { return marks_.empty() ? 0 : marks_.back(); }
    Raised underflow() {
        return raise<UnpicklingError>(cx_, marks_.empty() ? "unpickling stack underflow" : "unexpected MARK found");
    }
    Result<Value> top() { return stack_.size() > fence() ? Result<Value>(stack_.back()) : underflow(); }
    New<> take() { return TRY(top()), stack_.pop(); }
    New<Tuple> take_last(Size count) {
        if (stack_.size() - count < fence()) return underflow();
        Ref<Tuple> items = TRY(tuple_from(cx_, stack_.values().after(stack_.size() - count)));
        TRY(stack_.resize(cx_, stack_.size() - count));
        return items;
    }
    New<Tuple> take_marked() {
        if (marks_.empty()) return raise<UnpicklingError>(cx_, "could not find MARK");
        const Size start = marks_.pop();
        return take_last(stack_.size() - start);
    }
    Result<std::string_view> take_sized(int width, bool is_signed = false) {
        const Size size = TRY(input_.take_number(width));
        if (is_signed && size > INT32_MAX) return raise<UnpicklingError>(cx_, "pickle has negative byte count");
        if (size < 0) return raise<OverflowError>(cx_, "pickle exceeds system's maximum size of {} bytes", INT64_MAX);
        return input_.take(size);
    }
    New<> take_decimal(int base) { return int_from_text(cx_, TRY(make_bytes(cx_, TRY(input_.take_line()))), base); }
    New<> take_name() {
        const std::string_view line = TRY(input_.take_line());
        return line.empty() ? raise<UnpicklingError>(cx_, "pickle data was truncated") : New<>(decode_utf8(cx_, line));
    }
    static New<> nothing(Status status) { return TRY(status), Value(); }

    // Gives what to push, or an empty value.
    New<> step(Opcode code) {
        switch (code) {
            case none_value: return none;
            case new_true: return true_value;
            case new_false: return false_value;
            case int1: return Value::small(TRY(input_.take_number(1)));
            case int2: return Value::small(TRY(input_.take_number(2)));
            case int4: return Value::small(static_cast<std::int32_t>(TRY(input_.take_number(4))));
            case text_int:
            case text_long: return read_text_int(code);
            case long1: return int_from_bytes(cx_, TRY(take_sized(1)), true, true);
            case long4: return int_from_bytes(cx_, TRY(take_sized(4, true)), true, true);
            case text_float: return float_from_text(cx_, TRY(make_bytes(cx_, TRY(input_.take_line()))));
            case float8:
                return make_float(cx_, __builtin_bit_cast(double, __builtin_bswap64(TRY(input_.take_number(8)))));
            case bytes1: return make_bytes(cx_, TRY(take_sized(1)));
            case bytes4: return make_bytes(cx_, TRY(take_sized(4)));
            case bytes8: return make_bytes(cx_, TRY(take_sized(8)));
            case byte_array8: return make_byte_array(cx_, TRY(take_sized(8)));
            case unicode1: return make_str(cx_, TRY(take_sized(1)));
            case unicode4: return make_str(cx_, TRY(take_sized(4)));
            case unicode8: return make_str(cx_, TRY(take_sized(8)));
            case text_unicode: return decode_bytes(cx_, TRY(input_.take_line()), "raw-unicode-escape");
            case string1: return old_string(TRY(take_sized(1)));
            case string4: return old_string(TRY(take_sized(4, true)));
            case text_string: return read_quoted();
            case next_buffer: return read_buffer();
            case read_only_buffer: {
                Ref<> source = TRY(take());
                if (TRY(Buffer::of(cx_, source)).info().read_only) return source;
                return call_method(cx_, TRY(call(cx_, type_for<MemoryView>, source)), "toreadonly"_name);
            }
            case tuple0: return empty_tuple();
            case tuple1:
            case tuple2:
            case tuple3: return take_last(code - tuple1 + 1);
            case tuple: return take_marked();
            case empty_list: return make<List>(cx_);
            case list: return list_from(cx_, TRY(take_marked())->values());
            case empty_dict: return make<Dict>(cx_);
            case dict: {
                Ref<> made = TRY(make<Dict>(cx_));
                TRY(store_pairs(made, *TRY(take_marked())));
                return made;
            }
            case empty_set: return make<Set>(cx_);
            case frozen_set: return to_frozen_set(cx_, TRY(take_marked()));
            case append: return nothing(add_all(*TRY(take_last(1)), code));
            case set_item: return nothing(add_all(*TRY(take_last(2)), set_items));
            case appends:
            case set_items:
            case add_items: return nothing(add_all(*TRY(take_marked()), code));
            case mark: return nothing(marks_.push(cx_, stack_.size()));
            case pop:
                if (!marks_.empty() && fence() == stack_.size()) return marks_.pop(), Value();
                return TRY(take()), Value();
            case pop_mark: return TRY(take_marked()), Value();
            case dup: return TRY(top());
            case text_get: return recall(TRY(take_decimal(10)));
            case get1: return recall(Value::small(TRY(input_.take_number(1))));
            case get4: return recall(Value::small(TRY(input_.take_number(4))));
            case text_put: return remember(TRY(take_decimal(10)));
            case put1: return remember(Value::small(TRY(input_.take_number(1))));
            case put4: return remember(Value::small(TRY(input_.take_number(4))));
            case memoize: return remember(Value::small(unpickler_.memo->size));
            case global: return read_global();
            case stack_global: {
                const Ref<Tuple> names = TRY(take_last(2));
                if (!is_exactly<Str>((*names)[0]) || !is_exactly<Str>((*names)[1]))
                    return raise<UnpicklingError>(cx_, "STACK_GLOBAL requires str");
                return call_method(cx_, unpickler_, "find_class"_name, (*names)[0], (*names)[1]);
            }
            case extension1:
            case extension2: return read_extension(TRY(input_.take_number(code - extension1 + 1)));
            case extension4: return read_extension(static_cast<std::int32_t>(TRY(input_.take_number(4))));
            case instance: {
                const Ref<Tuple> arguments = TRY(take_marked());
                return instantiate(TRY(read_global()), arguments->values());
            }
            case object: {
                const Ref<Tuple> parts = TRY(take_marked());
                return parts->size == 0 ? underflow() : instantiate((*parts)[0], parts->values().after(1));
            }
            case new_object: return call_new(*TRY(take_last(2)));
            case new_object_ex: return call_new(*TRY(take_last(3)));
            case reduce: {
                const Ref<Tuple> parts = TRY(take_last(2));
                if (!is<Tuple>((*parts)[1])) return raise<TypeError>(cx_, "argument list must be a tuple");
                return call_unpacked(cx_, (*parts)[0], (*parts)[1].as<Tuple>().values(), nullptr);
            }
            case build: {
                const Ref<> state = TRY(take());
                return nothing(set_state(TRY(top()), state));
            }
            case persistent: return load_persistent(TRY(take()));
            case text_persistent: {
                const Ref<Str> id = TRY(decode_latin1(cx_, TRY(input_.take_line())));
                if (!id->ascii)
                    return raise<UnpicklingError>(cx_, "persistent IDs in protocol 0 must be ASCII strings");
                return load_persistent(id);
            }
            case protocol:
                unpickler_.protocol = static_cast<int>(TRY(input_.take_number(1)));
                if (unpickler_.protocol <= highest_protocol) return Value();
                return raise<ValueError>(cx_, "unsupported pickle protocol: {}", unpickler_.protocol);
            case frame: {
                const Size size = TRY(input_.take_number(8));
                if (size < 0)
                    return raise<OverflowError>(cx_, "FRAME length exceeds system's maximum of {} bytes", INT64_MAX);
                return nothing(input_.fetch(size));
            }
            default:
                return raise<UnpicklingError>(cx_, "invalid load key, {}.",
                                              *TRY(to_ascii(cx_, latin1_character(code))));
        }
    }

    New<> read_text_int(Opcode code) {
        std::string_view line = TRY(input_.take_line());
        if (line.empty()) return raise<UnpicklingError>(cx_, "pickle data was truncated");
        if (code == text_int && (line == "00" || line == "01")) return Value::boolean(line == "01");
        if (code == text_long && line.ends_with('L')) line.remove_suffix(1);
        return int_from_text(cx_, TRY(make_bytes(cx_, line)), 0);
    }

    // A `str` of Python 2.
    New<> old_string(std::string_view bytes) {
        if (unpickler_.encoding->equals("bytes")) return make_bytes(cx_, bytes);
        return decode_bytes(cx_, bytes, lossless_utf8(*unpickler_.encoding), lossless_utf8(*unpickler_.errors));
    }
    New<> read_quoted() {
        const std::string_view line = TRY(input_.take_line());
        if (line.size() < 2 || line.front() != line.back() || (line[0] != '\'' && line[0] != '"'))
            return raise<UnpicklingError>(cx_, "the STRING opcode argument must be quoted");
        const Ref<> escaped = TRY(make_bytes(cx_, line.substr(1, line.size() - 2)));
        const Ref<> pair = TRY(call(cx_, TRY(import_attribute(cx_, "_codecs", "escape_decode")), escaped));
        return old_string(TRY(Buffer::of(cx_, TRY(get_item(cx_, pair, Value::small(0))))).view());
    }

    New<> read_buffer() {
        if (unpickler_.buffers.empty())
            return raise<UnpicklingError>(
                cx_, "pickle stream refers to out-of-band data but no *buffers* argument was given");
        Ref<> buffer = TRY(next_item(cx_, Ref<>(unpickler_.buffers)));
        return buffer.empty() ? raise<UnpicklingError>(cx_, "not enough out-of-band buffers")
                              : New<>(std::move(buffer));
    }

    Status store_pairs(Value target, const Tuple& items) {
        if (items.size % 2 != 0) return raise<UnpicklingError>(cx_, "odd number of items for SETITEMS");
        for (Size index = 0; index < items.size; index += 2)
            TRY(py::set_item(cx_, target, items[index], items[index + 1]));
        return ok;
    }
    Status add_all(Tuple& items, Opcode code) {
        const Value target = TRY(top());
        if (code == set_items) return store_pairs(target, items);
        if (code == add_items && is<Set>(target)) return target.as<Set>().update(cx_, items);
        if (code != add_items && is_exactly<List>(target)) return target.as<List>().extend(cx_, items);
        if (items.size == 0) return ok;
        if (const Ref<> extend = code == add_items ? Ref<>() : TRY(find_attribute(cx_, target, "extend"_name));
            !extend.empty())
            return TRY(call(cx_, extend, TRY(list_from(cx_, items.values())))), ok;
        for (const Value item : items)
            TRY(call_method(cx_, target, code == add_items ? "add"_name : "append"_name, item));
        return ok;
    }

    New<> recall(Value index) {
        Ref<> found = TRY(unpickler_.memo->get(cx_, index));
        return found.empty() ? raise<UnpicklingError>(cx_, "Memo value not found at index {}", Repr{index})
                             : New<>(std::move(found));
    }
    New<> remember(Value index) {
        const Value value = TRY(top());
        if (int_sign(index) < 0) return raise<ValueError>(cx_, "negative PUT argument");
        return nothing(unpickler_.memo->set(cx_, index, value));
    }

    New<> read_global() {
        const Ref<> module = TRY(take_name());
        return call_method(cx_, unpickler_, "find_class"_name, module, TRY(take_name()));
    }
    New<> read_extension(Size number) {
        if (number <= 0) return raise<UnpicklingError>(cx_, "EXT specifies code <= 0");
        const Value code = Value::small(number);
        const Ref<> cache = TRY(import_attribute(cx_, "copyreg", "_extension_cache"));
        if (TRY(contains(cx_, cache, code))) return get_item(cx_, cache, code);
        const Ref<> pair =
            TRY(call_method(cx_, TRY(import_attribute(cx_, "copyreg", "_inverted_registry")), "get"_name, code));
        if (!is<Tuple>(pair) || pair.as<Tuple>().size != 2)
            return raise<ValueError>(cx_, "unregistered extension code {}", number);
        Ref<> found = TRY(call_method(cx_, unpickler_, "find_class"_name, pair.as<Tuple>()[0], pair.as<Tuple>()[1]));
        TRY(py::set_item(cx_, cache, code, found));
        return found;
    }

    New<> instantiate(Value kind, Values arguments) {
        if (arguments.empty() && is<Type>(kind) && TRY(find_attribute(cx_, kind, "__getinitargs__"_name)).empty())
            return call_method(cx_, kind, "__new__"_name, kind);
        return call_unpacked(cx_, kind, arguments, nullptr);
    }
    New<> call_new(const Tuple& parts) {
        if (!is<Type>(parts[0]) || !is<Tuple>(parts[1]) || (parts.size == 3 && !is<Dict>(parts[2])))
            return raise<UnpicklingError>(cx_, "NEWOBJ needs a class, a tuple and perhaps a dict");
        SpreadArguments spread;
        TRY(spread.fill(cx_, parts[1].as<Tuple>().values(), parts.size == 3 ? &parts[2].as<Dict>() : nullptr));
        return call_with_first(cx_, TRY(get_attribute(cx_, parts[0], "__new__"_name)), parts[0], spread.args);
    }

    Status set_state(Value target, Value state) {
        if (const Ref<> method = TRY(find_attribute(cx_, target, "__setstate__"_name)); !method.empty())
            return TRY(call(cx_, method, state)), ok;
        const bool is_pair = is<Tuple>(state) && state.as<Tuple>().size == 2;
        for (const bool in_slots : {false, true}) {
            const Value given = is_pair ? Value(state.as<Tuple>()[in_slots ? 1 : 0]) : in_slots ? none : state;
            if (given.is_none()) continue;
            if (!is<Dict>(given))
                return raise<UnpicklingError>(cx_, "{}state is not a dictionary", in_slots ? "slot " : "");
            const Ref<> own = in_slots ? Ref<>() : TRY(get_attribute(cx_, target, "__dict__"_name));
            for (Size position = 0; const Dict::Entry* entry = given.as<Dict>().next(position);) {
                const Ref<> value = entry->value;
                const Ref<> key =
                    is_exactly<Str>(entry->key) ? Ref<>(TRY(intern(cx_, entry->key.as<Str>()))) : Ref<>(entry->key);
                TRY(in_slots ? set_attribute(cx_, target, *TRY(attribute_name(cx_, key)), value)
                             : py::set_item(cx_, own, key, value));
            }
        }
        return ok;
    }

    New<> load_persistent(Value id) {
        const Ref<> method = TRY(find_attribute(cx_, unpickler_, "persistent_load"_name));
        if (!method.empty()) return call(cx_, method, id);
        return raise<UnpicklingError>(
            cx_, "A load persistent id instruction was encountered,\nbut no persistent_load function was specified.");
    }

    Context& cx_;
    Unpickler& unpickler_;
    Input input_;
    Vector<Ref<>> stack_;
    Vector<Size> marks_;
};

New<> find_class(Context& cx, Unpickler& self, Str& module_name, Str& global_name) {
    Ref<> module = module_name, name = global_name;
    if (self.protocol < 3 && self.fixes_imports)
        TRY(translate_name(cx, "NAME_MAPPING", "IMPORT_MAPPING", module, name));
    module = TRY(import_module(cx, lossless_utf8(module.as<Str>())));
    if (self.protocol >= 4) return find_dotted(cx, module, name.as<Str>());
    Ref<> found = TRY(find_attribute(cx, module, name.as<Str>()));
    return found.empty() ? raise<AttributeError>(cx, "Can't get attribute {} on {}", Repr{name}, Repr{module})
                         : New<>(std::move(found));
}

// An empty file is for `loads`.
Status initialize(Context& cx, Unpickler& self, Value file, bool fixes_imports, Str& encoding, Str& errors,
                  Value buffers) {
    if (!file.empty() &&
        (TRY(find_attribute(cx, file, "read"_name)).empty() || TRY(find_attribute(cx, file, "readline"_name)).empty()))
        return raise<TypeError>(cx, "file must have 'read' and 'readline' attributes");
    self.file = file;
    self.fixes_imports = fixes_imports;
    self.encoding = encoding;
    self.errors = errors;
    self.buffers = buffers.is_none() ? Ref<>() : TRY(iterate(cx, buffers));
    self.memo = TRY(make<Dict>(cx));
    return ok;
}

template <bool from_file>
New<> load_once(Context& cx, Value source, bool fixes_imports, Str& encoding, Str& errors, Value buffers) {
    const Buffer contents = from_file ? Buffer() : TRY(Buffer::of(cx, source));
    const Ref<Unpickler> unpickler = TRY(make<Unpickler>(cx));
    TRY(initialize(cx, *unpickler, from_file ? source : Value(), fixes_imports, encoding, errors, buffers));
    return Reader(cx, *unpickler, contents.view()).load();
}

Status set_memo(Context& cx, Unpickler& self, Value memo) {
    if (!is<Dict>(memo) || self.memo.empty()) return raise<TypeError>(cx, "'memo' attribute must be a dict");
    for (Size position = 0; const Dict::Entry* entry = memo.as<Dict>().next(position);) {
        if (!is_int(entry->key)) return raise<TypeError>(cx, "memo key must be integers");
        if (int_sign(entry->key) < 0) return raise<ValueError>(cx, "memo key must be positive integers.");
    }
    self.memo = TRY(copy_dict(cx, memo.as<Dict>()));
    return ok;
}

void define_unpickler(TypeBuilder& type) {
    type.flags(Type::subclassable | Type::has_dict);
    type.blank_constructor<Unpickler>();
    type.method("__init__(file, *, fix_imports=True, encoding='ASCII', errors='strict', buffers=None)", initialize);
    type.method("find_class(module_name, global_name, /)", find_class);
    type.method("load()", [](Context& cx, Unpickler& self) -> New<> {
        if (self.memo.empty())
            return raise<UnpicklingError>(cx, "Unpickler.__init__() was not called by {}.__init__()", *self.type);
        return Reader(cx, self, {}).load();
    });
    type.property(
        "memo", [](Context&, Unpickler& self) { return self.memo; }, set_memo);
}

void define_module(ModuleBuilder& module) {
    module.add_type<Unpickler>();
    module.function("load(file, *, fix_imports=True, encoding='ASCII', errors='strict', buffers=None)",
                    load_once<true>);
    module.function("loads(data, /, *, fix_imports=True, encoding='ASCII', errors='strict', buffers=None)",
                    load_once<false>);
}

const BuiltinType<Unpickler> unpickler_type{"_pickle.Unpickler", define_unpickler};
const BuiltinModule pickle_module{"_pickle", define_module};

}  // namespace
}  // namespace skerry::py::pickle
