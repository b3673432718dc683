// The virtual subclasses of abstract base classes, for native modules that copy classes.
#pragma once

#include "eval/object/prelude.hpp"

namespace skerry::py {

// A pair (abstract class, subclass) for each call of `register` in which the type was either, oldest first.
New<List> registrations_of(Context& cx, const Type& type);
// `ABCMeta.register`. Gives the subclass.
New<> register_subclass(Context& cx, Type& self, Value subclass);

}  // namespace skerry::py
