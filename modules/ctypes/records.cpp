// Structures and unions, and the descriptors of their fields.
#include "eval/object/codecs/codecs.hpp"
#include "modules/ctypes/objects.hpp"

namespace skerry::py::ctypes {
namespace {

struct Field : Object {
    void visit(Visitor& visit) { visit(declared); }
    [[nodiscard]] bool is_bit_field() const { return bits.width > 0; }
    [[nodiscard]] bool holds_text() const {
        return declared->kind == Kind::array &&
               (declared->element->is_simple('c') || declared->element->is_simple('u'));
    }

    Ref<CType> declared;
    Size offset = 0;
    Size index = 0;
    BitField bits;
    bool is_anonymous = false;
};

Result<char*> address_of(Context& cx, const Field& field, Value instance) {
    const CData* const data = cast<CData>(instance);
    if (data == nullptr) return raise<TypeError>(cx, "not a ctype instance");
    return data->data + field.offset;
}

New<> get_field(Context& cx, Field& self, Value instance, Value /*owner*/) {
    if (instance.empty()) return self;
    char* const address = TRY(address_of(cx, self, instance));
    if (self.is_bit_field()) return self.bits.load(cx, address);
    if (self.holds_text()) return load_text(cx, *self.declared->element, address, self.declared->size);
    return get_part(cx, instance.as<CData>(), self.index, *self.declared, address);
}

Status store_text(Context& cx, const CType& array, char* address, Value value) {
    if (array.element->is_simple('u')) {
        const Str* const text = cast<Str>(value);
        if (text == nullptr) {
            return raise<TypeError>(cx, "unicode string expected instead of {} instance", type_name(value));
        }
        if (store_wide_text(address, array.size, *text)) return ok;
        return raise<ValueError>(cx, "string too long ({}, maximum length {})", text->length, array.length);
    }
    if (!is<Bytes>(value)) return raise<TypeError>(cx, "expected bytes, {} found", type_name(value));
    const char* const text = value.as<Bytes>().data;
    const auto length = static_cast<Size>(std::strlen(text));
    if (length > array.size) return raise<ValueError>(cx, "bytes too long ({}, maximum length {})", length, array.size);
    std::memcpy(address, text, smaller(length + 1, array.size));
    return ok;
}

Status store_bits(Context& cx, const Field& field, char* address, Value value) {
    if (!type_of(value).is_subtype_of(*field.declared)) return field.bits.store(cx, address, value);
    const Ref<> number = TRY(field.declared->scalar.load(cx, value.as<CData>().data));
    return field.bits.store(cx, address, number);
}

Status set_field(Context& cx, Field& self, Value instance, Value value) {
    char* const address = TRY(address_of(cx, self, instance));
    if (value.empty()) return raise<TypeError>(cx, "can't delete attribute");
    if (self.is_bit_field()) return store_bits(cx, self, address, value);
    if (self.holds_text()) return store_text(cx, *self.declared, address, value);
    return set_part(cx, instance.as<CData>(), self.index, *self.declared, address, value);
}

New<Str> represent_field(Context& cx, Field& self) {
    const CType& type = *self.declared;
    if (!self.is_bit_field()) return format_str(cx, "<Field type={}, ofs={}, size={}>", type, self.offset, type.size);
    return format_str(cx, "<Field type={}, ofs={}:{}, bits={}>", type, self.offset, self.bits.shift, self.bits.width);
}

// Programs take the width and the place of a bit field out of this one number.
Size size_of_field(Context& /*cx*/, Field& self) {
    return self.is_bit_field() ? (self.bits.width << 16) + self.bits.shift : self.declared->size;
}

void define_field(TypeBuilder& type) {
    type.doc("A field of a structure or union.");
    type.slots.descriptor_get = slot<get_field>;
    type.slots.descriptor_set = slot<set_field>;
    type.slots.repr = slot<represent_field>;
    type.field("offset", &Field::offset);
    type.property("size", size_of_field);
}

const BuiltinType<Field> field_type{"_ctypes.CField", define_field};

// Gives each field its place, one after another.
class Placer {
public:
    Placer(Size start, Size pack, bool is_union, bool is_big_endian)
        : size(start), end_(start), pack_(pack), is_union_(is_union), is_big_endian_(is_big_endian) {}

