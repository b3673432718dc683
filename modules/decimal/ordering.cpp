// Comparisons, choices between two numbers, and a number's neighbours.
#include "modules/decimal/number.hpp"

namespace skerry::py::decimals {
namespace {

template <class T>
int three_way(T left, T right) {
    if (left == right) return 0;
    return left < right ? -1 : 1;
}

int sign_of(const Number& number) {
    if (number.is_zero()) return 0;
    return number.negative ? -1 : 1;
}

// Neither is zero or a NaN.
Result<int> magnitude_order(Context& cx, const Number& left, const Number& right) {
    if (left.is_infinite() || right.is_infinite()) return three_way(left.kind, right.kind);
    if (left.adjusted() != right.adjusted()) return three_way(left.adjusted(), right.adjusted());
    const Size gap = left.exponent - right.exponent;
    if (gap == 0) return order_of(left.coefficient, right.coefficient);
    if (gap > 0) return order_of(TRY(append_zeros(cx, left.coefficient, gap)), right.coefficient);
    return order_of(left.coefficient, TRY(append_zeros(cx, right.coefficient, -gap)));
}

// As if both were positive: numbers by value and then by exponent, infinity, signaling NaNs, and quiet NaNs.
Result<int> total_magnitude_order(Context& cx, const Number& left, const Number& right) {
    if (left.is_nan() && right.is_nan() && left.kind != right.kind) return left.is_quiet() ? 1 : -1;
    if (left.kind != right.kind) return three_way(left.kind, right.kind);
    if (!left.is_finite()) return order_of(left.coefficient, right.coefficient);
    const int order = TRY(numeric_order(cx, left.with_sign(false), right.with_sign(false)));
    return order != 0 ? order : three_way(left.exponent, right.exponent);
}

Result<int> total_order(Context& cx, const Number& left, const Number& right) {
    if (left.negative != right.negative) return left.negative ? -1 : 1;
    const int order = TRY(total_magnitude_order(cx, left, right));
    return left.negative ? -order : order;
}

enum class Extreme : std::uint8_t { least, greatest };
enum class Measure : std::uint8_t { value, magnitude };

Outcome choose(Operation& op, const Number& left, const Number& right, Extreme extreme, Measure measure) {
    if (left.is_quiet() && !right.is_nan()) return fit(op, right);
    if (right.is_quiet() && !left.is_nan()) return fit(op, left);
    if (left.is_nan() || right.is_nan()) return propagate_nan(op, left, right);
    int order = 0;
    if (measure == Measure::magnitude) order = TRY(numeric_order(op.cx, left.with_sign(false), right.with_sign(false)));
    if (order == 0) order = TRY(total_order(op.cx, left, right));
    const bool takes_left = (order > 0) == (extreme == Extreme::greatest);
    return fit(op, takes_left ? left : right);
}

Outcome neighbour(Operation& op, const Number& number, bool downwards) {
    if (number.is_nan()) return propagate_nan(op, number);
    if (number.is_infinite()) return number.negative == downwards ? number : largest_finite(op, number.negative);
    Operation quiet(op.cx, op);
    quiet.rounding = downwards ? Rounding::floor : Rounding::ceiling;
    Number rounded = TRY(fit(quiet, number));
    if ((quiet.conditions & condition::inexact) != 0) return rounded;
    const Number nudge{Natural(1), op.etiny() - 1, downwards};
    return add(quiet, number, nudge);
}

}  // namespace

Result<int> numeric_order(Context& cx, const Number& left, const Number& right) {
    const int sign = sign_of(left);
    if (sign == 0 || sign != sign_of(right)) return three_way(sign, sign_of(right));
    return sign * TRY(magnitude_order(cx, left, right));
}

Outcome compare_quietly(Operation& op, const Number& left, const Number& right) {
    if (left.is_nan() || right.is_nan()) return propagate_nan(op, left, right);
    return Number::of(TRY(numeric_order(op.cx, left, right)));
}

Outcome compare_signal(Operation& op, const Number& left, const Number& right) {
    if (left.is_nan() || right.is_nan()) op.conditions |= condition::invalid_operation;
    return compare_quietly(op, left, right);
}

Outcome compare_total(Operation& op, const Number& left, const Number& right) {
    return Number::of(TRY(total_order(op.cx, left, right)));
}

Outcome compare_total_magnitude(Operation& op, const Number& left, const Number& right) {
    return Number::of(TRY(total_magnitude_order(op.cx, left, right)));
}

Outcome maximum(Operation& op, const Number& left, const Number& right) {
    return choose(op, left, right, Extreme::greatest, Measure::value);
}

Outcome minimum(Operation& op, const Number& left, const Number& right) {
    return choose(op, left, right, Extreme::least, Measure::value);
}

Outcome maximum_magnitude(Operation& op, const Number& left, const Number& right) {
    return choose(op, left, right, Extreme::greatest, Measure::magnitude);
}

Outcome minimum_magnitude(Operation& op, const Number& left, const Number& right) {
    return choose(op, left, right, Extreme::least, Measure::magnitude);
}

Outcome next_plus(Operation& op, const Number& number) { return neighbour(op, number, false); }

Outcome next_minus(Operation& op, const Number& number) { return neighbour(op, number, true); }

Outcome next_toward(Operation& op, const Number& number, const Number& target) {
    if (number.is_nan() || target.is_nan()) return propagate_nan(op, number, target);
    const int order = TRY(numeric_order(op.cx, number, target));
    if (order == 0) return number.with_sign(target.negative);
    Number result = TRY(neighbour(op, number, order > 0));
    if (result.is_infinite()) {
        op.conditions |= condition::overflow | condition::inexact | condition::rounded;
    } else if (result.adjusted() < op.emin) {
        op.conditions |= condition::underflow | condition::subnormal | condition::inexact | condition::rounded;
        if (result.is_zero()) op.conditions |= condition::clamped;
    }
    return result;
}

}  // namespace skerry::py::decimals
