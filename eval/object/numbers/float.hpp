// Python's float. Only NaNs and instances of subclasses are objects.
#pragma once

#include <string_view>

#include "eval/object/core/object.hpp"

namespace skerry::py {

struct BoxedFloat : Object {
    double value;
};

inline bool is_float(Value value) { return value.is_real() || is<BoxedFloat>(value); }
inline bool is_exact_float(Value value) { return value.is_real() || is_exactly<Float>(value); }
// Needs is_float.
inline double float_value(Value value) { return value.is_real() ? value.as_real() : value.as<BoxedFloat>().value; }

New<> box_float(Context& cx, Type& type, double number);
inline New<> make_float(Context& cx, double number) {
    if (__builtin_isnan(number) != 0) [[unlikely]] {
        return box_float(cx, type_for<Float>, number);
    }
    return Value::real(number);
}

Result<double> to_double_slowly(Context& cx, Value value);
// Takes any value with `__float__` or `__index__`.
inline Result<double> to_double(Context& cx, Value value) {
    if (value.is_real()) return value.as_real();
    return to_double_slowly(cx, value);
}

// float(value)
New<> to_float(Context& cx, Value value);
// Python's `//` and `%`. The divisor is not zero.
double floor_quotient(double dividend, double divisor);
double floor_remainder(double dividend, double divisor);
New<> float_power(Context& cx, double base, double exponent);  // may be a complex

New<> make_complex(Context& cx, double real, double imaginary);

}  // namespace skerry::py
