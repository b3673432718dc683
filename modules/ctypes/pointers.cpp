// Pointers, their types, and `cast`.
#include "modules/ctypes/objects.hpp"

namespace skerry::py::ctypes {
namespace {

// The places under which a pointer keeps what its target keeps, the target itself, and what it was cast from.
constexpr Size kept_of_target = 0;
constexpr Size own_target = 1;
constexpr Size cast_source = -1;

// `_pointer_type_cache`.
struct PointerTypes {
    Ref<Dict> known;
};

Status set_target_type(Context& cx, CType& type, Value declared) {
    if (!is<Type>(declared)) return raise<TypeError>(cx, "_type_ must be a type");
    const CType* const target = ctype_of(declared);
    if (target == nullptr) return raise<TypeError>(cx, "_type_ must have storage info");
    type.element = target;
    return ok;
}

Status lay_out(Context& cx, CType& type) {
    const Ref<> declared = type.dict->get_name("_type_"_name);
    if (!declared.empty()) TRY(set_target_type(cx, type, declared));
    TRY(set_format(cx, type, declared.empty() ? "&B" : "&" + whole_format(*type.element)));
    lay_out_scalar(type, Kind::pointer, {'P', false});
    type.length = 1;
    return ok;
}

Status complete_type(Context& cx, Type& type, Value target) {
    CType& layout = *TRY(require_ctype(cx, type));
    TRY(set_target_type(cx, layout, target));
    return set_attribute(cx, type, "_type_"_name, target);
}

New<> from_param(Context& cx, Type& type, Value value) {
    if (value.is_none()) return none;
    const Ref<CType> target = TRY(require_ctype(cx, type))->element;
    const CData* const data = cast<CData>(value);
    if (data != nullptr && !target.empty()) {
        if (TRY(is_instance(cx, value, target))) return prepare_address(cx, 'P', data->data, value);
        const Ref<CType> given = data->layout().element;
        if (!given.empty() && TRY(is_subclass(cx, given, target))) return value;
    }
    return instance_from_param(cx, type, value);
}

// TypeError for a pointer whose type is not complete.
Result<CType*> target_type(Context& cx, const CData& self) {
    CType* const target = self.layout().element.get();
    if (target == nullptr) return raise<TypeError>(cx, "{} has no _type_", type_name(self));
    return target;
}

Result<char*> dereference(Context& cx, const CData& self) {
    if (self.target() == nullptr) return raise<ValueError>(cx, "NULL pointer access");
    return self.target();
}

New<> get_contents(Context& cx, CData& self) {
    char* const address = TRY(dereference(cx, self));
    return make_data_at(cx, *TRY(target_type(cx, self)), address, &self);
}

Status set_contents(Context& cx, CData& self, Value value) {
    if (value.empty()) return raise<TypeError>(cx, "Pointer does not support item deletion");
    CData* const target = cast<CData>(value);
    if (target == nullptr) {
        return raise<TypeError>(cx, "expected {} instead of {}", *TRY(target_type(cx, self)), type_name(value));
    }
    store_address(self.data, target->data);
    TRY(keep_alive(cx, self, own_target, value));
    const Ref<> needed = TRY(kept_by(cx, *target));
    return keep_alive(cx, self, kept_of_target, needed);
}

Status initialize(Context& cx, CData& self, Values arguments, Keywords /*ignored*/) {
    if (arguments.size() > 1)
        return raise<TypeError>(cx, "POINTER expected at most 1 argument, got {}", arguments.size());
    return arguments.empty() ? ok : set_contents(cx, self, arguments[0]);
}

Result<Size> bound_of(Context& cx, Value given, Size fallback) {
    if (given.is_none()) return fallback;
    const Ref<> number = TRY(to_index(cx, given));
    constexpr Size most_bits = 62;  // so that the distance between two bounds fits too
    if (int_bit_length(number) > most_bits)
        return raise<ValueError>(cx, "cannot fit 'int' into an index-sized integer");
    return to_int64(cx, number);
}

// A pointer has no length, so a negative bound lies before its target.
New<> get_slice(Context& cx, CData& self, const Slice& slice) {
    const Size step = TRY(bound_of(cx, slice.step, 1));
    if (step == 0) return raise<ValueError>(cx, "slice step cannot be zero");
    if (step < 0 && slice.start.is_none()) return raise<ValueError>(cx, "slice start is required for step < 0");
    const Size start = TRY(bound_of(cx, slice.start, 0));
    if (slice.stop.is_none()) return raise<ValueError>(cx, "slice stop is required");
    const Size stop = TRY(bound_of(cx, slice.stop, 0));
    const Size distance = step > 0 ? stop - start : start - stop;
    const Size count = distance > 0 ? (distance - 1) / std::abs(step) + 1 : 0;
    TRY(target_type(cx, self));
    char* const first = count > 0 ? TRY(dereference(cx, self)) : self.data;
    return load_items(cx, self, first, {count > 0 ? start : 0, stop, step}, count);
}

New<> subscript(Context& cx, CData& self, Value key) {
    if (const Slice* slice = cast<Slice>(key)) return get_slice(cx, self, *slice);
    if (!has_index(key)) return raise<TypeError>(cx, "Pointer indices must be integer");
    const Size index = TRY(to_subscript(cx, key));
    char* const first = TRY(dereference(cx, self));
    CType& target = *TRY(target_type(cx, self));
    return get_part(cx, self, index, target, first + index * target.size);
}

Status assign(Context& cx, CData& self, Value key, Value value) {
    if (!has_index(key)) return raise<TypeError>(cx, "sequence index must be integer, not '{}'", type_name(key));
    if (value.empty()) return raise<TypeError>(cx, "Pointer does not support item deletion");
    const Size index = TRY(to_subscript(cx, key));
    char* const first = TRY(dereference(cx, self));
    CType& target = *TRY(target_type(cx, self));
    return set_part(cx, self, index, target, first + index * target.size, value);
}

void define_pointer(TypeBuilder& type) {
    define_base(type, type_for<PointerMeta>);
    type.method("__init__(*args, **kwargs)", initialize);
    type.property("contents", get_contents, set_contents);
    type.slots.get_item = slot<subscript>;
    type.slots.set_item = slot<assign>;
    type.slots.truth = [](Context&, Value self) -> Result<bool> { return self.as<CData>().target() != nullptr; };
}

void define_pointer_metaclass(TypeBuilder& type) {
    define_metaclass<lay_out>(type);
    type.method("from_param(value, /)", from_param);
    type.method("set_type(type, /)", complete_type);
}

const BuiltinType<PointerMeta, CType> metaclass{"_ctypes.PyCPointerType", type_for<CType>, define_pointer_metaclass};
const BuiltinType<Pointer, CData> pointer_type{"_ctypes._Pointer", type_for<CData>, define_pointer};

// The result of a cast shares the table of its source, so that what is stored through either stays alive with both.
Status keep_source(Context& cx, CData& result, Value source) {
    CData* const data = cast<CData>(source);
    if (data == nullptr) return is_int(source) ? ok : keep_alive(cx, result, cast_source, source.unless_none());
    if (!data->base.empty()) return keep_alive(cx, result, cast_source, source);
    const Ref<> kept = TRY(kept_by(cx, *data));
    if (!data->keeps_by_place) return keep_alive(cx, result, cast_source, kept.empty() ? source : Value(kept));
    result.kept = kept;
    result.keeps_by_place = true;
    const Ref<> key = TRY(make_int(cx, identity_of(source)));
    return result.kept.as<Dict>().set(cx, key, source);
}

}  // namespace

Result<Dict*> pointer_types(Context& cx) {
    Ref<Dict>& known = cx.interpreter.state<PointerTypes>().known;
    if (known.empty()) known = TRY(make<Dict>(cx));
    return known.get();
}

// A name stands for a type that is not defined yet. The pointer type is then listed by its id, until SetPointerType.
New<> pointer_type_of(Context& cx, Value target) {
    Dict& known = *TRY(pointer_types(cx));
    Ref<> made = TRY(known.get(cx, target));
    if (!made.empty()) return made;
    const bool is_named = is_exactly<Str>(target);
    if (!is_named && !is<Type>(target)) return raise<TypeError>(cx, "must be a ctypes type");
    const Ref<Str> name = TRY(format_str(cx, "LP_{}", is_named ? target.as<Str>() : *target.as<Type>().display_name));
    const Ref<Tuple> bases = TRY(tuple_of(cx, type_for<Pointer>));
    const Ref<Dict> contents = TRY(make<Dict>(cx));
    if (!is_named) TRY(contents->set(cx, "_type_"_name, target));
    made = TRY(call(cx, type_for<PointerMeta>, name, bases, contents));
    const Ref<> key = is_named ? TRY(make_int(cx, identity_of(made))) : Ref<>(target);
    TRY(known.set(cx, key, made));
    return made;
}

New<> cast_to(Context& cx, void* address, Value source, Value type) {
    const CType* const layout = ctype_of(type);
    if (layout == nullptr || !layout->scalar.is_address()) {
        const Type& shown = is<Type>(type) ? type.as<Type>() : type_of(type);
        return raise<TypeError>(cx, "cast() argument 2 must be a pointer type, not {}", shown);
    }
    Ref<> result = TRY(call(cx, type));
    if (!type_of(result).is_subtype_of(*layout)) return raise<TypeError>(cx, "{}() gave no instance of it", *layout);
    TRY(keep_source(cx, result.as<CData>(), source));
    store_address(result.as<CData>().data, address);
    return result;
}

}  // namespace skerry::py::ctypes
