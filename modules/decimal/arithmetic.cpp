// Addition, multiplication and the kinds of division. Up to a precision of 33 or so, none of them allocates.
#include "modules/decimal/number.hpp"

namespace skerry::py::decimals {
namespace {

// An exact sum of zero is positive, unless both terms are negative or the rounding is downwards.
bool zero_sum_is_negative(const Operation& op, bool left_negative, bool right_negative) {
    return left_negative == right_negative ? left_negative : op.rounding == Rounding::floor;
}

// Replaces the digits of `low` that are too far below `high` to be seen in their sum with one that stands for them.
// So the work does not grow with the gap between the exponents.
Status condense(Operation& op, const Number& high, Number& low) {
    const Size lowest_seen = smaller(high.exponent, high.adjusted() - op.precision - 1);
    if (low.exponent >= lowest_seen - 1) return ok;
    const bool may_cancel = !low.is_zero() && low.adjusted() >= high.adjusted() - 1;
    if (may_cancel) return ok;
    const bool is_inexact = TRY(rescale(op.cx, low, lowest_seen - 1, Rounding::down));
    return is_inexact ? mark_inexact(op.cx, low.coefficient) : ok;
}

// `high` has the greater exponent, if they differ.
Outcome add_long(Operation& op, Number high, Number low) {
    if (!high.is_zero()) TRY(condense(op, high, low));
    TRY(rescale(op.cx, high, low.exponent, Rounding::down));
    const int order = order_of(high.coefficient, low.coefficient);
    Number sum = Number::zero(order >= 0 ? high.negative : low.negative, low.exponent);
    if (high.negative == low.negative) {
        sum.coefficient = TRY(sum_of(op.cx, high.coefficient, low.coefficient));
    } else if (order >= 0) {
        sum.coefficient = TRY(difference_of(op.cx, high.coefficient, low.coefficient));
    } else {
        sum.coefficient = TRY(difference_of(op.cx, low.coefficient, high.coefficient));
    }
    if (sum.is_zero()) sum.negative = zero_sum_is_negative(op, high.negative, low.negative);
    return fit(op, std::move(sum));
}

[[gnu::noinline]] Outcome add_slowly(Operation& op, const Number& left, const Number& right, bool right_negative) {
    if (left.is_nan() || right.is_nan()) return propagate_nan(op, left, right);
    if (left.is_infinite()) return right.is_infinite() && left.negative != right_negative ? op.invalid() : left;
    if (right.is_infinite()) return Number::infinity(right_negative);
    if (left.exponent >= right.exponent) return add_long(op, left, right.with_sign(right_negative));
    return add_long(op, right.with_sign(right_negative), left);
}

SKERRY_INLINE Outcome add_signed(Operation& op, const Number& left, const Number& right, bool right_negative) {
    const Size exponent = smaller(left.exponent, right.exponent);
    const Size aligned_digits = larger(left.adjusted(), right.adjusted()) - exponent + 1;
    if (!left.is_finite() || !right.is_finite() || aligned_digits >= inline_digits) {
        return add_slowly(op, left, right, right_negative);
    }
    const Wide first = left.coefficient.wide() * powers_of_ten[left.exponent - exponent];
    const Wide second = right.coefficient.wide() * powers_of_ten[right.exponent - exponent];
    Wide magnitude = first + second;
    bool negative = left.negative;
    if (left.negative != right_negative) {
        magnitude = first > second ? first - second : second - first;
        if (first < second) negative = right_negative;
        if (first == second) negative = zero_sum_is_negative(op, left.negative, right_negative);
    }
    return fit(op, {Natural(magnitude), exponent, negative});
}

SKERRY_INLINE Outcome exact_product(Operation& op, const Number& left, const Number& right) {
    const bool negative = left.negative != right.negative;
    if (left.is_finite() && right.is_finite()) {
        return Number{TRY(product_of(op.cx, left.coefficient, right.coefficient)), left.exponent + right.exponent,
                      negative};
    }
    if (left.is_nan() || right.is_nan()) return propagate_nan(op, left, right);
    return left.is_zero() || right.is_zero() ? op.invalid() : Number::infinity(negative);
}

// The first `digits` or one more of a quotient, and whether there are others. The exponent is that of the coefficients'
// own quotient.
struct LeadingDigits {
    Natural value;
    Size exponent = 0;
    bool is_inexact = false;
};

Result<LeadingDigits> divide_to_digits(Context& cx, const Natural& dividend, const Natural& divisor, Size digits) {
    const Size zeros = larger(digits + divisor.digits() - dividend.digits(), 0);
    const Size spare = inline_digits - dividend.digits();
    if (spare >= 0 && zeros > spare && divisor.is_inline() && digits < inline_digits) {
        const Wide widened = dividend.wide() * powers_of_ten[spare];
        const WideQuotient quotient = multiply_and_divide(widened, powers_of_ten[zeros - spare], divisor.wide());
        return LeadingDigits{Natural(quotient.value), -zeros, quotient.is_inexact};
    }
    Division parts = TRY(division_of(cx, TRY(append_zeros(cx, dividend, zeros)), divisor));
    return LeadingDigits{std::move(parts.quotient), -zeros, !parts.remainder.is_zero()};
}

// Neither is zero.
Outcome divide_finite(Operation& op, const Number& left, const Number& right) {
    // A quotient that ends has no more digits than this. It is tried first, so that a vast precision costs nothing.
    const Size ending_digits = left.digits() + 3 * right.digits();
    const Size wanted = op.precision + 1;
    const Size first_try = op.precision > inline_digits ? smaller(ending_digits, wanted) : wanted;
    LeadingDigits quotient = TRY(divide_to_digits(op.cx, left.coefficient, right.coefficient, first_try));
    if (quotient.is_inexact && first_try < wanted) {
        quotient = TRY(divide_to_digits(op.cx, left.coefficient, right.coefficient, wanted));
    }
    if (quotient.is_inexact) {
        TRY(mark_inexact(op.cx, quotient.value));
    } else {
        quotient.exponent += TRY(strip_zeros(op.cx, quotient.value, -quotient.exponent));
    }
    const Size exponent = left.exponent - right.exponent + quotient.exponent;
    return fit(op, {std::move(quotient.value), exponent, left.negative != right.negative});
}

// The quotient where the dividend is not finite, or the divisor is a NaN or zero.
Outcome divide_unusual(Operation& op, const Number& left, const Number& right) {
    if (left.is_nan() || right.is_nan()) return propagate_nan(op, left, right);
    if (right.is_infinite()) return op.invalid();
    if (left.is_zero()) return op.invalid(condition::division_undefined);
    if (left.is_finite()) op.conditions |= condition::division_by_zero;
    return Number::infinity(left.negative != right.negative);
}

Outcome unusual_remainder(Operation& op, const Number& left, const Number& right) {
    if (left.is_nan() || right.is_nan()) return propagate_nan(op, left, right);
    return op.invalid(left.is_zero() ? condition::division_undefined : condition::invalid_operation);
}

bool is_unusual_division(const Number& left, const Number& right) {
    return !left.is_finite() || right.is_nan() || right.is_zero();
}

QuotientAndRemainder impossible_division(Operation& op) {
    const Number nan = op.invalid(condition::division_impossible);
    return {nan, nan};
}

// A whole quotient, towards zero or else the nearest, and the exact remainder. The division is not unusual.
Result<QuotientAndRemainder> divide_whole(Operation& op, const Number& left, const Number& right, bool to_nearest) {
    QuotientAndRemainder result{Number::zero(left.negative != right.negative), left};
    if (right.is_infinite()) return result;
    const Size gap = left.adjusted() - right.adjusted();
    if (!left.is_zero() && gap > op.precision) return impossible_division(op);
    const Size exponent = smaller(left.exponent, right.exponent);
    TRY(rescale(op.cx, result.remainder, exponent, Rounding::down));
    if (left.is_zero() || gap < -1) return result;

    const Natural divisor = TRY(append_zeros(op.cx, right.coefficient, right.exponent - exponent));
    Division parts = TRY(division_of(op.cx, result.remainder.coefficient, divisor));
    if (to_nearest) {
        Natural shortfall = TRY(difference_of(op.cx, divisor, parts.remainder));
        const int order = order_of(parts.remainder, shortfall);
        if (order > 0 || (order == 0 && parts.quotient.is_odd())) {
            parts.quotient = TRY(sum_of(op.cx, parts.quotient, Natural(1)));
            parts.remainder = std::move(shortfall);
            result.remainder.negative = !left.negative;
        }
    }
    if (parts.quotient.digits() > op.precision) return impossible_division(op);
    result.quotient.coefficient = std::move(parts.quotient);
    result.remainder.coefficient = std::move(parts.remainder);
    return result;
}

}  // namespace

Outcome add(Operation& op, const Number& left, const Number& right) {
    return add_signed(op, left, right, right.negative);
}

Outcome subtract(Operation& op, const Number& left, const Number& right) {
    return add_signed(op, left, right, !right.negative);
}

Outcome multiply(Operation& op, const Number& left, const Number& right) {
    const Size excess = left.digits() + right.digits() - inline_digits;
    const bool are_inline = left.coefficient.is_inline() && right.coefficient.is_inline();
    if (!left.is_finite() || !right.is_finite() || !are_inline) return fit(op, TRY(exact_product(op, left, right)));
    const Wide first = left.coefficient.wide();
    const Wide second = right.coefficient.wide();
    const Size exponent = left.exponent + right.exponent;
    const bool negative = left.negative != right.negative;
    if (excess <= 0) return fit(op, {Natural(first * second), exponent, negative});
    if (op.precision >= inline_digits - 1) return fit(op, TRY(exact_product(op, left, right)));

    // The digits that two words cannot hold would be rounded off in any case.
    const WideQuotient leading = multiply_and_divide(first, second, powers_of_ten[excess]);
    Number product{Natural(leading.value), leading.value == 0 ? exponent : exponent + excess, negative};
    if (leading.is_inexact) TRY(mark_inexact(op.cx, product.coefficient));
    return fit(op, std::move(product));
}

Outcome multiply_add(Operation& op, const Number& left, const Number& right, const Number& addend) {
    const Number product = TRY(exact_product(op, left, right));
    const bool has_failed = (op.conditions & condition::invalid_operation) != 0;
    return has_failed ? product : add(op, product, addend);
}

Outcome divide(Operation& op, const Number& left, const Number& right) {
    if (is_unusual_division(left, right)) return divide_unusual(op, left, right);
    const bool negative = left.negative != right.negative;
    if (right.is_infinite()) {
        op.conditions |= condition::clamped;
        return Number::zero(negative, op.etiny());
    }
    if (left.is_zero()) return fit(op, Number::zero(negative, left.exponent - right.exponent));
    return divide_finite(op, left, right);
}

Outcome divide_integer(Operation& op, const Number& left, const Number& right) {
    if (is_unusual_division(left, right)) return divide_unusual(op, left, right);
    if (right.is_infinite()) return Number::zero(left.negative != right.negative);
    return fit(op, TRY(divide_whole(op, left, right, false)).quotient);
}

Outcome remainder(Operation& op, const Number& left, const Number& right) {
    if (is_unusual_division(left, right)) return unusual_remainder(op, left, right);
    return fit(op, TRY(divide_whole(op, left, right, false)).remainder);
}

Outcome remainder_near(Operation& op, const Number& left, const Number& right) {
    if (is_unusual_division(left, right)) return unusual_remainder(op, left, right);
    return fit(op, TRY(divide_whole(op, left, right, true)).remainder);
}

Result<QuotientAndRemainder> divide_with_remainder(Operation& op, const Number& left, const Number& right) {
    QuotientAndRemainder result;
    if (is_unusual_division(left, right)) {
        result.quotient = TRY(divide_unusual(op, left, right));
        result.remainder = TRY(unusual_remainder(op, left, right));
        return result;
    }
    result = TRY(divide_whole(op, left, right, false));
    if (right.is_finite()) result.quotient = TRY(fit(op, std::move(result.quotient)));
    result.remainder = TRY(fit(op, std::move(result.remainder)));
    return result;
}

}  // namespace skerry::py::decimals
