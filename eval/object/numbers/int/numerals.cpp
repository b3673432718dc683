// Ints to and from text: signs, prefixes, underscores and the limit on digits. digits.hpp does the arithmetic.
#include <bit>
#include <charconv>

#include "eval/object/numbers/int/digits.hpp"
#include "eval/object/prelude.hpp"
#include "eval/syntax/unicode.hpp"

namespace skerry::py {
namespace {

constexpr int largest_base = 36;

// Too large for any base if the character is no digit.
int digit_of(char character) {
    if (unicode::is_ascii_digit(character)) return character - '0';
    if (!unicode::is_ascii_letter(character)) return largest_base;
    return static_cast<int>(unicode::to_ascii_lower(character) - 'a') + 10;
}

// Zero if the text has no prefix.
int base_of_prefix(std::string_view text) {
    if (text.size() < 2 || text[0] != '0') return 0;
    switch (unicode::to_ascii_lower(text[1])) {
        case 'x': return 16;
        case 'o': return 8;
        case 'b': return 2;
        default: return 0;
    }
}

// Settles a base of zero. False if the text is malformed.
bool take_base_prefix(std::string_view& text, int& base) {
    const int named = base_of_prefix(text);
    if (named != 0 && (base == 0 || base == named)) {
        base = named;
        text.remove_prefix(2);
        if (text.starts_with('_')) text.remove_prefix(1);
    } else if (base == 0) {
        base = 10;
        const bool looks_octal = text.starts_with('0') && text.find_first_not_of("0_") != std::string_view::npos;
        if (looks_octal) return false;
    }
    return !text.empty() && !text.starts_with('_') && !text.ends_with('_') && text.find("__") == std::string_view::npos;
}

// `text` is `count` valid digits, and perhaps underscores.
New<> parse_long(Context& cx, std::string_view text, Size count, int base, bool negative) {
    const bool takes_linear_time = std::has_single_bit(static_cast<unsigned>(base));
    const bool may_be_limited = count > IntDigitLimit::lowest && !takes_linear_time;
    const int limit = may_be_limited ? cx.interpreter.state<IntDigitLimit>().digits : 0;
    if (limit != 0 && count > limit) {
        return raise<ValueError>(cx,
                                 "Exceeds the limit ({} digits) for integer string conversion: value has {} digits; "
                                 "use sys.set_int_max_str_digits() to increase the limit",
                                 limit, count);
    }
    Vector<Digit> digits;
    TRY(digits.reserve(cx, count));
    for (const char character : text) {
        if (character != '_') digits.push_reserved(digit_of(character));
    }
    return int_from_digits(cx, {digits.begin(), digits.end()}, base, negative);
}

New<Str> bytes_as_latin1(Context& cx, Value source) {
    const Buffer bytes = TRY(Buffer::of(cx, source));
    return make_str(cx, bytes.data(), bytes.size(), 1);
}

New<> refuse_literal(Context& cx, Value text, int base) {
    constexpr Size longest_shown = 200;
    Ref<> literal = text;
    if (!is<Str>(text)) {
        const Buffer bytes = TRY(Buffer::of(cx, text));
        literal = TRY(make_bytes(cx, bytes.view()));
    }
    const Ref<Str> whole = TRY(to_repr(cx, literal));
    const Ref<Str> shown = TRY(substring(cx, *whole, 0, smaller(whole->length, longest_shown)));
    return raise<ValueError>(cx, "invalid literal for int() with base {}: {}", base, *shown);
}

Raised raise_too_long_to_write(Context& cx, int limit) {
    return raise<ValueError>(cx,
                             "Exceeds the limit ({} digits) for integer string conversion; use "
                             "sys.set_int_max_str_digits() to increase the limit",
                             limit);
}

New<Str> write_long(Context& cx, Value value, int base) {
    constexpr Size most_limbs_within_any_limit = 30;
    const IntView view(value);
    const bool may_be_limited = base == 10 && view.size > most_limbs_within_any_limit;
    const int limit = may_be_limited ? cx.interpreter.state<IntDigitLimit>().digits : 0;
    // What is far too long is refused before the work. A digit holds less than four bits.
    if (limit != 0 && view.bit_length() / 4 > limit) return raise_too_long_to_write(cx, limit);
    const Size room = room_for_digits(view.bit_length(), base);
    Vector<Digit> digits;
    TRY(digits.reserve(cx, room + 1));
    Digit* start = digits.data() + 1;  // after a place for the sign
    Digit* const end = start + room;
    TRY(write_digits(cx, value, base, {start, end}));
    while (*start == 0) ++start;
    if (limit != 0 && end - start > limit) return raise_too_long_to_write(cx, limit);
    for (Digit* digit = start; digit != end; ++digit) *digit = "0123456789abcdef"[*digit];
    if (view.negative) {
        --start;
        *start = '-';
    }
    return make_str(cx, start, end - start, 1);
}

}  // namespace

New<Str> numeral_in_ascii(Context& cx, Value text) {
    const bool is_str = is<Str>(text);
    const Ref<Str> source = is_str ? Ref<Str>(text.as<Str>()) : TRY(bytes_as_latin1(cx, text));
    const auto is_blank = [&](Size index) {
        const char32_t character = (*source)[index];
        return is_str ? unicode::is_space(character) : unicode::is_ascii_space(character);
    };
    Size start = 0;
    Size stop = source->length;
    while (start < stop && is_blank(start)) ++start;
    while (start < stop && is_blank(stop - 1)) --stop;
    if (source->ascii) return substring(cx, *source, start, stop);

    const auto in_ascii = [&](Size index) -> char32_t {
        const char32_t character = (*source)[index];
        if (character <= unicode::largest_ascii) return character;
        const int digit = unicode::decimal_value(character);
        if (digit >= 0) return '0' + digit;
        return is_blank(index) ? ' ' : '?';
    };
    StrBuilder ascii(cx);
    for (Size index = start; index < stop; ++index) TRY(ascii.append(in_ascii(index)));
    return ascii.finish();
}

New<> int_from_text(Context& cx, Value text, int base) {
    const Ref<Str> numeral = TRY(numeral_in_ascii(cx, text));
    Ref<> number = TRY(parse_int(cx, numeral->latin1(), base));
    if (number.empty()) return refuse_literal(cx, text, base);
    return number;
}

New<> parse_int(Context& cx, std::string_view text, int base) {
    // How many digits surely fit a Size.
    constexpr Size short_decimal = 18;
    constexpr Size short_in_any_base = 12;
    const bool negative = text.starts_with('-');
    if (negative || text.starts_with('+')) text.remove_prefix(1);
    if (!take_base_prefix(text, base)) return Value();
    Size count = 0;
    Limb low_bits = 0;
    for (const char character : text) {
        if (character == '_') continue;
        const int digit = digit_of(character);
        if (digit >= base) return Value();
        low_bits = low_bits * base + digit;
        ++count;
    }
    const bool is_short = count <= (base <= 10 ? short_decimal : short_in_any_base);
    if (!is_short) return parse_long(cx, text, count, base, negative);
    return make_int(cx, static_cast<Size>(negative ? -low_bits : low_bits));
}

New<Str> int_to_str(Context& cx, Value value, int base) {
    const IntView view(value);
    if (view.size > 1) return write_long(cx, value, base);
    char text[1 + limb_bits];
    text[0] = '-';
    char* const digits = text + 1;
    char* const end = std::to_chars(digits, std::end(text), view.limb(0), base).ptr;
    return make_ascii_str(cx, {view.negative ? text : digits, end});
}

}  // namespace skerry::py
