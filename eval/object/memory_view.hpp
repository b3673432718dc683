// Python's memoryview, as other native code needs it.
#pragma once

#include "eval/object/object.hpp"

namespace skerry::py {

struct MemoryView;

// memoryview(object)
New<> make_memory_view(Context& cx, Value object);

}  // namespace skerry::py
