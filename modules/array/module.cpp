// `array`: the methods of array.array, its iterator, and the reading of its pickles.
#include <algorithm>

#include "eval/object/protocols/iterators.hpp"
#include "eval/object/sequences/sequences.hpp"
#include "modules/array/array.hpp"

namespace skerry::py::arrays {
namespace {

struct ArrayIterator;

Status insert(Context& cx, Array& self, Size index, Value value) {
    const Array::Item item = TRY(self.convert(cx, value));
    const Size place = insertion_point(index, self.size());
    return self.replace(cx, place, place, {item.bytes, item.bytes + self.item_size});
}

Status append(Context& cx, Array& self, Value value) { return insert(cx, self, INT64_MAX, value); }

// The buffer is let go before this returns, so that an array can be extended by itself.
New<Bytes> copy_buffer(Context& cx, Value source) {
    const Buffer contents = TRY(Buffer::of(cx, source));
    return make_bytes(cx, contents.view());
}

Status append_bytes(Context& cx, Array& self, Value source) {
    const Ref<Bytes> copy = TRY(copy_buffer(cx, source));
    if (copy->size % self.item_size != 0) return raise<ValueError>(cx, "bytes length not a multiple of item size");
    return self.replace(cx, self.size(), self.size(), copy->view());
}

Status append_each(Context& cx, Array& self, Value items) {
    return for_each(cx, items, [&](const Ref<>& item) { return append(cx, self, item); });
}

Status extend(Context& cx, Array& self, Value items) {
    if (!is<Array>(items)) return append_each(cx, self, items);
    if (*items.as<Array>().code != *self.code) return raise<TypeError>(cx, "can only extend with array of same kind");
    return append_bytes(cx, self, items);
}

Status fill_new_array(Context& cx, Array& self, Value source) {
    const bool is_text = is<Str>(source) || (is<Array>(source) && source.as<Array>().is_text());
    if (is_text && !self.is_text()) {
        return raise<TypeError>(cx, "cannot use a {} to initialize an array with typecode '{}'",
                                is<Str>(source) ? "str" : "unicode array", std::string_view(self.code));
    }
    if (is<Bytes>(source) || is<ByteArray>(source)) return append_bytes(cx, self, source);
    return append_each(cx, self, source);
}

New<> create(Context& cx, Type& type, const Args& args) {
    // A subclass's own `__init__` may take keywords.
    if (type.init_function == type_for<Array>.init_function)
        TRY(refuse_keywords(cx, args, *type_for<Array>.display_name));
    if (args.count < 1 || args.count > 2)
        return raise<TypeError>(cx, "array() takes 1 or 2 arguments ({} given)", args.count);
    const Str* code = cast<Str>(args.values[0]);
    if (code == nullptr || code->length != 1) {
        return raise<TypeError>(cx, "array() argument 1 must be a unicode character, not {}",
                                type_name(args.values[0]));
    }
    if (!code->ascii || type_codes.find(code->latin1()) == std::string_view::npos)
        return raise<ValueError>(cx, "bad typecode (must be b, B, u, h, H, i, I, l, L, q, Q, f or d)");
    Ref<Array> made = TRY(make_array(cx, type, code->latin1()[0]));
    if (args.count == 2) TRY(fill_new_array(cx, *made, args.values[1]));
    return made;
}

New<List> items_of(Context& cx, Array& self) {
    Ref<List> items = TRY(make<List>(cx));
    TRY(items->items.reserve(cx, self.size()));
    for (Size index = 0; index < self.size(); ++index) {
        Ref<> item = TRY(self.get(cx, index));
        items->items.push_reserved(std::move(item));
    }
    return items;
}

// -1 if it is not there.
Result<Size> find(Context& cx, Array& self, Value wanted, Size start = 0, Size stop = INT64_MAX) {
    if (start < 0) start = larger(start + self.size(), 0);
    if (stop < 0) stop += self.size();
    for (Size index = start; index < smaller(stop, self.size()); ++index) {
        const Ref<> item = TRY(self.get(cx, index));
        if (TRY(same_or_equal(cx, item, wanted))) return index;
    }
    return Size{-1};
}

Result<bool> has_item(Context& cx, Array& self, Value wanted) {
    const Size index = TRY(find(cx, self, wanted));
    return index >= 0;
}

Result<Size> index_of(Context& cx, Array& self, Value wanted, Bounded start, Bounded stop) {
    const Size index = TRY(find(cx, self, wanted, start.value, stop.value));
    if (index < 0) return raise<ValueError>(cx, "array.index(x): x not in array");
    return index;
}

Result<Size> count_of(Context& cx, Array& self, Value wanted) {
    const Ref<List> items = TRY(items_of(cx, self));
    return count_item(cx, items->items, wanted);
}

New<> pop(Context& cx, Array& self, Size given) {
    if (self.size() == 0) return raise<IndexError>(cx, "pop from empty array");
    const Size index = TRY(fit_index(cx, given, self.size(), "pop index"));
    Ref<> item = TRY(self.get(cx, index));
    TRY(self.replace(cx, index, index + 1, {}));
    return item;
}

Status remove(Context& cx, Array& self, Value wanted) {
    const Size index = TRY(find(cx, self, wanted));
    if (index < 0) return raise<ValueError>(cx, "array.remove(x): x not in array");
    if (index >= self.size()) return ok;  // the comparison has shortened the array
    return self.replace(cx, index, index + 1, {});
}

void swap_bytes(Context& /*cx*/, Array& self) {
    for (Size index = 0; index < self.size(); ++index) std::reverse(self.at(index), self.at(index + 1));
}

// Reversing all the bytes reverses those of each item too, so they are then put back.
void reverse_items(Context& cx, Array& self) {
    std::reverse(self.at(0), self.at(self.size()));
    swap_bytes(cx, self);
}

// Adds all or nothing.
Status from_list(Context& cx, Array& self, List& items) {
    const Ref<Array> converted = TRY(array_like(cx, self, {}));
    const Size size = items.size();
    TRY(append_each(cx, *converted, items));
    if (items.size() != size) return raise<RuntimeError>(cx, "list changed size during iteration");
    return append_bytes(cx, self, converted);
}

Status from_file(Context& cx, Array& self, Value file, Size count) {
    if (count < 0) return raise<ValueError>(cx, "negative count");
    const Size size = TRY(repeated_size(cx, self.item_size, count));
    const Ref<> wanted = TRY(make_int(cx, size));
    const Ref<> bytes = TRY(call_method(cx, file, "read"_name, wanted));
    if (!is<Bytes>(bytes)) return raise<TypeError>(cx, "read() didn't return bytes");
    TRY(append_bytes(cx, self, bytes));
    if (bytes.as<Bytes>().size != size) return raise<EOFError>(cx, "read() didn't return enough bytes");
    return ok;
}

New<Bytes> copy_bytes(Context& cx, Array& self) { return make_bytes(cx, self.bytes->view()); }

Status to_file(Context& cx, Array& self, Value file) {
    const Ref<Bytes> bytes = TRY(copy_bytes(cx, self));
    TRY(call_method(cx, file, "write"_name, bytes));
    return ok;
}

Status require_text(Context& cx, const Array& self, const char* method) {
    if (!self.is_text()) return raise<ValueError>(cx, "{}() may only be called on unicode type arrays", method);
    return ok;
}

Status from_text(Context& cx, Array& self, Str& text) {
    TRY(require_text(cx, self, "fromunicode"));
    return append_each(cx, self, text);
}

New<> to_text(Context& cx, Array& self) {
    TRY(require_text(cx, self, "tounicode"));
    const Ref<List> characters = TRY(items_of(cx, self));
    return concat_strs(cx, characters->items.values());
}

New<Array> copy(Context& cx, const Array& self) { return array_like(cx, self, self.bytes->view()); }

New<> repeat_in_place(Context& cx, Array& self, Size times) {
    const Ref<> repeated = TRY(type_for<ByteArray>.slots.repeat(cx, self.bytes, times));
    TRY(self.replace(cx, 0, self.size(), repeated.as<ByteArray>().view()));
    return self;
}

New<> repeat(Context& cx, Array& self, Size times) {
    const Ref<Array> product = TRY(copy(cx, self));
    return repeat_in_place(cx, *product, times);
}

New<> concat(Context& cx, Array& self, Value other) {
    if (!is<Array>(other)) return raise<TypeError>(cx, "can only append array (not \"{}\") to array", type_name(other));
    Ref<Array> sum = TRY(copy(cx, self));
    TRY(extend(cx, *sum, other));
    return sum;
}

New<> concat_in_place(Context& cx, Array& self, Value other) {
    if (!is<Array>(other))
        return raise<TypeError>(cx, "can only extend array with array (not \"{}\")", type_name(other));
    TRY(extend(cx, self, other));
    return self;
}

New<> compare_arrays(Context& cx, Array& self, Value given, CompareOp op) {
    const Array* other = cast<Array>(given);
    if (other == nullptr) return not_implemented;
    for (Size index = 0; index < self.size() && index < other->size(); ++index) {
        const Ref<> left = TRY(self.get(cx, index));
        const Ref<> right = TRY(other->get(cx, index));
        if (!TRY(same_or_equal(cx, left, right))) return compare(cx, left, right, op);
    }
    return Value::boolean(holds(op, self.size(), other->size()));
}

New<Str> represent(Context& cx, Array& self) {
    if (self.size() == 0) return format_str(cx, "{}('{}')", *self.type->name, self.code);
    const Ref<> contents = TRY(self.is_text() ? to_text(cx, self) : items_of(cx, self));
    return format_str(cx, "{}('{}', {})", *self.type->name, self.code, Repr{contents});
}

Status export_buffer(Context& /*cx*/, Array& self, BufferInfo& info) {
    info = {.data = self.at(0),
            .size = self.bytes->size,
            .read_only = false,
            .contiguous = true,
            .item_size = self.item_size,
            .format = self.is_text() ? "w" : self.code};
    ++self.bytes->exports;
    return ok;
}

New<> buffer_info(Context& cx, Array& self) {
    return pack(cx, reinterpret_cast<std::uintptr_t>(self.at(0)), self.size());
}

// CPython's pickles give the machine format of their items as a number: an index into the first of these, and on into
// the second. Each format has a little-endian form and then a big-endian one, but for the two kinds of byte.
constexpr std::string_view number_formats = "BbHHhhIIiiQQqqffdd";
constexpr const char* text_formats[] = {"utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"};
constexpr int first_text_format = number_formats.size();
constexpr int format_count = first_text_format + std::size(text_formats);

// A str, or an array.
New<> read_machine_format(Context& cx, int format, Bytes& items) {
    if (format >= first_text_format) {
        const Ref<Str> encoding = TRY(make_str(cx, text_formats[format - first_text_format]));
        return call_method(cx, items, "decode"_name, encoding, "surrogatepass"_name);
    }
    Ref<Array> stored = TRY(make_array(cx, type_for<Array>, number_formats[format]));
    TRY(append_bytes(cx, *stored, items));
    const bool is_big_endian = format % 2 != 0;
    if (is_big_endian) swap_bytes(cx, *stored);
    return stored;
}

// What CPython's pickles of arrays call.
New<> reconstruct(Context& cx, Type& type, Str& code, int format, Bytes& items) {
    if (!type.is_subtype_of(type_for<Array>)) return raise<TypeError>(cx, "{} is not a subtype of array.array", type);
    if (format < 0 || format >= format_count)
        return raise<ValueError>(cx, "third argument must be a valid machine format code.");
    const Ref<> source = TRY(read_machine_format(cx, format, items));
    const Value arguments[] = {code, source};
    return create(cx, type, {arguments, 2});
}

// Of an array's own bytes, which are little-endian.
int machine_format_of(const Array& self) {
    if (self.is_text()) return first_text_format + 2;
    char code = self.code[0];
    if (code == 'l') code = 'q';
    if (code == 'L') code = 'Q';
    return static_cast<int>(number_formats.find(code));
}

New<> reduce(Context& cx, Array& self, int protocol) {
    constexpr int first_with_bytes = 3;
    const Ref<> attributes = TRY(find_attribute(cx, self, "__dict__"_name));
    if (protocol < first_with_bytes) return pack(cx, self.type, pack(cx, self.code, items_of(cx, self)), attributes);
    const Ref<> maker = TRY(import_attribute(cx, "array", "_array_reconstructor"));
    const Ref<Bytes> items = TRY(make_bytes(cx, self.bytes->view()));
    return pack(cx, maker, pack(cx, self.type, self.code, machine_format_of(self), items), attributes);
}

void define_slots(TypeBuilder& type) {
    type.slots.length = [](Context&, Value self) -> Result<Size> { return self.as<Array>().size(); };
    type.slots.get_item = slot<subscript>;
    type.slots.set_item = slot<assign>;
    type.slots.contains = slot<has_item>;
    type.slots.iterate = [](Context& cx, Value self) { return make_index_iterator(cx, type_for<ArrayIterator>, self); };
    type.slots.hash = unhashable;
    type.slots.compare = slot<compare_arrays>;
    type.slots.repr = slot<represent>;
    type.slots.concat = slot<concat>;
    type.slots.concat_in_place = slot<concat_in_place>;
    type.slots.repeat_in_place = slot<repeat_in_place>;
    type.slots.repeat = slot<repeat>;
    type.slots.get_buffer = slot<export_buffer>;
    type.slots.release_buffer = [](Value self) { --self.as<Array>().bytes->exports; };
}

void define_array(TypeBuilder& type) {
    define_slots(type);
    type.flags(Type::subclassable | Type::weakly_referenceable | Type::matches_sequence);
    type.constructor("(*args, **kwargs)", create);
    type.field("itemsize", &Array::item_size);
    type.property("typecode", [](Context&, Array& self) { return std::string_view(self.code); });
    type.method("append(v, /)", append);
    type.method("extend(bb, /)", extend);
    type.method("insert(i, v, /)", insert);
    type.method("pop(i=-1, /)", pop);
    type.method("remove(v, /)", remove);
    type.method("index(v, start=0, stop=sys.maxsize, /)", index_of);
    type.method("count(v, /)", count_of);
    type.method("byteswap()", swap_bytes);
    type.method("reverse()", reverse_items);
    type.method("buffer_info()", buffer_info);
    type.method("frombytes(buffer, /)", append_bytes);
    type.method("fromlist(list, /)", from_list);
    type.method("fromfile(f, n, /)", from_file);
    type.method("fromunicode(ustr, /)", from_text);
    type.method("tobytes()", copy_bytes);
    type.method("tolist()", items_of);
    type.method("tounicode()", to_text);
    type.method("tofile(f, /)", to_file);
    for (const char* name : {"__copy__(*args)", "__deepcopy__(*args)"})
        type.method(name, [](Context& cx, Array& self, Values) { return copy(cx, self); });
    type.method("__reduce_ex__(protocol, /)", reduce);
}

New<> next(Context& cx, IndexIterator& self) {
    const Array* array = cast<Array>(self.sequence);
    if (array == nullptr || self.index >= array->size()) return self.finish();
    const Size index = self.index;
    ++self.index;
    return array->get(cx, index);
}

void define_iterator(TypeBuilder& type) { define_index_iterator(type, slot<next>); }

Status register_as_sequence(Context& cx, Module& /*module*/) {
    const Ref<> abstract = TRY(import_attribute(cx, "_collections_abc", "MutableSequence"));
    TRY(call_method(cx, abstract, "register"_name, type_for<Array>));
    return ok;
}

void define_module(ModuleBuilder& module) {
    module.add_type<Array>();
    module.alias("ArrayType", "array");
    module.constant("typecodes", type_codes);
    module.function("_array_reconstructor(arraytype, typecode, mformat_code, items, /)", reconstruct);
    module.on_import(register_as_sequence);
}

const BuiltinType<Array> array_type{"array.array", define_array};
const BuiltinType<ArrayIterator, IndexIterator> iterator_type{"array.arrayiterator", define_iterator};
const BuiltinModule array_module{"array", define_module};

}  // namespace
}  // namespace skerry::py::arrays
