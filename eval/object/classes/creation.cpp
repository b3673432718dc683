// Making a class from its name, its bases and the namespace that its body has filled.
#include "eval/object/classes/closure.hpp"
#include "eval/object/classes/descriptors.hpp"
#include "eval/object/classes/hierarchy.hpp"
#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

template <class Wrapper>
Status wrap_implicitly(Context& cx, Dict& dict, Str& name) {
    const Value function = dict.get_name(name);
    if (!is_exactly<Function>(function)) return ok;
    const Ref<> wrapper = TRY(call(cx, type_for<Wrapper>, function));
    return dict.set(cx, name, wrapper);
}

// Unless it says otherwise, a class belongs to the module whose code is running.
Status set_default_module(Context& cx, Dict& dict) {
    const Dict* globals = current_globals(cx);
    if (globals == nullptr || !dict.get_name("__module__"_name).empty()) return ok;
    const Value module = globals->get_name("__name__"_name);
    if (module.empty()) return ok;
    return dict.set(cx, "__module__"_name, module);
}

Status take_qualified_name(Context& cx, Type& type) {
    const Ref<> name = TRY(type.dict->remove(cx, "__qualname__"_name));
    if (name.empty()) return ok;
    if (!is<Str>(name)) return raise<TypeError>(cx, "type __qualname__ must be a str, not {}", type_name(name));
    type.class_data->qualified_name = name.as<Str>();
    return ok;
}

// Turns what the class body left into the class's dict.
Status complete_namespace(Context& cx, Type& type) {
    Dict& dict = *type.dict;
    TRY(set_default_module(cx, dict));
    TRY(take_qualified_name(cx, type));
    const Ref<> cell = TRY(dict.remove(cx, "__classcell__"_name));
    if (!cell.empty() && !is<Cell>(cell)) {
        return raise<TypeError>(cx, "__classcell__ must be a nonlocal cell, not {}", Repr{type_of(cell)});
    }
    TRY(wrap_implicitly<StaticMethod>(cx, dict, "__new__"_name));
    TRY(wrap_implicitly<ClassMethod>(cx, dict, "__init_subclass__"_name));
    TRY(wrap_implicitly<ClassMethod>(cx, dict, "__class_getitem__"_name));
    const Ref<> declared_members = dict.get_name("__slots__"_name);
    TRY(lay_out_class(cx, type, declared_members));
    if (dict.get_name("__doc__"_name).empty()) TRY(dict.set(cx, "__doc__"_name, none));
    if (!dict.get_name("__eq__"_name).empty() && dict.get_name("__hash__"_name).empty()) {
        TRY(dict.set(cx, "__hash__"_name, none));
    }
    if (!cell.empty()) cell.as<Cell>().value = type;
    return ok;
}

// Calls `__set_name__` of each attribute, and then `__init_subclass__` of the bases.
Status announce(Context& cx, Type& type, Dict* keywords) {
    const Ref<Dict> contents = TRY(copy_dict(cx, *type.dict));
    for (Size position = 0; const Dict::Entry* entry = contents->next(position);) {
        const Ref<> hook = TRY(find_special(cx, entry->value, "__set_name__"_name));
        if (hook.empty() || !call(cx, hook, type, entry->key).failed()) continue;
        const Ref<> cause = take_error(cx);
        static_cast<void>(raise<RuntimeError>(cx, "Error calling __set_name__ on '{}' instance {} in '{}'",
                                              type_name(entry->value), Repr{entry->key}, type));
        return caused_by(cx, cause);
    }
    const Value hook = lookup_after(cx, type, type, "__init_subclass__"_name);
    if (hook.empty()) return ok;
    const Ref<> bound = TRY(bind_found(cx, hook, {}, type));
    TRY(call_unpacked(cx, bound, {}, keywords));
    return ok;
}

// The first ancestor that is a sequence or a mapping decides which the class is in a `match` statement.
void inherit_patterns(Type& type) {
    constexpr std::uint32_t kinds = Type::matches_sequence | Type::matches_mapping;
    for (const Value ancestor : type.mro->values()) {
        if ((type.flags & kinds) == 0) type.flags |= ancestor.as<Type>().flags & kinds;
    }
}

