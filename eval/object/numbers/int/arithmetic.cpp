// Arithmetic on ints of any size. What fits 128 bits is done in registers; the rest by GMP's mpn layer, on our memory.
// What is too large for one call of GMP goes to huge.hpp.
#include <gmp.h>

#include <cmath>

#include "eval/object/numbers/int/boxed_int.hpp"
#include "eval/object/numbers/int/huge.hpp"
#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

using Wide = __int128;
using UnsignedWide = unsigned __int128;

SKERRY_INLINE bool to_wide(const IntView& view, Wide& number) {
    if (view.size > 2 || view.limb(1) >> 63 != 0) return false;
    const auto magnitude = static_cast<Wide>(static_cast<UnsignedWide>(view.limb(1)) << 64 | view.limb(0));
    number = view.negative ? -magnitude : magnitude;
    return true;
}

int compare_magnitudes(const IntView& left, const IntView& right) {
    if (left.size != right.size) return left.size < right.size ? -1 : 1;
    for (Size index = left.size; index-- > 0;) {
        if (left.limbs[index] != right.limbs[index]) return left.limbs[index] < right.limbs[index] ? -1 : 1;
    }
    return 0;
}

New<> add_signed(Context& cx, Value left_value, Value right_value, bool subtract) {
    const IntView left(left_value), right(right_value);
    if (Wide a = 0, b = 0, sum = 0;
        to_wide(left, a) && to_wide(right, b) && !__builtin_add_overflow(a, subtract ? -b : b, &sum))
        return make_wide_int(cx, sum);
    const bool right_negative = right.negative != subtract;
    const bool left_larger = compare_magnitudes(left, right) >= 0;
    const IntView &big = left_larger ? left : right, &little = left_larger ? right : left;
    Ref<BoxedInt> result = TRY(allocate_int(cx, big.size + 1));
    Limb* limbs = result->limbs();
    limbs[big.size] = left.negative == right_negative ? mpn_add(limbs, big.limbs, big.size, little.limbs, little.size)
                                                      : mpn_sub(limbs, big.limbs, big.size, little.limbs, little.size);
    return finish_int(cx, std::move(result), big.size + 1, left_larger ? left.negative : right_negative);
}

// Steps through an int's two's complement, from the least significant limb.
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
    const IntView left(left_value), right(right_value);
    if (Wide a = 0, b = 0; to_wide(left, a) && to_wide(right, b)) return make_wide_int(cx, operation(a, b));
    Size size = larger(left.size, right.size);
    if (operation(1, 0) == 0) size = smaller(left.negative ? size : left.size, right.negative ? size : right.size);
    const bool negative = operation(left.negative ? 1 : 0, right.negative ? 1 : 0) != 0;
    Ref<BoxedInt> result = TRY(allocate_int(cx, size + 1));
    Complement first(left.negative), second(right.negative), back(negative);
    for (Size index = 0; index <= size; ++index)
        result->limbs()[index] = back.next(operation(first.next(left.limb(index)), second.next(right.limb(index))));
    return finish_int(cx, std::move(result), size + 1, negative);
}

Result<Size> shift_count(Context& cx, Value count) {
    if (int_sign(count) < 0) return raise<ValueError>(cx, "negative shift count");
    std::int64_t bits = 0;
    return int_fits(count, bits) ? bits : INT64_MAX;
}

New<> modular_inverse(Context& cx, Value value, Value modulus) {
    Ref<> a = TRY(int_remainder(cx, value, modulus)), b = modulus, factor = Value::small(1),
          next_factor = Value::small(0);
    while (int_sign(b) != 0) {
        TRY(check_interrupts(cx));
        Ref<> quotient, remainder;
        TRY(int_divmod(cx, a, b, &quotient, &remainder));
        a = std::exchange(b, remainder);
        factor =
            std::exchange(next_factor, TRY(int_subtract(cx, factor, TRY(int_multiply(cx, quotient, next_factor)))));
    }
    if (a != Value::small(1)) return raise<ValueError>(cx, "base is not invertible for the given modulus");
    return factor;
}

