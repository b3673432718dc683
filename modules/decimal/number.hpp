// The General Decimal Arithmetic, apart from Python's objects. An operation works out its result exactly, or to enough
// digits with the last one marked as inexact, and then calls `fit`. Conditions gather in the Operation, and become
// flags and exceptions afterwards. A failed Result means only a lack of memory or an interrupt.
//
// A stored exponent is within 2e18 of zero, so the sum of any four exponents and precisions fits a Size.
#pragma once

#include "modules/decimal/natural.hpp"

namespace skerry::py::decimals {

inline constexpr Size max_precision = 999'999'999'999'999'999;
inline constexpr Size max_emax = max_precision;
inline constexpr Size min_emin = -max_emax;
inline constexpr Size min_etiny = min_emin - max_precision + 1;
// An exponent that overflows in every context, as its negation underflows. It stands for all that are further out.
inline constexpr Size far_exponent = 4 * max_emax;

constexpr Size limit_exponent(__int128 exponent) {
    if (exponent > far_exponent) return far_exponent;
    return exponent < -far_exponent ? -far_exponent : static_cast<Size>(exponent);
}

enum class Kind : std::uint8_t { finite, infinite, quiet_nan, signaling_nan };

struct Number {
    static Number of(Size value) {
        const auto bits = static_cast<Limb>(value);
        return {Natural(value < 0 ? -bits : bits), 0, value < 0};
    }
    static Number zero(bool is_negative, Size power = 0) { return {Natural(), power, is_negative}; }
    static Number infinity(bool is_negative) { return {Natural(), 0, is_negative, Kind::infinite}; }

    [[nodiscard]] SKERRY_INLINE bool is_finite() const { return kind == Kind::finite; }
    [[nodiscard]] bool is_infinite() const { return kind == Kind::infinite; }
    [[nodiscard]] bool is_nan() const { return kind >= Kind::quiet_nan; }
    [[nodiscard]] bool is_quiet() const { return kind == Kind::quiet_nan; }
    [[nodiscard]] bool is_signaling() const { return kind == Kind::signaling_nan; }
    [[nodiscard]] bool is_signed() const { return negative; }
    [[nodiscard]] SKERRY_INLINE bool is_zero() const { return is_finite() && coefficient.is_zero(); }
    [[nodiscard]] SKERRY_INLINE Size digits() const { return coefficient.digits(); }
    // The exponent of the first digit.
    [[nodiscard]] SKERRY_INLINE Size adjusted() const { return exponent + digits() - 1; }
    [[nodiscard]] Number with_sign(bool is_negative) const { return {coefficient, exponent, is_negative, kind}; }

    Natural coefficient{};  // a NaN's payload; zero for an infinity
    Size exponent = 0;      // zero unless finite
    bool negative = false;
    Kind kind = Kind::finite;
};

enum class Rounding : std::uint8_t { up, down, ceiling, floor, half_up, half_down, half_even, zero_five_up };

using Conditions = std::uint32_t;

namespace condition {
inline constexpr Conditions invalid_operation = 1U << 0;
inline constexpr Conditions conversion_syntax = 1U << 1;
inline constexpr Conditions division_impossible = 1U << 2;
inline constexpr Conditions division_undefined = 1U << 3;
inline constexpr Conditions float_operation = 1U << 4;
inline constexpr Conditions division_by_zero = 1U << 5;
inline constexpr Conditions overflow = 1U << 6;
inline constexpr Conditions underflow = 1U << 7;
inline constexpr Conditions subnormal = 1U << 8;
inline constexpr Conditions inexact = 1U << 9;
inline constexpr Conditions rounded = 1U << 10;
inline constexpr Conditions clamped = 1U << 11;
// These share the signal InvalidOperation.
inline constexpr Conditions any_invalid =
    invalid_operation | conversion_syntax | division_impossible | division_undefined;
}  // namespace condition

struct Settings {
    static constexpr Size usual_precision = 28;
    static constexpr Size usual_emax = 999'999;

    [[nodiscard]] Size etiny() const { return emin - precision + 1; }
    [[nodiscard]] Size etop() const { return emax - precision + 1; }
    [[nodiscard]] Size longest_payload() const { return clamp ? precision - 1 : precision; }

    Size precision = usual_precision;
    Size emin = -usual_emax;
    Size emax = usual_emax;
    Rounding rounding = Rounding::half_even;
    bool clamp = false;
};

// It has its own copy of the settings, because other code may change the context while long arithmetic gives way.
struct Operation : Settings {
    SKERRY_INLINE Operation(Context& context, const Settings& settings) : Settings(settings), cx(context) {}

