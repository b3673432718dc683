// Arithmetic on ints of any size. What fits 128 bits is done in registers; the rest by GMP's mpn layer, on our memory.
// What is too large for one call of GMP goes to huge.hpp.
#include <gmp.h>

#include <cfloat>
#include <cmath>

#include "eval/object/numbers/int/boxed_int.hpp"
#include "eval/object/numbers/int/huge.hpp"
#include "eval/object/numbers/int/wide.hpp"
#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

int compare_magnitudes(const IntView& left, const IntView& right) {
    if (left.size != right.size) return left.size < right.size ? -1 : 1;
    for (Size index = left.size - 1; index >= 0; --index) {
        if (left.limbs[index] != right.limbs[index]) return left.limbs[index] < right.limbs[index] ? -1 : 1;
    }
    return 0;
}

New<> add_signed(Context& cx, Value left_value, Value right_value, bool subtract) {
    const IntView left(left_value);
    const IntView right(right_value);
    if (fits_wide(left) && fits_wide(right)) {
        const Wide addend = subtract ? -to_wide(right) : to_wide(right);
        Wide sum = 0;
        if (!__builtin_add_overflow(to_wide(left), addend, &sum)) return make_wide_int(cx, sum);
    }
    const bool right_negative = right.negative != subtract;
    const bool left_larger = compare_magnitudes(left, right) >= 0;
    const IntView& big = left_larger ? left : right;
    const IntView& little = left_larger ? right : left;
    Ref<BoxedInt> result = TRY(allocate_int(cx, big.size + 1));
    Limb* limbs = result->limbs();
    if (left.negative == right_negative) {
        limbs[big.size] = mpn_add(limbs, big.limbs, big.size, little.limbs, little.size);
    } else {
        limbs[big.size] = mpn_sub(limbs, big.limbs, big.size, little.limbs, little.size);
    }
    return finish_int(cx, std::move(result), big.size + 1, left_larger ? left.negative : right_negative);
}

// Euclid's algorithm. Throughout, each of the two numbers is `value` times its factor, modulo the modulus. So when the
// first has become 1, its factor is the inverse.
New<> modular_inverse(Context& cx, Value value, Value modulus) {
    Ref<> number = TRY(int_remainder(cx, value, modulus));
    Ref<> factor = Value::small(1);
    Ref<> next_number = modulus;
    Ref<> next_factor = Value::small(0);
    while (int_sign(next_number) != 0) {
        TRY(check_interrupts(cx));
        Ref<> quotient;
        Ref<> remainder;
        TRY(int_divmod(cx, number, next_number, &quotient, &remainder));
        const Ref<> taken = TRY(int_multiply(cx, quotient, next_factor));
        Ref<> factor_of_remainder = TRY(int_subtract(cx, factor, taken));
        number = std::exchange(next_number, std::move(remainder));
        factor = std::exchange(next_factor, std::move(factor_of_remainder));
    }
    if (number != Value::small(1)) return raise<ValueError>(cx, "base is not invertible for the given modulus");
    return factor;
}