// `modulus` may be empty.
New<> raise_to(Context& cx, Value base, const IntView& exponent, Value modulus) {
    const auto multiply = [&](Value left, Value right) -> New<> {
        Ref<> product = TRY(int_multiply(cx, left, right));
        return modulus.empty() ? New<>(product) : int_remainder(cx, product, modulus);
    };
    Ref<> result = TRY(multiply(Value::small(1), Value::small(1)));
    for (Size bit = exponent.bit_length(); bit-- > 0;) {
        TRY(check_interrupts(cx));
        result = TRY(multiply(result, result));
        const bool is_set = (exponent.limbs[bit / limb_bits] >> bit % limb_bits & 1) != 0;
        if (is_set) result = TRY(multiply(result, base));
    }
    return result;
}

// Rounds towards zero.
Status divide(Context& cx, Value left_value, Value right_value, Ref<>& quotient, Ref<>& remainder) {
    const IntView left(left_value);
    const IntView right(right_value);
    if (left.size < right.size) {
        quotient = Value::small(0);
        remainder = TRY(copy_int_as(cx, type_for<Int>, left_value));
        return ok;
    }
    const bool is_one_pass = right.size == 1;  // and takes no scratch space
    if (!is_one_pass && !dividend_bound.admits(left.size))
        return divide_huge(cx, left_value, right_value, quotient, remainder);
    const Size quotient_size = left.size - right.size + 1;
    Ref<BoxedInt> high = TRY(allocate_int(cx, quotient_size));
    Ref<BoxedInt> low = TRY(allocate_int(cx, right.size));
    if (!is_one_pass) TRY(prepare_for_gmp(cx, left.size));
    mpn_tdiv_qr(high->limbs(), low->limbs(), 0, left.limbs, left.size, right.limbs, right.size);
    quotient = TRY(finish_int(cx, std::move(high), quotient_size, left.negative != right.negative));
    remainder = TRY(finish_int(cx, std::move(low), right.size, left.negative));
    return ok;
}

}  // namespace

New<BoxedInt> allocate_int(Context& cx, Size size) {
    if (size > Size{1} << 56) return raise<OverflowError>(cx, "too many digits in integer");
    return make_sized<BoxedInt>(cx, type_for<Int>, size * sizeof(Limb));
}

New<> finish_int(Context& /*cx*/, Ref<BoxedInt> boxed, Size size, bool negative) {
    const Limb* limbs = boxed->limbs();
    while (size > 0 && limbs[size - 1] == 0) --size;
    if (size == 0) return Value::small(0);
    if (size == 1 && limbs[0] <= static_cast<Limb>(Value::largest_small) + (negative ? 1 : 0))
        return Value::small(static_cast<Size>(negative ? -limbs[0] : limbs[0]));
    boxed->signed_size = negative ? -size : size;
    return boxed;
}

New<> int_from_limbs(Context& cx, const Limb* limbs, Size size, bool negative) {
    Ref<BoxedInt> boxed = TRY(allocate_int(cx, size));
    std::memcpy(boxed->limbs(), limbs, size * sizeof(Limb));
    return finish_int(cx, std::move(boxed), size, negative);
}

New<> make_wide_int(Context& cx, Wide number) {
    if (number >= Value::smallest_small && number <= Value::largest_small)
        return Value::small(static_cast<Size>(number));
    const UnsignedWide magnitude = number < 0 ? -static_cast<UnsignedWide>(number) : number;
    Ref<BoxedInt> boxed = TRY(make_sized<BoxedInt>(cx, type_for<Int>, 2 * sizeof(Limb)));
    boxed->limbs()[0] = static_cast<Limb>(magnitude);
    boxed->limbs()[1] = static_cast<Limb>(magnitude >> 64);
    boxed->signed_size = Size{boxed->limbs()[1] != 0 ? 2 : 1} * (number < 0 ? -1 : 1);
    return boxed;
}

New<> copy_int_as(Context& cx, Type& type, Value value) {
    if (&type == &type_for<Int> && is_exact_int(value)) return value;
    const IntView view(value);
    if (&type == &type_for<Int>) return int_from_limbs(cx, view.limbs, view.size, view.negative);
    Ref<BoxedInt> boxed = TRY(make_sized<BoxedInt>(cx, type, view.size * sizeof(Limb)));
    std::memcpy(boxed->limbs(), view.limbs, view.size * sizeof(Limb));
    boxed->signed_size = view.negative ? -view.size : view.size;
    return boxed;
}