    // Notes the condition, and gives the NaN that goes with it.
    Number invalid(Conditions which = condition::invalid_operation) {
        conditions |= which;
        return {Natural(), 0, false, Kind::quiet_nan};
    }

    Context& cx;
    Conditions conditions = 0;
};

using Outcome = Result<Number>;
using UnaryOperation = Outcome (*)(Operation&, const Number&);
using BinaryOperation = Outcome (*)(Operation&, const Number&, const Number&);

// In rounding.cpp.

// Gives a finite number this exponent, by adding zeros or rounding. True if its value changed.
Result<bool> rescale(Context& cx, Number& number, Size exponent, Rounding rounding);
// Rounds a finite number that has more than this many digits. True if its value changed.
Result<bool> shorten(Context& cx, Number& number, Size digits, Rounding rounding);
// Takes all the zeros off the end of a finite coefficient that is not zero.
Outcome without_zeros(Context& cx, Number number);
Outcome largest_finite(Operation& op, bool negative);
Status fit_slowly(Operation& op, Number& number);
// Brings a result within the precision and the range of exponents.
SKERRY_INLINE Outcome fit(Operation& op, Number number) {
    const bool fits = number.is_finite() && number.digits() <= op.precision && number.exponent >= op.emin &&
                      number.exponent <= op.etop();
    if (!fits) TRY(fit_slowly(op, number));
    return number;
}
// The result of an operation of which at least one operand is a NaN.
Outcome propagate_nan(Operation& op, const Number& first, const Number& second = {}, const Number& third = {});
Outcome apply(Operation& op, const Number& number);
Outcome plus(Operation& op, const Number& number);
Outcome minus(Operation& op, const Number& number);
Outcome absolute(Operation& op, const Number& number);
Outcome normalize(Operation& op, const Number& number);
Outcome quantize(Operation& op, const Number& number, const Number& pattern);
Outcome to_integral_exact(Operation& op, const Number& number);
Outcome to_integral_value(Operation& op, const Number& number);

// In arithmetic.cpp.

struct QuotientAndRemainder {
    Number quotient;
    Number remainder;
};

Outcome add(Operation& op, const Number& left, const Number& right);
Outcome subtract(Operation& op, const Number& left, const Number& right);
Outcome multiply(Operation& op, const Number& left, const Number& right);
Outcome multiply_add(Operation& op, const Number& left, const Number& right, const Number& addend);
Outcome divide(Operation& op, const Number& left, const Number& right);
Outcome divide_integer(Operation& op, const Number& left, const Number& right);
Outcome remainder(Operation& op, const Number& left, const Number& right);
Outcome remainder_near(Operation& op, const Number& left, const Number& right);
Result<QuotientAndRemainder> divide_with_remainder(Operation& op, const Number& left, const Number& right);

// In ordering.cpp.

// By value: -1, 0 or 1. Neither is a NaN.
Result<int> numeric_order(Context& cx, const Number& left, const Number& right);
Outcome compare_quietly(Operation& op, const Number& left, const Number& right);
Outcome compare_signal(Operation& op, const Number& left, const Number& right);
Outcome compare_total(Operation& op, const Number& left, const Number& right);
Outcome compare_total_magnitude(Operation& op, const Number& left, const Number& right);
Outcome maximum(Operation& op, const Number& left, const Number& right);
Outcome minimum(Operation& op, const Number& left, const Number& right);
Outcome maximum_magnitude(Operation& op, const Number& left, const Number& right);
Outcome minimum_magnitude(Operation& op, const Number& left, const Number& right);
Outcome next_plus(Operation& op, const Number& number);
Outcome next_minus(Operation& op, const Number& number);
Outcome next_toward(Operation& op, const Number& number, const Number& target);

// In digitwise.cpp.

Outcome logical_and(Operation& op, const Number& left, const Number& right);
Outcome logical_or(Operation& op, const Number& left, const Number& right);
Outcome logical_xor(Operation& op, const Number& left, const Number& right);
Outcome logical_invert(Operation& op, const Number& number);
Outcome rotate(Operation& op, const Number& number, const Number& places);
Outcome shift(Operation& op, const Number& number, const Number& places);
Outcome scale_by(Operation& op, const Number& number, const Number& places);
Outcome exponent_of(Operation& op, const Number& number);

// In transcendental.cpp and power.cpp. All are correctly rounded.

Outcome square_root(Operation& op, const Number& number);
Outcome exponential(Operation& op, const Number& number);
Outcome natural_logarithm(Operation& op, const Number& number);
Outcome common_logarithm(Operation& op, const Number& number);
Outcome raise_to_power(Operation& op, const Number& base, const Number& exponent);
Outcome modular_power(Operation& op, const Number& base, const Number& exponent, const Number& modulus);

}  // namespace skerry::py::decimals
