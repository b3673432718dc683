// `_pickle`: reading. A pickle is a program for a stack machine, and `Reader` is that machine.
#include "eval/object/bytes/memory_view.hpp"
#include "eval/object/classes/descriptors.hpp"
#include "eval/object/codecs/codecs.hpp"
#include "eval/object/core/attributes.hpp"
#include "eval/object/numbers/float_text.hpp"
#include "eval/object/tables/set.hpp"
#include "modules/pickle/input.hpp"
#include "modules/pickle/memos.hpp"

namespace skerry::py::pickle {
namespace {

struct Unpickler : Object {
    void visit(Visitor& visit) {
        visit(file, buffers, encoding, errors);
        memo.visit(visit);
    }

    Ref<> file;  // empty for `loads`, and until `__init__`
    ReaderMemo memo;
    Ref<> buffers;  // an iterator, or empty
    Ref<Str> encoding;
    Ref<Str> errors;
    int protocol = 0;
    bool fixes_imports = true;
};

// Whether its attributes are not yet in a dict, and `__dict__` would only put them in one.
bool has_plain_shape(Context& cx, Value instance) {
    const Type& type = type_of(instance);
    if (type.native != &type_for<Object> || !type.has(Type::has_dict)) return false;
    if (instance.object().shape == dict_shape) return false;
    const auto getter = type.slots.get_attribute;
    if (getter != generic_get_attribute && getter != get_attribute_or_hook) return false;
    const NativeProperty* const property = cast<NativeProperty>(type.lookup(cx, "__dict__"_name));
    return property != nullptr && property->name->equals("__dict__"_name);
}

// One call of `load`. A mark is a height of the stack. Nothing may be taken from below the last mark, the fence,
// until an opcode takes all that lies above it, and the mark with that.
class Reader {
public:
    Reader(Context& cx, Unpickler& unpickler, std::string_view contents)
        : cx_(cx), unpickler_(unpickler), input_(cx, unpickler.file, contents) {}

