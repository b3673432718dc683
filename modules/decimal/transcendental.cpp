// The square root, the exponential and the logarithms. They round half to even, whatever the context says.
#include "modules/decimal/approximation.hpp"

namespace skerry::py::decimals {
namespace {

Result<Natural> whole_square_root(Context& cx, const Natural& square) {
    return Natural::of_int(cx, TRY(int_square_root(cx, TRY(square.to_int(cx)))));
}

bool has_unusual_logarithm(const Number& number) { return !number.is_finite() || number.is_zero() || number.negative; }

Outcome unusual_logarithm(Operation& op, const Number& number) {
    if (number.is_nan()) return propagate_nan(op, number);
    if (number.is_zero()) return Number::infinity(true);
    return number.negative ? op.invalid() : number;
}

Outcome inexact_logarithm(Operation& op, const Number& number, New<> (*in_fixed_point)(Context&, const Number&, Size)) {
    op.rounding = Rounding::half_even;
    const Size scale = TRY(logarithm_scale(op.cx, number));
    const auto estimate = [&](Size digits) -> Outcome {
        const Size places = larger(digits - scale, 0);
        const Size bits = TRY(bits_for_places(op.cx, places));
        return from_fixed(op.cx, TRY(in_fixed_point(op.cx, number, bits)), bits, places);
    };
    return fit(op, TRY(approximate(op, estimate)));
}

}  // namespace

Outcome square_root(Operation& op, const Number& number) {
    if (number.is_nan()) return propagate_nan(op, number);
    if (number.negative && !number.is_zero()) return op.invalid();
    if (number.is_infinite()) return number;
    op.rounding = Rounding::half_even;
    const Size odd_part = number.exponent & 1;
    const Natural square = TRY(append_zeros(op.cx, number.coefficient, odd_part));
    Number root{TRY(whole_square_root(op.cx, square)), (number.exponent - odd_part) / 2, number.negative};
    const bool is_exact = order_of(TRY(product_of(op.cx, root.coefficient, root.coefficient)), square) == 0;
    if (!is_exact) {
        const Size missing = larger(op.precision + 1 - root.digits(), 0);
        root.coefficient = TRY(whole_square_root(op.cx, TRY(append_zeros(op.cx, square, 2 * missing))));
        root.exponent -= missing;
        TRY(mark_inexact(op.cx, root.coefficient));
    }
    return fit(op, std::move(root));
}

Outcome exponential(Operation& op, const Number& number) {
    if (number.is_nan()) return propagate_nan(op, number);
    if (number.is_infinite()) return number.negative ? Number::zero(false) : number;
    if (number.is_zero()) return Number::of(1);
    op.rounding = Rounding::half_even;
    if (number.adjusted() >= vast_power_scale) return fit(op, vast_exponential(number.negative));
    if (number.adjusted() < -op.precision - 2) return fit(op, TRY(slight_exponential(op, number.negative)));
    const auto estimate = [&](Size digits) -> Outcome {
        const Size bits = TRY(bits_for_places(op.cx, digits));
        const Ref<> one = TRY(shift_bits(op.cx, Value::small(1), bits));
        return estimate_exponential(op.cx, TRY(scale_int(op.cx, one, number)), bits, digits);
    };
    return fit(op, TRY(approximate(op, estimate)));
}

Outcome natural_logarithm(Operation& op, const Number& number) {
    if (has_unusual_logarithm(number)) return unusual_logarithm(op, number);
    if (TRY(numeric_order(op.cx, number, Number::of(1))) == 0) return Number::zero(false);
    return inexact_logarithm(op, number, fixed_logarithm);
}

Outcome common_logarithm(Operation& op, const Number& number) {
    if (has_unusual_logarithm(number)) return unusual_logarithm(op, number);
    const bool is_power_of_ten = TRY(without_zeros(op.cx, number)).coefficient.equals_digit(1);
    if (!is_power_of_ten) return inexact_logarithm(op, number, fixed_common_logarithm);
    op.rounding = Rounding::half_even;
    return fit(op, Number::of(number.adjusted()));
}

}  // namespace skerry::py::decimals
