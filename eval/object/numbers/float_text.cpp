#include "eval/object/numbers/float_text.hpp"

#include <algorithm>
#include <cfloat>
#include <charconv>
#include <cmath>

#include "eval/object/prelude.hpp"
#include "eval/syntax/decimal.hpp"
#include "eval/syntax/unicode.hpp"

namespace skerry::py {
namespace {

// The functions that write take the start of the text and the end of its room, and give the end of the text.

// With a smaller exponent, the styles that may choose write one.
constexpr int least_fixed_exponent = -4;

// Of text in the scientific form.
int exponent_in(const char* first, const char* last) {
    const char* digits = static_cast<const char*>(std::memchr(first, 'e', last - first)) + 1;
    if (*digits == '+') ++digits;
    int exponent = 0;
    std::from_chars(digits, last, exponent);
    return exponent;
}

// Where the exponent starts, or else the end.
char* end_of_mantissa(char* first, char* last) { return std::find(first, last, 'e'); }
bool has_point(const char* first, const char* last) { return std::memchr(first, '.', last - first) != nullptr; }

char* write_shortest(char* first, char* limit, double magnitude) {
    constexpr int least_scientific_exponent = 16;
    char* const last = std::to_chars(first, limit, magnitude, std::chars_format::scientific).ptr;
    const int exponent = exponent_in(first, last);
    if (exponent < least_fixed_exponent || exponent >= least_scientific_exponent) return last;
    return std::to_chars(first, limit, magnitude, std::chars_format::fixed).ptr;
}

// Also drops the point, if nothing is left after it.
char* drop_trailing_zeros(char* first, char* last) {
    if (!has_point(first, last)) return last;
    char* const exponent = end_of_mantissa(first, last);
    char* kept = exponent;
    while (kept[-1] == '0') --kept;
    if (kept[-1] == '.') --kept;
    std::memmove(kept, exponent, last - exponent);
    return kept + (last - exponent);
}

// The style g chooses its form by the exponent after rounding, so the scientific form is written first.
char* write_general(char* first, char* limit, double magnitude, const FloatStyle& style) {
    const int digits = style.precision == 0 ? 1 : style.precision;
    char* last = std::to_chars(first, limit, magnitude, std::chars_format::scientific, digits - 1).ptr;
    const int exponent = exponent_in(first, last);
    const int least_scientific_exponent = style.add_dot_zero ? digits - 1 : digits;
    if (exponent >= least_fixed_exponent && exponent < least_scientific_exponent) {
        last = std::to_chars(first, limit, magnitude, std::chars_format::fixed, digits - 1 - exponent).ptr;
    }
    return style.alternate ? last : drop_trailing_zeros(first, last);
}

char* write_digits(char* first, char* limit, double magnitude, const FloatStyle& style) {
    switch (unicode::to_ascii_lower(style.kind)) {
        case 'f': return std::to_chars(first, limit, magnitude, std::chars_format::fixed, style.precision).ptr;
        case 'e': return std::to_chars(first, limit, magnitude, std::chars_format::scientific, style.precision).ptr;
        case 'r': return write_shortest(first, limit, magnitude);
        default: return write_general(first, limit, magnitude, style);
    }
}

char* write_word(char* first, std::string_view word) { return first + word.copy(first, word.size()); }

char* write_magnitude(char* first, char* limit, double magnitude, const FloatStyle& style) {
    if (!std::isfinite(magnitude)) return write_word(first, std::isnan(magnitude) ? "nan" : "inf");
    char* const last = write_digits(first, limit, magnitude, style);
    if (has_point(first, last)) return last;
    char* const exponent = end_of_mantissa(first, last);
    if (style.add_dot_zero && exponent == last) return write_word(last, ".0");
    if (!style.alternate) return last;
    std::memmove(exponent + 1, exponent, last - exponent);
    *exponent = '.';
    return last + 1;
}

bool shows_zero(char* first, char* last) {
    const std::string_view mantissa(first, end_of_mantissa(first, last));
    return mantissa.find_first_not_of("0.") == std::string_view::npos;
}

// Enough for the digits before the point and after it, a sign and an exponent.
Size room_for(double number, const FloatStyle& style) {
    constexpr Size for_shortest = 40;
    constexpr double modest = 1e20;
    constexpr Size for_modest = 32;
    constexpr Size for_any = 320;
    if (style.kind == 'r') return for_shortest;
    return style.precision + (std::fabs(number) < modest ? for_modest : for_any);
}

}  // namespace

Status FloatText::format(Context& cx, double number, const FloatStyle& style) {
    const Size room = room_for(number, style);
    if (room > std::ssize(short_)) TRY(long_.resize(cx, room));
    char* const start = long_.empty() ? short_ : long_.data();
    char* const first = start + 1;  // after a place for the sign, which may depend on the digits
    char* const last = write_magnitude(first, start + room, std::fabs(number), style);
    const bool hides_sign = std::isnan(number) || (style.no_negative_zero && shows_zero(first, last));
    const bool negative = std::signbit(number) && !hides_sign;
    if (unicode::is_ascii_upper(style.kind)) std::transform(first, last, first, unicode::to_ascii_upper);
    if (negative || style.always_sign) {
        *start = negative ? '-' : '+';
        size_ = last - start;
    } else {
        size_ = last - first;
        std::memmove(start, first, size_);
    }
    return ok;
}

New<Str> float_repr(Context& cx, double number) {
    FloatText text;
    TRY(text.format(cx, number, {.add_dot_zero = true}));
    return make_str(cx, text.view());
}

std::size_t parse_float_prefix(std::string_view text, double& number) {
    const std::size_t sign = text.starts_with('-') || text.starts_with('+') ? 1 : 0;
    const auto [magnitude, size] = syntax::read_decimal(text.substr(sign));
    number = text.starts_with('-') ? -magnitude : magnitude;
    return size == 0 ? 0 : sign + size;
}

New<Str> numeral_without_underscores(Context& cx, Value text) {
    Ref<Str> ascii = TRY(numeral_in_ascii(cx, text));
    if (ascii->latin1().find('_') == std::string_view::npos) return ascii;
    StrBuilder bare(cx);
    for (Size index = 0; index < ascii->length; ++index) {
        const bool separates = (*ascii)[index] == '_' && index > 0 && unicode::is_ascii_digit((*ascii)[index - 1]) &&
                               unicode::is_ascii_digit((*ascii)[index + 1]);
        if (!separates) TRY(bare.append((*ascii)[index]));
    }
    return bare.finish();
}

New<> float_from_text(Context& cx, Value text) {
    const Ref<Str> numeral = TRY(numeral_without_underscores(cx, text));
    double number = 0;
    if (parse_float(numeral->latin1(), number)) return make_float(cx, number);
    return raise<ValueError>(cx, "could not convert string to float: {}", Repr{text});
}

// The hash of a number is its value modulo the prime 2**61 - 1. Since 2**61 is 1 modulo that prime, to multiply the
// mantissa by any power of two is to rotate its 61 bits.
std::int64_t hash_double(double number) {
    constexpr std::int64_t hash_of_infinity = 314159;  // sys.hash_info.inf
    constexpr int hash_bits = 61;
    if (std::isinf(number)) return number > 0 ? hash_of_infinity : -hash_of_infinity;
    int exponent = 0;
    const double fraction = std::frexp(std::fabs(number), &exponent);
    const auto mantissa = static_cast<std::uint64_t>(std::ldexp(fraction, DBL_MANT_DIG));
    int turn = (exponent - DBL_MANT_DIG) % hash_bits;
    if (turn < 0) turn += hash_bits;
    const std::uint64_t moved_up = (mantissa << turn) & hash_modulus;
    const std::uint64_t wrapped_round = mantissa >> (hash_bits - turn);
    const auto residue = static_cast<std::int64_t>(moved_up | wrapped_round);
    return valid_hash(number < 0 ? -residue : residue);
}

}  // namespace skerry::py