    New<> load() {
        unpickler_.protocol = 0;
        TRY(stack_.reserve(cx_, first_stack_capacity));
        while (true) {
            Result<Size> opcode = input_.take_number(1);
            if (opcode.failed() && catch_error<UnpicklingError>(cx_)) return raise<EOFError>(cx_, "Ran out of input");
            const auto code = static_cast<Opcode>(TRY(opcode));
            if (code == stop) break;
            TRY(step(code));
            TRY(check_interrupts(cx_));
        }
        TRY(input_.settle());
        return take();
    }

private:
    static constexpr Size first_stack_capacity = 64;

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
    // Pushes what was made, unless that failed.
    SKERRY_INLINE Status push(New<> made) {
        Ref<> value = TRY(made);
        TRY(stack_.make_room(cx_, 1));
        stack_.push_reserved(std::move(value));
        return ok;
    }
    // These two give the height at which some items start. They stay on the stack.
    Result<Size> start_of_last(Size count) {
        if (stack_.size() - count < fence()) return underflow();
        return stack_.size() - count;
    }
    Result<Size> take_mark() {
        if (marks_.empty()) return raise<UnpicklingError>(cx_, "could not find MARK");
        return marks_.pop();
    }
    void drop_from(Size start) {
        while (stack_.size() > start) stack_.pop();
    }
    New<Tuple> take_from(Size start) {
        const Size count = stack_.size() - start;
        if (count == 0) return empty_tuple();
        Ref<Tuple> items = TRY(fill_tuple<true>(cx_, stack_.data() + start, count));
        stack_.set_size(start);
        return items;
    }
    New<Tuple> take_last(Size count) { return take_from(TRY(start_of_last(count))); }
    New<Tuple> take_marked() { return take_from(TRY(take_mark())); }
    SKERRY_INLINE Result<std::string_view> take_sized(int width, bool is_signed = false) {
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
    SKERRY_INLINE Result<Value> take_unsigned(int width) {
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

    // The opcodes that most of a pickle is made of. They are apart from the rest so that the loop stays small.
    SKERRY_INLINE Status step(Opcode code) {
        switch (code) {
            case none_value: return push(none);
            case new_true: return push(true_value);
            case new_false: return push(false_value);
            case int1: return push(TRY(take_unsigned(1)));
            case int2: return push(TRY(take_unsigned(2)));
            case int4: return push(Value::small(TRY(take_int32())));
            case float8: return push(read_float());
            case unicode1: return push(make_str(cx_, TRY(take_sized(1))));
            case tuple0: return push(empty_tuple());
            case tuple1:
            case tuple2:
            case tuple3: return push(take_last(code - tuple1 + 1));
            case empty_list: return push(make<List>(cx_));
            case empty_dict: return push(make<Dict>(cx_));
            case mark: return marks_.push(cx_, stack_.size());
            case append: return append_all(TRY(start_of_last(1)));
            case appends: return append_all(TRY(take_mark()));
            case set_item: return set_all(TRY(start_of_last(2)));
            case set_items: return set_all(TRY(take_mark()));
            case get1: return push(recall(TRY(take_unsigned(1))));
            case get4: return push(recall(TRY(take_unsigned(4))));
            case put1: return remember(TRY(take_unsigned(1)));
            case put4: return remember(TRY(take_unsigned(4)));
            case memoize: return remember(Value::small(unpickler_.memo.size()));
            default: return take_rarer_step(code);
        }
    }

    [[gnu::noinline]] Status take_rarer_step(Opcode code) {
        switch (code) {
            case add_items: return add_all(*TRY(take_marked()));
            case pop: return drop_top();
            case pop_mark: drop_from(TRY(take_mark())); return ok;
            case text_put: return remember_by_text();
            case build: return build_state();
            case protocol: return read_protocol();
            case frame: return read_frame();
            default: return push(make_value(code));
        }
    }

    // For the remaining opcodes, which all push something.
    New<> make_value(Opcode code) {
        switch (code) {
            case text_int:
            case text_long: return read_text_int(code);
            case long1: return int_from_bytes(cx_, TRY(take_sized(1)), true, true);
            case long4: return int_from_bytes(cx_, TRY(take_sized(4, true)), true, true);
            case text_float: return float_from_text(cx_, TRY(take_line_as_bytes()));
            case bytes1: return make_bytes(cx_, TRY(take_sized(1)));
            case bytes4: return make_bytes(cx_, TRY(take_sized(4)));
            case bytes8: return make_bytes(cx_, TRY(take_sized(8)));
            case byte_array8: return make_byte_array(cx_, TRY(take_sized(8)));
            case unicode4: return make_str(cx_, TRY(take_sized(4)));
            case unicode8: return make_str(cx_, TRY(take_sized(8)));
            case text_unicode: return decode_bytes(cx_, TRY(input_.take_line()), "raw-unicode-escape");
            case string1: return old_string(TRY(take_sized(1)));
            case string4: return old_string(TRY(take_sized(4, true)));
            case text_string: return read_quoted();
            case next_buffer: return read_buffer();
            case read_only_buffer: return make_read_only();
            case tuple: return take_marked();
            case list: return list_from(cx_, TRY(take_marked())->values());
            case dict: return build_dict();
            case empty_set: return make<Set>(cx_);
            case frozen_set: return to_frozen_set(cx_, TRY(take_marked()));
            case dup: return TRY(top());
            case text_get: return recall(TRY(take_decimal()));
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
            case persistent: return load_persistent(TRY(take()));
            case text_persistent: return read_text_persistent();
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
        TRY(store_pairs(made, TRY(take_mark())));
        return made;
    }

    Status store_pairs(Value target, Size start) {
        const Size count = stack_.size() - start;
        if (count % 2 != 0) return raise<UnpicklingError>(cx_, "odd number of items for SETITEMS");
        Dict* const table = is_exactly<Dict>(target) ? &target.as<Dict>() : nullptr;
        if (table != nullptr) TRY(table->reserve(cx_, table->size + count / 2));
        for (Size index = start; index < stack_.size(); index += 2) {
            const Value key = stack_[index];
            const Value value = stack_[index + 1];
            TRY(table != nullptr ? table->set(cx_, key, value) : py::set_item(cx_, target, key, value));
        }
        drop_from(start);
        return ok;
    }

    // These fill the container that lies below the items.
    Result<Value> container_below(Size start) {
        if (start <= fence()) return underflow();
        return Value(stack_[start - 1]);
    }
    Status set_all(Size start) { return store_pairs(TRY(container_below(start)), start); }
    Status add_all(Tuple& items) {
        const Value target = TRY(top());
        if (is<Set>(target)) return target.as<Set>().update(cx_, items);
        for (const Value item : items) TRY(call_method(cx_, target, "add"_name, item));
        return ok;
    }
    Status append_all(Size start) {
        const Value target = TRY(container_below(start));
        if (!is_exactly<List>(target)) return append_by_methods(target, *TRY(take_from(start)));
        Vector<Ref<>>& items = target.as<List>().items;
        TRY(items.make_room(cx_, stack_.size() - start));
        for (Size index = start; index < stack_.size(); ++index) items.push_reserved(std::move(stack_[index]));
        stack_.set_size(start);
        return ok;
    }
    Status append_by_methods(Value target, Tuple& items) {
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

    SKERRY_INLINE New<> recall(Value index) {
        Ref<> found = TRY(unpickler_.memo.find(cx_, index));
        if (found.empty()) return raise<UnpicklingError>(cx_, "Memo value not found at index {}", Repr{index});
        return found;
    }
    SKERRY_INLINE Status remember(Value index) { return unpickler_.memo.set(cx_, index, TRY(top())); }
    Status remember_by_text() {
        const Ref<> index = TRY(take_decimal());
        TRY(top());
        if (int_sign(index) < 0) return raise<ValueError>(cx_, "negative PUT argument");
        return remember(index);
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
        const Ref<> arguments = TRY(take());
        const Ref<> function = TRY(take());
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
        Ref<> own;  // asking for the dict would cost the instance its shape, and slow every later use of it
        for (Size position = 0; const Dict::Entry* entry = state.as<Dict>().next(position);) {
            const Ref<> value = entry->value;
            const Ref<> key = TRY(interned_key(entry->key));
            if (own.empty() && is_exactly<Str>(key) && has_plain_shape(cx_, target)) {
                TRY(set_own_attribute(cx_, target.object(), key.as<Str>(), value));
                continue;
            }
            if (own.empty()) own = TRY(get_attribute(cx_, target, "__dict__"_name));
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
    module = TRY(import_named(cx, module.as<Str>()));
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
    self.memo.clear();
    return ok;
}

template <bool from_file>
New<> load_once(Context& cx, Value source, bool fixes_imports, Str& encoding, Str& errors, Value buffers) {
    const Buffer contents = from_file ? Buffer() : TRY(Buffer::of(cx, source));
    const Ref<Unpickler> unpickler = TRY(make<Unpickler>(cx));
    TRY(initialize(cx, *unpickler, from_file ? source : Value(), fixes_imports, encoding, errors, buffers));
    return Reader(cx, *unpickler, contents.view()).load();
}

New<> load(Context& cx, Unpickler& self) {
    if (self.file.empty())
        return raise<UnpicklingError>(cx, "Unpickler.__init__() was not called by {}.__init__()", *self.type);
    return Reader(cx, self, {}).load();
}

void define_unpickler(TypeBuilder& type) {
    type.flags(Type::subclassable | Type::has_dict);
    type.blank_constructor<Unpickler>();
    type.method("__init__(file, *, fix_imports=True, encoding='ASCII', errors='strict', buffers=None)", initialize);
    type.method("find_class(module_name, global_name, /)", find_class);
    type.method("load()", load);
    type.property("memo", MemoProxy<Unpickler>::get, MemoProxy<Unpickler>::set);
}

void define_module(ModuleBuilder& module) {
    module.add_type<Unpickler>();
    module.function("load(file, *, fix_imports=True, encoding='ASCII', errors='strict', buffers=None)",
                    load_once<true>);
    module.function("loads(data, /, *, fix_imports=True, encoding='ASCII', errors='strict', buffers=None)",
                    load_once<false>);
}

const BuiltinType<Unpickler> unpickler_type{"_pickle.Unpickler", define_unpickler};
const BuiltinType<MemoProxy<Unpickler>> memo_type{"_pickle.UnpicklerMemoProxy", MemoProxy<Unpickler>::define};
const BuiltinModule pickle_module{"_pickle", define_module};

}  // namespace
}  // namespace skerry::py::pickle