New<> int_add(Context& cx, Value left, Value right) {
    return Value::is_small_pair(left, right) ? make_int(cx, left.as_small() + right.as_small())
                                             : add_signed(cx, left, right, false);
}
New<> int_subtract(Context& cx, Value left, Value right) {
    return Value::is_small_pair(left, right) ? make_int(cx, left.as_small() - right.as_small())
                                             : add_signed(cx, left, right, true);
}
New<> int_negate(Context& cx, Value value) { return int_subtract(cx, Value::small(0), value); }
New<> int_invert(Context& cx, Value value) { return int_subtract(cx, Value::small(-1), value); }
New<> int_absolute(Context& cx, Value value) {
    return int_sign(value) < 0 ? int_negate(cx, value) : copy_int_as(cx, type_for<Int>, value);
}

New<> int_multiply(Context& cx, Value left_value, Value right_value) {
    const IntView left(left_value), right(right_value);
    const bool negative = left.negative != right.negative;
    if (left.size == 0 || right.size == 0) return Value::small(0);
    if (left.size == 1 && right.size == 1) {
        const UnsignedWide product = static_cast<UnsignedWide>(left.limbs[0]) * right.limbs[0];
        if (product >> 127 == 0) return make_wide_int(cx, static_cast<Wide>(negative ? -product : product));
        const Limb limbs[] = {static_cast<Limb>(product), static_cast<Limb>(product >> 64)};
        return int_from_limbs(cx, limbs, 2, negative);
    }
    const IntView &big = left.size >= right.size ? left : right, &little = left.size >= right.size ? right : left;
    constexpr Size least_with_scratch = 8;  // below this, GMP makes one pass for each limb of the shorter factor
    const bool takes_scratch = little.size >= least_with_scratch;
    if (takes_scratch && !product_bound.admits(left.size + right.size))
        return multiply_huge(cx, left_value, right_value);
    Ref<BoxedInt> result = TRY(allocate_int(cx, left.size + right.size));
    if (takes_scratch) TRY(prepare_for_gmp(cx, left.size + right.size));
    if (left_value == right_value) {
        mpn_sqr(result->limbs(), left.limbs, left.size);
    } else {
        mpn_mul(result->limbs(), big.limbs, big.size, little.limbs, little.size);
    }
    return finish_int(cx, std::move(result), left.size + right.size, negative);
}

Status int_divmod(Context& cx, Value left_value, Value right_value, Ref<>* quotient, Ref<>* remainder) {
    const IntView left(left_value), right(right_value);
    if (right.size == 0)
        return raise<ZeroDivisionError>(
            cx, quotient != nullptr ? "integer division or modulo by zero" : "integer modulo by zero");
    const bool signs_differ = left.negative != right.negative;
    if (Wide a = 0, b = 0; to_wide(left, a) && to_wide(right, b)) {
        Wide whole = a / b;
        if (signs_differ && whole * b != a) --whole;
        if (quotient != nullptr) *quotient = TRY(make_wide_int(cx, whole));
        if (remainder != nullptr)
            *remainder = TRY(make_wide_int(cx, static_cast<Wide>(a - static_cast<UnsignedWide>(whole) * b)));
        return ok;
    }
    Ref<> whole;
    Ref<> rest;
    TRY(divide(cx, left_value, right_value, whole, rest));
    const bool rounds_down = signs_differ && int_sign(rest) != 0;
    if (quotient != nullptr) *quotient = rounds_down ? TRY(int_subtract(cx, whole, Value::small(1))) : whole;
    if (remainder != nullptr) *remainder = rounds_down ? TRY(int_add(cx, rest, right_value)) : rest;
    return ok;
}

New<> int_floor_divide(Context& cx, Value left, Value right) {
    Ref<> quotient;
    TRY(int_divmod(cx, left, right, &quotient, nullptr));
    return quotient;
}

New<> int_remainder(Context& cx, Value left, Value right) {
    Ref<> remainder;
    TRY(int_divmod(cx, left, right, nullptr, &remainder));
    return remainder;
}

