// For a number that arrives inside an argument, where the binding layer cannot check its range.
#pragma once

#include "eval/object/binding/convert.hpp"

namespace skerry::py {

template <class Integer>
Result<Integer> to_integer(Context& cx, Value given) {
    const std::int64_t number = TRY(to_int64(cx, given));
    if (!std::in_range<Integer>(number)) return raise_integer_out_of_range(cx, number, std::is_signed_v<Integer>);
    return static_cast<Integer>(number);
}

}  // namespace skerry::py
