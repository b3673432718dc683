// A snapshot is a function that has been encoded once, for all the jobs of a pool that call it. It crosses by
// reference, and each worker decodes it when it first meets it. _skerry/snapshots.py decides when to take one.
#pragma once

#include "eval/object/core/errors.hpp"

namespace skerry::py {

// This interpreter's copy of what the snapshot holds. Any other value is given back as it is.
New<> open_snapshot(Context& cx, Value carrier);

}  // namespace skerry::py
