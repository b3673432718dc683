// Operators on unboxed numbers, for the dispatch loop. Each gives the empty value where the general path must decide.
#pragma once

#include "eval/object/core/slots.hpp"

namespace skerry::py::fast {

// The number is within 62 bits. One that does not fit comes out with another tag.
SKERRY_INLINE Value small_if_fits(std::int64_t number) {
    const Value encoded = Value::small(number);
    return encoded.is_small() ? encoded : Value();
}

// For two floats, or a float and a small int. A NaN is an object, which the general path makes.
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
    const bool overflows = __builtin_mul_overflow(left.as_small(), right.as_small(), &product);
    if (overflows || !Value::fits_small(product)) return {};
    return Value::small(product);
}

// A small int is exact as a float, so dividing as floats rounds only once. A NaN stands for division by zero.
SKERRY_INLINE Value true_divide(Value left, Value right) {
    if (Value::is_small_pair(left, right)) left = Value::real(static_cast<double>(left.as_small()));
    return on_reals(left, right, [](double a, double b) { return b == 0 ? __builtin_nan("") : a / b; });
}

SKERRY_INLINE bool has_positive_divisor(Value left, Value right) {
    return Value::is_small_pair(left, right) && right.as_small() > 0;
}

// C++ rounds towards zero, and Python downwards.
SKERRY_INLINE Value floor_divide(Value left, Value right) {
    if (!has_positive_divisor(left, right)) return {};
    const std::int64_t quotient = left.as_small() / right.as_small();
    const bool was_rounded_up = left.as_small() % right.as_small() < 0;
    return Value::small(was_rounded_up ? quotient - 1 : quotient);
}

SKERRY_INLINE Value remainder(Value left, Value right) {
    if (!has_positive_divisor(left, right)) return {};
    const std::int64_t rest = left.as_small() % right.as_small();
    return Value::small(rest < 0 ? rest + right.as_small() : rest);
}

// The square of an int, or a positive float to any power.
SKERRY_INLINE Value power(Value left, Value right) {
    if (right == Value::small(2) && left.is_small()) return multiply(left, left);
    if (!left.is_real() || left.as_real() <= 0) return {};
    if (!right.is_real() && !right.is_small()) return {};
    const double exponent = right.is_real() ? right.as_real() : static_cast<double>(right.as_small());
    const double result = __builtin_pow(left.as_real(), exponent);
    return __builtin_isfinite(result) != 0 ? Value::real(result) : Value();
}

SKERRY_INLINE bool is_short_shift(Value left, Value right) {
    constexpr std::uint64_t magnitude_bits = 50;  // of a small int
    return Value::is_small_pair(left, right) && static_cast<std::uint64_t>(right.as_small()) < magnitude_bits;
}

SKERRY_INLINE Value shift_left(Value left, Value right) {
    if (!is_short_shift(left, right)) return {};
    const Value factor = Value::small(std::int64_t{1} << right.as_small());
    return multiply(left, factor);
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

template <BinaryOp op>
SKERRY_INLINE Value apply([[maybe_unused]] Value left, [[maybe_unused]] Value right) {
    if constexpr (op == BinaryOp::add) return add(left, right);
    if constexpr (op == BinaryOp::subtract) return subtract(left, right);
    if constexpr (op == BinaryOp::multiply) return multiply(left, right);
    if constexpr (op == BinaryOp::true_divide) return true_divide(left, right);
    if constexpr (op == BinaryOp::floor_divide) return floor_divide(left, right);
    if constexpr (op == BinaryOp::remainder) return remainder(left, right);
    if constexpr (op == BinaryOp::power) return power(left, right);
    if constexpr (op == BinaryOp::shift_left) return shift_left(left, right);
    if constexpr (op == BinaryOp::shift_right) return shift_right(left, right);
    if constexpr (op == BinaryOp::bit_and) return bit_and(left, right);
    if constexpr (op == BinaryOp::bit_or) return bit_or(left, right);
    if constexpr (op == BinaryOp::bit_xor) return bit_xor(left, right);
    return {};
}

}  // namespace skerry::py::fast
