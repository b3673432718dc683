// The coefficient of a decimal: a whole number that is not negative, and that knows how many digits it has. Up to 38
// digits lie in two machine words. A longer one is a Python int, and so answers to the limits and to interrupts, which
// means that any function here that takes a Context may run Python code.
#pragma once

#include <array>

#include "eval/object/numbers/int/boxed_int.hpp"
#include "eval/object/prelude.hpp"

namespace skerry::py::decimals {

using Wide = unsigned __int128;

inline constexpr Size word_digits = 19;    // what one word always holds
inline constexpr Size inline_digits = 38;  // and two

inline constexpr auto powers_of_ten = [] {
    std::array<Wide, inline_digits + 1> powers{1};
    for (Size index = 1; index <= inline_digits; ++index) powers[index] = powers[index - 1] * 10;
    return powers;
}();

// Zero has one digit.
SKERRY_INLINE Size count_digits(Wide value) {
    constexpr Size digits_in_4096_bits = 1233;
    const auto high = static_cast<Limb>(value >> limb_bits);
    const Size bits =
        high != 0 ? 2 * limb_bits - __builtin_clzll(high) : limb_bits - __builtin_clzll(static_cast<Limb>(value) | 1);
    const Size least = bits * digits_in_4096_bits / 4096;
    return (value | 1) >= powers_of_ten[least] ? least + 1 : least;
}

class Natural {
public:
    Natural() = default;
    // The value has at most `inline_digits` digits.
    SKERRY_INLINE explicit Natural(Wide value)
        : low_(static_cast<Limb>(value)), high_(static_cast<Limb>(value >> limb_bits)), digits_(count_digits(value)) {}
    static Result<Natural> of_wide(Context& cx, Wide value);
    // The magnitude of any value for which is_int holds.
    static Result<Natural> of_int(Context& cx, Value value);
    // From ASCII digits, of which there may be none.
    static Result<Natural> of_text(Context& cx, std::string_view text);

    [[nodiscard]] SKERRY_INLINE Size digits() const { return digits_; }
    [[nodiscard]] SKERRY_INLINE bool is_inline() const { return digits_ <= inline_digits; }
    // Only if it is inline.
    [[nodiscard]] SKERRY_INLINE Wide wide() const { return Wide{high_} << limb_bits | low_; }
    // Only if it is not.
    [[nodiscard]] Value boxed() const { return boxed_; }
    [[nodiscard]] SKERRY_INLINE bool equals_digit(Limb digit) const { return digits_ == 1 && low_ == digit; }
    [[nodiscard]] SKERRY_INLINE bool is_zero() const { return equals_digit(0); }
    [[nodiscard]] bool is_odd() const { return ((is_inline() ? low_ : int_low_bits(boxed_)) & 1) != 0; }
    [[nodiscard]] Limb modulo(Limb divisor) const;
    New<> to_int(Context& cx) const;

private:
    Limb low_ = 0;  // objects are not aligned for a Wide
    Limb high_ = 0;
    Size digits_ = 1;
    Ref<> boxed_;
};

struct Division {
    Natural quotient;
    Natural remainder;
};

// A quotient that fits two words, and whether anything was left over.
struct WideQuotient {
    Wide value;
    bool is_inexact;
};

New<> int_power_of_ten(Context& cx, Size exponent);

int order_of(const Natural& left, const Natural& right);  // -1, 0 or 1
Result<Natural> sum_of(Context& cx, const Natural& left, const Natural& right);
Result<Natural> difference_of(Context& cx, const Natural& greater, const Natural& lesser);
Result<Natural> product_of(Context& cx, const Natural& left, const Natural& right);
Result<Division> division_of(Context& cx, const Natural& dividend, const Natural& divisor);
// left * right / divisor, by way of four words. The quotient must fit two.
WideQuotient multiply_and_divide(Wide left, Wide right, Wide divisor);

Result<Natural> append_zeros_slowly(Context& cx, const Natural& value, Size count);
SKERRY_INLINE Result<Natural> append_zeros(Context& cx, const Natural& value, Size count) {
    if (value.digits() + count <= inline_digits) return Natural(value.wide() * powers_of_ten[count]);
    return append_zeros_slowly(cx, value, count);
}
// The remainder is the last `count` digits. The count may be far more than there are.
Result<Division> split_digits(Context& cx, const Natural& value, Size count);
// Takes up to `most` zeros off the end of a value that is not zero, and gives how many.
Result<Size> strip_zeros(Context& cx, Natural& value, Size most);
Result<Natural> all_nines(Context& cx, Size count);
// For a value that stands for something a little greater: keeps its last digit from being 0 or 5, so that rounding off
// one or more digits treats it as it would the true value.
Status mark_inexact(Context& cx, Natural& value);

// The digits in ASCII.
class DigitText {
public:
    DigitText() = default;
    DigitText(const DigitText&) = delete;
    DigitText& operator=(const DigitText&) = delete;

    Result<std::string_view> write(Context& cx, const Natural& value);

private:
    char own_room_[inline_digits];
    Vector<unsigned char> long_text_;
};

}  // namespace skerry::py::decimals