New<> int_true_divide(Context& cx, Value left, Value right) {
    if (int_sign(right) == 0) return raise<ZeroDivisionError>(cx, "division by zero");
    if (Value::is_small_pair(left, right))
        return Value::real(static_cast<double>(left.as_small()) / static_cast<double>(right.as_small()));
    const double sign = (int_sign(left) < 0) != (int_sign(right) < 0) ? -1 : 1;
    const Size difference = int_bit_length(left) - int_bit_length(right);
    if (int_sign(left) == 0 || difference < -1080) return Value::real(sign * 0);
    if (difference > 1025) return raise<OverflowError>(cx, "integer division result too large for a float");
    // Take two or three bits more than the double will hold, note whether anything is left over, and round once.
    const Size shift = larger(difference, -1021) - 55;
    Ref<> numerator = TRY(int_absolute(cx, left)), denominator = TRY(int_absolute(cx, right)), quotient, remainder;
    Ref<>& scaled = shift < 0 ? numerator : denominator;
    scaled = TRY(int_shift_left(cx, scaled, Value::small(shift < 0 ? -shift : shift)));
    TRY(int_divmod(cx, numerator, denominator, &quotient, &remainder));
    const Limb half = Limb{1} << (larger(int_bit_length(quotient), -1021 - shift) - 54);
    Limb bits = int_low_bits(quotient) | (int_sign(remainder) != 0 ? 1 : 0);
    if ((bits & half) != 0 && (bits & (3 * half - 1)) != 0) bits += half;
    const double result = std::ldexp(static_cast<double>(bits & ~(2 * half - 1)), static_cast<int>(shift));
    if (std::isinf(result)) return raise<OverflowError>(cx, "integer division result too large for a float");
    return Value::real(sign * result);
}

New<> int_power(Context& cx, Value base, Value exponent) {
    if (int_sign(exponent) < 0)
        return type_for<Float>.slots.binary[BinaryOp::power](cx, Value::real(TRY(int_to_double(cx, base))), exponent);
    if (const Size bits = int_bit_length(base); bits > 1 && int_bit_length(exponent) > 16) {
        // Refuse at once what could not be held, in place of squaring for minutes first.
        if (int_bit_length(exponent) + int_bit_length(Value::small(bits)) > 60) return raise_no_memory(cx);
        const Size least_limbs = (bits - 1) * static_cast<Size>(int_low_bits(exponent)) / limb_bits;
        TRY(require_room(cx, 2 * least_limbs));
    }
    return raise_to(cx, base, IntView(exponent), {});
}

New<> int_modular_power(Context& cx, Value base, Value exponent, Value modulus) {
    if (int_sign(modulus) == 0) return raise<ValueError>(cx, "pow() 3rd argument cannot be 0");
    const Ref<> magnitude = TRY(int_absolute(cx, modulus));
    const Ref<> reduced =
        TRY(int_sign(exponent) < 0 ? modular_inverse(cx, base, magnitude) : int_remainder(cx, base, magnitude));
    return raise_to(cx, reduced, IntView(exponent), modulus);
}

New<> int_shift_left(Context& cx, Value value, Value count) {
    const Size bits = TRY(shift_count(cx, count));
    const IntView view(value);
    if (view.size == 0) return Value::small(0);
    if (Wide number = 0; bits < 127 - view.bit_length() && to_wide(view, number))
        return make_wide_int(cx, number << bits);
    const Size whole = bits / limb_bits;
    Ref<BoxedInt> result = TRY(allocate_int(cx, whole + view.size + 1));
    Limb* limbs = result->limbs();
    std::memset(limbs, 0, whole * sizeof(Limb));
    std::memcpy(limbs + whole, view.limbs, view.size * sizeof(Limb));
    limbs[whole + view.size] =
        bits % limb_bits == 0 ? 0 : mpn_lshift(limbs + whole, view.limbs, view.size, bits % limb_bits);
    return finish_int(cx, std::move(result), whole + view.size + 1, view.negative);
}

