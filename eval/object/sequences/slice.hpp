// Python's slice, and the arithmetic of applying one to a sequence.
#pragma once

#include "eval/object/core/object.hpp"

namespace skerry::py {

struct SliceBounds {
    // Fits the bounds to a sequence, and returns how many items they select. Read the sequence's length only after
    // Slice::bounds, which may have run Python code.
    SKERRY_INLINE Size fit(Size length) {
        const Size lowest = step < 0 ? -1 : 0;
        const auto clamped = [&](Size bound) {
            return bound < 0 ? larger(bound + length, lowest) : smaller(bound, length + lowest);
        };
        start = clamped(start);
        stop = clamped(stop);
        if (step == 1 || step == -1) return larger((stop - start) * step, 0);
        if (step < 0) return stop < start ? (start - stop - 1) / -step + 1 : 0;
        return start < stop ? (stop - start - 1) / step + 1 : 0;
    }

    // Once they are fitted: the index in the sequence of the slice's nth item.
    [[nodiscard]] SKERRY_INLINE Size at(Size nth) const { return start + nth * step; }
    // Once they are fitted: bounds that select the same `count` items, from the lowest index up.
    [[nodiscard]] SliceBounds ascending(Size count) const {
        if (step > 0) return *this;
        return {at(count - 1), start + 1, -step};
    }

    Size start;
    Size stop;
    Size step;
};

struct Slice : Object {
    void visit(Visitor& visit) {
        visit(start);
        visit(stop);
        visit(step);
    }
    Result<SliceBounds> bounds(Context& cx) const;

    Ref<> start;  // None where left out
    Ref<> stop;
    Ref<> step;
};

// The parts need not come from a Slice.
Result<SliceBounds> slice_bounds(Context& cx, Value start, Value stop, Value step);
// slice.indices(length), for an int of any size.
New<Tuple> slice_indices(Context& cx, const Slice& slice, Value length);
// The nearest of the ints from `lowest` to `highest`, which may be of any size. It is one of the three, and borrowed.
Value clamp_int(Value number, Value lowest, Value highest);
New<Slice> make_slice(Context& cx, Value start, Value stop, Value step);

}  // namespace skerry::py
