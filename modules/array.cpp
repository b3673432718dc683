// `array`: a growable run of C scalars.
#include <algorithm>

#include "eval/object/bytes/byte_array.hpp"
#include "eval/object/bytes/memory_loans.hpp"
#include "eval/object/numbers/scalar.hpp"
#include "eval/object/protocols/iterators.hpp"
#include "eval/object/sequences/sequences.hpp"
#include "eval/syntax/unicode.hpp"

namespace skerry::py {
namespace {

constexpr std::string_view type_codes = "bBuhHiIlLqQfd";

struct Array : Object {
    [[nodiscard]] Size size() const { return bytes->size / item_size; }
    [[nodiscard]] char* at(Size index) const { return bytes->data + index * item_size; }

    // An item that has been converted, but not yet stored: converting may run Python code.
    struct Item {
        char bytes[8];
    };
    Result<Item> convert(Context& cx, Value value) const {
        Item item{};
        if (*code != 'u') return TRY(store_scalar(cx, *code, item.bytes, value)), item;
        if (!is<Str>(value) || value.as<Str>().length != 1)
            return raise<TypeError>(cx, "array item must be unicode character");
        const char32_t character = value.as<Str>()[0];
        std::memcpy(item.bytes, &character, sizeof character);
        return item;
    }
    New<> get(Context& cx, Size index) const {
        if (*code != 'u') return load_scalar(cx, *code, at(index));
        char32_t character = 0;
        std::memcpy(&character, at(index), sizeof character);
        if (character > unicode::largest)
            return raise<ValueError>(cx, "character U+{:x} is not in range [U+0000; U+10ffff]", character);
        return make_character(cx, character);
    }
    Status replace(Context& cx, Size start, Size stop, std::string_view contents) const {
        if (bytes->exports > 0) take_back_loan(cx, *this);
        if (bytes->exports > 0 && static_cast<Size>(contents.size()) != (stop - start) * item_size)
            return raise<BufferError>(cx, "cannot resize an array that is exporting buffers");
        return bytes->replace(cx, start * item_size, stop * item_size, contents);
    }

