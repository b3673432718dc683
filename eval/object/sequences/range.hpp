// Python's range.
#pragma once

#include "eval/object/core/object.hpp"

namespace skerry::py {

// All four are exact ints.
struct Range : Object {
    Ref<> start;
    Ref<> stop;
    Ref<> step;
    Ref<> length;
};

// For a range whose values all fit small ints, so that a step is:
//     if (remaining > 0) { --remaining; item = Value::small(next); next += step; }
// The addition cannot overflow. Other ranges have an iterator of another type.
struct RangeIterator : Object {
    Size next;
    Size step;
    Size remaining;
};

// range(start, stop, step), for any values with `__index__`.
New<Range> make_range(Context& cx, Value start, Value stop, Value step);

}  // namespace skerry::py
