// Products, quotients and roots of huge ints. Each is made of smaller ones, which come back here until GMP may have
// them.
#include "eval/object/numbers/int/huge.hpp"

#include <gmp.h>
#include <sys/resource.h>

#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

constexpr Value one = Value::small(1);

bool is_limited(decltype(RLIMIT_AS) resource) {
    rlimit limit{};
    return getrlimit(resource, &limit) != 0 || limit.rlim_cur != RLIM_INFINITY;
}

Size size_of(Value value) { return IntView(value).size; }

// The number in up to `count` limbs of a magnitude, from `start` on.
New<> slice_of(Context& cx, Value value, Size start, Size count = INT64_MAX) {
    const IntView view(value);
    if (start >= view.size) return Value::small(0);
    return int_from_limbs(cx, view.limbs + start, smaller(count, view.size - start), false);
}

New<BoxedInt> allocate_zeros(Context& cx, Size size) {
    Ref<BoxedInt> zeros = TRY(allocate_int(cx, size));
    std::memset(zeros->limbs(), 0, size * sizeof(Limb));
    return zeros;
}

// Adds the magnitude of `part`, moved up by `offset` limbs, to a sum of `size` limbs that has room for it.
void add_at(BoxedInt& sum, Size size, Size offset, Value part) {
    const IntView view(part);
    Limb* const target = sum.limbs() + offset;
    if (view.size > 0) mpn_add(target, target, size - offset, view.limbs, view.size);
}

// For factors of unlike sizes.
Status multiply_by_slices(Context& cx, Value big, Value little, BoxedInt& product, Size size) {
    const Size step = larger(size_of(little), product_bound.limbs() - size_of(little));
    for (Size start = 0; start < size_of(big); start += step) {
        TRY(check_interrupts(cx));
        const Ref<> slice = TRY(slice_of(cx, big, start, step));
        const Ref<> part = TRY(int_multiply(cx, slice, little));
        add_at(product, size, start, part);
    }
    return ok;
}

struct Halves {
    Ref<> low;
    Ref<> high;
    Ref<> sum;
};

Status split(Context& cx, Value value, Size half, Halves& halves) {
    halves.low = TRY(slice_of(cx, value, 0, half));
    halves.high = TRY(slice_of(cx, value, half));
    halves.sum = TRY(int_add(cx, halves.low, halves.high));
    return ok;
}

// Karatsuba's method: three products of half the size.
Status multiply_by_halves(Context& cx, Value big, Value little, BoxedInt& product, Size size) {
    const Size half = size_of(big) / 2;
    Halves left;
    TRY(split(cx, big, half, left));
    Halves right = left;  // so that the parts of a square are squares, which are quicker
    if (little != big) TRY(split(cx, little, half, right));

    Ref<> middle = TRY(int_multiply(cx, left.sum, right.sum));
    const auto add_outer = [&](Value first, Value second, Size offset) -> Status {
        TRY(check_interrupts(cx));
        const Ref<> outer = TRY(int_multiply(cx, first, second));
        add_at(product, size, offset, outer);
        middle = TRY(int_subtract(cx, middle, outer));
        return ok;
    };
    TRY(add_outer(left.low, right.low, 0));
    TRY(add_outer(left.high, right.high, 2 * half));
    add_at(product, size, half, middle);
    return check_interrupts(cx);
}

// For a quotient that is shorter than the divisor. The tops of the operands give it, or one more.
Status divide_by_top(Context& cx, Value dividend, Value divisor, Size dropped, Ref<>& quotient, Ref<>& remainder) {
    const Ref<> dividend_top = TRY(slice_of(cx, dividend, dropped));
    const Ref<> divisor_top = TRY(slice_of(cx, divisor, dropped));
    quotient = TRY(int_floor_divide(cx, dividend_top, divisor_top));
    TRY(check_interrupts(cx));
    const Ref<> taken = TRY(int_multiply(cx, quotient, divisor));
    remainder = TRY(int_subtract(cx, dividend, taken));
    if (int_sign(remainder) >= 0) return ok;
    quotient = TRY(int_subtract(cx, quotient, one));
    remainder = TRY(int_add(cx, remainder, divisor));
    return ok;
}

