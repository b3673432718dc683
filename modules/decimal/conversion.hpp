// Decimals to and from Python's other numbers, and tuples.
#pragma once

#include "modules/decimal/number.hpp"

namespace skerry::py::decimals {

// These are exact, but for an exponent beyond `far_exponent`.
Outcome number_from_int(Context& cx, Value value);  // needs is_int
Outcome number_from_double(Context& cx, double value);
Outcome number_from_parts(Context& cx, Value sequence);  // a tuple or list of the sign, the digits and the exponent

New<> number_to_int(Context& cx, const Number& number, Rounding rounding);
New<> number_to_float(Context& cx, const Number& number);
New<Tuple> number_to_ratio(Context& cx, const Number& number);
New<Tuple> number_to_parts(Context& cx, const Number& number);

// That of an equal int, float or Fraction. It is not a NaN.
std::int64_t hash_number(const Number& number);

}  // namespace skerry::py::decimals
