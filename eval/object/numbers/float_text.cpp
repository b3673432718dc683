#include "eval/object/numbers/float_text.hpp"

#include <charconv>
#include <cmath>

#include "eval/object/prelude.hpp"
#include "eval/syntax/decimal.hpp"
#include "eval/syntax/unicode.hpp"

namespace skerry::py {
namespace {

int exponent_in(const char* first, const char* last) {
    const char* mark = static_cast<const char*>(std::memchr(first, 'e', last - first));
    int exponent = 0;
    std::from_chars(mark + (mark[1] == '+' ? 2 : 1), last, exponent);
    return exponent;
}

// Writes a finite magnitude, and gives the end.
char* write_digits(char* first, char* limit, double magnitude, const FloatStyle& style) {
    const char kind = static_cast<char>(style.kind | 0x20);
    if (kind == 'f') return std::to_chars(first, limit, magnitude, std::chars_format::fixed, style.precision).ptr;
    if (kind == 'e') return std::to_chars(first, limit, magnitude, std::chars_format::scientific, style.precision).ptr;
    if (kind == 'r') {
        char* last = std::to_chars(first, limit, magnitude, std::chars_format::scientific).ptr;
        const int exponent = exponent_in(first, last);
        return exponent < -4 || exponent >= 16 ? last
                                               : std::to_chars(first, limit, magnitude, std::chars_format::fixed).ptr;
    }
    const int digits = style.precision == 0 ? 1 : style.precision;
    char* last = std::to_chars(first, limit, magnitude, std::chars_format::scientific, digits - 1).ptr;
    const int exponent = exponent_in(first, last);
    if (exponent >= -4 && exponent < digits - (style.add_dot_zero ? 1 : 0)) {
        last = std::to_chars(first, limit, magnitude, std::chars_format::fixed, digits - 1 - exponent).ptr;
    }
    const std::string_view text(first, last);
    if (style.alternate || text.find('.') == std::string_view::npos) return last;
    char* tail = first + smaller(static_cast<Size>(text.find('e') & INT64_MAX), last - first);
    char* kept = tail;
    while (kept[-1] == '0') --kept;
    if (kept[-1] == '.') --kept;
    return static_cast<char*>(std::memmove(kept, tail, last - tail)) + (last - tail);
}

}  // namespace

Status FloatText::format(Context& cx, double number, const FloatStyle& style) {
    const Size room = style.kind == 'r' ? 40 : Size{style.precision} + (std::fabs(number) < 1e20 ? 32 : 320);
    if (room > static_cast<Size>(sizeof short_)) TRY(long_.resize(cx, room));
    char* const start = long_.empty() ? short_ : long_.data();
    char* const first = start + 1;
    char* last = first + 3;
    if (std::isfinite(number)) {
        last = write_digits(first, start + room, std::fabs(number), style);
        const std::string_view text(first, last);
        const std::size_t mark = text.find('e');
        if (text.find('.') == std::string_view::npos) {
            if (style.add_dot_zero && mark == std::string_view::npos) {
                last = static_cast<char*>(std::memcpy(last, ".0", 2)) + 2;
            } else if (style.alternate) {
                char* point = mark == std::string_view::npos ? last : first + mark;
                std::memmove(point + 1, point, last++ - point);
                *point = '.';
            }
        }
    } else {
        std::memcpy(first, std::isnan(number) ? "nan" : "inf", 3);
    }
    const std::string_view text(first, last);
    const bool is_zero = text.substr(0, text.find('e')).find_first_not_of("0.") == std::string_view::npos;
    const bool negative = std::signbit(number) && !std::isnan(number) && !(is_zero && style.no_negative_zero);
    for (char* letter = first; unicode::is_ascii_upper(style.kind) && letter != last; ++letter)
        *letter = static_cast<char>(unicode::to_ascii_upper(*letter));
    *start = negative ? '-' : '+';
    size_ = last - start;
    if (!negative && !style.always_sign) std::memmove(start, first, --size_);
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
    double number = 0;
    if (parse_float(TRY(numeral_without_underscores(cx, text))->latin1(), number)) return make_float(cx, number);
    return raise<ValueError>(cx, "could not convert string to float: {}", Repr{text});
}

std::int64_t hash_double(double number) {
    if (std::isinf(number)) return number > 0 ? 314159 : -314159;
    int exponent = 0;
    const auto mantissa = static_cast<std::uint64_t>(std::ldexp(std::frexp(std::fabs(number), &exponent), 53));
    // 2 to the 61 is 1 modulo the prime, so multiplying by a power of two rotates 61 bits.
    const int turn = ((exponent - 53) % 61 + 61) % 61;
    const auto residue = static_cast<std::int64_t>((mantissa << turn & hash_modulus) | mantissa >> (61 - turn));
    return valid_hash(number < 0 ? -residue : residue);
}

}  // namespace skerry::py
