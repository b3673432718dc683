// Rounding, the limits of a context, and the operations that do nothing else.
#include "modules/decimal/number.hpp"

namespace skerry::py::decimals {
namespace {

// How `count` digits that are dropped compare with half a unit of the last that is kept: -1, 0 or 1.
Result<int> compare_with_half(Context& cx, const Natural& dropped, Size count) {
    if (dropped.digits() < count) return -1;
    return order_of(dropped, TRY(append_zeros(cx, Natural(5), count - 1)));
}

// The dropped digits are not all zeros.
Result<bool> rounds_away(Context& cx, const Division& parts, Size count, bool negative, Rounding rounding) {
    switch (rounding) {
        case Rounding::up: return true;
        case Rounding::down: return false;
        case Rounding::ceiling: return !negative;
        case Rounding::floor: return negative;
        case Rounding::zero_five_up: return parts.quotient.modulo(5) == 0;
        default: break;
    }
    const int order = TRY(compare_with_half(cx, parts.remainder, count));
    if (order != 0) return order > 0;
    return rounding == Rounding::half_up || (rounding == Rounding::half_even && parts.quotient.is_odd());
}

Status overflow(Operation& op, Number& number) {
    op.conditions |= condition::overflow | condition::inexact | condition::rounded;
    const Rounding towards_zero = number.negative ? Rounding::ceiling : Rounding::floor;
    if (op.rounding == Rounding::down || op.rounding == Rounding::zero_five_up || op.rounding == towards_zero) {
        number = TRY(largest_finite(op, number.negative));
    } else {
        number = Number::infinity(number.negative);
    }
    return ok;
}

void fit_zero(Operation& op, Number& zero) {
    const Size highest = op.clamp ? op.etop() : op.emax;
    const Size exponent = smaller(larger(zero.exponent, op.etiny()), highest);
    if (exponent != zero.exponent) op.conditions |= condition::clamped;
    zero.exponent = exponent;
}

Status fit_subnormal(Operation& op, Number& number) {
    op.conditions |= condition::subnormal;
    if (number.exponent >= op.etiny()) return ok;
    op.conditions |= condition::rounded;
    const bool is_inexact = TRY(rescale(op.cx, number, op.etiny(), op.rounding));
    if (is_inexact) op.conditions |= condition::inexact | condition::underflow;
    if (number.is_zero()) op.conditions |= condition::clamped;
    return ok;
}

Status fit_payload(Operation& op, Number& nan) {
    nan.coefficient = TRY(split_digits(op.cx, nan.coefficient, op.longest_payload())).remainder;
    return ok;
}

// The sign of a zero is dropped, as it would be by adding to zero.
Outcome fit_with_sign(Operation& op, const Number& number, bool negative) {
    if (number.is_nan()) return propagate_nan(op, number);
    if (number.is_zero() && op.rounding != Rounding::floor) negative = false;
    return fit(op, number.with_sign(negative));
}

}  // namespace

Result<bool> rescale(Context& cx, Number& number, Size exponent, Rounding rounding) {
    const Size dropped = exponent - number.exponent;
    number.exponent = exponent;
    if (dropped <= 0) {
        number.coefficient = TRY(append_zeros(cx, number.coefficient, -dropped));
        return false;
    }
    Division parts = TRY(split_digits(cx, number.coefficient, dropped));
    const bool is_inexact = !parts.remainder.is_zero();
    if (is_inexact && TRY(rounds_away(cx, parts, dropped, number.negative, rounding))) {
        number.coefficient = TRY(sum_of(cx, parts.quotient, Natural(1)));
    } else {
        number.coefficient = std::move(parts.quotient);
    }
    return is_inexact;
}

Result<bool> shorten(Context& cx, Number& number, Size digits, Rounding rounding) {
    const bool is_inexact = TRY(rescale(cx, number, number.adjusted() - digits + 1, rounding));
    const bool has_carried = number.digits() > digits;
    if (has_carried) TRY(rescale(cx, number, number.exponent + 1, rounding));
    return is_inexact;
}

Outcome without_zeros(Context& cx, Number number) {
    number.exponent += TRY(strip_zeros(cx, number.coefficient, number.digits()));
    return number;
}

Outcome largest_finite(Operation& op, bool negative) {
    return Number{TRY(all_nines(op.cx, op.precision)), op.etop(), negative};
}

Status fit_slowly(Operation& op, Number& number) {
    if (number.is_nan()) return fit_payload(op, number);
    if (number.is_infinite()) return ok;
    if (number.is_zero()) {
        fit_zero(op, number);
        return ok;
    }
    if (number.adjusted() < op.emin) {
        TRY(fit_subnormal(op, number));
    } else if (number.digits() > op.precision) {
        op.conditions |= condition::rounded;
        if (TRY(shorten(op.cx, number, op.precision, op.rounding))) op.conditions |= condition::inexact;
    }
    if (number.adjusted() > op.emax) return overflow(op, number);
    if (op.clamp && number.exponent > op.etop()) {
        op.conditions |= condition::clamped;
        TRY(rescale(op.cx, number, op.etop(), op.rounding));
    }
    return ok;
}

Outcome propagate_nan(Operation& op, const Number& first, const Number& second, const Number& third) {
    // The first signaling NaN, or else the first quiet one.
    const Number* chosen = &first;
    if (second.kind > chosen->kind) chosen = &second;
    if (third.kind > chosen->kind) chosen = &third;
    if (chosen->is_signaling()) op.conditions |= condition::invalid_operation;
    return fit(op, {chosen->coefficient, 0, chosen->negative, Kind::quiet_nan});
}

Outcome apply(Operation& op, const Number& number) { return fit(op, number); }

Outcome plus(Operation& op, const Number& number) { return fit_with_sign(op, number, number.negative); }

Outcome minus(Operation& op, const Number& number) { return fit_with_sign(op, number, !number.negative); }

Outcome absolute(Operation& op, const Number& number) { return fit_with_sign(op, number, false); }

Outcome normalize(Operation& op, const Number& number) {
    if (number.is_nan()) return propagate_nan(op, number);
    Number result = TRY(fit(op, number));
    if (result.is_infinite()) return result;
    if (result.is_zero()) return Number::zero(result.negative);
    const Size highest = op.clamp ? op.etop() : op.emax;
    result.exponent += TRY(strip_zeros(op.cx, result.coefficient, highest - result.exponent));
    return result;
}

Outcome quantize(Operation& op, const Number& number, const Number& pattern) {
    if (!number.is_finite() || !pattern.is_finite()) {
        if (number.is_nan() || pattern.is_nan()) return propagate_nan(op, number, pattern);
        return number.kind == pattern.kind ? number : op.invalid();
    }
    const Size exponent = pattern.exponent;
    if (exponent < op.etiny() || exponent > op.emax) return op.invalid();
    if (number.is_zero()) return fit(op, Number::zero(number.negative, exponent));
    if (number.adjusted() - exponent >= op.precision) return op.invalid();

    Number result = number;
    const bool is_inexact = TRY(rescale(op.cx, result, exponent, op.rounding));
    if (result.digits() > op.precision || result.adjusted() > op.emax) return op.invalid();
    if (exponent > number.exponent) op.conditions |= condition::rounded;
    if (is_inexact) op.conditions |= condition::inexact;
    return fit(op, std::move(result));
}

Outcome to_integral_exact(Operation& op, const Number& number) {
    if (number.is_nan()) return propagate_nan(op, number);
    if (number.exponent >= 0) return number;
    if (!number.is_zero()) op.conditions |= condition::rounded;
    Number result = number;
    if (TRY(rescale(op.cx, result, 0, op.rounding))) op.conditions |= condition::inexact;
    return result;
}

Outcome to_integral_value(Operation& op, const Number& number) {
    Number result = TRY(to_integral_exact(op, number));
    op.conditions &= ~(condition::rounded | condition::inexact);
    return result;
}

}  // namespace skerry::py::decimals