// By squaring, from the top bit of the exponent down. Its sign is ignored. `modulus` may be empty.
New<> raise_to(Context& cx, Value base, const IntView& exponent, Value modulus) {
    const auto multiply = [&](Value left, Value right) -> New<> {
        Ref<> product = TRY(int_multiply(cx, left, right));
        if (modulus.empty()) return product;
        return int_remainder(cx, product, modulus);
    };
    Ref<> result = TRY(multiply(Value::small(1), Value::small(1)));
    for (Size bit = exponent.bit_length() - 1; bit >= 0; --bit) {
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
    if (!is_one_pass && !dividend_bound.admits(left.size)) {
        return divide_huge(cx, left_value, right_value, quotient, remainder);
    }
    const Size quotient_size = left.size - right.size + 1;
    Ref<BoxedInt> high = TRY(allocate_int(cx, quotient_size));
    Ref<BoxedInt> low = TRY(allocate_int(cx, right.size));
    if (!is_one_pass) TRY(prepare_for_gmp(cx, left.size));
    mpn_tdiv_qr(high->limbs(), low->limbs(), 0, left.limbs, left.size, right.limbs, right.size);
    quotient = TRY(finish_int(cx, std::move(high), quotient_size, left.negative != right.negative));
    remainder = TRY(finish_int(cx, std::move(low), right.size, left.negative));
    return ok;
}

// The magnitude of left / right, which lies within a factor of two of 2**scale. It may be infinite.
//
// The quotient is taken in whole numbers, with two or three bits more than the double will hold, and anything left over
// sets the lowest of them. Those bits are then rounded off by hand, so that the result is rounded only once, even where
// it is subnormal and holds fewer.
Result<double> rounded_quotient(Context& cx, Value left, Value right, Size scale) {
    const Size shift = larger(scale, DBL_MIN_EXP) - (DBL_MANT_DIG + 2);
    Ref<> numerator = TRY(int_absolute(cx, left));
    Ref<> denominator = TRY(int_absolute(cx, right));
    if (shift < 0) {
        numerator = TRY(int_shift_left(cx, numerator, Value::small(-shift)));
    } else {
        denominator = TRY(int_shift_left(cx, denominator, Value::small(shift)));
    }
    Ref<> quotient;
    Ref<> remainder;
    TRY(int_divmod(cx, numerator, denominator, &quotient, &remainder));
    Limb bits = int_low_bits(quotient);
    if (int_sign(remainder) != 0) bits |= 1;

    const Size extra_bits = larger(int_bit_length(quotient), DBL_MIN_EXP - shift) - DBL_MANT_DIG;
    const Limb unit = Limb{1} << extra_bits;
    const Limb extra = bits & (unit - 1);
    const bool is_odd = (bits & unit) != 0;
    bits -= extra;
    if (extra > unit / 2 || (extra == unit / 2 && is_odd)) bits += unit;
    return std::ldexp(static_cast<double>(bits), static_cast<int>(shift));
}

// Refuses at once a power that could not be held, in place of squaring for minutes first.
Status require_room_for_power(Context& cx, Value base, Value exponent) {
    constexpr Size harmless_exponent_bits = 16;
    constexpr Size most_bits_in_size = 60;
    const Size base_bits = int_bit_length(base);
    const Size exponent_bits = int_bit_length(exponent);
    if (base_bits <= 1 || exponent_bits <= harmless_exponent_bits) return ok;
    if (exponent_bits + int_bit_length(Value::small(base_bits)) > most_bits_in_size) return raise_no_memory(cx);
    const Size least_limbs = (base_bits - 1) * static_cast<Size>(int_low_bits(exponent)) / limb_bits;
    return require_room(cx, 2 * least_limbs);
}

Size small_gcd(Size first, Size second) {
    while (second != 0) {
        const Size remainder = first % second;
        first = second;
        second = remainder;
    }
    return first;
}

// Copies the magnitude of an int that is not zero, less its factors of two. Gives how many of those it had.
Result<Size> copy_odd_part(Context& cx, Value value, Vector<Limb>& odd_part) {
    const auto twos = static_cast<Size>(mpn_scan1(IntView(value).limbs, 0));
    const Ref<> shifted = TRY(int_shift_right(cx, value, Value::small(twos)));
    const IntView view(shifted);
    TRY(odd_part.append(cx, view.limbs, view.size));
    return twos;
}

// mpn_gcd wants odd operands, the longer first, and destroys them.
New<> gcd_by_gmp(Context& cx, Value left, Value right) {
    Vector<Limb> big;
    Vector<Limb> little;
    const Size left_twos = TRY(copy_odd_part(cx, left, big));
    const Size right_twos = TRY(copy_odd_part(cx, right, little));
    const bool is_reversed = big.size() == little.size() ? big.back() < little.back() : big.size() < little.size();
    if (is_reversed) big.swap(little);
    Ref<BoxedInt> result = TRY(allocate_int(cx, little.size()));
    TRY(prepare_for_gmp(cx, big.size()));
    const Size size = mpn_gcd(result->limbs(), big.data(), big.size(), little.data(), little.size());
    const Ref<> odd_divisor = TRY(finish_int(cx, std::move(result), size, false));
    return int_shift_left(cx, odd_divisor, Value::small(smaller(left_twos, right_twos)));
}

}  // namespace

