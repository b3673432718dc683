// How an instance is copied and pickled when its class does not say.
#pragma once

#include "eval/object/core/result.hpp"

namespace skerry::py {

// `object.__getstate__`: the attributes as a dict, or None if there are none. If any of the `__slots__` are set, a pair
// of that and a dict of those.
New<> default_state(Context& cx, Value self);
// What `object.__reduce_ex__` gives, unless `__reduce__` is overridden.
New<> default_reduce(Context& cx, Value self, int protocol);
// `from copyreg import name`.
New<> copyreg_attribute(Context& cx, Str& name);

}  // namespace skerry::py