// A built-in metaclass may add fields to a Class. They start as zeros.
New<Class> allocate_class(Context& cx, Type& metaclass) {
    const std::size_t extra = metaclass.instance_size - sizeof(Class);
    Ref<Class> made = TRY(make_sized<Class>(cx, metaclass, extra));
    std::memset(static_cast<void*>(made.get() + 1), 0, extra);
    return made;
}

// A class starts with the layout and the behaviour of its base.
void inherit_from(Type& type, const Type& base) {
    constexpr std::uint32_t inherited =
        Type::has_dict | Type::weakly_referenceable | Type::matches_self | Type::variable_size;
    type.flags = (base.flags & inherited) | Type::subclassable | Type::is_class;
    type.family = base.family;
    type.member_count = base.member_count;
    type.instance_size = base.instance_size;
    type.dispose = base.native == &type_for<Object> ? dispose_instance : dispose_in_general;
    type.destruct = base.destruct;
    type.visit_instance = base.visit_instance;
    type.native = base.native;
    type.slots = base.slots;
}

// Where the MRO only adds the class to that of its base, the inherited slots are right but for what the class defines.
void derive_first_slots(Context& cx, Type& type, const Type& base) {
    const Tuple& mro = *type.mro;
    const bool only_extends_base = mro.size == base.mro->size + 1 && mro[0] == type && mro[1] == base;
    if (!only_extends_base) {
        derive_slots(cx, type, nullptr);
        return;
    }
    derive_slots(cx, type, &"__new__"_name);
    for (Size position = 0; const Dict::Entry* entry = type.dict->next(position);) {
        if (is<Str>(entry->key)) derive_slots(cx, type, &entry->key.as<Str>());
    }
}

}  // namespace

Result<Type*> choose_metaclass(Context& cx, Type& metaclass, const Tuple& bases) {
    Type* winner = &metaclass;
    for (const Value base : bases.values()) {
        Type& candidate = type_of(base);
        if (winner->is_subtype_of(candidate)) continue;
        if (!candidate.is_subtype_of(*winner)) {
            return raise<TypeError>(cx,
                                    "metaclass conflict: the metaclass of a derived class must be a (non-strict) "
                                    "subclass of the metaclasses of all its bases");
        }
        winner = &candidate;
    }
    return winner;
}

New<> create_class(Context& cx, Type& metaclass, Str& name, Tuple& bases, Dict& contents, Dict* keywords) {
    Ref<> made = TRY(create_class_quietly(cx, metaclass, name, bases, contents));
    TRY(announce(cx, made.as<Type>(), keywords));
    return made;
}

Status check_class_name(Context& cx, Str& name) {
    const Utf8 text = TRY(Utf8::of(cx, name));
    if (text.view().find('\0') == std::string_view::npos) return ok;
    return raise<ValueError>(cx, "type name must not contain null characters");
}

New<> create_class_quietly(Context& cx, Type& metaclass, Str& name, Tuple& bases, Dict& contents) {
    TRY(check_class_name(cx, name));
    Ref<Tuple> parents = bases;
    if (bases.size == 0) parents = TRY(tuple_of(cx, type_for<Object>));
    Type& base = *TRY(choose_base(cx, *parents));
    Ref<Dict> dict = TRY(make<Dict>(cx));
    TRY(dict->update(cx, contents));

    Ref<Class> made = TRY(allocate_class(cx, metaclass));
    Type& type = *made;
    inherit_from(type, base);
    type.version = cx.interpreter.next_version();
    type.class_data = &made->data;
    type.shapes = &made->data.shape_table;
    type.mro = &empty_tuple();
    replace_owned(type.name, name);
    replace_owned(type.base, base);
    replace_owned(type.bases, *parents);
    replace_owned(type.dict, *dict);
    type.display_name = type.name;
    made->data.qualified_name = name;
    enlist_class(cx, type);

    TRY(complete_namespace(cx, type));
    TRY(compute_mro(cx, type));
    TRY(join_parents(cx, type));
    inherit_patterns(type);
    derive_first_slots(cx, type, base);
    return made;
}

}  // namespace skerry::py
