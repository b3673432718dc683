// Making classes, and the type machinery that the rest of the language builds on.
#pragma once

#include "eval/object/core/attributes.hpp"
#include "interp/linked_list.hpp"

namespace skerry::py {

class TypeBuilder;

// The slots of `type` itself, which the VM's caches recognize.
New<> call_type(Context& cx, Value self, const Args& args);
// The second half of that: calls `__init__`, if `__new__` gave an instance of the type.
New<> initialize_instance(Context& cx, const Type& type, Ref<> instance, const Args& args);
New<> get_type_attribute(Context& cx, Value self, Str& name);
New<> find_type_attribute(Context& cx, Type& type, Str& name);  // empty if absent

// The most derived of `metaclass` and the metaclasses of the bases, or TypeError if they conflict.
Result<Type*> choose_metaclass(Context& cx, Type& metaclass, const Tuple& bases);

// A class's place among the subclasses of one of its bases.
struct Subclass {
    Type* type;
    interp::Links<Subclass> links;
};

// The parts of a type that only classes have.
struct ClassData {
    Ref<Str> qualified_name;
    ShapeTable shape_table;
    Vector<Ref<Type>> parents;                // the bases again, because the collector may empty that tuple first
    Vector<Subclass> places;                  // one for each of `parents`. They are linked, so they must not move.
    interp::LinkedList<Subclass> subclasses;  // the oldest first
    Type* older = nullptr;                    // among all the classes of the interpreter
    Type* newer = nullptr;
    Type* pending = nullptr;  // for class_changed
};

struct Class : Type {
    Class() : Type{} {}
    ~Class();
    void visit(Visitor& visit);

    ClassData data;
};
template <>
inline constexpr Family family_of<Class> = Family::type;

// type.__new__(metaclass, name, bases, namespace, **keywords). `keywords` may be null.
New<> create_class(Context& cx, Type& metaclass, Str& name, Tuple& bases, Dict& contents, Dict* keywords = nullptr);
// The same without `__set_name__` and `__init_subclass__`, for a copy of a class that has already had them.
New<> create_class_quietly(Context& cx, Type& metaclass, Str& name, Tuple& bases, Dict& contents);
// `type.__bases__ = bases`
Status assign_bases(Context& cx, Type& type, Tuple& bases);
// ValueError if no class may have this name.
Status check_class_name(Context& cx, Str& name);
// The C3 order, whatever the metaclass says.
New<List> linearize(Context& cx, Type& type);
// Whether an instance of one could be an instance of the other, as far as memory goes.
bool same_layout(const Type& left, const Type& right);
New<List> subclasses_of(Context& cx, Type& type);

// After a change to a class's dict or MRO: retires its version and those of its subclasses, and derives their slots
// again. `name` is the attribute that changed; null for any.
void class_changed(Context& cx, Type& type, const Str* name);
// Sets the slots that belong to this special method, or all of them if `name` is null, from what lookup finds.
void derive_slots(Context& cx, Type& type, const Str* name);

Str& qualified_name_of(const Type& type);
// `__module__`; empty if a class has none.
New<> module_name_of(Context& cx, const Type& type);
// "module.Outer.Name", without the module if that is `builtins`.
New<Str> full_name_of(Context& cx, const Type& type);
// Adds the names of a class and its bases to `names`, for dir().
Status gather_class_names(Context& cx, Value type, Dict& names);

// left | right, for types. Gives not_implemented for other operands.
New<> make_union(Context& cx, Value left, Value right);
// The members of a `types.UnionType`, or null for any other value.
Tuple* union_members(Value value);
// origin[arguments]
New<> make_generic_alias(Context& cx, Value origin, Value arguments);

// For publication: gives a built-in type `__len__` and the like for the slots that it has set itself.
void add_slot_wrappers(TypeBuilder& type);
// For publication: fills the empty slots of a built-in type from a base.
void inherit_slots(Type& type, const Type& base);

}  // namespace skerry::py