New<> int_shift_right(Context& cx, Value value, Value count) {
    const Size bits = TRY(shift_count(cx, count));
    const IntView view(value);
    if (Wide number = 0; to_wide(view, number)) return make_wide_int(cx, number >> smaller(bits, 127));
    if (view.negative) return int_invert(cx, TRY(int_shift_right(cx, TRY(int_invert(cx, value)), count)));
    const Size size = view.size - bits / limb_bits;
    if (size <= 0) return Value::small(0);
    if (bits % limb_bits == 0) return int_from_limbs(cx, view.limbs + bits / limb_bits, size, false);
    Ref<BoxedInt> result = TRY(allocate_int(cx, size));
    mpn_rshift(result->limbs(), view.limbs + bits / limb_bits, size, bits % limb_bits);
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

New<> int_gcd(Context& cx, Value left_value, Value right_value) {
    if (Value::is_small_pair(left_value, right_value)) {
        Size a = std::abs(left_value.as_small()), b = std::abs(right_value.as_small());
        while (b != 0) a = std::exchange(b, a % b);
        return make_int(cx, a);
    }
    if (int_sign(left_value) == 0 || int_sign(right_value) == 0)
        return int_absolute(cx, int_sign(left_value) == 0 ? right_value : left_value);
    if (!gcd_bound.admits(larger(IntView(left_value).size, IntView(right_value).size)))
        return gcd_of_huge(cx, left_value, right_value);
    // mpn_gcd wants odd operands, the longer first, and destroys them.
    Vector<Limb> odd[2];
    Size twos = INT64_MAX;
    for (int side = 0; side < 2; ++side) {
        const Value value = side == 0 ? left_value : right_value;
        const auto zeros = static_cast<Size>(mpn_scan1(IntView(value).limbs, 0));
        const Ref<> shifted = TRY(int_shift_right(cx, value, Value::small(zeros)));
        const IntView view(shifted);
        TRY(odd[side].append(cx, view.limbs, view.size));
        twos = smaller(twos, zeros);
    }
    if (odd[0].size() < odd[1].size() || (odd[0].size() == odd[1].size() && odd[0].back() < odd[1].back()))
        odd[0].swap(odd[1]);
    Ref<BoxedInt> result = TRY(allocate_int(cx, odd[1].size()));
    TRY(prepare_for_gmp(cx, odd[0].size()));
    const Size size = mpn_gcd(result->limbs(), odd[0].data(), odd[0].size(), odd[1].data(), odd[1].size());
    return int_shift_left(cx, TRY(finish_int(cx, std::move(result), size, false)), Value::small(twos));
}

New<> int_square_root(Context& cx, Value value) {
    const IntView view(value);
    if (view.size == 0) return Value::small(0);
    if (!dividend_bound.admits(view.size)) return square_root_of_huge(cx, value);
    Ref<BoxedInt> result = TRY(allocate_int(cx, (view.size + 1) / 2));
    TRY(prepare_for_gmp(cx, view.size));
    mpn_sqrtrem(result->limbs(), nullptr, view.limbs, view.size);
    return finish_int(cx, std::move(result), (view.size + 1) / 2, false);
}

int compare_ints(Value left_value, Value right_value) {
    const IntView left(left_value), right(right_value);
    if (left.negative != right.negative) return left.negative ? -1 : 1;
    return left.negative ? compare_magnitudes(right, left) : compare_magnitudes(left, right);
}

int int_sign(Value value) {
    const IntView view(value);
    return view.negative ? -1 : view.size > 0 ? 1 : 0;
}

Size int_bit_length(Value value) { return IntView(value).bit_length(); }

std::int64_t hash_int(Value value) {
    const IntView view(value);
    const auto residue = static_cast<std::int64_t>(view.size <= 1 ? view.limb(0) % hash_modulus
                                                                  : mpn_mod_1(view.limbs, view.size, hash_modulus));
    return valid_hash(view.negative ? -residue : residue);
}

std::uint64_t int_low_bits(Value value) {
    const IntView view(value);
    return view.negative ? -view.limb(0) : view.limb(0);
}

bool int_fits(Value value, std::int64_t& number) {
    const IntView view(value);
    number = static_cast<std::int64_t>(int_low_bits(value));
    return view.size <= 1 && (number < 0) == view.negative;
}

}  // namespace skerry::py