    Ref<ByteArray> bytes;
    Size item_size = 1;
    char code[2] = {};
};

struct ArrayIterator;

New<Array> make_array(Context& cx, Type& type, char code, std::string_view contents = {}) {
    Ref<Array> made = TRY(make_as<Array>(cx, type));
    made->bytes = Ref<ByteArray>::from(TRY(make_byte_array(cx, contents)));
    made->item_size = code == 'u' ? 4 : scalar_size(code);
    *made->code = code;
    return made;
}

New<Array> array_like(Context& cx, const Array& model, std::string_view contents) {
    return make_array(cx, type_for<Array>, *model.code, contents);
}

Status insert(Context& cx, Array& self, Size index, Value value) {
    const Array::Item item = TRY(self.convert(cx, value));
    index = std::clamp<Size>(index < 0 ? index + self.size() : index, 0, self.size());
    return self.replace(cx, index, index, {item.bytes, item.bytes + self.item_size});
}

Status append(Context& cx, Array& self, Value value) { return insert(cx, self, INT64_MAX, value); }

Status append_bytes(Context& cx, Array& self, Value source) {
    const Ref<Bytes> copy = TRY(make_bytes(cx, TRY(Buffer::of(cx, source)).view()));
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

New<> create(Context& cx, Type& type, const Args& args) {
    if (type.init_function == type_for<Array>.init_function)
        TRY(refuse_keywords(cx, args, *type_for<Array>.display_name));
    if (args.count < 1 || args.count > 2)
        return raise<TypeError>(cx, "array() takes 1 or 2 arguments ({} given)", args.count);
    const Str* code = cast<Str>(args.values[0]);
    if (code == nullptr || code->length != 1)
        return raise<TypeError>(cx, "array() argument 1 must be a unicode character, not {}",
                                type_name(args.values[0]));
    if (!code->ascii || type_codes.find(code->latin1()) == std::string_view::npos)
        return raise<ValueError>(cx, "bad typecode (must be b, B, u, h, H, i, I, l, L, q, Q, f or d)");
    Ref<Array> made = TRY(make_array(cx, type, code->latin1()[0]));
    if (args.count == 1) return made;
    const Value source = args.values[1];
    if (*made->code != 'u' && (is<Str>(source) || (is<Array>(source) && *source.as<Array>().code == 'u'))) {
        return raise<TypeError>(cx, "cannot use a {} to initialize an array with typecode '{}'",
                                is<Str>(source) ? "str" : "unicode array", *code);
    }
    TRY(is<Bytes>(source) || is<ByteArray>(source) ? append_bytes(cx, *made, source) : append_each(cx, *made, source));
    return made;
}

New<> get_item(Context& cx, Array& self, Value key) {
    if (has_index(key)) {
        const Size index = TRY(to_subscript(cx, key));
        return self.get(cx, TRY(fit_index(cx, index, self.size(), "array index")));
    }
    if (!is<Slice>(key)) return raise<TypeError>(cx, "array indices must be integers");
    SliceBounds bounds = TRY(key.as<Slice>().bounds(cx));
    const Size count = bounds.fit(self.size());
    Ref<Array> part = TRY(array_like(cx, self, {}));
    TRY(part->bytes->resize(cx, count * self.item_size));
    for (Size index = 0; index < count; ++index)
        std::memcpy(part->at(index), self.at(bounds.start + index * bounds.step), self.item_size);
    return part;
}

Status delete_spaced(Context& cx, Array& self, SliceBounds bounds, Size count) {
    if (count == 0) return ok;
    if (self.bytes->exports > 0) take_back_loan(cx, self);
    if (self.bytes->exports > 0) return self.replace(cx, 0, 1, {});
    const Size first = smaller(bounds.start, bounds.start + (count - 1) * bounds.step), step = std::abs(bounds.step);
    Size kept = first;
    for (Size index = first; index < self.size(); ++index) {
        if ((index - first) % step != 0 || (index - first) / step >= count)
            std::memmove(self.at(kept++), self.at(index), self.item_size);
    }
    return self.replace(cx, kept, self.size(), {});
}

Status set_item(Context& cx, Array& self, Value key, Value value) {
    if (has_index(key)) {
        const Size given = TRY(to_subscript(cx, key));
        const Array::Item item = value.empty() ? Array::Item{} : TRY(self.convert(cx, value));
        const Size index = TRY(fit_index(cx, given, self.size(), "array assignment index"));
        return self.replace(cx, index, index + 1, {item.bytes, item.bytes + (value.empty() ? 0 : self.item_size)});
    }
    if (!is<Slice>(key)) return raise<TypeError>(cx, "array indices must be integers");
    SliceBounds bounds = TRY(key.as<Slice>().bounds(cx));
    const Size count = bounds.fit(self.size());
    if (!value.empty() && !is<Array>(value))
        return raise<TypeError>(cx, "can only assign array (not \"{}\") to array slice", type_name(value));
    if (!value.empty() && *value.as<Array>().code != *self.code)
        return raise<TypeError>(cx, "bad argument type for built-in operation");
    const Ref<Array> source = TRY(array_like(cx, self, value.empty() ? "" : value.as<Array>().bytes->view()));
    if (bounds.step == 1) return self.replace(cx, bounds.start, bounds.start + count, source->bytes->view());
    if (source->size() == 0) return delete_spaced(cx, self, bounds, count);
    if (source->size() != count)
        return raise<ValueError>(cx, "attempt to assign array of size {} to extended slice of size {}", source->size(),
                                 count);
    for (Size index = 0; index < count; ++index)
        std::memcpy(self.at(bounds.start + index * bounds.step), source->at(index), self.item_size);
    return ok;
}

New<List> items_of(Context& cx, Array& self) {
    Ref<List> items = TRY(make<List>(cx));
    TRY(items->items.reserve(cx, self.size()));
    for (Size index = 0; index < self.size(); ++index) TRY(items->append(cx, TRY(self.get(cx, index))));
    return items;
}

// -1 if it is not there.
Result<Size> find(Context& cx, Array& self, Value wanted, Size start = 0, Size stop = INT64_MAX) {
    if (stop < 0) stop += self.size();
    for (Size index = start < 0 ? larger(start + self.size(), 0) : start; index < smaller(stop, self.size()); ++index) {
        if (TRY(same_or_equal(cx, TRY(self.get(cx, index)), wanted))) return index;
    }
    return Size{-1};
}

Result<Size> index_of(Context& cx, Array& self, Value wanted, Bounded start, Bounded stop) {
    const Size index = TRY(find(cx, self, wanted, start.value, stop.value));
    return index >= 0 ? Result<Size>(index) : raise<ValueError>(cx, "array.index(x): x not in array");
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
    return index < self.size() ? self.replace(cx, index, index + 1, {}) : ok;
}

void swap_bytes(Context& /*cx*/, Array& self) {
    for (Size index = 0; index < self.size(); ++index) std::reverse(self.at(index), self.at(index + 1));
}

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
    const Ref<> bytes = TRY(call_method(cx, file, "read"_name, TRY(make_int(cx, size))));
    if (!is<Bytes>(bytes)) return raise<TypeError>(cx, "read() didn't return bytes");
    TRY(append_bytes(cx, self, bytes));
    return bytes.as<Bytes>().size == size ? ok : raise<EOFError>(cx, "read() didn't return enough bytes");
}

Status require_text(Context& cx, const Array& self, const char* method) {
    return *self.code == 'u' ? ok : raise<ValueError>(cx, "{}() may only be called on unicode type arrays", method);
}

New<> to_text(Context& cx, Array& self) {
    TRY(require_text(cx, self, "tounicode"));
    return concat_strs(cx, TRY(items_of(cx, self))->items.values());
}

New<> repeat_in_place(Context& cx, Array& self, Size times) {
    const Ref<> repeated = TRY(type_for<ByteArray>.slots.repeat(cx, self.bytes, times));
    TRY(self.replace(cx, 0, self.size(), repeated.as<ByteArray>().view()));
    return self;
}

New<> concat(Context& cx, Array& self, Value other) {
    if (!is<Array>(other)) return raise<TypeError>(cx, "can only append array (not \"{}\") to array", type_name(other));
    Ref<Array> sum = TRY(array_like(cx, self, self.bytes->view()));
    TRY(extend(cx, *sum, other));
    return sum;
}

New<> compare_arrays(Context& cx, Array& self, Value given, CompareOp op) {
    const Array* other = cast<Array>(given);
    if (other == nullptr) return not_implemented;
    for (Size index = 0; index < self.size() && index < other->size(); ++index) {
        const Ref<> left = TRY(self.get(cx, index)), right = TRY(other->get(cx, index));
        if (!TRY(same_or_equal(cx, left, right))) return compare(cx, left, right, op);
    }
    return Value::boolean(holds(op, self.size(), other->size()));
}

New<Str> represent(Context& cx, Array& self) {
    if (self.size() == 0) return format_str(cx, "{}('{}')", *self.type->name, self.code);
    return format_str(cx, "{}('{}', {})", *self.type->name, self.code,
                      Repr{TRY(*self.code == 'u' ? to_text(cx, self) : items_of(cx, self))});
}

// What CPython's pickles of arrays call. The formats are numbered as there: each has a little-endian form, then a big
// one.
New<> reconstruct(Context& cx, Type& type, Str& code, int format, Bytes& items) {
    if (!type.is_subtype_of(type_for<Array>)) return raise<TypeError>(cx, "{} is not a subtype of array.array", type);
    if (format < 0 || format > 21) return raise<ValueError>(cx, "third argument must be a valid machine format code.");
    Ref<> source;
    if (format >= 18) {
        const char* encodings[] = {"utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"};
        source =
            TRY(call_method(cx, items, "decode"_name, TRY(make_str(cx, encodings[format - 18])), "surrogatepass"_name));
    } else {
        const Ref<Array> stored = TRY(make_array(cx, type_for<Array>, "BbHHhhIIiiQQqqffdd"[format]));
        TRY(append_bytes(cx, *stored, items));
        if (format % 2 != 0) swap_bytes(cx, *stored);
        source = stored;
    }
    const Value arguments[] = {code, source};
    return create(cx, type, {arguments, 2});
}

void define_slots(TypeBuilder& type) {
    type.slots.length = [](Context&, Value self) -> Result<Size> { return self.as<Array>().size(); };
    type.slots.get_item = slot<get_item>;
    type.slots.set_item = slot<set_item>;
    type.slots.contains = [](Context& cx, Value self, Value item) -> Result<bool> {
        return TRY(find(cx, self.as<Array>(), item)) >= 0;
    };
    type.slots.iterate = [](Context& cx, Value self) { return make_index_iterator(cx, type_for<ArrayIterator>, self); };
    type.slots.hash = unhashable;
    type.slots.compare = slot<compare_arrays>;
    type.slots.repr = slot<represent>;
    type.slots.concat = slot<concat>;
    type.slots.concat_in_place = [](Context& cx, Value self, Value other) -> New<> {
        if (!is<Array>(other))
            return raise<TypeError>(cx, "can only extend array with array (not \"{}\")", type_name(other));
        return TRY(extend(cx, self.as<Array>(), other)), self;
    };
    type.slots.repeat_in_place = slot<repeat_in_place>;
    type.slots.repeat = [](Context& cx, Value self, Size times) -> New<> {
        return repeat_in_place(cx, *TRY(array_like(cx, self.as<Array>(), self.as<Array>().bytes->view())), times);
    };
    type.slots.get_buffer = [](Context&, Value value, BufferInfo& info) {
        auto& self = value.as<Array>();
        info = {self.at(0), self.bytes->size, false, true, self.item_size, *self.code == 'u' ? "w" : self.code};
        return ++self.bytes->exports, ok;
    };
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
    type.method("count(v, /)", [](Context& cx, Array& self, Value wanted) -> Result<Size> {
        return count_item(cx, TRY(items_of(cx, self))->items, wanted);
    });
    type.method("byteswap()", swap_bytes);
    type.method("reverse()", [](Context& cx, Array& self) {
        std::reverse(self.at(0), self.at(self.size()));
        swap_bytes(cx, self);
    });
    type.method("buffer_info()", [](Context& cx, Array& self) {
        return pack(cx, reinterpret_cast<std::uintptr_t>(self.at(0)), self.size());
    });
    type.method("frombytes(buffer, /)", append_bytes);
    type.method("fromlist(list, /)", from_list);
    type.method("fromfile(f, n, /)", from_file);
    type.method("fromunicode(ustr, /)", [](Context& cx, Array& self, Str& text) -> Status {
        return TRY(require_text(cx, self, "fromunicode")), append_each(cx, self, text);
    });
    type.method("tobytes()", [](Context& cx, Array& self) { return make_bytes(cx, self.bytes->view()); });
    type.method("tolist()", items_of);
    type.method("tounicode()", to_text);
    type.method("tofile(f, /)", [](Context& cx, Array& self, Value file) -> Status {
        return TRY(call_method(cx, file, "write"_name, TRY(make_bytes(cx, self.bytes->view())))), ok;
    });
    for (const char* name : {"__copy__(*args)", "__deepcopy__(*args)"})
        type.method(name, [](Context& cx, Array& self, Values) { return array_like(cx, self, self.bytes->view()); });
    type.method("__reduce_ex__(protocol, /)", [](Context& cx, Array& self, int) -> New<> {
        return pack(cx, self.type, pack(cx, self.code, items_of(cx, self)), find_attribute(cx, self, "__dict__"_name));
    });
}

void define_iterator(TypeBuilder& type) {
    define_index_iterator(type, [](Context& cx, Value value) {
        auto& self = value.as<IndexIterator>();
        const Array* array = cast<Array>(self.sequence);
        return array != nullptr && self.index < array->size() ? array->get(cx, self.index++) : self.finish();
    });
}

void define_module(ModuleBuilder& module) {
    module.add_type<Array>();
    module.alias("ArrayType", "array");
    module.constant("typecodes", type_codes);
    module.function("_array_reconstructor(arraytype, typecode, mformat_code, items, /)", reconstruct);
    module.on_import([](Context& cx, Module&) -> Status {
        return TRY(call_method(cx, TRY(import_attribute(cx, "_collections_abc", "MutableSequence")), "register"_name,
                               type_for<Array>)),
               ok;
    });
}

const BuiltinType<Array> array_type{"array.array", define_array};
const BuiltinType<ArrayIterator, IndexIterator> iterator_type{"array.arrayiterator", define_iterator};
const BuiltinModule array_module{"array", define_module};

}  // namespace
}  // namespace skerry::py
