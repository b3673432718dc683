#include "modules/decimal/approximation.hpp"

#include <cmath>

namespace skerry::py::decimals {
namespace {

// More than the bits of any exponent, or of any count of terms, by which an error may be multiplied.
constexpr Size exponent_guard_bits = 80;
constexpr Size series_guard_bits = 32;

// The longest value of ln(10) that this interpreter has needed.
struct LogarithmOfTen {
    Ref<> value;
    Size bits = 0;
};

New<> fixed_one(Context& cx, Size bits) { return shift_bits(cx, Value::small(1), bits); }

New<> fixed_product(Context& cx, Value left, Value right, Size bits) {
    TRY(check_interrupts(cx));
    return shift_bits(cx, TRY(int_multiply(cx, left, right)), -bits);
}

New<> fixed_quotient(Context& cx, Value left, Value right, Size bits) {
    return int_floor_divide(cx, TRY(shift_bits(cx, left, bits)), right);
}

// How often to halve an argument. Each costs about one term of a series, and saves many.
Size count_halvings(Size bits) { return static_cast<Size>(std::sqrt(static_cast<double>(bits))); }

// For an argument from 0 to 3: Taylor's series for a small fraction of it, squared back up.
New<> exponential_by_series(Context& cx, Value argument, Size bits) {
    const Size halvings = count_halvings(bits);
    const Size working = bits + halvings + series_guard_bits;
    const Ref<> reduced = TRY(shift_bits(cx, argument, series_guard_bits));
    Ref<> sum = TRY(fixed_one(cx, working));
    Ref<> term = reduced;
    for (Size index = 2; int_sign(term) != 0; ++index) {
        sum = TRY(int_add(cx, sum, term));
        term = TRY(fixed_product(cx, term, reduced, working));
        term = TRY(int_floor_divide(cx, term, Value::small(index)));
    }
    for (Size step = 0; step < halvings; ++step) sum = TRY(fixed_product(cx, sum, sum, working));
    return shift_bits(cx, sum, bits - working);
}

// For an argument from 1 to 10: square roots bring it near 1, where ln(x) = 2 * atanh((x - 1) / (x + 1)) is quick.
New<> logarithm_by_series(Context& cx, Value argument, Size bits) {
    const Size halvings = count_halvings(bits) / 3;
    const Size working = bits + halvings + series_guard_bits;
    Ref<> root = TRY(shift_bits(cx, argument, working - bits));
    for (Size step = 0; step < halvings; ++step) {
        TRY(check_interrupts(cx));
        root = TRY(int_square_root(cx, TRY(shift_bits(cx, root, working))));
    }
    const Ref<> one = TRY(fixed_one(cx, working));
    const Ref<> below = TRY(int_subtract(cx, root, one));
    const Ref<> above = TRY(int_add(cx, root, one));
    Ref<> odd_power = TRY(fixed_quotient(cx, below, above, working));
    const Ref<> square = TRY(fixed_product(cx, odd_power, odd_power, working));
    Ref<> sum = Value::small(0);
    for (Size index = 1; int_sign(odd_power) != 0; index += 2) {
        const Ref<> term = TRY(int_floor_divide(cx, odd_power, Value::small(index)));
        sum = TRY(int_add(cx, sum, term));
        odd_power = TRY(fixed_product(cx, odd_power, square, working));
    }
    return shift_bits(cx, sum, halvings + 1 + bits - working);
}

New<> logarithm_of_ten(Context& cx, Size bits) {
    // A copy, because another thread may replace it while this one works.
    LogarithmOfTen known = cx.interpreter.state<LogarithmOfTen>();
    if (known.bits < bits) {
        const Ref<> ten = TRY(shift_bits(cx, Value::small(10), bits));
        known.value = TRY(logarithm_by_series(cx, ten, bits));
        known.bits = bits;
        cx.interpreter.state<LogarithmOfTen>() = known;
    }
    return shift_bits(cx, known.value, bits - known.bits);
}

}  // namespace

Result<Size> bits_for_places(Context& cx, Size places) {
    constexpr Size most_places = Size{1} << 40;
    if (places > most_places) return raise_no_memory(cx);
    return larger(places, 0) * 10 / 3 + 16;
}

New<> shift_bits(Context& cx, Value value, Size count) {
    return count >= 0 ? int_shift_left(cx, value, Value::small(count))
                      : int_shift_right(cx, value, Value::small(-count));
}

New<> scale_int(Context& cx, Value factor, const Number& number) {
    Ref<> product = TRY(int_multiply(cx, factor, TRY(number.coefficient.to_int(cx))));
    if (number.negative) product = TRY(int_negate(cx, product));
    const Ref<> scale = TRY(int_power_of_ten(cx, std::abs(number.exponent)));
    return number.exponent >= 0 ? int_multiply(cx, product, scale) : int_floor_divide(cx, product, scale);
}

New<> fixed_logarithm(Context& cx, const Number& number, Size bits) {
    const Size working = bits + exponent_guard_bits;
    const Number significand{number.coefficient, 1 - number.digits()};
    const Ref<> argument = TRY(scale_int(cx, TRY(fixed_one(cx, working)), significand));
    const Ref<> of_significand = TRY(logarithm_by_series(cx, argument, working));
    const Ref<> of_ten = TRY(logarithm_of_ten(cx, working));
    const Ref<> of_scale = TRY(int_multiply(cx, of_ten, TRY(make_int(cx, number.adjusted()))));
    return shift_bits(cx, TRY(int_add(cx, of_significand, of_scale)), -exponent_guard_bits);
}

New<> fixed_common_logarithm(Context& cx, const Number& number, Size bits) {
    const Size working = bits + exponent_guard_bits;
    const Ref<> natural = TRY(fixed_logarithm(cx, number, bits));
    return fixed_quotient(cx, natural, TRY(logarithm_of_ten(cx, working)), working);
}

Result<Size> logarithm_scale(Context& cx, const Number& number) {
    const Size decades = number.adjusted() >= 0 ? number.adjusted() : -number.adjusted() - 1;
    if (decades > 0) return count_digits(decades) - 1;
    // From 0.1 to 10, the logarithm is within a small factor of the distance from 1.
    Operation exactly(cx, {max_precision, min_emin, max_emax});
    return TRY(subtract(exactly, number, Number::of(1))).adjusted() - 1;
}

Outcome from_fixed(Context& cx, Value fixed, Size bits, Size places) {
    const Ref<> scale = TRY(int_power_of_ten(cx, places));
    const Ref<> scaled = TRY(fixed_product(cx, fixed, scale, bits));
    return Number{TRY(Natural::of_int(cx, scaled)), -places, int_sign(fixed) < 0};
}

Outcome estimate_exponential(Context& cx, Value power, Size bits, Size digits) {
    // exp(power) = 10 ** decades * exp(rest)
    const Ref<> widened = TRY(shift_bits(cx, power, exponent_guard_bits));
    const Ref<> of_ten = TRY(logarithm_of_ten(cx, bits + exponent_guard_bits));
    Ref<> decades;
    Ref<> rest;
    TRY(int_divmod(cx, widened, of_ten, &decades, &rest));
    rest = TRY(shift_bits(cx, rest, -exponent_guard_bits));
    const Ref<> significand = TRY(exponential_by_series(cx, rest, bits));
    Number result = TRY(from_fixed(cx, significand, bits, digits));
    result.exponent += limit_exponent(TRY(to_clamped_size(cx, decades)));
    return result;
}

Number vast_exponential(bool power_is_negative) {
    return {Natural(1), power_is_negative ? -far_exponent : far_exponent};
}

Outcome slight_exponential(Operation& op, bool power_is_negative) {
    const Size places = op.precision + 2;
    if (power_is_negative) return Number{TRY(all_nines(op.cx, places)), -places};
    Number result{TRY(append_zeros(op.cx, Natural(1), places)), -places};
    TRY(mark_inexact(op.cx, result.coefficient));
    return result;
}

Result<bool> settle(Operation& op, Number& estimate) {
    const Natural error(3);
    const Size dropped = estimate.digits() - op.precision - 1;
    const Natural lowest = TRY(difference_of(op.cx, estimate.coefficient, error));
    const Natural highest = TRY(sum_of(op.cx, estimate.coefficient, error));
    estimate.coefficient = TRY(split_digits(op.cx, lowest, dropped)).quotient;
    estimate.exponent += dropped;
    if (order_of(estimate.coefficient, TRY(split_digits(op.cx, highest, dropped)).quotient) != 0) return false;
    TRY(mark_inexact(op.cx, estimate.coefficient));
    return true;
}

}  // namespace skerry::py::decimals
