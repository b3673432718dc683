#include "modules/decimal/text.hpp"

#include <charconv>

#include "eval/syntax/unicode.hpp"

namespace skerry::py::decimals {
namespace {

constexpr auto nowhere = std::string_view::npos;

bool is_digit(char character) { return character >= '0' && character <= '9'; }

// True for a minus.
bool take_sign(std::string_view& text) {
    const bool negative = text.starts_with('-');
    if (negative || text.starts_with('+')) text.remove_prefix(1);
    return negative;
}

std::string_view take_digits(std::string_view& text) {
    std::size_t count = 0;
    while (count < text.size() && is_digit(text[count])) ++count;
    const std::string_view digits = text.substr(0, count);
    text.remove_prefix(count);
    return digits;
}

// The word is in lower case, and matches either.
bool take_word(std::string_view& text, std::string_view word) {
    if (text.size() < word.size()) return false;
    for (std::size_t index = 0; index < word.size(); ++index) {
        if (text[index] != word[index] && text[index] != word[index] - 'a' + 'A') return false;
    }
    text.remove_prefix(word.size());
    return true;
}

// The commonest kind of number, in one pass: a word's worth of digits, perhaps with a sign and a point.
bool parse_plain(std::string_view text, Number& number) {
    const bool negative = take_sign(text);
    if (std::ssize(text) > word_digits) return false;
    Limb value = 0;
    std::size_t point = nowhere;
    for (std::size_t index = 0; index < text.size(); ++index) {
        if (is_digit(text[index])) {
            value = value * 10 + static_cast<Limb>(text[index] - '0');
        } else if (text[index] == '.' && point == nowhere) {
            point = index;
        } else {
            return false;
        }
    }
    if (text.empty() || text == ".") return false;
    number.coefficient = Natural(value);
    number.exponent = point == nowhere ? 0 : static_cast<Size>(point + 1) - std::ssize(text);
    number.negative = negative;
    return true;
}

Outcome parse_special(Operation& op, std::string_view text, bool negative) {
    Number number = Number::infinity(negative);
    if (take_word(text, "inf")) {
        take_word(text, "inity");
    } else {
        number.kind = take_word(text, "s") ? Kind::signaling_nan : Kind::quiet_nan;
        if (!take_word(text, "nan")) return op.invalid(condition::conversion_syntax);
        number.coefficient = TRY(Natural::of_text(op.cx, take_digits(text)));
    }
    return text.empty() ? number : op.invalid(condition::conversion_syntax);
}

Outcome parse_ascii(Operation& op, std::string_view text) {
    const bool negative = take_sign(text);
    if (!text.empty() && !is_digit(text[0]) && text[0] != '.') return parse_special(op, text, negative);
    const std::string_view whole = take_digits(text);
    std::string_view fraction;
    if (text.starts_with('.')) {
        text.remove_prefix(1);
        fraction = take_digits(text);
    }
    Size exponent = 0;
    if (take_word(text, "e")) {
        const bool is_negative = take_sign(text);
        const std::string_view digits = take_digits(text);
        if (digits.empty()) return op.invalid(condition::conversion_syntax);
        for (const char digit : digits) exponent = limit_exponent(static_cast<__int128>(exponent) * 10 + (digit - '0'));
        if (is_negative) exponent = -exponent;
    }
    if (!text.empty() || (whole.empty() && fraction.empty())) return op.invalid(condition::conversion_syntax);
    const Natural high = TRY(append_zeros(op.cx, TRY(Natural::of_text(op.cx, whole)), std::ssize(fraction)));
    const Natural low = TRY(Natural::of_text(op.cx, fraction));
    return Number{TRY(sum_of(op.cx, high, low)), exponent - std::ssize(fraction), negative};
}

// With the digits of any script as ASCII, and other characters outside ASCII as "?".
Outcome parse_unusual(Operation& op, const Str& text, Syntax syntax) {
    Size start = 0;
    Size stop = text.length;
    if (syntax == Syntax::lenient) {
        while (start < stop && unicode::is_space(text[start])) ++start;
        while (start < stop && unicode::is_space(text[stop - 1])) --stop;
    }
    Vector<char> ascii;
    TRY(ascii.reserve(op.cx, stop - start));
    for (Size index = start; index < stop; ++index) {
        const char32_t character = text[index];
        if (character == '_' && syntax == Syntax::lenient) continue;
        if (character < 0x80) {
            ascii.push_reserved(static_cast<char>(character));
            continue;
        }
        const int digit = unicode::decimal_value(character);
        ascii.push_reserved(digit >= 0 ? static_cast<char>('0' + digit) : '?');
    }
    return parse_ascii(op, {ascii.begin(), ascii.end()});
}

Size modulo_three(Size value) { return (value % 3 + 3) % 3; }

// The commonest kind of number, written straight into its str: the point, if there is one, has digits on both sides.
New<Str> plain_str(Context& cx, bool negative, std::string_view digits, Size places) {
    const Size whole = std::ssize(digits) - places;
    Ref<Str> result = TRY(allocate_str(cx, std::ssize(digits) + (negative ? 1 : 0) + (places > 0 ? 1 : 0), '9'));
    char* next = static_cast<char*>(result->data);
    if (negative) *next++ = '-';
    for (Size index = 0; index < std::ssize(digits); ++index) {
        if (index == whole) *next++ = '.';
        *next++ = digits[index];
    }
    return result;
}

}  // namespace

Outcome parse_number(Operation& op, const Str& text, Syntax syntax) {
    Number number;
    if (text.ascii && parse_plain(text.latin1(), number)) return number;
    return parse_unusual(op, text, syntax);
}

Size place_of_point(const Number& number, Notation notation) {
    constexpr Size least_plain_adjusted = -6;
    if (number.exponent <= 0 && number.adjusted() >= least_plain_adjusted) return number.adjusted() + 1;
    if (notation == Notation::scientific) return 1;
    // The exponent that is shown is a multiple of three. A zero gets there by places after the point.
    return number.is_zero() ? modulo_three(number.adjusted() + 2) - 1 : modulo_three(number.adjusted()) + 1;
}

Status append_special(Context& cx, StrBuilder& text, const Number& number) {
    if (number.is_infinite()) return text.append_latin1("Infinity");
    TRY(text.append_latin1(number.is_signaling() ? "sNaN" : "NaN"));
    if (number.coefficient.is_zero()) return ok;
    DigitText payload;
    return text.append_latin1(TRY(payload.write(cx, number.coefficient)));
}

Status append_whole_part(StrBuilder& text, std::string_view digits, Size point) {
    if (point <= 0) return text.append('0');
    TRY(text.append_latin1(digits.substr(0, point)));
    return point > std::ssize(digits) ? text.append_repeated('0', point - std::ssize(digits)) : ok;
}

Status append_fraction(StrBuilder& text, std::string_view digits, Size point) {
    if (point < 0) TRY(text.append_repeated('0', -point));
    return text.append_latin1(digits.substr(larger(point, 0)));
}

Status append_exponent(StrBuilder& text, Size exponent, bool capitals) {
    TRY(text.append(capitals ? 'E' : 'e'));
    if (exponent >= 0) TRY(text.append('+'));
    char digits[word_digits + 1];
    const char* end = std::to_chars(std::begin(digits), std::end(digits), exponent).ptr;
    return text.append_latin1({digits, end});
}

New<Str> number_to_str(Context& cx, const Number& number, Notation notation, bool capitals) {
    DigitText digit_text;
    const std::string_view digits = TRY(digit_text.write(cx, number.coefficient));
    if (number.is_finite() && number.exponent <= 0 && number.adjusted() >= 0) {
        return plain_str(cx, number.negative, digits, -number.exponent);
    }
    StrBuilder text(cx);
    if (number.negative) TRY(text.append('-'));
    if (!number.is_finite()) {
        TRY(append_special(cx, text, number));
        return text.finish();
    }
    const Size point = place_of_point(number, notation);
    TRY(append_whole_part(text, digits, point));
    if (point < number.digits()) {
        TRY(text.append('.'));
        TRY(append_fraction(text, digits, point));
    }
    const Size exponent = number.adjusted() + 1 - point;
    if (exponent != 0) TRY(append_exponent(text, exponent, capitals));
    return text.finish();
}

}  // namespace skerry::py::decimals
