// What the files that make a class and change its bases share: creation.cpp, class_layout.cpp, mro.cpp, hierarchy.cpp.
#pragma once

#include "eval/object/classes/class.hpp"

namespace skerry::py {

// For the counted pointers of a Type. The old value is released last, so a finalizer finds the new one in place.
template <class T>
void replace_owned(T*& field, T& value) {
    Value(value).retain();
    const Value old = std::exchange(field, &value);
    old.release();
}

// The least derived type with the same struct and members.
const Type& solid_base(const Type& type);
// The base that gives the layout: the first whose solid base derives from those of all the others.
Result<Type*> choose_base(Context& cx, const Tuple& bases);
// Gives a new class its members, `__dict__` and `__weakref__`. `declared_members` is `__slots__`, or empty.
Status lay_out_class(Context& cx, Type& type, Value declared_members);

// Sets the MRO to what the metaclass says, and retires the version.
Status compute_mro(Context& cx, Type& type);

// Makes a new class the newest of its interpreter's.
void enlist_class(Context& cx, Type& type);
// Enters a class among the subclasses of each of its bases, and takes it from those of any former ones.
Status join_parents(Context& cx, Type& type);

}  // namespace skerry::py
