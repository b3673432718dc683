// Shifts and bitwise operations. An int is kept as a sign and a magnitude, but these treat it as two's complement, in
// which a negative number has ones without end on its left.
#include <gmp.h>

#include "eval/object/numbers/int/wide.hpp"
#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

// Turns a magnitude into its two's complement, or back, limb by limb from the least significant.
class Complement {
public:
    explicit Complement(bool negative) : mask_(negative ? ~Limb{0} : 0), carry_(negative ? 1 : 0) {}
    Limb next(Limb limb) {
        const Limb result = (limb ^ mask_) + carry_;
        carry_ &= result == 0 ? 1 : 0;
        return result;
    }

private:
    Limb mask_;
    Limb carry_;
};

template <class Operation>
New<> bitwise(Context& cx, Value left_value, Value right_value, Operation operation) {
    const IntView left(left_value);
    const IntView right(right_value);
    if (fits_wide(left) && fits_wide(right)) return make_wide_int(cx, operation(to_wide(left), to_wide(right)));
    Size size = larger(left.size, right.size);
    // `&` leaves nothing past the end of an operand that is not negative.
    const bool zeros_prevail = operation(1, 0) == 0;
    if (zeros_prevail && !left.negative) size = smaller(size, left.size);
    if (zeros_prevail && !right.negative) size = smaller(size, right.size);
    const bool negative = operation(left.negative ? 1 : 0, right.negative ? 1 : 0) != 0;
    Ref<BoxedInt> result = TRY(allocate_int(cx, size + 1));
    Complement from_left(left.negative);
    Complement from_right(right.negative);
    Complement to_magnitude(negative);
    for (Size index = 0; index <= size; ++index) {
        const Limb left_bits = from_left.next(left.limb(index));
        const Limb right_bits = from_right.next(right.limb(index));
        result->limbs()[index] = to_magnitude.next(operation(left_bits, right_bits));
    }
    return finish_int(cx, std::move(result), size + 1, negative);
}

Result<Size> shift_count(Context& cx, Value count) {
    if (int_sign(count) < 0) return raise<ValueError>(cx, "negative shift count");
    std::int64_t bits = 0;
    return int_fits(count, bits) ? bits : INT64_MAX;
}

}  // namespace

New<> int_shift_left(Context& cx, Value value, Value count) {
    const Size bits = TRY(shift_count(cx, count));
    const IntView view(value);
    if (view.size == 0) return Value::small(0);
    if (bits < wide_bits - view.bit_length()) return make_wide_int(cx, to_wide(view) << bits);
    const Size whole_limbs = bits / limb_bits;
    const Size offset = bits % limb_bits;
    const Size size = whole_limbs + view.size + 1;
    Ref<BoxedInt> result = TRY(allocate_int(cx, size));
    std::memset(result->limbs(), 0, whole_limbs * sizeof(Limb));
    Limb* const moved = result->limbs() + whole_limbs;
    if (offset == 0) {
        std::memcpy(moved, view.limbs, view.size * sizeof(Limb));
        moved[view.size] = 0;
    } else {
        moved[view.size] = mpn_lshift(moved, view.limbs, view.size, offset);
    }
    return finish_int(cx, std::move(result), size, view.negative);
}

New<> int_shift_right(Context& cx, Value value, Value count) {
    const Size bits = TRY(shift_count(cx, count));
    const IntView view(value);
    if (fits_wide(view)) return make_wide_int(cx, to_wide(view) >> smaller(bits, wide_bits));
    if (view.negative) {
        // Shifting the magnitude would round towards zero, and not down.
        const Ref<> inverted = TRY(int_invert(cx, value));
        const Ref<> shifted = TRY(int_shift_right(cx, inverted, count));
        return int_invert(cx, shifted);
    }
    const Size whole_limbs = bits / limb_bits;
    const Size offset = bits % limb_bits;
    const Size size = view.size - whole_limbs;
    if (size <= 0) return Value::small(0);
    if (offset == 0) return int_from_limbs(cx, view.limbs + whole_limbs, size, false);
    Ref<BoxedInt> result = TRY(allocate_int(cx, size));
    mpn_rshift(result->limbs(), view.limbs + whole_limbs, size, offset);
    return finish_int(cx, std::move(result), size, false);
}

New<> int_and(Context& cx, Value left, Value right) {
    return bitwise(cx, left, right, [](auto a, auto b) { return a & b; });
}
New<> int_or(Context& cx, Value left, Value right) {
    return bitwise(cx, left, right, [](auto a, auto b) { return a | b; });
}
New<> int_xor(Context& cx, Value left, Value right) {
    return bitwise(cx, left, right, [](auto a, auto b) { return a ^ b; });
}

}  // namespace skerry::py
