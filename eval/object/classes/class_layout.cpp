// What the instances of a class hold: which base gives their struct, and the members, dict and weak references that the
// class adds to it. object.hpp shows where those lie.
#include "eval/object/classes/descriptors.hpp"
#include "eval/object/classes/hierarchy.hpp"
#include "eval/object/classes/weak_reference.hpp"
#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

constexpr std::uint32_t layout_flags = Type::has_dict | Type::weakly_referenceable;

bool adds_nothing(const Type& type, const Type& base) {
    return base.instance_size == type.instance_size && base.member_count == type.member_count &&
           base.destruct == type.destruct;
}

// `__x`, but not `__x__`.
bool is_private(const Str& name) {
    const auto has_two_underscores_at = [&](Size index) { return name[index] == '_' && name[index + 1] == '_'; };
    return name.length >= 2 && has_two_underscores_at(0) && !has_two_underscores_at(name.length - 2);
}

// The name as the compiler spells it inside the class.
New<Str> mangled(Context& cx, const Str& class_name, Str& name) {
    Size start = 0;
    while (start < class_name.length && class_name[start] == '_') ++start;
    if (!is_private(name) || start == class_name.length) return intern(cx, name);
    StrBuilder text(cx);
    TRY(text.append('_'));
    TRY(text.append(class_name, start, class_name.length));
    TRY(text.append(name));
    const Ref<Str> whole = TRY(text.finish());
    return intern(cx, *whole);
}

Status declare_dict(Context& cx, Type& type) {
    if (type.has(Type::has_dict) || type.family == Family::type) {
        return raise<TypeError>(cx, "__dict__ slot disallowed: we already got one");
    }
    type.flags |= Type::has_dict;
    return ok;
}

Status declare_weak_references(Context& cx, Type& type) {
    if (type.has(Type::weakly_referenceable)) {
        return raise<TypeError>(cx, "__weakref__ slot disallowed: either we already got one, or __itemsize__ != 0");
    }
    type.flags |= Type::weakly_referenceable;
    return ok;
}

// One item of `__slots__`, which either sets a flag or adds to `names`.
Status declare_slot(Context& cx, Type& type, Value item, List& names) {
    Str* name = cast<Str>(item);
    if (name != nullptr && name->equals("__dict__")) return declare_dict(cx, type);
    if (type.has(Type::variable_size)) {
        return raise<TypeError>(cx, "nonempty __slots__ not supported for subtype of '{}'", *type.base);
    }
    if (name == nullptr) return raise<TypeError>(cx, "__slots__ items must be strings, not '{}'", type_name(item));
    if (!is_identifier(*name)) return raise<TypeError>(cx, "__slots__ must be identifiers");
    if (name->equals("__weakref__")) return declare_weak_references(cx, type);
    const Ref<Str> member = TRY(mangled(cx, *type.name, *name));
    const bool is_from_compiler = member->equals("__qualname__") || member->equals("__classcell__");
    if (!is_from_compiler && !type.dict->get_name(*member).empty()) {
        return raise<ValueError>(cx, "{} in __slots__ conflicts with class variable", Repr{member});
    }
    return names.append(cx, member);
}

New<Tuple> slot_items(Context& cx, Value declared) {
    if (is<Str>(declared)) return tuple_of(cx, declared);
    return to_tuple(cx, declared);
}

// Members are numbered in the order of their names, so classes with the same names have the same layout.
Status add_members(Context& cx, Type& type, Value declared) {
    const Ref<List> names = TRY(make<List>(cx));
    const Ref<Tuple> items = TRY(slot_items(cx, declared));
    for (const Value item : items->values()) TRY(declare_slot(cx, type, item, *names));
    TRY(names->sort(cx));
    for (const Value name : names->items.values()) {
        const Ref<Member> member = TRY(make<Member>(cx));
        member->owner = type;
        member->name = name.as<Str>();
        member->index = type.member_count;
        ++type.member_count;
        TRY(type.dict->set(cx, name, member));
    }
    return ok;
}

Status add_class_property(Context& cx, Type& type, Str& name, NativeProperty::Getter get, NativeProperty::Setter set) {
    if (!type.dict->get_name(name).empty()) return ok;
    const Ref<NativeProperty> property = TRY(make<NativeProperty>(cx));
    property->get = get;
    property->set = set;
    property->owner = type;
    property->name = &name;
    return type.dict->set(cx, name, property);
}

New<> read_dict(Context& cx, const NativeProperty& /*property*/, Value self) { return get_instance_dict(cx, self); }

Status write_dict(Context& cx, const NativeProperty& /*property*/, Value self, Value value) {
    return set_instance_dict(cx, self, value);
}

New<> read_weak_reference(Context& cx, const NativeProperty& /*property*/, Value self) {
    const Value reference = first_weak_reference(cx, self);
    return reference.or_none();
}

}  // namespace

const Type& solid_base(const Type& type) {
    const Type* solid = &type;
    while (solid->base != nullptr && adds_nothing(*solid, *solid->base)) solid = solid->base;
    return *solid;
}

Result<Type*> choose_base(Context& cx, const Tuple& bases) {
    Type* best = nullptr;
    for (const Value candidate : bases.values()) {
        Type* base = cast<Type>(candidate);
        if (base == nullptr) return raise<TypeError>(cx, "bases must be types");
        if (!base->has(Type::subclassable)) {
            return raise<TypeError>(cx, "type '{}' is not an acceptable base type", *base);
        }
        if (best != nullptr && solid_base(*best).is_subtype_of(solid_base(*base))) continue;
        if (best != nullptr && !solid_base(*base).is_subtype_of(solid_base(*best))) {
            return raise<TypeError>(cx, "multiple bases have instance lay-out conflict");
        }
        best = base;
    }
    return best;
}

Status lay_out_class(Context& cx, Type& type, Value declared_members) {
    const Type& base = *type.base;
    if (!declared_members.empty()) TRY(add_members(cx, type, declared_members));
    // The instances of a metaclass are types, which have a dict and weak references in their own way.
    if (type.family != Family::type) {
        if (declared_members.empty()) {
            type.flags |= Type::has_dict;
            if (!type.has(Type::variable_size)) type.flags |= Type::weakly_referenceable;
        }
        for (const Value other : type.bases->values()) type.flags |= other.as<Type>().flags & layout_flags;
    }
    type.prefix_size = prefix_size_of(type);
    if (type.has(Type::has_dict) && !base.has(Type::has_dict)) {
        TRY(add_class_property(cx, type, "__dict__"_name, read_dict, write_dict));
    }
    if (type.has(Type::weakly_referenceable) && !base.has(Type::weakly_referenceable)) {
        TRY(add_class_property(cx, type, "__weakref__"_name, read_weak_reference, nullptr));
    }
    return ok;
}

bool same_layout(const Type& left, const Type& right) {
    if (left.prefix_size != right.prefix_size || left.member_count != right.member_count) return false;
    if ((left.flags & layout_flags) != (right.flags & layout_flags)) return false;
    if (&solid_base(*left.native) != &solid_base(*right.native)) return false;
    const Type& first = solid_base(left);
    const Type& second = solid_base(right);
    if (&first == &second) return true;
    // Two siblings agree if they add members of the same names.
    if (first.base != second.base) return false;
    for (Size position = 0; const Dict::Entry* entry = first.dict->next(position);) {
        const Member* member = cast<Member>(entry->value);
        if (member != nullptr && !is<Member>(second.dict->get_name(*member->name))) return false;
    }
    return true;
}

}  // namespace skerry::py
