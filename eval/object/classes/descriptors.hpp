// The descriptors that classes are made of, and `super`, laid open for the VM's inline caches. Each of these but Member
// can be initialized again, which changes no type's version: a cache keeps the descriptor and reads its fields afresh.
#pragma once

#include "eval/object/core/object.hpp"

namespace skerry::py {

struct Property : Object {
    void visit(Visitor& visit) {
        visit(getter);
        visit(setter);
        visit(deleter);
        visit(doc);
        visit(name);
    }

    Ref<> getter;  // each of these is empty for None
    Ref<> setter;
    Ref<> deleter;
    Ref<> doc;
    Ref<> name;
    bool doc_is_getters = false;
};

struct StaticMethod : Object {
    void visit(Visitor& visit) { visit(callable); }

    Ref<> callable;  // empty until `__init__`
};

struct ClassMethod : Object {
    void visit(Visitor& visit) { visit(callable); }

    Ref<> callable;  // empty until `__init__`
};

// member_descriptor: one name of `__slots__`. The value is member_of(instance, index), for instances of the owner only.
struct Member : Object {
    void visit(Visitor& visit) { visit.trace(owner); }

    Ref<Type> owner;
    Ref<Str> name;
    Size index = 0;  // negative for a field of a built-in struct, which is read-only
};

struct TupleField : Object {
    void visit(Visitor& visit) { visit(doc); }

    Size index = 0;  // never changes
    Ref<> doc;
};

struct Super : Object {
    void visit(Visitor& visit) {
        visit(after);
        visit(instance);
        visit(instance_type);
    }

    Ref<Type> after;          // `__thisclass__`
    Ref<> instance;           // `__self__`; empty if unbound
    Ref<Type> instance_type;  // `__self_class__`, whose MRO is searched
};

// Searches the part of `type`'s MRO that follows `after`, and runs no Python code. Borrowed; empty if there is no such
// attribute. The answer holds for as long as type.version does.
Value lookup_after(Context& cx, const Type& type, const Type& after, const Str& name);

// The `__self_class__` of super(after, instance).
New<Type> type_searched_by_super(Context& cx, Type& after, Value instance);

// TypeError unless the instance is one of the descriptor's owner.
Status check_descriptor_applies(Context& cx, const Str& name, const Type& owner, Value instance);
// For `__reduce__`: `(getattr, (owner, name))`.
New<> reduce_to_attribute(Context& cx, Value owner, Str& name);

// The get_attribute slot of a class that has `__getattr__` and the `__getattribute__` of `object`. Whatever
// generic_get_attribute finds, this finds too; if that raises AttributeError, it goes on to call_getattr_hook.
New<> get_attribute_or_hook(Context& cx, Value self, Str& name);
// type(self).__getattr__(self, name). No exception may be pending.
New<> call_getattr_hook(Context& cx, Value self, Str& name);

// The get_attribute slot of `module`. A name in the module's dict is found as generic_get_attribute finds it.
New<> get_module_attribute(Context& cx, Value self, Str& name);

// Tags for the `builtins` and `types` modules.
struct GenericAlias;
struct SimpleNamespace;
struct UnionType;

// An empty types.SimpleNamespace.
New<> make_namespace(Context& cx);

}  // namespace skerry::py
