// Arrays, and the text in those of characters.
#include "eval/object/classes/weak_reference.hpp"
#include "modules/ctypes/objects.hpp"

namespace skerry::py::ctypes {
namespace {

constexpr Size least_types_between_sweeps = 8;

New<> get_raw(Context& cx, const NativeProperty& /*property*/, Value self) {
    const auto& array = self.as<CData>();
    return make_bytes(cx, {array.data, array.data + array.size});
}

Status set_raw(Context& cx, const NativeProperty& /*property*/, Value self, Value value) {
    if (value.empty()) return raise<AttributeError>(cx, "cannot delete attribute");
    const auto& array = self.as<CData>();
    const Buffer bytes = TRY(Buffer::of(cx, value));
    if (bytes.size() > array.size) return raise<ValueError>(cx, "byte string too long");
    if (bytes.size() > 0) std::memmove(array.data, bytes.data(), bytes.size());
    return ok;
}

New<> get_text(Context& cx, const NativeProperty& /*property*/, Value self) {
    const auto& array = self.as<CData>();
    return load_text(cx, *array.layout().element, array.data, array.size);
}

Status set_bytes(Context& cx, const NativeProperty& /*property*/, Value self, Value value) {
    if (value.empty()) return raise<TypeError>(cx, "can't delete attribute");
    const auto& array = self.as<CData>();
    const Bytes* const bytes = cast<Bytes>(value);
    if (bytes == nullptr) return raise<TypeError>(cx, "bytes expected instead of {} instance", type_name(value));
    if (bytes->size > array.size) return raise<ValueError>(cx, "byte string too long");
    std::memcpy(array.data, bytes->data, smaller(bytes->size + 1, array.size));
    return ok;
}

Status set_wide_text(Context& cx, const NativeProperty& /*property*/, Value self, Value value) {
    if (value.empty()) return raise<TypeError>(cx, "can't delete attribute");
    const auto& array = self.as<CData>();
    const Str* const text = cast<Str>(value);
    if (text == nullptr)
        return raise<TypeError>(cx, "unicode string expected instead of {} instance", type_name(value));
    if (!store_wide_text(array.data, array.size, *text)) return raise<ValueError>(cx, "string too long");
    return ok;
}

Status add_property(Context& cx, CType& type, Str& name, NativeProperty::Getter get, NativeProperty::Setter set) {
    if (!type.lookup(cx, name).empty()) return ok;
    const Ref<NativeProperty> property = TRY(make<NativeProperty>(cx));
    property->get = get;
    property->set = set;
    property->owner = type;
    property->name = &name;
    return set_attribute(cx, type, name, property);
}

Status add_text_properties(Context& cx, CType& type) {
    if (type.element->is_simple('u')) return add_property(cx, type, "value"_name, get_text, set_wide_text);
    if (!type.element->is_simple('c')) return ok;
    TRY(add_property(cx, type, "raw"_name, get_raw, set_raw));
    return add_property(cx, type, "value"_name, get_text, set_bytes);
}

Result<Size> declared_length(Context& cx, Type& type) {
    const Ref<> declared = TRY(find_attribute(cx, type, "_length_"_name));
    if (declared.empty()) return raise<AttributeError>(cx, "class must define a '_length_' attribute");
    if (!is_int(declared)) return raise<TypeError>(cx, "The '_length_' attribute must be an integer");
    if (int_sign(declared) < 0) return raise<ValueError>(cx, "The '_length_' attribute must not be negative");
    if (int_bit_length(declared) >= 64) return raise<OverflowError>(cx, "The '_length_' attribute is too large");
    return to_int64(cx, declared);
}

Status lay_out(Context& cx, CType& type) {
    const Size length = TRY(declared_length(cx, type));
    const Ref<> declared = TRY(find_attribute(cx, type, "_type_"_name));
    if (declared.empty()) return raise<AttributeError>(cx, "class must define a '_type_' attribute");
    const CType* const element = ctype_of(declared);
    if (element == nullptr) return raise<TypeError>(cx, "_type_ must have storage info");
    if (__builtin_mul_overflow(element->size, length, &type.size)) return raise<OverflowError>(cx, "array too large");
    TRY(type.shape.push(cx, length));
    TRY(type.shape.append(cx, element->shape.data(), element->shape.size()));
    type.kind = Kind::array;
    type.length = length;
    type.element = element;
    type.alignment = element->alignment;
    type.has_pointer = element->has_pointer;
    type.format = element->format;
    type.item_size = element->item_size;
    const Size described = smaller(type.size, ByteUses::most_in_registers);
    for (Size offset = 0; offset < described; offset += element->size) type.uses.include(element->uses, offset);
    return add_text_properties(cx, type);
}

Result<Size> index_in(Context& cx, const CData& self, Value key) {
    const Size index = TRY(to_subscript(cx, key));
    const Size length = self.layout().length;
    if (index < -length || index >= length) return raise<IndexError>(cx, "invalid index");
    return index < 0 ? index + length : index;
}

Status store_item(Context& cx, CData& self, Size index, Value value) {
    CType& element = *self.layout().element;
    return set_part(cx, self, index, element, self.data + index * element.size, value);
}

New<> subscript(Context& cx, CData& self, Value key) {
    if (const Slice* slice = cast<Slice>(key)) {
        SliceBounds bounds = TRY(slice->bounds(cx));
        const Size count = bounds.fit(self.layout().length);
        return load_items(cx, self, self.data, bounds, count);
    }
    if (!has_index(key)) return raise<TypeError>(cx, "indices must be integers");
    const Size index = TRY(index_in(cx, self, key));
    CType& element = *self.layout().element;
    return get_part(cx, self, index, element, self.data + index * element.size);
}

Status assign_slice(Context& cx, CData& self, const Slice& slice, Value values) {
    SliceBounds bounds = TRY(slice.bounds(cx));
    const Size count = bounds.fit(self.layout().length);
    Result<Size> given = length_of(cx, values);
    if (given.failed() && !catch_error<TypeError>(cx)) return Raised{};
    if (given.failed() || given.take() != count) return raise<ValueError>(cx, "Can only assign sequence of same size");
    for (Size nth = 0; nth < count; ++nth) {
        TRY(check_interrupts(cx));
        const Ref<> value = TRY(get_item(cx, values, Value::small(nth)));
        TRY(store_item(cx, self, bounds.at(nth), value));
    }
    return ok;
}

Status assign(Context& cx, CData& self, Value key, Value value) {
    if (value.empty()) return raise<TypeError>(cx, "Array does not support item deletion");
    if (const Slice* slice = cast<Slice>(key)) return assign_slice(cx, self, *slice, value);
    if (!has_index(key)) return raise<TypeError>(cx, "indices must be integer");
    const Size index = TRY(index_in(cx, self, key));
    return store_item(cx, self, index, value);
}

Status initialize(Context& cx, Value self, Values items, Keywords /*ignored*/) {
    for (Size index = 0; index < items.size(); ++index) TRY(set_item(cx, self, Value::small(index), items[index]));
    return ok;
}

void define_array(TypeBuilder& type) {
    define_base(type, type_for<ArrayMeta>);
    type.generic();
    type.method("__init__(*args, **kwargs)", initialize);
    type.slots.length = [](Context&, Value self) -> Result<Size> { return self.as<CData>().layout().length; };
    type.slots.get_item = slot<subscript>;
    type.slots.set_item = slot<assign>;
}

const BuiltinType<ArrayMeta, CType> metaclass{"_ctypes.PyCArrayType", type_for<CType>, define_metaclass<lay_out>};
const BuiltinType<Array, CData> array_type{"_ctypes.Array", type_for<CData>, define_array};

// The dead are swept out whenever the table has doubled, which costs a constant time for each.
Status sweep_array_types(Context& cx, CType& element) {
    if (element.array_types.empty()) element.array_types = TRY(make<Dict>(cx));
    Dict& known = *element.array_types;
    if (known.size < 2 * element.array_types_swept + least_types_between_sweeps) return ok;
    for (Size position = 0; const Dict::Entry* entry = known.next(position);) {
        if (entry->value.as<WeakReference>().get().empty()) known.remove_at(entry - known.entries);
    }
    element.array_types_swept = known.size;
    return ok;
}

New<> make_array_type(Context& cx, CType& element, Value length) {
    const Ref<Str> name = TRY(format_str(cx, "{}_Array_{}", element, Repr{length}));
    const Ref<Tuple> bases = TRY(tuple_of(cx, type_for<Array>));
    const Ref<Dict> contents = TRY(make<Dict>(cx));
    TRY(contents->set(cx, "_length_"_name, length));
    TRY(contents->set(cx, "_type_"_name, element));
    return call(cx, type_for<ArrayMeta>, name, bases, contents);
}

// Copies the items to where they lie side by side.
New<Bytes> gather(Context& cx, const char* first, Size item_size, SliceBounds bounds, Size count) {
    if (count > INT64_MAX / item_size) return raise_no_memory(cx);
    if (bounds.step == 1) return make_bytes(cx, std::string_view(first + bounds.start * item_size, count * item_size));
    Ref<Bytes> bytes = TRY(allocate_bytes(cx, count * item_size));
    for (Size nth = 0; nth < count; ++nth) {
        std::memcpy(bytes->data + nth * item_size, first + bounds.at(nth) * item_size, item_size);
    }
    return bytes;
}

}  // namespace

New<> array_type_of(Context& cx, Value element_type, Size length) {
    if (length < 0) return raise<ValueError>(cx, "Array length must be >= 0, not {}", length);
    CType* const element = ctype_of(element_type);
    if (element == nullptr) return raise<TypeError>(cx, "_type_ must have storage info");
    TRY(sweep_array_types(cx, *element));
    const Ref<> key = TRY(make_int(cx, length));
    const Ref<> known = TRY(element->array_types->get(cx, key));
    if (!known.empty() && !known.as<WeakReference>().get().empty()) return known.as<WeakReference>().get();
    Ref<> made = TRY(make_array_type(cx, *element, key));
    const Ref<> reference = TRY(make_weak_reference(cx, made));
    TRY(element->array_types->set(cx, key, reference));
    return made;
}

New<> load_text(Context& cx, const CType& element, const char* address, Size size) {
    if (element.is_simple('c')) return make_bytes(cx, {address, strnlen(address, size)});
    return load_wide_text(cx, address, wide_length(address, size / element.size));
}

New<> load_items(Context& cx, CData& whole, char* first, SliceBounds bounds, Size count) {
    const Ref<CType> element = whole.layout().element;
    if (element->is_simple('c')) return gather(cx, first, 1, bounds, count);
    if (element->is_simple('u')) {
        const Ref<Bytes> characters = TRY(gather(cx, first, element->size, bounds, count));
        return load_wide_text(cx, characters->data, count);
    }
    Ref<List> items = TRY(make<List>(cx));
    TRY(items->items.reserve(cx, count));
    for (Size nth = 0; nth < count; ++nth) {
        const Size index = bounds.at(nth);
        Ref<> item = TRY(get_part(cx, whole, index, *element, first + index * element->size));
        items->items.push_reserved(std::move(item));
    }
    return items;
}

}  // namespace skerry::py::ctypes
