#include "modules/decimal/natural.hpp"

#include <gmp.h>

#include <bit>
#include <cmath>

#include "eval/object/numbers/int/digits.hpp"

namespace skerry::py::decimals {
namespace {

// The logarithm settles it, unless the value is very near a power of ten.
Result<Size> count_long_digits(Context& cx, Value magnitude) {
    constexpr double relative_doubt = 1e-14;
    Size binary_exponent = 0;
    const double fraction = int_to_fraction(magnitude, binary_exponent);
    const double logarithm = std::log10(fraction) + static_cast<double>(binary_exponent) * std::log10(2.0);
    const double nearest = std::round(logarithm);
    if (std::abs(logarithm - nearest) > logarithm * relative_doubt) return static_cast<Size>(logarithm) + 1;
    const auto exponent = static_cast<Size>(nearest);
    const Ref<> boundary = TRY(int_power_of_ten(cx, exponent));
    return compare_ints(magnitude, boundary) < 0 ? exponent : exponent + 1;
}

Result<Natural> through_ints(Context& cx, New<> (*operation)(Context&, Value, Value), const Natural& left,
                             const Natural& right) {
    const Ref<> left_int = TRY(left.to_int(cx));
    const Ref<> right_int = TRY(right.to_int(cx));
    return Natural::of_int(cx, TRY(operation(cx, left_int, right_int)));
}

// Dividing one word is much quicker than dividing two.
Division divide_inline(Wide dividend, Wide divisor) {
    const bool are_words = (dividend | divisor) >> limb_bits == 0;
    const Wide quotient = are_words ? static_cast<Limb>(dividend) / static_cast<Limb>(divisor) : dividend / divisor;
    return {Natural(quotient), Natural(dividend - quotient * divisor)};
}

Size count_low_zero_bits(const Natural& value) {
    if (value.is_inline()) {
        const auto low = static_cast<Limb>(value.wide());
        if (low != 0) return std::countr_zero(low);
        return limb_bits + std::countr_zero(static_cast<Limb>(value.wide() >> limb_bits));
    }
    const IntView view(value.boxed());
    return static_cast<Size>(mpn_scan1(view.limbs, 0));
}

void write_word(Limb word, char* text, Size count) {
    for (Size place = count - 1; place >= 0; --place) {
        text[place] = static_cast<char>('0' + word % 10);
        word /= 10;
    }
}

}  // namespace

Result<Natural> Natural::of_wide(Context& cx, Wide value) {
    if (value < powers_of_ten[inline_digits]) return Natural(value);
    const Limb limbs[] = {static_cast<Limb>(value), static_cast<Limb>(value >> limb_bits)};
    return of_int(cx, TRY(int_from_limbs(cx, limbs, 2, false)));
}

Result<Natural> Natural::of_int(Context& cx, Value value) {
    const IntView view(value);
    const Wide low_words = Wide{view.limb(1)} << limb_bits | view.limb(0);
    if (view.size <= 2 && low_words < powers_of_ten[inline_digits]) return Natural(low_words);
    Natural made;
    made.boxed_ = view.negative ? TRY(int_absolute(cx, value)) : TRY(copy_int_as(cx, type_for<Int>, value));
    made.digits_ = TRY(count_long_digits(cx, made.boxed_));
    return made;
}

Result<Natural> Natural::of_text(Context& cx, std::string_view text) {
    while (text.starts_with('0')) text.remove_prefix(1);
    if (std::ssize(text) <= inline_digits) {
        Wide value = 0;
        for (const char digit : text) value = value * 10 + static_cast<Limb>(digit - '0');
        return Natural(value);
    }
    Vector<Digit> digits;
    TRY(digits.reserve(cx, std::ssize(text)));
    for (const char digit : text) digits.push_reserved(static_cast<Digit>(digit - '0'));
    Natural made;
    made.boxed_ = TRY(int_from_digits(cx, {digits.data(), text.size()}, 10, false));
    made.digits_ = digits.size();
    return made;
}

Limb Natural::modulo(Limb divisor) const {
    if (is_inline()) return high_ == 0 ? low_ % divisor : static_cast<Limb>(wide() % divisor);
    const IntView view(boxed_);
    return mpn_mod_1(view.limbs, view.size, divisor);
}

New<> Natural::to_int(Context& cx) const {
    return is_inline() ? make_wide_int(cx, static_cast<__int128>(wide())) : New<>(boxed_);
}

New<> int_power_of_ten(Context& cx, Size exponent) {
    if (exponent <= inline_digits) return make_wide_int(cx, static_cast<__int128>(powers_of_ten[exponent]));
    return int_power(cx, Value::small(10), TRY(make_int(cx, exponent)));
}

int order_of(const Natural& left, const Natural& right) {
    if (left.digits() != right.digits()) return left.digits() < right.digits() ? -1 : 1;
    if (!left.is_inline()) return compare_ints(left.boxed(), right.boxed());
    if (left.wide() == right.wide()) return 0;
    return left.wide() < right.wide() ? -1 : 1;
}

Result<Natural> sum_of(Context& cx, const Natural& left, const Natural& right) {
    if (left.is_inline() && right.is_inline()) return Natural::of_wide(cx, left.wide() + right.wide());
    return through_ints(cx, int_add, left, right);
}

Result<Natural> difference_of(Context& cx, const Natural& greater, const Natural& lesser) {
    if (greater.is_inline()) return Natural(greater.wide() - lesser.wide());
    return through_ints(cx, int_subtract, greater, lesser);
}

Result<Natural> product_of(Context& cx, const Natural& left, const Natural& right) {
    if (left.digits() + right.digits() <= inline_digits) return Natural(left.wide() * right.wide());
    return through_ints(cx, int_multiply, left, right);
}

Result<Division> division_of(Context& cx, const Natural& dividend, const Natural& divisor) {
    if (dividend.digits() < divisor.digits()) return Division{Natural(), dividend};
    if (dividend.is_inline()) return divide_inline(dividend.wide(), divisor.wide());
    Ref<> quotient;
    Ref<> remainder;
    TRY(int_divmod(cx, dividend.boxed(), TRY(divisor.to_int(cx)), &quotient, &remainder));
    Division result;
    result.quotient = TRY(Natural::of_int(cx, quotient));
    result.remainder = TRY(Natural::of_int(cx, remainder));
    return result;
}

WideQuotient multiply_and_divide(Wide left, Wide right, Wide divisor) {
    const auto limbs_of = [](Wide value) {
        return std::array<Limb, 2>{static_cast<Limb>(value), static_cast<Limb>(value >> limb_bits)};
    };
    Limb product[4];
    mpn_mul_n(product, limbs_of(left).data(), limbs_of(right).data(), 2);
    Limb quotient[4];
    Limb remainder[2] = {};
    const Size divisor_size = divisor >> limb_bits != 0 ? 2 : 1;
    const Size product_size = product[3] != 0 ? 4 : 3;
    mpn_tdiv_qr(quotient, remainder, 0, product, product_size, limbs_of(divisor).data(), divisor_size);
    return {Wide{quotient[1]} << limb_bits | quotient[0], (remainder[0] | remainder[1]) != 0};
}

Result<Natural> append_zeros_slowly(Context& cx, const Natural& value, Size count) {
    if (count == 0 || value.is_zero()) return value;
    const Ref<> scale = TRY(int_power_of_ten(cx, count));
    const Ref<> unscaled = TRY(value.to_int(cx));
    return Natural::of_int(cx, TRY(int_multiply(cx, unscaled, scale)));
}

Result<Division> split_digits(Context& cx, const Natural& value, Size count) {
    if (count >= value.digits()) return Division{Natural(), value};
    if (value.is_inline()) return divide_inline(value.wide(), powers_of_ten[count]);
    Ref<> high;
    Ref<> low;
    TRY(int_divmod(cx, value.boxed(), TRY(int_power_of_ten(cx, count)), &high, &low));
    Division parts;
    parts.quotient = TRY(Natural::of_int(cx, high));
    parts.remainder = TRY(Natural::of_int(cx, low));
    return parts;
}

Result<Size> strip_zeros(Context& cx, Natural& value, Size most) {
    // Each factor of ten has a factor of two.
    most = smaller(smaller(most, value.digits() - 1), count_low_zero_bits(value));
    if (most <= 0) return Size{0};
    Size stripped = 0;
    for (auto step = static_cast<Size>(std::bit_floor(static_cast<Limb>(most))); step > 0; step /= 2) {
        if (stripped + step > most) continue;
        Division parts = TRY(split_digits(cx, value, step));
        if (!parts.remainder.is_zero()) continue;
        value = std::move(parts.quotient);
        stripped += step;
    }
    return stripped;
}

Result<Natural> all_nines(Context& cx, Size count) {
    const Natural one(1);
    return difference_of(cx, TRY(append_zeros(cx, one, count)), one);
}

Status mark_inexact(Context& cx, Natural& value) {
    if (value.modulo(5) == 0) value = TRY(sum_of(cx, value, Natural(1)));
    return ok;
}

Result<std::string_view> DigitText::write(Context& cx, const Natural& value) {
    const Size count = value.digits();
    if (count <= word_digits) {
        write_word(static_cast<Limb>(value.wide()), own_room_, count);
        return std::string_view(own_room_, count);
    }
    if (value.is_inline()) {
        const Wide high = value.wide() / powers_of_ten[word_digits];
        const Wide low = value.wide() - high * powers_of_ten[word_digits];
        write_word(static_cast<Limb>(high), own_room_, count - word_digits);
        write_word(static_cast<Limb>(low), own_room_ + count - word_digits, word_digits);
        return std::string_view(own_room_, count);
    }
    TRY(long_text_.resize(cx, room_for_digits(int_bit_length(value.boxed()), 10)));
    TRY(write_digits(cx, value.boxed(), 10, {long_text_.begin(), long_text_.end()}));
    for (Digit& digit : long_text_) digit += '0';
    return std::string_view(reinterpret_cast<const char*>(long_text_.end() - count), count);
}

}  // namespace skerry::py::decimals