// Long division, with digits so long that each step fits one call of GMP, or else has a short quotient.
Status divide_by_slices(Context& cx, Value dividend, Value divisor, Ref<>& quotient, Ref<>& remainder) {
    const Size step = larger(size_of(divisor) / 2 + 2, dividend_bound.limbs() - size_of(divisor));
    const Size size = size_of(dividend) - size_of(divisor) + 1;
    Ref<BoxedInt> digits = TRY(allocate_zeros(cx, size));
    remainder = TRY(slice_of(cx, dividend, size));
    for (Size stop = size; stop > 0; stop -= step) {
        TRY(check_interrupts(cx));
        const Size count = smaller(step, stop);
        const Ref<> brought_down = TRY(slice_of(cx, dividend, stop - count, count));
        Ref<> part = TRY(int_shift_left(cx, remainder, Value::small(count * limb_bits)));
        part = TRY(int_add(cx, part, brought_down));
        Ref<> digit;
        TRY(int_divmod(cx, part, divisor, &digit, &remainder));
        add_at(*digits, size, stop - count, digit);
    }
    quotient = TRY(finish_int(cx, std::move(digits), size, false));
    return ok;
}

}  // namespace

Size GmpBound::limbs() const { return is_limited(RLIMIT_AS) || is_limited(RLIMIT_DATA) ? without_malloc : in_time; }

Status require_room(Context& cx, Size limbs) {
    Vector<Limb> room;
    return room.reserve(cx, limbs);
}

Status prepare_for_gmp(Context& cx, Size limbs) {
    constexpr Size least_with_deep_stack = 64;
    constexpr std::ptrdiff_t stack_needed = 144 << 10;
    constexpr Size scratch_for_each_limb = 7;
    if (limbs < least_with_deep_stack) return ok;
    const char* const deepest = static_cast<char*>(__builtin_frame_address(0)) - stack_needed;
    if (deepest < cx.stack_limit) return RecursionGuard::raise_too_deep(cx, " in arithmetic");
    // The GIL is held until GMP has freed its scratch space, so nothing else can take the room that is found here.
    return limbs <= product_bound.without_malloc ? ok : require_room(cx, limbs * scratch_for_each_limb);
}

New<> multiply_huge(Context& cx, const Ref<>& left, const Ref<>& right) {
    if (size_of(left) < size_of(right)) return multiply_huge(cx, right, left);
    if (cx.stack_is_low()) return RecursionGuard::raise_too_deep(cx, " in arithmetic");
    const Size size = size_of(left) + size_of(right);
    Ref<BoxedInt> product = TRY(allocate_zeros(cx, size));
    if (size_of(left) >= 2 * size_of(right)) {
        TRY(multiply_by_slices(cx, left, right, *product, size));
    } else {
        TRY(multiply_by_halves(cx, left, right, *product, size));
    }
    return finish_int(cx, std::move(product), size, int_sign(left) != int_sign(right));
}

Status divide_huge(Context& cx, const Ref<>& dividend, const Ref<>& divisor, Ref<>& quotient, Ref<>& remainder) {
    if (cx.stack_is_low()) return RecursionGuard::raise_too_deep(cx, " in arithmetic");
    const Ref<> numerator = TRY(int_absolute(cx, dividend));
    const Ref<> denominator = TRY(int_absolute(cx, divisor));
    // With one limb more than the quotient has, the top of the divisor is precise enough.
    const Size quotient_size = size_of(dividend) - size_of(divisor) + 1;
    const Size dropped = size_of(divisor) - (quotient_size + 1);
    if (dropped > 0) {
        TRY(divide_by_top(cx, numerator, denominator, dropped, quotient, remainder));
    } else {
        TRY(divide_by_slices(cx, numerator, denominator, quotient, remainder));
    }
    if (int_sign(dividend) != int_sign(divisor)) quotient = TRY(int_negate(cx, quotient));
    if (int_sign(dividend) < 0) remainder = TRY(int_negate(cx, remainder));
    return ok;
}

// The root of the upper half gives the upper half of the root. One of Newton's steps then gives the root, or one more.
New<> square_root_of_huge(Context& cx, const Ref<>& value) {
    const Size shift = int_bit_length(value) / 4 - 1;
    const Ref<> top = TRY(int_shift_right(cx, value, Value::small(2 * shift)));
    Ref<> root = TRY(int_square_root(cx, top));
    root = TRY(int_shift_left(cx, root, Value::small(shift)));
    TRY(check_interrupts(cx));
    const Ref<> cofactor = TRY(int_floor_divide(cx, value, root));
    root = TRY(int_add(cx, root, cofactor));
    root = TRY(int_shift_right(cx, root, one));
    TRY(check_interrupts(cx));
    const Ref<> square = TRY(int_multiply(cx, root, root));
    return compare_ints(square, value) > 0 ? int_subtract(cx, root, one) : New<>(root);
}

}  // namespace skerry::py
