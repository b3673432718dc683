// Powers. An approximation cannot settle a result that lies just where rounding changes, so every result that is short
// enough to do so is found exactly first.
#include <bit>
#include <cstdlib>
#include <optional>

#include "modules/decimal/approximation.hpp"

namespace skerry::py::decimals {
namespace {

using MaybeExact = Result<std::optional<Number>>;
const std::optional<Number> not_exact;

// A number with no zeros at the end of its coefficient, so that its exponent tells whether it is whole.
struct Reduced : Number {
    [[nodiscard]] bool is_whole() const { return is_finite() && exponent >= 0; }
    [[nodiscard]] bool is_odd() const { return is_finite() && exponent == 0 && coefficient.is_odd(); }
    [[nodiscard]] bool is_unit() const { return is_finite() && exponent == 0 && coefficient.equals_digit(1); }
    // The magnitude of a whole number, or `far_exponent` if that is less.
    [[nodiscard]] Size count() const {
        if (adjusted() > word_digits) return far_exponent;
        return limit_exponent(static_cast<__int128>(coefficient.wide() * powers_of_ten[exponent]));
    }
};

Result<Reduced> reduce(Context& cx, const Number& number) {
    if (!number.is_finite()) return Reduced{number};
    if (number.is_zero()) return Reduced{Number::zero(number.negative)};
    return Reduced{TRY(without_zeros(cx, number))};
}

// The base has no zeros at its end, and nor has the result. Nothing if that would have more digits than can matter.
MaybeExact exact_whole_power(Operation& op, Number base, Size count, bool is_inverse) {
    if (is_inverse) {
        Operation trial(op.cx, {3 * base.digits() + 1, min_emin, max_emax});
        const Size exponent = base.exponent;
        base = TRY(divide(trial, Number::of(1), Number{base.coefficient}));
        if (trial.conditions != 0) return not_exact;
        base.exponent -= exponent;
    }
    const Ref<> coefficient = TRY(base.coefficient.to_int(op.cx));
    const __int128 least_bits = static_cast<__int128>(int_bit_length(coefficient) - 1) * count;
    if (3 * least_bits > static_cast<__int128>(op.precision + 2) * 10) return not_exact;
    const Ref<> raised = TRY(int_power(op.cx, coefficient, TRY(make_int(op.cx, count))));
    const Size exponent = limit_exponent(static_cast<__int128>(base.exponent) * count);
    return std::optional(Number{TRY(Natural::of_int(op.cx, raised)), exponent});
}

// By Newton's method, from above. Empty unless the root is whole.
New<> exact_root(Context& cx, Value value, Size degree) {
    const Size bits = int_bit_length(value);
    if (bits == 1) return value;
    if (degree >= bits) return Value();
    Ref<> root = TRY(shift_bits(cx, Value::small(1), (bits + degree - 1) / degree));
    while (true) {
        TRY(check_interrupts(cx));
        const Ref<> divisor = TRY(int_power(cx, root, Value::small(degree - 1)));
        Ref<> quotient;
        Ref<> rest;
        TRY(int_divmod(cx, value, divisor, &quotient, &rest));
        const int order = compare_ints(quotient, root);
        if (order >= 0) return order == 0 && int_sign(rest) == 0 ? root : Ref<>();
        const Ref<> weighted = TRY(int_multiply(cx, root, Value::small(degree - 1)));
        root = TRY(int_floor_divide(cx, TRY(int_add(cx, weighted, quotient)), Value::small(degree)));
    }
}

// With the exponent as a fraction in lowest terms, the base must have an exact root of the denominator's degree.
MaybeExact exact_fractional_power(Operation& op, const Reduced& base, const Reduced& exponent) {
    // Each place at least doubles the denominator.
    if (-exponent.exponent >= limb_bits) return not_exact;
    Context& cx = op.cx;
    const Ref<> top = TRY(exponent.coefficient.to_int(cx));
    const Ref<> bottom = TRY(int_power_of_ten(cx, -exponent.exponent));
    const Ref<> common = TRY(int_gcd(cx, top, bottom));
    const Size count = limit_exponent(TRY(to_clamped_size(cx, TRY(int_floor_divide(cx, top, common)))));
    const Size degree = TRY(to_clamped_size(cx, TRY(int_floor_divide(cx, bottom, common))));
    if (base.exponent % degree != 0) return not_exact;
    const Ref<> root = TRY(exact_root(cx, TRY(base.coefficient.to_int(cx)), degree));
    if (root.empty()) return not_exact;
    return exact_whole_power(op, {TRY(Natural::of_int(cx, root)), base.exponent / degree}, count, exponent.negative);
}

// By squaring, with enough further digits that the errors, which grow as the count does, stay out of sight.
Outcome estimate_whole_power(Context& cx, const Number& base, const Reduced& exponent, Size digits) {
    const auto count = static_cast<Limb>(exponent.count());
    Operation working(cx, {digits + count_digits(count) + 1, min_emin, max_emax});
    const Number factor = exponent.negative ? TRY(divide(working, Number::of(1), base)) : TRY(fit(working, base));
    Number result = factor;
    for (Limb bit = std::bit_floor(count) / 2; bit != 0; bit /= 2) {
        TRY(check_interrupts(cx));
        result = TRY(multiply(working, result, result));
        if ((count & bit) != 0) result = TRY(multiply(working, result, factor));
    }
    TRY(rescale(cx, result, result.adjusted() - digits + 1, Rounding::half_even));
    return result;
}

// As exp(exponent * ln(base)).
Outcome estimate_power(Context& cx, const Number& base, const Number& exponent, Size digits) {
    const Size bits = TRY(bits_for_places(cx, digits));
    const Size lost_bits = TRY(bits_for_places(cx, exponent.adjusted() + 1));
    const Ref<> logarithm = TRY(fixed_logarithm(cx, base, bits + lost_bits));
    const Ref<> product = TRY(scale_int(cx, logarithm, exponent));
    return estimate_exponential(cx, TRY(shift_bits(cx, product, -lost_bits)), bits, digits);
}

Outcome inexact_power(Operation& op, const Reduced& base, const Reduced& exponent) {
    // Below this, the products stay well inside the range of exponents.
    constexpr Size modest = 100'000'000;
    if (exponent.is_whole() && exponent.count() < modest && std::abs(base.adjusted()) < modest) {
        return approximate(op, [&](Size digits) { return estimate_whole_power(op.cx, base, exponent, digits); });
    }
    const bool shrinks = (base.adjusted() < 0) != exponent.negative;
    const Size least_scale = TRY(logarithm_scale(op.cx, base)) + exponent.adjusted();
    if (least_scale >= vast_power_scale) return vast_exponential(shrinks);
    if (least_scale + 4 < -op.precision - 2) return slight_exponential(op, shrinks);
    return approximate(op, [&](Size digits) { return estimate_power(op.cx, base, exponent, digits); });
}

// Adds up to `zeros` zeros, but no more than it takes to pass the precision.
Status pad(Operation& op, Number& number, __int128 zeros) {
    const Size count = smaller(limit_exponent(zeros), larger(op.precision + 1 - number.digits(), 0));
    TRY(rescale(op.cx, number, number.exponent - count, Rounding::down));
    return ok;
}

// A power that is not whole counts as inexact, even where it is exact.
Outcome fit_as_inexact(Operation& op, Number number) {
    TRY(pad(op, number, far_exponent));
    Number result = TRY(fit(op, std::move(number)));
    op.conditions |= condition::inexact | condition::rounded;
    if ((op.conditions & condition::subnormal) != 0) op.conditions |= condition::underflow;
    return result;
}

// The base is finite and not zero, and the exponent is not zero.
Outcome power_of_finite(Operation& op, const Number& base, const Reduced& exponent, bool negative) {
    const Reduced magnitude = TRY(reduce(op.cx, base.with_sign(false)));
    if (!exponent.is_whole() && magnitude.is_unit()) return fit_as_inexact(op, magnitude);
    if (exponent.is_infinite()) {
        const bool shrinks = (base.adjusted() < 0) != exponent.negative;
        return shrinks ? Number::zero(false) : Number::infinity(false);
    }
    std::optional<Number> exact = exponent.is_whole()
                                      ? TRY(exact_whole_power(op, magnitude, exponent.count(), exponent.negative))
                                      : TRY(exact_fractional_power(op, magnitude, exponent));
    if (!exact) return fit(op, TRY(inexact_power(op, magnitude, exponent)).with_sign(negative));
    if (!exponent.is_whole()) return fit_as_inexact(op, *exact);
    // Multiplying would have kept the zeros at the end of the base.
    const __int128 zeros_in_base = magnitude.exponent - base.exponent;
    if (!exponent.negative) TRY(pad(op, *exact, zeros_in_base * exponent.count()));
    return fit(op, exact->with_sign(negative));
}

}  // namespace

Outcome raise_to_power(Operation& op, const Number& base, const Number& exponent) {
    if (base.is_nan() || exponent.is_nan()) return propagate_nan(op, base, exponent);
    if (exponent.is_zero()) return base.is_zero() ? op.invalid() : Number::of(1);
    const Reduced reduced = TRY(reduce(op.cx, exponent));
    if (base.negative && !base.is_zero() && !reduced.is_whole()) return op.invalid();
    const bool negative = base.negative && reduced.is_odd();
    if (base.is_zero() || base.is_infinite()) {
        return base.is_zero() == exponent.negative ? Number::infinity(negative) : Number::zero(negative);
    }
    return power_of_finite(op, base, reduced, negative);
}

Outcome modular_power(Operation& op, const Number& base, const Number& exponent, const Number& modulus) {
    if (base.is_nan() || exponent.is_nan() || modulus.is_nan()) return propagate_nan(op, base, exponent, modulus);
    Context& cx = op.cx;
    const Reduced factor = TRY(reduce(cx, base));
    const Reduced count = TRY(reduce(cx, exponent));
    const Reduced divisor = TRY(reduce(cx, modulus));
    if (!factor.is_whole() || !count.is_whole() || !divisor.is_whole()) return op.invalid();
    if (divisor.is_zero() || divisor.adjusted() >= op.precision) return op.invalid();
    if (count.is_zero() ? factor.is_zero() : count.negative) return op.invalid();

    const Ref<> bound = TRY(scale_int(cx, Value::small(1), divisor.with_sign(false)));
    const Ref<> scale = TRY(int_modular_power(cx, Value::small(10), TRY(make_int(cx, factor.exponent)), bound));
    Ref<> result = TRY(int_multiply(cx, scale, TRY(factor.coefficient.to_int(cx))));
    result = TRY(int_modular_power(cx, result, TRY(count.coefficient.to_int(cx)), bound));
    for (Size step = 0; step < count.exponent; ++step) {
        TRY(check_interrupts(cx));
        result = TRY(int_modular_power(cx, result, Value::small(10), bound));
    }
    return fit(op, {TRY(Natural::of_int(cx, result)), 0, base.negative && count.is_odd()});
}

}  // namespace skerry::py::decimals