    // False if the whole has become too large.
    bool place(Field& field) {
        const CType& type = *field.declared;
        const Size wanted = larger(pack_ > 0 ? smaller(pack_, type.alignment) : type.alignment, 1);
        alignment = larger(alignment, wanted);
        if (is_union_) end_ = 0;
        if (is_union_ || !joins_unit(field)) {
            if (type.size > largest - end_) return false;
            unit_start_ = (end_ + wanted - 1) / wanted * wanted;
            unit_size_ = 0;
            bits_used_ = 0;
        }
        field.offset = unit_start_;
        unit_size_ = larger(unit_size_, type.size);
        end_ = unit_start_ + unit_size_;
        size = larger(size, end_);
        if (field.is_bit_field()) place_bits(field.bits);
        return true;
    }

    Size size;
    Size alignment = 1;

private:
    static constexpr Size largest = INT64_MAX / 2;

    // A bit field shares the integer of the one before if it fits, and a wider type widens that integer.
    [[nodiscard]] bool joins_unit(const Field& field) const {
        if (!field.is_bit_field() || bits_used_ == 0) return false;
        return bits_used_ + field.bits.width <= 8 * larger(unit_size_, field.declared->size);
    }
    void place_bits(BitField& bits) {
        bits.unit_size = unit_size_;
        bits.shift = is_big_endian_ ? 8 * unit_size_ - bits_used_ - bits.width : bits_used_;
        bits.declared.is_swapped = bits.declared.is_swapped || is_big_endian_;
        bits_used_ += bits.width;
    }

