// Results whose digits do not end. They are worked out to more digits than are wanted, and again to more still if that
// leaves their rounding in doubt. The series run in fixed point: an int that is the value times 2 ** bits.
#pragma once

#include "modules/decimal/number.hpp"

namespace skerry::py::decimals {

// Enough bits for that many decimal places, with some to spare. MemoryError if they could never be held.
Result<Size> bits_for_places(Context& cx, Size places);
// number * factor, rounded down to an int. The number is finite, and not so large that this cannot be held.
New<> scale_int(Context& cx, Value factor, const Number& number);
// Multiplies by 2 ** count, and rounds down.
New<> shift_bits(Context& cx, Value value, Size count);

// In fixed point, wrong by at most two units. The number is finite and positive.
New<> fixed_logarithm(Context& cx, const Number& number, Size bits);
New<> fixed_common_logarithm(Context& cx, const Number& number, Size bits);
// An s for which 10 ** s <= |ln(number)| < 10 ** (s + 3). The number is finite, positive and not one.
Result<Size> logarithm_scale(Context& cx, const Number& number);

// The decimal for a value in fixed point.
Outcome from_fixed(Context& cx, Value fixed, Size bits, Size places);
// e to a power that is in fixed point and below 10 ** 23 in magnitude, to `digits` or one more.
Outcome estimate_exponential(Context& cx, Value power, Size bits, Size digits);

// From this exponent of its argument on, the exponential is outside every context.
inline constexpr Size vast_power_scale = 19;
// Stand-ins for the exponential of a vast argument, and of one below 10 ** (-precision - 2), that round as it would.
Number vast_exponential(bool power_is_negative);
Outcome slight_exponential(Operation& op, bool power_is_negative);

// Cuts an estimate to one digit more than the precision, marked as inexact. False if its error could change those.
Result<bool> settle(Operation& op, Number& estimate);

// `Outcome estimate(Size digits)` gives at least that many digits, with the last wrong by less than three. The true
// value must have more digits than the precision and one. The result is ready for `fit`.
template <class Estimate>
Outcome approximate(Operation& op, Estimate estimate) {
    for (Size extra = 4;; extra *= 4) {
        Number result = TRY(estimate(op.precision + extra));
        if (TRY(settle(op, result))) return result;
        TRY(check_interrupts(op.cx));
    }
}

}  // namespace skerry::py::decimals
