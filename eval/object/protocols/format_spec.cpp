#include "eval/object/protocols/format_spec.hpp"

#include <langinfo.h>

#include "eval/object/numbers/float_text.hpp"
#include "eval/object/numbers/int/boxed_int.hpp"
#include "eval/object/prelude.hpp"
#include "eval/object/text/locale.hpp"
#include "eval/syntax/unicode.hpp"

namespace skerry::py {
namespace {

bool is_one_of(char32_t character, std::string_view choices) {
    return character < 0x80 && choices.find(static_cast<char>(character)) != std::string_view::npos;
}

// Reads a specification from left to right.
class SpecReader {
public:
    explicit SpecReader(const Str& text) : text_(text) {}

    [[nodiscard]] Size remaining() const { return text_.length - position_; }
    [[nodiscard]] char32_t peek(Size ahead = 0) const { return text_[position_ + ahead]; }

    char32_t take_any() {
        const char32_t character = peek();
        ++position_;
        return character;
    }

    // Zero if the next character is none of these.
    char take(std::string_view choices) {
        if (remaining() == 0 || !is_one_of(peek(), choices)) return 0;
        return static_cast<char>(take_any());
    }

    // -1 if no digit comes next.
    Result<Size> take_number(Context& cx) {
        Size number = -1;
        for (; remaining() > 0; ++position_) {
            const int digit = unicode::decimal_value(peek());
            if (digit < 0) break;
            if (number > (INT64_MAX - digit) / 10) {
                return raise<ValueError>(cx, "Too many decimal digits in format string");
            }
            number = larger(number, 0) * 10 + digit;
        }
        return number;
    }

private:
    const Str& text_;
    Size position_ = 0;
};

// Everything that comes before the width.
void read_flags(SpecReader& reader, FormatSpec& spec, char default_align) {
    constexpr std::string_view alignments = "<>=^";
    const bool has_fill = reader.remaining() > 1 && is_one_of(reader.peek(1), alignments);
    if (has_fill) spec.fill = reader.take_any();
    spec.align = reader.take(alignments);
    spec.sign = reader.take("+- ");
    spec.no_negative_zero = reader.take("z") != 0;
    spec.alternate = reader.take("#") != 0;
    if (!has_fill && reader.take("0") != 0) {
        spec.fill = '0';
        if (spec.align == 0 && default_align == '>') spec.align = '=';
    }
    if (spec.align == 0) spec.align = default_align;
}

New<Str> show_type(Context& cx, char32_t type) {
    const bool is_visible = type > ' ' && type < 0x80;
    if (is_visible) return make_character(cx, type);
    return format_str(cx, "\\x{:x}", static_cast<std::uint32_t>(type));
}

Status check_grouping(Context& cx, const FormatSpec& spec) {
    if (spec.grouping == 0 || spec.type == 0) return ok;
    const std::string_view groupable = spec.grouping == '_' ? "deEfgGF%boxX" : "deEfgGF%";
    if (is_one_of(spec.type, groupable)) return ok;
    const Ref<Str> shown = TRY(show_type(cx, spec.type));
    return raise<ValueError>(cx, "Cannot specify '{}' with '{}'.", std::string_view(&spec.grouping, 1), *shown);
}

// The digits in groups, with leading zeros up to `width`. Each of `sizes` counts from the right, and the last repeats.
// So the text is built from the right, and turned round at the end.
New<Str> group_digits(Context& cx, std::string_view digits, std::string_view sizes, const Str& separator, Size width) {
    StrBuilder backwards(cx);
    for (Size in_group = 0; !digits.empty() || backwards.length() < width; ++in_group) {
        if (!sizes.empty() && in_group == sizes[0]) {
            for (Size index = separator.length - 1; index >= 0; --index) TRY(backwards.append(separator[index]));
            if (sizes.size() > 1) sizes.remove_prefix(1);
            in_group = 0;
        }
        const char digit = digits.empty() ? '0' : digits.back();
        TRY(backwards.append(digit));
        if (!digits.empty()) digits.remove_suffix(1);
    }
    const Ref<Str> reversed = TRY(backwards.finish());
    return slice_str(cx, *reversed, {INT64_MAX, INT64_MIN, -1});
}

// Groups by the locale, if there is one. A fill of zeros is grouped along with the digits.
New<Str> group_as_specified(Context& cx, const FormatSpec& spec, locale_t locale, std::string_view digits, Size room) {
    const Size width = spec.fill == '0' ? room : 0;
    if (locale != nullptr) {
        const Ref<Str> separator = TRY(make_str(cx, nl_langinfo_l(THOUSEP, locale)));
        return group_digits(cx, digits, nl_langinfo_l(GROUPING, locale), *separator, width);
    }
    const Ref<Str> separator = TRY(make_character(cx, spec.grouping));
    const char* const sizes = is_one_of(spec.type, "boxX") ? "\4" : "\3";
    return group_digits(cx, digits, sizes, *separator, width);
}

Size padding_before(char align, Size room) {
    if (align == '<') return 0;
    if (align == '^') return room / 2;
    return room;
}

int base_for(char32_t type) {
    switch (type) {
        case 'b': return 2;
        case 'o': return 8;
        case 'x':
        case 'X': return 16;
        default: return 10;
    }
}

New<Str> format_character(Context& cx, Value number, const FormatSpec& spec) {
    if (spec.sign != 0) return raise<ValueError>(cx, "Sign not allowed with integer format specifier 'c'");
    if (spec.alternate) {
        return raise<ValueError>(cx, "Alternate form (#) not allowed with integer format specifier 'c'");
    }
    const Size code = TRY(to_int64(cx, number));
    if (code < 0 || code > unicode::largest) return raise<OverflowError>(cx, "%c arg not in range(0x110000)");
    const Ref<Str> character = TRY(make_character(cx, code));
    return pad_str(cx, spec, *character);
}

char float_kind_for(const FormatSpec& spec) {
    switch (spec.type) {
        case 0: return spec.precision < 0 ? 'r' : 'g';
        case 'n': return 'g';
        case '%': return 'f';
        default: return static_cast<char>(spec.type);
    }
}

FloatStyle float_style_for(const FormatSpec& spec) {
    constexpr int default_precision = 6;
    FloatStyle style;
    style.kind = float_kind_for(spec);
    style.precision = spec.precision < 0 ? default_precision : static_cast<int>(spec.precision);
    style.alternate = spec.alternate;
    style.add_dot_zero = spec.type == 0 && !spec.bare_whole_numbers;
    style.no_negative_zero = spec.no_negative_zero;
    return style;
}

// The first option that only a number may have, as messages name it. Null if there is none.
const char* numeric_option_in(const FormatSpec& spec) {
    if (spec.sign == ' ') return "Space";
    if (spec.sign != 0) return "Sign";
    if (spec.no_negative_zero) return "Negative zero coercion (z)";
    if (spec.alternate) return "Alternate form (#)";
    if (spec.align == '=') return "'=' alignment";
    return nullptr;
}

}  // namespace

Result<FormatSpec> FormatSpec::parse(Context& cx, const Str& text, Value subject, char default_type,
                                     char default_align) {
    FormatSpec spec;
    SpecReader reader(text);
    read_flags(reader, spec, default_align);
    spec.width = TRY(reader.take_number(cx));
    spec.grouping = reader.take(",_");
    if (spec.grouping != 0) {
        const std::string_view other = spec.grouping == ',' ? "_" : ",";
        if (reader.take(other) != 0) return raise<ValueError>(cx, "Cannot specify both ',' and '_'.");
    }
    if (reader.take(".") != 0) {
        spec.precision = TRY(reader.take_number(cx));
        if (spec.precision < 0) return raise<ValueError>(cx, "Format specifier missing precision");
    }
    if (reader.remaining() > 1) {
        return raise<ValueError>(cx, "Invalid format specifier '{}' for object of type '{}'", text, type_name(subject));
    }
    spec.type = reader.remaining() == 1 ? reader.peek() : default_type;
    TRY(check_grouping(cx, spec));
    return spec;
}

Raised FormatSpec::raise_unknown_type(Context& cx, Value subject) const {
    const Ref<Str> shown = TRY(show_type(cx, type));
    return raise<ValueError>(cx, "Unknown format code '{}' for object of type '{}'", *shown, type_name(subject));
}

NumberText NumberText::split(std::string_view text) {
    const bool negative = text.starts_with('-');
    if (negative) text.remove_prefix(1);
    const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
    return {negative, {}, digits, text.substr(digits.size())};
}

New<Str> format_number(Context& cx, const FormatSpec& spec, const NumberText& number) {
    StrBuilder text(cx);
    if (number.negative) {
        TRY(text.append('-'));
    } else if (spec.sign == '+' || spec.sign == ' ') {
        TRY(text.append(spec.sign));
    }
    TRY(text.append_latin1(number.prefix));
    const locale_t locale = spec.type == 'n' ? Locale::for_formatting(cx) : nullptr;
    // With `=` the fill goes between the sign and the digits. Any other alignment is left to pad_str.
    const Size room = spec.align == '=' ? spec.width - text.length() - static_cast<Size>(number.rest.size()) : 0;
    if ((spec.grouping != 0 || locale != nullptr) && !number.digits.empty()) {
        const Ref<Str> grouped = TRY(group_as_specified(cx, spec, locale, number.digits, room));
        TRY(text.append_repeated(spec.fill, room - grouped->length));
        TRY(text.append(*grouped));
    } else {
        TRY(text.append_repeated(spec.fill, room - static_cast<Size>(number.digits.size())));
        TRY(text.append_latin1(number.digits));
    }
    std::string_view rest = number.rest;
    if (locale != nullptr && rest.starts_with('.')) {
        TRY(text.append(nl_langinfo_l(RADIXCHAR, locale)));
        rest.remove_prefix(1);
    }
    TRY(text.append_latin1(rest));
    const Ref<Str> unpadded = TRY(text.finish());
    return pad_str(cx, spec, *unpadded);
}

New<Str> pad_str(Context& cx, const FormatSpec& spec, Str& text) {
    const Size room = spec.width - text.length;
    if (room <= 0) return text;
    const Size before = padding_before(spec.align, room);
    StrBuilder padded(cx);
    TRY(padded.append_repeated(spec.fill, before));
    TRY(padded.append(text));
    TRY(padded.append_repeated(spec.fill, room - before));
    return padded.finish();
}

New<Str> format_int(Context& cx, Value number, const FormatSpec& spec) {
    if (is_one_of(spec.type, "eEfFgG%")) {
        const Ref<> real = TRY(to_float(cx, number));
        return format_float(cx, number, float_value(real), spec);
    }
    if (!is_one_of(spec.type, "bcdoxXn")) return spec.raise_unknown_type(cx, number);
    if (spec.precision >= 0) return raise<ValueError>(cx, "Precision not allowed in integer format specifier");
    if (spec.no_negative_zero) {
        return raise<ValueError>(cx, "Negative zero coercion (z) not allowed in integer format specifier");
    }
    if (spec.type == 'c') return format_character(cx, number, spec);
    const int base = base_for(spec.type);
    Ref<> digits = TRY(int_to_str(cx, number, base));
    if (spec.type == 'X') digits = TRY(call_method(cx, digits, "upper"_name));
    const char prefix[] = {'0', static_cast<char>(spec.type)};
    NumberText text;
    text.negative = int_sign(number) < 0;
    if (spec.alternate && base != 10) text.prefix = {prefix, sizeof prefix};
    text.digits = digits.as<Str>().latin1();
    if (text.negative) text.digits.remove_prefix(1);
    return format_number(cx, spec, text);
}

New<Str> format_float(Context& cx, Value subject, double number, FormatSpec spec) {
    if (spec.type != 0 && !is_one_of(spec.type, "eEfFgGn%")) return spec.raise_unknown_type(cx, subject);
    // The length of the text must fit an int, with the sign, the digits before the point and the exponent.
    constexpr Size room_beside_fraction = 400;
    if (spec.precision > INT32_MAX - room_beside_fraction) return raise<ValueError>(cx, "precision too big");
    const bool is_percentage = spec.type == '%';
    if (is_percentage) number *= 100;
    FloatText text;
    TRY(text.format(cx, number, float_style_for(spec)));
    if (!is_percentage) return format_number(cx, spec, NumberText::split(text.view()));
    const Ref<Str> percentage = TRY(format_str(cx, "{}%", text.view()));
    return format_number(cx, spec, NumberText::split(percentage->latin1()));
}

New<Str> format_str_with(Context& cx, Str& text, const Str& specification) {
    if (specification.length == 0) return to_str(cx, text);
    const FormatSpec spec = TRY(FormatSpec::parse(cx, specification, text, 's', '<'));
    if (spec.type != 's') return spec.raise_unknown_type(cx, text);
    const char* const refused = numeric_option_in(spec);
    if (refused != nullptr) return raise<ValueError>(cx, "{} not allowed in string format specifier", refused);
    const Size length = spec.precision < 0 ? text.length : smaller(spec.precision, text.length);
    const Ref<Str> kept = TRY(substring(cx, text, 0, length));
    return pad_str(cx, spec, *kept);
}

}  // namespace skerry::py
