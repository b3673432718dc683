// `<` for the modules that keep a list in order.
#pragma once

#include "eval/object/prelude.hpp"

namespace skerry::py {

// The operands may be borrowed from a list, which the comparison is free to change.
inline Result<bool> is_less(Context& cx, Value left, Value right) {
    if (Value::is_small_pair(left, right)) return left.bits() < right.bits();
    return compare_truth(cx, Ref<>(left), Ref<>(right), CompareOp::less);
}

}  // namespace skerry::py