New<BoxedInt> allocate_int(Context& cx, Size size) {
    constexpr Size most_limbs = Size{1} << 56;  // so that a Size can count the bits
    if (size > most_limbs) return raise<OverflowError>(cx, "too many digits in integer");
    return make_sized<BoxedInt>(cx, type_for<Int>, size * sizeof(Limb));
}

New<> finish_int(Context& /*cx*/, Ref<BoxedInt> boxed, Size size, bool negative) {
    const Limb* limbs = boxed->limbs();
    while (size > 0 && limbs[size - 1] == 0) --size;
    if (size == 0) return Value::small(0);
    const Limb largest_magnitude = static_cast<Limb>(Value::largest_small) + (negative ? 1 : 0);
    if (size == 1 && limbs[0] <= largest_magnitude) {
        return Value::small(static_cast<Size>(negative ? -limbs[0] : limbs[0]));
    }
    boxed->signed_size = negative ? -size : size;
    return boxed;
}

New<> int_from_limbs(Context& cx, const Limb* limbs, Size size, bool negative) {
    Ref<BoxedInt> boxed = TRY(allocate_int(cx, size));
    std::memcpy(boxed->limbs(), limbs, size * sizeof(Limb));
    return finish_int(cx, std::move(boxed), size, negative);
}

New<> make_wide_int(Context& cx, Wide number) {
    const bool is_small = number >= Value::smallest_small && number <= Value::largest_small;
    if (is_small) return Value::small(static_cast<Size>(number));
    const UnsignedWide magnitude = number < 0 ? -static_cast<UnsignedWide>(number) : number;
    Ref<BoxedInt> boxed = TRY(make_sized<BoxedInt>(cx, type_for<Int>, 2 * sizeof(Limb)));
    boxed->limbs()[0] = static_cast<Limb>(magnitude);
    boxed->limbs()[1] = static_cast<Limb>(magnitude >> limb_bits);
    const Size size = boxed->limbs()[1] != 0 ? 2 : 1;
    boxed->signed_size = number < 0 ? -size : size;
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
    if (Value::is_small_pair(left, right)) return make_int(cx, left.as_small() + right.as_small());
    return add_signed(cx, left, right, /*subtract=*/false);
}
New<> int_subtract(Context& cx, Value left, Value right) {
    if (Value::is_small_pair(left, right)) return make_int(cx, left.as_small() - right.as_small());
    return add_signed(cx, left, right, /*subtract=*/true);
}
New<> int_negate(Context& cx, Value value) { return int_subtract(cx, Value::small(0), value); }
New<> int_invert(Context& cx, Value value) { return int_subtract(cx, Value::small(-1), value); }
New<> int_absolute(Context& cx, Value value) {
    return int_sign(value) < 0 ? int_negate(cx, value) : copy_int_as(cx, type_for<Int>, value);
}

New<> int_multiply(Context& cx, Value left_value, Value right_value) {
    const IntView left(left_value);
    const IntView right(right_value);
    const bool negative = left.negative != right.negative;
    if (left.size == 0 || right.size == 0) return Value::small(0);
    if (left.size == 1 && right.size == 1) {
        const UnsignedWide product = static_cast<UnsignedWide>(left.limbs[0]) * right.limbs[0];
        if (product >> wide_bits == 0) return make_wide_int(cx, static_cast<Wide>(negative ? -product : product));
        const Limb limbs[] = {static_cast<Limb>(product), static_cast<Limb>(product >> limb_bits)};
        return int_from_limbs(cx, limbs, 2, negative);
    }
    const IntView& big = left.size >= right.size ? left : right;
    const IntView& little = left.size >= right.size ? right : left;
    constexpr Size least_with_scratch = 8;  // below this, GMP makes one pass for each limb of the shorter factor
    const bool takes_scratch = little.size >= least_with_scratch;
    if (takes_scratch && !product_bound.admits(left.size + right.size)) {
        return multiply_huge(cx, left_value, right_value);
    }
    Ref<BoxedInt> result = TRY(allocate_int(cx, left.size + right.size));
    if (takes_scratch) TRY(prepare_for_gmp(cx, left.size + right.size));
    if (left_value == right_value) {
        mpn_sqr(result->limbs(), left.limbs, left.size);
    } else {
        mpn_mul(result->limbs(), big.limbs, big.size, little.limbs, little.size);
    }
    return finish_int(cx, std::move(result), left.size + right.size, negative);
}

