// Making classes, and the type machinery that the rest of the language builds on.
#pragma once

#include "eval/object/object.hpp"

namespace skerry::py {

class TypeBuilder;

// The slots of `type` itself, which the VM's caches recognize.
New<> call_type(Context& cx, Value self, const Args& args);
New<> get_type_attribute(Context& cx, Value self, Str& name);

// The most derived of `metaclass` and the metaclasses of the bases, or TypeError if they conflict.
Result<Type*> choose_metaclass(Context& cx, Type& metaclass, const Tuple& bases);

// origin[arguments]
New<> make_generic_alias(Context& cx, Value origin, Value arguments);

// For publication: gives a built-in type `__len__` and the like for the slots that it has set itself.
void add_slot_wrappers(TypeBuilder& type);
// For publication: fills the empty slots of a built-in type from a base.
void inherit_slots(Type& type, const Type& base);

}  // namespace skerry::py