    Size end_;
    Size pack_;
    bool is_union_;
    bool is_big_endian_;
    Size unit_start_ = 0;
    Size unit_size_ = 0;
    Size bits_used_ = 0;  // zero unless the last field was a bit field
};

struct NamedField {
    Ref<Str> name;
    Ref<Field> field;
};

Status set_width(Context& cx, Field& field, Value width) {
    const CType& type = *field.declared;
    if (type.kind != Kind::simple || !(type.scalar.is_integer() || type.scalar.is_among("?v"))) {
        return raise<TypeError>(cx, "bit fields not allowed for type {}", type);
    }
    field.bits.declared = type.scalar;
    field.bits.width = TRY(to_clamped_size(cx, width));
    if (field.bits.width > 0 && field.bits.width <= 8 * type.size) return ok;
    return raise<ValueError>(cx, "number of bits invalid for bit field");
}

Result<NamedField> parse_field(Context& cx, Value entry, Size position) {
    const Tuple* const parts = cast<Tuple>(entry);
    const bool has_width = parts != nullptr && parts->size == 3 && has_index((*parts)[2]);
    if (parts == nullptr || (parts->size != 2 && !has_width) || !is<Str>((*parts)[0])) {
        return raise<TypeError>(cx, "'_fields_' must be a sequence of (name, C type) pairs");
    }
    CType* const type = ctype_of((*parts)[1]);
    if (type == nullptr) {
        return raise<TypeError>(cx, "second item in _fields_ tuple (index {}) must be a C type", position);
    }
    if (type->kind != Kind::array) type->is_final = true;
    Ref<Field> field = TRY(make<Field>(cx));
    field->declared = type;
    if (has_width) TRY(set_width(cx, *field, (*parts)[2]));
    return NamedField{(*parts)[0].as<Str>(), std::move(field)};
}

// Zero if there is none.
Result<Size> declared_packing(Context& cx, Type& type) {
    const Ref<> declared = TRY(find_attribute(cx, type, "_pack_"_name));
    if (declared.empty()) return 0;
    const Size pack = has_index(declared) ? TRY(to_clamped_size(cx, declared)) : -1;
    if (pack < 0 || pack > INT32_MAX) return raise<ValueError>(cx, "_pack_ must be a non-negative integer");
    return pack;
}

Status set_plain_attribute(Context& cx, Value type, Str& name, Value value) {
    return type_for<Type>.slots.set_attribute(cx, type, name, value);
}

// Gives `type` the fields of its anonymous member, which lies at that offset in it.
Status lift_fields(Context& cx, CType& type, const Field& member, Size offset, Size index) {
    const RecursionGuard guard(cx);
    TRY(guard.check());
    const Ref<Tuple> names = member.declared->field_names;
    if (names.empty())
        return raise<AttributeError>(cx, "type object '{}' has no attribute '_fields_'", *member.declared);
    for (const Value name : names->values()) {
        const Ref<> found = TRY(get_attribute(cx, member.declared, name.as<Str>()));
        const Field* const inner = cast<Field>(found);
        if (inner == nullptr) return raise<TypeError>(cx, "unexpected type");
        if (inner->is_anonymous) {
            TRY(lift_fields(cx, type, *inner, offset + inner->offset, index + inner->index));
            continue;
        }
        const Ref<Field> lifted = TRY(make<Field>(cx));
        lifted->declared = inner->declared;
        lifted->bits = inner->bits;
        lifted->offset = offset + inner->offset;
        lifted->index = index + inner->index;
        TRY(set_plain_attribute(cx, type, name.as<Str>(), lifted));
    }
    return ok;
}

Status lift_anonymous_fields(Context& cx, CType& type) {
    const Ref<> names = TRY(find_attribute(cx, type, "_anonymous_"_name));
    if (names.empty()) return ok;
    if (!is_iterable(names)) return raise<TypeError>(cx, "_anonymous_ must be a sequence");
    return for_each(cx, names, [&](const Ref<>& name) -> Status {
        const Ref<> found = TRY(get_attribute(cx, type, *TRY(attribute_name(cx, name))));
        Field* const member = cast<Field>(found);
        if (member == nullptr) {
            return raise<AttributeError>(cx, "'{}' is specified in _anonymous_ but not in _fields_", name.as<Str>());
        }
        member->is_anonymous = true;
        return lift_fields(cx, type, *member, member->offset, member->index);
    });
}

// A format cannot say that fields overlap or are packed, so such a type passes for bytes.
Status describe_fields(Context& cx, CType& type, const Vector<NamedField>& fields, bool is_opaque) {
    if (is_opaque) return set_format(cx, type, "B");
    std::string format = "T{";
    for (const auto& [name, field] : fields)
        format += whole_format(*field->declared) + ':' + lossless_utf8(*name) + ':';
    return set_format(cx, type, format + '}');
}

Status place_fields(Context& cx, CType& type, const Vector<NamedField>& fields, Size pack) {
    const bool is_big_endian = !TRY(find_attribute(cx, type, "_swappedbytes_"_name)).empty();
    const bool is_union = type.is_subtype_of(type_for<Union>);
    Placer placer(type.size, pack, is_union, is_big_endian);
    for (const NamedField& each : fields) {
        if (!placer.place(*each.field)) return raise<OverflowError>(cx, "structure too large");
    }
    TRY(describe_fields(cx, type, fields, is_union || pack > 0));
    type.alignment = larger(type.alignment, placer.alignment);
    type.size = (placer.size + type.alignment - 1) / type.alignment * type.alignment;
    type.item_size = type.size;
    type.is_final = true;
    return ok;
}

// They come after any that the type has from its base.
Status add_fields(Context& cx, CType& type, Value declared) {
    if (!is_sequence(declared)) return raise<TypeError>(cx, "'_fields_' must be a sequence of pairs");
    if (type.is_final) return raise<AttributeError>(cx, "_fields_ is final");
    const Size pack = TRY(declared_packing(cx, type));
    Vector<NamedField> fields;
    const Ref<Tuple> entries = TRY(to_tuple(cx, declared));
    for (const Value entry : entries->values()) TRY(fields.push(cx, TRY(parse_field(cx, entry, fields.size()))));
    if (type.is_final) return raise<AttributeError>(cx, "Structure or union cannot contain itself");
    TRY(place_fields(cx, type, fields, pack));

    const Ref<List> names = TRY(list_from(cx, type.field_names->values()));
    for (const auto& [name, field] : fields) {
        field->index = names->size();
        type.has_pointer = type.has_pointer || field->declared->has_pointer;
        type.uses.include(field->declared->uses, field->offset);
        TRY(names->append(cx, name));
        TRY(set_plain_attribute(cx, type, *name, field));
    }
    type.field_names = TRY(to_tuple(cx, names));
    type.length = names->size();
    return lift_anonymous_fields(cx, type);
}

void inherit_layout(CType& type, CType& base) {
    base.is_final = true;
    type.size = base.size;
    type.alignment = base.alignment;
    type.length = base.length;
    type.has_pointer = base.has_pointer;
    type.field_names = base.field_names;
    type.format = base.format;
    type.item_size = base.item_size;
    type.uses = base.uses;
}

Status lay_out(Context& cx, CType& type) {
    if (!type.dict->get_name("_abstract_"_name).empty()) return ok;
    TRY(set_format(cx, type, "B"));
    type.field_names = empty_tuple();
    CType* const base = ctype_of(type.base);
    if (base != nullptr && base->kind == Kind::record) inherit_layout(type, *base);
    type.kind = Kind::record;
    // Through the metaclass, which for a big-endian structure swaps the types.
    const Ref<> declared = type.dict->get_name("_fields_"_name);
    return declared.empty() ? ok : set_attribute(cx, type, "_fields_"_name, declared);
}

Status set_class_attribute(Context& cx, Value self, Str& name, Value value) {
    if (!value.empty() && name.equals("_fields_")) {
        CType* const type = ctype_of(self);
        if (type == nullptr) return raise<TypeError>(cx, "ctypes state is not initialized");
        TRY(add_fields(cx, *type, value));
    }
    return set_plain_attribute(cx, self, name, value);
}

Status initialize(Context& cx, CData& self, Values values, Keywords keywords) {
    const Ref<Tuple> names = self.layout().field_names;
    for (Size index = 0; index < smaller(values.size(), names->size); ++index) {
        auto& name = (*names)[index].as<Str>();
        if (keywords.dict != nullptr && !keywords.dict->get_name(name).empty()) {
            return raise<TypeError>(cx, "duplicate values for field {}", Repr{name});
        }
        TRY(set_attribute(cx, self, name, values[index]));
    }
    if (values.size() > names->size) return raise<TypeError>(cx, "too many initializers");
    if (keywords.dict == nullptr) return ok;
    for (Size position = 0; const Dict::Entry* entry = keywords.dict->next(position);) {
        TRY(set_attribute(cx, self, entry->key.as<Str>(), entry->value));
    }
    return ok;
}

template <class Metaclass>
void define_record(TypeBuilder& type) {
    define_base(type, type_for<Metaclass>);
    type.method("__init__(*args, **kwargs)", initialize);
}

void define_record_metaclass(TypeBuilder& type) {
    define_metaclass<lay_out>(type);
    type.slots.set_attribute = set_class_attribute;
}

const BuiltinType<StructureMeta, CType> structure_metaclass{"_ctypes.PyCStructType", type_for<CType>,
                                                            define_record_metaclass};
const BuiltinType<UnionMeta, CType> union_metaclass{"_ctypes.UnionType", type_for<CType>, define_record_metaclass};
const BuiltinType<Structure, CData> structure_type{"_ctypes.Structure", type_for<CData>, define_record<StructureMeta>};
const BuiltinType<Union, CData> union_type{"_ctypes.Union", type_for<CData>, define_record<UnionMeta>};

}  // namespace
}  // namespace skerry::py::ctypes