// C++ and GMP round a quotient towards zero, and Python rounds it down.
Status int_divmod(Context& cx, Value left_value, Value right_value, Ref<>* quotient, Ref<>* remainder) {
    const IntView left(left_value);
    const IntView right(right_value);
    if (right.size == 0) {
        const char* complaint = quotient != nullptr ? "integer division or modulo by zero" : "integer modulo by zero";
        return raise<ZeroDivisionError>(cx, complaint);
    }
    const bool signs_differ = left.negative != right.negative;
    if (fits_wide(left) && fits_wide(right)) {
        const Wide dividend = to_wide(left);
        const Wide divisor = to_wide(right);
        Wide whole = dividend / divisor;
        Wide rest = dividend - whole * divisor;
        if (signs_differ && rest != 0) {
            --whole;
            rest += divisor;
        }
        if (quotient != nullptr) *quotient = TRY(make_wide_int(cx, whole));
        if (remainder != nullptr) *remainder = TRY(make_wide_int(cx, rest));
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
    if (Value::is_small_pair(left, right)) {
        // Both are exact as doubles.
        return Value::real(static_cast<double>(left.as_small()) / static_cast<double>(right.as_small()));
    }
    constexpr Size least_scale = -1080;  // safely below that of the smallest subnormal
    const double sign = (int_sign(left) < 0) != (int_sign(right) < 0) ? -1 : 1;
    const Size scale = int_bit_length(left) - int_bit_length(right);
    if (int_sign(left) == 0 || scale < least_scale) return Value::real(sign * 0);
    const double magnitude = scale > DBL_MAX_EXP + 1 ? HUGE_VAL : TRY(rounded_quotient(cx, left, right, scale));
    if (std::isinf(magnitude)) return raise<OverflowError>(cx, "integer division result too large for a float");
    return Value::real(sign * magnitude);
}

New<> int_power(Context& cx, Value base, Value exponent) {
    if (int_sign(exponent) < 0) {
        const double real_base = TRY(int_to_double(cx, base));
        return type_for<Float>.slots.binary[BinaryOp::power](cx, Value::real(real_base), exponent);
    }
    TRY(require_room_for_power(cx, base, exponent));
    return raise_to(cx, base, IntView(exponent), {});
}

New<> int_modular_power(Context& cx, Value base, Value exponent, Value modulus) {
    if (int_sign(modulus) == 0) return raise<ValueError>(cx, "pow() 3rd argument cannot be 0");
    const Ref<> magnitude = TRY(int_absolute(cx, modulus));
    const auto reduce = int_sign(exponent) < 0 ? modular_inverse : int_remainder;
    const Ref<> reduced = TRY(reduce(cx, base, magnitude));
    return raise_to(cx, reduced, IntView(exponent), modulus);
}

New<> int_gcd(Context& cx, Value left, Value right) {
    if (Value::is_small_pair(left, right)) {
        return make_int(cx, small_gcd(std::abs(left.as_small()), std::abs(right.as_small())));
    }
    if (int_sign(left) == 0) return int_absolute(cx, right);
    if (int_sign(right) == 0) return int_absolute(cx, left);
    const Size size = larger(IntView(left).size, IntView(right).size);
    return gcd_bound.admits(size) ? gcd_by_gmp(cx, left, right) : gcd_of_huge(cx, left, right);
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
    const IntView left(left_value);
    const IntView right(right_value);
    if (left.negative != right.negative) return left.negative ? -1 : 1;
    return left.negative ? compare_magnitudes(right, left) : compare_magnitudes(left, right);
}

int int_sign(Value value) {
    const IntView view(value);
    if (view.negative) return -1;
    return view.size > 0 ? 1 : 0;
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
