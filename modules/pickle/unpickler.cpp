// `_pickle`: reading. A pickle is a program for a stack machine, and `Reader` is that machine.
#include "eval/object/bytes/memory_view.hpp"
#include "eval/object/codecs/codecs.hpp"
#include "eval/object/numbers/float_text.hpp"
#include "eval/object/tables/set.hpp"
#include "modules/pickle/input.hpp"

namespace skerry::py::pickle {
namespace {

struct Unpickler : Object {
    void visit(Visitor& visit) { visit(file, memo, buffers); }

    Ref<> file;
    Ref<Dict> memo;  // empty until `__init__`
    Ref<> buffers;   // an iterator, or empty
    Ref<Str> encoding;
    Ref<Str> errors;
    int protocol = 0;
    bool fixes_imports = true;
};

// One call of `load`. A mark is a height of the stack. Nothing may be taken from below the last mark, the fence,
// until an opcode takes all that lies above it, and the mark with that.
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
            if (code == stop) break;
            Ref<> made = TRY(step(code));
            if (!made.empty()) TRY(stack_.push(cx_, std::move(made)));
            TRY(check_interrupts(cx_));
        }
        TRY(input_.settle());
        return take();
    }

private:
    [[nodiscard]] Size fence() const { return marks_.empty() ? 0 : marks_.back(); }
    Raised underflow() {
        return raise<UnpicklingError>(cx_, marks_.empty() ? "unpickling stack underflow" : "unexpected MARK found");
    }
    Result<Value> top() {
        if (stack_.size() <= fence()) return underflow();
        return Value(stack_.back());
    }
    New<> take() {
        TRY(top());
        return stack_.pop();
    }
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
    New<Bytes> take_line_as_bytes() {
        const std::string_view line = TRY(input_.take_line());
        return make_bytes(cx_, line);
    }
    New<> take_decimal() {
        const Ref<Bytes> digits = TRY(take_line_as_bytes());
        return int_from_text(cx_, digits, 10);
    }
    // A number of at most four bytes.
    Result<Value> take_unsigned(int width) {
        const Size number = TRY(input_.take_number(width));
        return Value::small(number);
    }
    Result<Size> take_int32() {
        const Size bits = TRY(input_.take_number(4));
        return Size{static_cast<std::int32_t>(bits)};
    }
    New<> take_name() {
        const std::string_view line = TRY(input_.take_line());
        if (line.empty()) return raise<UnpicklingError>(cx_, "pickle data was truncated");
        return decode_utf8(cx_, line);
    }
    // For an opcode that pushes nothing.
    template <class T>
    static New<> nothing(Result<T> outcome) {
        TRY(outcome);
        return Value();
    }

    // Gives what to push, or an empty value.
    // NOLINTNEXTLINE(readability-function-size): a table, with one line for each opcode
    New<> step(Opcode code) {
        switch (code) {
            case none_value: return none;
            case new_true: return true_value;
            case new_false: return false_value;
            case int1: return TRY(take_unsigned(1));
            case int2: return TRY(take_unsigned(2));
            case int4: return Value::small(TRY(take_int32()));
            case text_int:
            case text_long: return read_text_int(code);
            case long1: return int_from_bytes(cx_, TRY(take_sized(1)), true, true);
            case long4: return int_from_bytes(cx_, TRY(take_sized(4, true)), true, true);
            case text_float: return float_from_text(cx_, TRY(take_line_as_bytes()));
            case float8: return read_float();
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
            case read_only_buffer: return make_read_only();
            case tuple0: return empty_tuple();
            case tuple1:
            case tuple2:
            case tuple3: return take_last(code - tuple1 + 1);
            case tuple: return take_marked();
            case empty_list: return make<List>(cx_);
            case list: return list_from(cx_, TRY(take_marked())->values());
            case empty_dict: return make<Dict>(cx_);
            case dict: return build_dict();
            case empty_set: return make<Set>(cx_);
            case frozen_set: return to_frozen_set(cx_, TRY(take_marked()));
            case append: return nothing(append_all(*TRY(take_last(1))));
            case appends: return nothing(append_all(*TRY(take_marked())));
            case set_item: return nothing(set_all(*TRY(take_last(2))));
            case set_items: return nothing(set_all(*TRY(take_marked())));
            case add_items: return nothing(add_all(*TRY(take_marked())));
            case mark: return nothing(marks_.push(cx_, stack_.size()));
            case pop: return nothing(drop_top());
            case pop_mark: return nothing(take_marked());
            case dup: return TRY(top());
            case text_get: return recall(TRY(take_decimal()));
            case get1: return recall(TRY(take_unsigned(1)));
            case get4: return recall(TRY(take_unsigned(4)));
            case text_put: return remember(TRY(take_decimal()));
            case put1: return remember(TRY(take_unsigned(1)));
            case put4: return remember(TRY(take_unsigned(4)));
            case memoize: return remember(Value::small(unpickler_.memo->size));
            case global: return read_global();
            case stack_global: return find_stacked_global();
            case extension1: return read_extension(TRY(input_.take_number(1)));
            case extension2: return read_extension(TRY(input_.take_number(2)));
            case extension4: return read_extension(TRY(take_int32()));
            case instance: return read_instance();
            case object: return build_object();
            case new_object: return call_new(*TRY(take_last(2)));
            case new_object_ex: return call_new(*TRY(take_last(3)));
            case reduce: return call_reduction();
            case build: return nothing(build_state());
            case persistent: return load_persistent(TRY(take()));
            case text_persistent: return read_text_persistent();
            case protocol: return nothing(read_protocol());
            case frame: return nothing(read_frame());
            default: return refuse_opcode(code);
        }
    }

    New<> refuse_opcode(Opcode code) {
        const Ref<Str> shown = TRY(to_ascii(cx_, latin1_character(code)));
        return raise<UnpicklingError>(cx_, "invalid load key, {}.", *shown);
    }

    Status read_protocol() {
        unpickler_.protocol = static_cast<int>(TRY(input_.take_number(1)));
        if (unpickler_.protocol <= highest_protocol) return ok;
        return raise<ValueError>(cx_, "unsupported pickle protocol: {}", unpickler_.protocol);
    }

    Status read_frame() {
        const Size size = TRY(input_.take_number(8));
        if (size < 0) return raise<OverflowError>(cx_, "FRAME length exceeds system's maximum of {} bytes", INT64_MAX);
        return input_.fetch(size);
    }

    // A mark counts as an item here.
    Status drop_top() {
        if (!marks_.empty() && fence() == stack_.size()) {
            marks_.pop();
        } else {
            TRY(take());
        }
        return ok;
    }

    New<> read_float() {
        const Size big_endian = TRY(input_.take_number(8));
        return make_float(cx_, __builtin_bit_cast(double, __builtin_bswap64(big_endian)));
    }

    New<> read_text_int(Opcode code) {
        std::string_view line = TRY(input_.take_line());
        if (line.empty()) return raise<UnpicklingError>(cx_, "pickle data was truncated");
        if (code == text_int && (line == "00" || line == "01")) return Value::boolean(line == "01");
        if (code == text_long && line.ends_with('L')) line.remove_suffix(1);
        const Ref<Bytes> digits = TRY(make_bytes(cx_, line));
        return int_from_text(cx_, digits, 0);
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
        const Ref<> decoder = TRY(import_attribute(cx_, "_codecs", "escape_decode"));
        const Ref<> pair = TRY(call(cx_, decoder, escaped));
        const Ref<> decoded = TRY(get_item(cx_, pair, Value::small(0)));
        const Buffer contents = TRY(Buffer::of(cx_, decoded));
        return old_string(contents.view());
    }

    New<> read_buffer() {
        if (unpickler_.buffers.empty()) {
            return raise<UnpicklingError>(
                cx_, "pickle stream refers to out-of-band data but no *buffers* argument was given");
        }
        Ref<> buffer = TRY(next_item(cx_, Ref<>(unpickler_.buffers)));
        if (buffer.empty()) return raise<UnpicklingError>(cx_, "not enough out-of-band buffers");
        return buffer;
    }

    New<> make_read_only() {
        Ref<> source = TRY(take());
        const bool is_read_only = TRY(Buffer::of(cx_, source)).info().read_only;
        if (is_read_only) return source;
        const Ref<> view = TRY(call(cx_, type_for<MemoryView>, source));
        return call_method(cx_, view, "toreadonly"_name);
    }

    New<> build_dict() {
        Ref<> made = TRY(make<Dict>(cx_));
        const Ref<Tuple> items = TRY(take_marked());
        TRY(store_pairs(made, *items));
        return made;
    }

    Status store_pairs(Value target, const Tuple& items) {
        if (items.size % 2 != 0) return raise<UnpicklingError>(cx_, "odd number of items for SETITEMS");
        for (Size index = 0; index < items.size; index += 2)
            TRY(py::set_item(cx_, target, items[index], items[index + 1]));
        return ok;
    }

    // These three fill the container on top of the stack.
    Status set_all(const Tuple& items) {
        const Value target = TRY(top());
        return store_pairs(target, items);
    }
    Status add_all(Tuple& items) {
        const Value target = TRY(top());
        if (is<Set>(target)) return target.as<Set>().update(cx_, items);
        for (const Value item : items) TRY(call_method(cx_, target, "add"_name, item));
        return ok;
    }
    Status append_all(Tuple& items) {
        const Value target = TRY(top());
        if (is_exactly<List>(target)) return target.as<List>().extend(cx_, items);
        if (items.size == 0) return ok;
        const Ref<> extend = TRY(find_attribute(cx_, target, "extend"_name));
        if (extend.empty()) {
            for (const Value item : items) TRY(call_method(cx_, target, "append"_name, item));
            return ok;
        }
        const Ref<> batch = TRY(list_from(cx_, items.values()));
        TRY(call(cx_, extend, batch));
        return ok;
    }

    New<> recall(Value index) {
        Ref<> found = TRY(unpickler_.memo->get(cx_, index));
        if (found.empty()) return raise<UnpicklingError>(cx_, "Memo value not found at index {}", Repr{index});
        return found;
    }
    New<> remember(Value index) {
        const Value value = TRY(top());
        if (int_sign(index) < 0) return raise<ValueError>(cx_, "negative PUT argument");
        return nothing(unpickler_.memo->set(cx_, index, value));
    }

    // By the method, which a subclass may override.
    New<> find_global(Value module, Value name) {
        return call_method(cx_, unpickler_, "find_class"_name, module, name);
    }
    New<> read_global() {
        const Ref<> module = TRY(take_name());
        const Ref<> name = TRY(take_name());
        return find_global(module, name);
    }
    New<> find_stacked_global() {
        const Ref<Tuple> names = TRY(take_last(2));
        const Value module = (*names)[0];
        const Value name = (*names)[1];
        if (!is_exactly<Str>(module) || !is_exactly<Str>(name))
            return raise<UnpicklingError>(cx_, "STACK_GLOBAL requires str");
        return find_global(module, name);
    }
    New<> read_extension(Size number) {
        if (number <= 0) return raise<UnpicklingError>(cx_, "EXT specifies code <= 0");
        const Value code = Value::small(number);
        const Ref<> cache = TRY(import_attribute(cx_, "copyreg", "_extension_cache"));
        if (TRY(contains(cx_, cache, code))) return get_item(cx_, cache, code);
        const Ref<> pair = TRY(look_up_in(cx_, "copyreg", "_inverted_registry", code));
        if (!is<Tuple>(pair) || pair.as<Tuple>().size != 2)
            return raise<ValueError>(cx_, "unregistered extension code {}", number);
        Ref<> found = TRY(find_global(pair.as<Tuple>()[0], pair.as<Tuple>()[1]));
        TRY(py::set_item(cx_, cache, code, found));
        return found;
    }

    New<> read_instance() {
        const Ref<Tuple> arguments = TRY(take_marked());
        const Ref<> kind = TRY(read_global());
        return instantiate(kind, arguments->values());
    }
    New<> build_object() {
        const Ref<Tuple> parts = TRY(take_marked());
        if (parts->size == 0) return underflow();
        return instantiate((*parts)[0], parts->values().after(1));
    }
    New<> call_reduction() {
        const Ref<Tuple> parts = TRY(take_last(2));
        const Value function = (*parts)[0];
        const Value arguments = (*parts)[1];
        if (!is<Tuple>(arguments)) return raise<TypeError>(cx_, "argument list must be a tuple");
        return call_unpacked(cx_, function, arguments.as<Tuple>().values(), nullptr);
    }
    // As Python 2 did for its old classes: `__init__` runs only if it has arguments, or the class asks for that.
    New<> instantiate(Value kind, Values arguments) {
        if (arguments.empty() && is<Type>(kind)) {
            const bool wants_init = !TRY(find_attribute(cx_, kind, "__getinitargs__"_name)).empty();
            if (!wants_init) return call_method(cx_, kind, "__new__"_name, kind);
        }
        return call_unpacked(cx_, kind, arguments, nullptr);
    }
    New<> call_new(const Tuple& parts) {
        if (!is<Type>(parts[0]) || !is<Tuple>(parts[1]) || (parts.size == 3 && !is<Dict>(parts[2])))
            return raise<UnpicklingError>(cx_, "NEWOBJ needs a class, a tuple and perhaps a dict");
        SpreadArguments spread;
        TRY(spread.fill(cx_, parts[1].as<Tuple>().values(), parts.size == 3 ? &parts[2].as<Dict>() : nullptr));
        const Ref<> constructor = TRY(get_attribute(cx_, parts[0], "__new__"_name));
        return call_with_first(cx_, constructor, parts[0], spread.args);
    }

    // Without `__setstate__`, the state is a dict of attributes, or a pair of that and a dict of slots.
    Status build_state() {
        const Ref<> state = TRY(take());
        const Value target = TRY(top());
        const Ref<> method = TRY(find_attribute(cx_, target, "__setstate__"_name));
        if (!method.empty()) {
            TRY(call(cx_, method, state));
            return ok;
        }
        const bool is_pair = is<Tuple>(state) && state.as<Tuple>().size == 2;
        if (!is_pair) return fill_dict(target, state);
        TRY(fill_dict(target, state.as<Tuple>()[0]));
        return fill_slots(target, state.as<Tuple>()[1]);
    }
    Status fill_dict(Value target, Value state) {
        if (state.is_none()) return ok;
        if (!is<Dict>(state)) return raise<UnpicklingError>(cx_, "state is not a dictionary");
        const Ref<> own = TRY(get_attribute(cx_, target, "__dict__"_name));
        for (Size position = 0; const Dict::Entry* entry = state.as<Dict>().next(position);) {
            const Ref<> value = entry->value;
            const Ref<> key = TRY(interned_key(entry->key));
            TRY(py::set_item(cx_, own, key, value));
        }
        return ok;
    }
    Status fill_slots(Value target, Value state) {
        if (state.is_none()) return ok;
        if (!is<Dict>(state)) return raise<UnpicklingError>(cx_, "slot state is not a dictionary");
        for (Size position = 0; const Dict::Entry* entry = state.as<Dict>().next(position);) {
            const Ref<> value = entry->value;
            const Ref<> key = TRY(interned_key(entry->key));
            const auto name = TRY(attribute_name(cx_, key));
            TRY(set_attribute(cx_, target, *name, value));
        }
        return ok;
    }
    New<> interned_key(Value key) {
        if (!is_exactly<Str>(key)) return key;
        return Ref<>(TRY(intern(cx_, key.as<Str>())));
    }

    New<> read_text_persistent() {
        const std::string_view line = TRY(input_.take_line());
        const Ref<Str> id = TRY(decode_latin1(cx_, line));
        if (!id->ascii) return raise<UnpicklingError>(cx_, "persistent IDs in protocol 0 must be ASCII strings");
        return load_persistent(id);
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
    Ref<> module = module_name;
    Ref<> name = global_name;
    if (self.protocol < 3 && self.fixes_imports)
        TRY(translate_name(cx, "NAME_MAPPING", "IMPORT_MAPPING", module, name));
    module = TRY(import_module(cx, lossless_utf8(module.as<Str>())));
    if (self.protocol >= 4) return find_dotted(cx, module, name.as<Str>());
    Ref<> found = TRY(find_attribute(cx, module, name.as<Str>()));
    if (found.empty()) return raise<AttributeError>(cx, "Can't get attribute {} on {}", Repr{name}, Repr{module});
    return found;
}

Status check_readable(Context& cx, Value file) {
    for (Str* name : {&"read"_name, &"readline"_name}) {
        const Ref<> method = TRY(find_attribute(cx, file, *name));
        if (method.empty()) return raise<TypeError>(cx, "file must have 'read' and 'readline' attributes");
    }
    return ok;
}

// An empty file is for `loads`.
Status initialize(Context& cx, Unpickler& self, Value file, bool fixes_imports, Str& encoding, Str& errors,
                  Value buffers) {
    if (!file.empty()) TRY(check_readable(cx, file));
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

New<> load(Context& cx, Unpickler& self) {
    if (self.memo.empty())
        return raise<UnpicklingError>(cx, "Unpickler.__init__() was not called by {}.__init__()", *self.type);
    return Reader(cx, self, {}).load();
}

void define_unpickler(TypeBuilder& type) {
    type.flags(Type::subclassable | Type::has_dict);
    type.blank_constructor<Unpickler>();
    type.method("__init__(file, *, fix_imports=True, encoding='ASCII', errors='strict', buffers=None)", initialize);
    type.method("find_class(module_name, global_name, /)", find_class);
    type.method("load()", load);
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
