// Ints that are objects: those too large for a small Value, and instances of subclasses, which may have any value.
#pragma once

#include "eval/object/numbers/int.hpp"

namespace skerry::py {

using Limb = std::uint64_t;
inline constexpr int limb_bits = 64;

// A sign and a magnitude. The limbs follow the struct, least significant first, and the last is not zero.
struct BoxedInt : Object {
    [[nodiscard]] SKERRY_INLINE Limb* limbs() const { return reinterpret_cast<Limb*>(const_cast<BoxedInt*>(this) + 1); }
    [[nodiscard]] Size size() const { return signed_size < 0 ? -signed_size : signed_size; }

    Size signed_size;  // the number of limbs, negated for a negative int
};

// The sign and magnitude of any value for which is_int holds. It borrows the value.
class IntView {
public:
    SKERRY_INLINE explicit IntView(Value value) {
        if (value.is_object()) {
            const auto& boxed = value.as<BoxedInt>();
            limbs = boxed.limbs();
            size = boxed.size();
            negative = boxed.signed_size < 0;
        } else {
            const std::int64_t number = value.is_small() ? value.as_small() : std::int64_t{value == true_value};
            only_limb_ = static_cast<Limb>(number < 0 ? -number : number);
            limbs = &only_limb_;
            size = number != 0 ? 1 : 0;
            negative = number < 0;
        }
    }
    IntView(const IntView&) = delete;
    IntView& operator=(const IntView&) = delete;

    // Zero past the end.
    [[nodiscard]] Limb limb(Size index) const { return index < size ? limbs[index] : 0; }
    [[nodiscard]] Size bit_length() const {
        return size == 0 ? 0 : size * limb_bits - __builtin_clzll(limbs[size - 1]);
    }

    const Limb* limbs;
    Size size;
    bool negative;

private:
    Limb only_limb_;
};

// With room for `size` limbs, for the caller to fill and pass to finish_int. Raises MemoryError or OverflowError.
New<BoxedInt> allocate_int(Context& cx, Size size);
// Drops the leading zeros of the first `size` limbs and sets the sign. Gives a small Value where one fits.
New<> finish_int(Context& cx, Ref<BoxedInt> boxed, Size size, bool negative);
// An exact int. The limbs may have leading zeros.
New<> int_from_limbs(Context& cx, const Limb* limbs, Size size, bool negative);
// The same number as an instance of exactly this type, which is int or a subclass. Needs is_int.
New<> copy_int_as(Context& cx, Type& type, Value value);

// All that follow need is_int of each operand, ignore what a subclass overrides, and give exact ints.
New<> int_add(Context& cx, Value left, Value right);
New<> int_subtract(Context& cx, Value left, Value right);
New<> int_multiply(Context& cx, Value left, Value right);
New<> int_floor_divide(Context& cx, Value left, Value right);
New<> int_remainder(Context& cx, Value left, Value right);
// Either result may be null.
Status int_divmod(Context& cx, Value left, Value right, Ref<>* quotient, Ref<>* remainder);
New<> int_true_divide(Context& cx, Value left, Value right);  // a float
New<> int_power(Context& cx, Value base, Value exponent);     // a float for a negative exponent
New<> int_modular_power(Context& cx, Value base, Value exponent, Value modulus);
New<> int_shift_left(Context& cx, Value value, Value count);
New<> int_shift_right(Context& cx, Value value, Value count);
New<> int_and(Context& cx, Value left, Value right);
New<> int_or(Context& cx, Value left, Value right);
New<> int_xor(Context& cx, Value left, Value right);
New<> int_negate(Context& cx, Value value);
New<> int_absolute(Context& cx, Value value);
New<> int_invert(Context& cx, Value value);
New<> int_gcd(Context& cx, Value left, Value right);
New<> int_square_root(Context& cx, Value value);  // rounded down; the value is not negative

int compare_ints(Value left, Value right);  // -1, 0 or 1
std::int64_t hash_int(Value value);
// False if it does not fit.
bool int_fits(Value value, std::int64_t& number);
// The low bits in two's complement.
std::uint64_t int_low_bits(Value value);

// Correctly rounded. OverflowError if it is too large.
Result<double> int_to_double(Context& cx, Value value);
// As frexp: the correctly rounded fraction, whose magnitude is zero or in [0.5, 1).
double int_to_fraction(Value value, Size& exponent);
// Rounded towards zero. OverflowError for an infinity, ValueError for a NaN.
New<> int_from_double(Context& cx, double number);
// Exact. The double is not a NaN.
int compare_int_with_double(Value value, double number);

// The most decimal digits that an int may have when it is read or written as text; zero for no limit.
struct IntDigitLimit {
    static constexpr int standard = 4300;
    static constexpr int lowest = 640;

    int digits = standard;
};

}  // namespace skerry::py
