#include "modules/decimal/conversion.hpp"

#include <bit>
#include <cmath>
#include <limits>

#include "eval/object/numbers/float_text.hpp"
#include "modules/decimal/text.hpp"

namespace skerry::py::decimals {
namespace {

constexpr int significand_bits = std::numeric_limits<double>::digits;

bool is_int_below(Value value, std::int64_t bound, std::int64_t& number) {
    return is_int(value) && int_fits(value, number) && number >= 0 && number < bound;
}

Status read_exponent(Context& cx, Value given, Number& number) {
    if (is_int(given)) {
        number.exponent = limit_exponent(TRY(to_int64(cx, given)));
        return ok;
    }
    const Str* letter = cast<Str>(given);
    if (letter == nullptr) return raise<ValueError>(cx, "exponent must be an integer");
    if (letter->equals("F")) number.kind = Kind::infinite;
    if (letter->equals("n")) number.kind = Kind::quiet_nan;
    if (letter->equals("N")) number.kind = Kind::signaling_nan;
    if (!number.is_finite()) return ok;
    return raise<ValueError>(cx, "string argument in the third position must be 'F', 'n' or 'N'");
}

Result<Natural> read_coefficient(Context& cx, Value given) {
    const auto refuse = [&] { return raise<ValueError>(cx, "coefficient must be a tuple of digits"); };
    if (!is<Tuple>(given) && !is<List>(given)) return refuse();
    const Values items = is<Tuple>(given) ? given.as<Tuple>().values() : given.as<List>().items.values();
    Vector<char> text;
    TRY(text.reserve(cx, items.size()));
    for (const Value item : items) {
        std::int64_t digit = 0;
        if (!is_int_below(item, 10, digit)) return refuse();
        text.push_reserved(static_cast<char>('0' + digit));
    }
    return Natural::of_text(cx, {text.begin(), text.end()});
}

Status require_finite(Context& cx, const Number& number, std::string_view target) {
    if (number.is_nan()) return raise<ValueError>(cx, "cannot convert NaN to {}", target);
    if (number.is_infinite()) return raise<OverflowError>(cx, "cannot convert Infinity to {}", target);
    return ok;
}

Limb multiply_for_hash(Limb left, Limb right) { return static_cast<Limb>(Wide{left} * right % hash_modulus); }

}  // namespace

Outcome number_from_int(Context& cx, Value value) {
    if (value.is_small()) return Number::of(value.as_small());
    return Number{TRY(Natural::of_int(cx, value)), 0, int_sign(value) < 0};
}

Outcome number_from_double(Context& cx, double value) {
    if (std::isnan(value)) return Number{Natural(), 0, false, Kind::quiet_nan};
    const bool negative = std::signbit(value);
    if (std::isinf(value)) return Number::infinity(negative);
    if (value == std::trunc(value))
        return Number{TRY(Natural::of_int(cx, TRY(int_from_double(cx, value)))), 0, negative};

    // An odd number over 2 ** places, which is that number times 5 ** places over 10 ** places.
    int binary_exponent = 0;
    const double fraction = std::frexp(std::abs(value), &binary_exponent);
    const auto significand = static_cast<Limb>(std::ldexp(fraction, significand_bits));
    const int zeros = std::countr_zero(significand);
    const Size places = significand_bits - binary_exponent - zeros;
    const Ref<> fives = TRY(int_power(cx, Value::small(5), Value::small(places)));
    const Ref<> coefficient = TRY(int_multiply(cx, fives, TRY(make_int(cx, significand >> zeros))));
    return Number{TRY(Natural::of_int(cx, coefficient)), -places, negative};
}

Outcome number_from_parts(Context& cx, Value sequence) {
    const Ref<Tuple> parts = is<Tuple>(sequence) ? Ref<Tuple>(sequence.as<Tuple>()) : TRY(to_tuple(cx, sequence));
    if (parts->size != 3) return raise<ValueError>(cx, "argument must be a sequence of length 3");
    std::int64_t sign = 0;
    if (!is_int_below((*parts)[0], 2, sign)) {
        return raise<ValueError>(cx, "sign must be an integer with the value 0 or 1");
    }
    Number number = Number::zero(sign == 1);
    TRY(read_exponent(cx, (*parts)[2], number));
    Natural coefficient = TRY(read_coefficient(cx, (*parts)[1]));
    if (!number.is_infinite()) number.coefficient = std::move(coefficient);
    return number;
}

New<> number_to_int(Context& cx, const Number& number, Rounding rounding) {
    TRY(require_finite(cx, number, "integer"));
    Number whole = number;
    TRY(rescale(cx, whole, 0, rounding));
    const Ref<> magnitude = TRY(whole.coefficient.to_int(cx));
    return number.negative ? int_negate(cx, magnitude) : New<>(magnitude);
}

New<> number_to_float(Context& cx, const Number& number) {
    if (number.is_signaling()) return raise<ValueError>(cx, "cannot convert signaling NaN to float");
    const double sign = number.negative ? -1.0 : 1.0;
    if (number.is_nan()) return make_float(cx, std::copysign(std::numeric_limits<double>::quiet_NaN(), sign));
    // Where both the coefficient and the power of ten are exact as doubles, one operation rounds correctly.
    if (number.is_finite() && number.digits() <= std::numeric_limits<double>::digits10 &&
        std::abs(number.exponent) <= word_digits) {
        const double coefficient = sign * static_cast<double>(static_cast<Limb>(number.coefficient.wide()));
        const auto scale = static_cast<double>(static_cast<Limb>(powers_of_ten[std::abs(number.exponent)]));
        return Value::real(number.exponent < 0 ? coefficient / scale : coefficient * scale);
    }
    return float_from_text(cx, TRY(number_to_str(cx, number, Notation::scientific, false)));
}

New<Tuple> number_to_ratio(Context& cx, const Number& number) {
    TRY(require_finite(cx, number, "integer ratio"));
    if (number.exponent >= 0 || number.is_zero()) {
        return tuple_of(cx, TRY(number_to_int(cx, number, Rounding::down)), Value::small(1));
    }
    const Ref<> top = TRY(number_to_int(cx, {number.coefficient, 0, number.negative}, Rounding::down));
    const Ref<> bottom = TRY(int_power_of_ten(cx, -number.exponent));
    const Ref<> common = TRY(int_gcd(cx, top, bottom));
    const Ref<> numerator = TRY(int_floor_divide(cx, top, common));
    const Ref<> denominator = TRY(int_floor_divide(cx, bottom, common));
    return tuple_of(cx, numerator, denominator);
}

New<Tuple> number_to_parts(Context& cx, const Number& number) {
    DigitText digit_text;
    std::string_view text = TRY(digit_text.write(cx, number.coefficient));
    if (number.is_nan() && number.coefficient.is_zero()) text = {};
    const Ref<Tuple> digits = TRY(allocate_tuple(cx, std::ssize(text)));
    for (Size index = 0; index < digits->size; ++index) (*digits)[index] = Value::small(text[index] - '0');
    Ref<> exponent = TRY(make_int(cx, number.exponent));
    if (number.is_infinite()) exponent = "F"_name;
    if (number.is_nan()) exponent = number.is_quiet() ? "n"_name : "N"_name;
    return tuple_of(cx, Value::small(number.negative ? 1 : 0), digits, exponent);
}

std::int64_t hash_number(const Number& number) {
    if (number.is_infinite()) return hash_double(number.negative ? -HUGE_VAL : HUGE_VAL);
    constexpr Limb inverse_of_ten = 2'075'258'708'292'324'556;
    static_assert(Wide{inverse_of_ten} * 10 % hash_modulus == 1);
    Limb hash = number.coefficient.modulo(hash_modulus);
    Limb factor = number.exponent >= 0 ? 10 : inverse_of_ten;
    for (Size count = std::abs(number.exponent); count != 0; count /= 2) {
        if (count % 2 != 0) hash = multiply_for_hash(hash, factor);
        factor = multiply_for_hash(factor, factor);
    }
    const auto magnitude = static_cast<std::int64_t>(hash);
    return valid_hash(number.negative ? -magnitude : magnitude);
}

}  // namespace skerry::py::decimals
