// Python's complex. make_complex is in float.hpp.
#pragma once

#include "eval/object/numbers/float.hpp"

namespace skerry::py {

struct ComplexNumber {
    double real;
    double imaginary;
};

struct Complex : Object {
    ComplexNumber value;
};

inline New<> make_complex(Context& cx, ComplexNumber number) { return make_complex(cx, number.real, number.imaginary); }
// Takes any value with `__complex__`, `__float__` or `__index__`.
Result<ComplexNumber> to_complex(Context& cx, Value value);

// The divisor is not zero.
ComplexNumber complex_quotient(ComplexNumber dividend, ComplexNumber divisor);

}  // namespace skerry::py
