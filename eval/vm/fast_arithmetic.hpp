// Operators on unboxed numbers, for the dispatch loop. Each gives the empty value where the general path must decide.
#pragma once

#include "eval/object/value.hpp"

namespace skerry::py::fast {

// The number is within 62 bits. One that does not fit comes out with another tag.
SKERRY_INLINE Value small_if_fits(std::int64_t number) {
    return Value::small(number).is_small() ? Value::small(number) : Value();
}

template <class Operation>
SKERRY_INLINE Value on_reals(Value left, Value right, Operation operation) {
    double result = 0;
    if (left.is_real() && right.is_real()) [[likely]] {
        result = operation(left.as_real(), right.as_real());
    } else if (left.is_real() && right.is_small()) {
        result = operation(left.as_real(), static_cast<double>(right.as_small()));
    } else if (left.is_small() && right.is_real()) {
        result = operation(static_cast<double>(left.as_small()), right.as_real());
    } else {
        return {};
    }
    return __builtin_isnan(result) != 0 ? Value() : Value::real(result);
}

SKERRY_INLINE Value add(Value left, Value right) {
    if (Value::is_small_pair(left, right)) [[likely]]
        return small_if_fits(left.as_small() + right.as_small());
    return on_reals(left, right, [](double a, double b) { return a + b; });
}

SKERRY_INLINE Value subtract(Value left, Value right) {
    if (Value::is_small_pair(left, right)) [[likely]]
        return small_if_fits(left.as_small() - right.as_small());
    return on_reals(left, right, [](double a, double b) { return a - b; });
}

SKERRY_INLINE Value multiply(Value left, Value right) {
    if (!Value::is_small_pair(left, right)) return on_reals(left, right, [](double a, double b) { return a * b; });
    std::int64_t product = 0;
    return !__builtin_mul_overflow(left.as_small(), right.as_small(), &product) && Value::fits_small(product)
               ? Value::small(product)
               : Value();
}

SKERRY_INLINE Value true_divide(Value left, Value right) {
    if (Value::is_small_pair(left, right)) left = Value::real(static_cast<double>(left.as_small()));
    return on_reals(left, right, [](double a, double b) { return b == 0 ? __builtin_nan("") : a / b; });
}

SKERRY_INLINE Value floor_divide(Value left, Value right) {
    if (!Value::is_small_pair(left, right) || right.as_small() <= 0) return {};
    return Value::small(left.as_small() / right.as_small() - (left.as_small() % right.as_small() < 0 ? 1 : 0));
}

SKERRY_INLINE Value remainder(Value left, Value right) {
    if (!Value::is_small_pair(left, right) || right.as_small() <= 0) return {};
    const std::int64_t rest = left.as_small() % right.as_small();
    return Value::small(rest < 0 ? rest + right.as_small() : rest);
}

SKERRY_INLINE Value power(Value left, Value right) {
    if (right == Value::small(2) && left.is_small()) return multiply(left, left);
    if (!left.is_real() || !(left.as_real() > 0) || !(right.is_real() || right.is_small())) return {};
    const double result =
        __builtin_pow(left.as_real(), right.is_real() ? right.as_real() : static_cast<double>(right.as_small()));
    return __builtin_isfinite(result) != 0 ? Value::real(result) : Value();
}

SKERRY_INLINE bool is_short_shift(Value left, Value right) {
    return Value::is_small_pair(left, right) && static_cast<std::uint64_t>(right.as_small()) < 50;
}
SKERRY_INLINE Value shift_left(Value left, Value right) {
    return is_short_shift(left, right) ? multiply(left, Value::small(std::int64_t{1} << right.as_small())) : Value();
}
SKERRY_INLINE Value shift_right(Value left, Value right) {
    return is_short_shift(left, right) ? Value::small(left.as_small() >> right.as_small()) : Value();
}
SKERRY_INLINE Value bit_and(Value left, Value right) {
    return Value::is_small_pair(left, right) ? Value::small(left.as_small() & right.as_small()) : Value();
}
SKERRY_INLINE Value bit_or(Value left, Value right) {
    return Value::is_small_pair(left, right) ? Value::small(left.as_small() | right.as_small()) : Value();
}
SKERRY_INLINE Value bit_xor(Value left, Value right) {
    return Value::is_small_pair(left, right) ? Value::small(left.as_small() ^ right.as_small()) : Value();
}
SKERRY_INLINE Value matrix_multiply(Value /*left*/, Value /*right*/) { return {}; }

}  // namespace skerry::py::fast
