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

Result<Size> take_number(Context& cx, const Str& text, Size& position) {
    Size number = -1;
    for (int digit = 0; position < text.length && (digit = unicode::decimal_value(text[position])) >= 0; ++position) {
        if (number > (INT64_MAX - digit) / 10) return raise<ValueError>(cx, "Too many decimal digits in format string");
        number = larger(number, 0) * 10 + digit;
    }
    return number;
}

New<Str> show_type(Context& cx, char32_t type) {
    return type > 32 && type < 128 ? make_character(cx, type) : format_str(cx, "\\x{:x}", type + 0);
}

// The digits in groups, with leading zeros up to `width`. Each of `sizes` counts from the right, and the last repeats.
New<Str> group_digits(Context& cx, std::string_view digits, std::string_view sizes, const Str& separator, Size width) {
    StrBuilder backwards(cx);
    auto left = static_cast<Size>(digits.size());
    for (Size in_group = 0; left > 0 || backwards.length() < width; ++in_group) {
        if (!sizes.empty() && in_group == sizes[0]) {
            for (Size index = separator.length; index-- > 0;) TRY(backwards.append(separator[index]));
            sizes.remove_prefix(sizes.size() > 1 ? 1 : 0);
            in_group = 0;
        }
        TRY(backwards.append(left > 0 ? digits[--left] : '0'));
    }
    return slice_str(cx, *TRY(backwards.finish()), {INT64_MAX, INT64_MIN, -1});
}

}  // namespace

Result<FormatSpec> FormatSpec::parse(Context& cx, const Str& text, Value subject, char default_type,
                                     char default_align) {
    FormatSpec spec;
    Size position = 0;
    const auto take = [&](std::string_view choices) {
        return position < text.length && is_one_of(text[position], choices) ? static_cast<char>(text[position++])
                                                                            : '\0';
    };
    const bool has_fill = text.length > 1 && is_one_of(text[1], "<>=^");
    if (has_fill) spec.fill = text[position++];
    spec.align = take("<>=^");
    spec.sign = take("+- ");
    spec.no_negative_zero = take("z") != 0;
    spec.alternate = take("#") != 0;
    if (!has_fill && take("0") != 0) {
        spec.fill = '0';
        if (spec.align == 0 && default_align == '>') spec.align = '=';
    }
    if (spec.align == 0) spec.align = default_align;
    spec.width = TRY(take_number(cx, text, position));
    spec.grouping = take(",_");
    if (spec.grouping != 0 && take(spec.grouping == ',' ? "_" : ",") != 0)
        return raise<ValueError>(cx, "Cannot specify both ',' and '_'.");
    if (take(".") != 0) {
        spec.precision = TRY(take_number(cx, text, position));
        if (spec.precision < 0) return raise<ValueError>(cx, "Format specifier missing precision");
    }
    if (text.length - position > 1)
        return raise<ValueError>(cx, "Invalid format specifier '{}' for object of type '{}'", text, type_name(subject));
    spec.type = position < text.length ? text[position] : default_type;
    if (spec.grouping != 0 && spec.type != 0 &&
        !is_one_of(spec.type, spec.grouping == '_' ? "deEfgGF%boxX" : "deEfgGF%")) {
        return raise<ValueError>(cx, "Cannot specify '{}' with '{}'.", std::string_view(&spec.grouping, 1),
                                 *TRY(show_type(cx, spec.type)));
    }
    return spec;
}

Raised FormatSpec::raise_unknown_type(Context& cx, Value subject) const {
    return raise<ValueError>(cx, "Unknown format code '{}' for object of type '{}'", *TRY(show_type(cx, type)),
                             type_name(subject));
}

NumberText NumberText::split(std::string_view text) {
    const bool negative = text.starts_with('-');
    text.remove_prefix(negative ? 1 : 0);
    const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
    return {negative, {}, digits, text.substr(digits.size())};
}

New<Str> format_number(Context& cx, const FormatSpec& spec, const NumberText& number) {
    StrBuilder text(cx);
    if (number.negative || spec.sign == '+' || spec.sign == ' ') TRY(text.append(number.negative ? '-' : spec.sign));
    TRY(text.append_latin1(number.prefix));
    const locale_t locale = spec.type == 'n' ? Locale::for_formatting(cx) : nullptr;
    const Size room = spec.align == '=' ? spec.width - text.length() - static_cast<Size>(number.rest.size()) : 0;
    Ref<Str> grouped;
    if ((spec.grouping != 0 || locale != nullptr) && !number.digits.empty()) {
        const Ref<Str> separator =
            TRY(locale != nullptr ? make_str(cx, nl_langinfo_l(THOUSEP, locale)) : make_character(cx, spec.grouping));
        const char* sizes = is_one_of(spec.type, "boxX") ? "\4" : "\3";
        if (locale != nullptr) sizes = nl_langinfo_l(GROUPING, locale);
        grouped = TRY(group_digits(cx, number.digits, sizes, *separator, spec.fill == '0' ? room : 0));
    }
    TRY(text.append_repeated(spec.fill,
                             room - (grouped.empty() ? static_cast<Size>(number.digits.size()) : grouped->length)));
    TRY(grouped.empty() ? text.append_latin1(number.digits) : text.append(*grouped));
    const bool local_point = locale != nullptr && number.rest.starts_with('.');
    if (local_point) TRY(text.append(nl_langinfo_l(RADIXCHAR, locale)));
    TRY(text.append_latin1(number.rest.substr(local_point ? 1 : 0)));
    return pad_str(cx, spec, *TRY(text.finish()));
}

New<Str> pad_str(Context& cx, const FormatSpec& spec, Str& text) {
    const Size room = spec.width - text.length;
    if (room <= 0) return text;
    const Size before = spec.align == '<' ? 0 : spec.align == '^' ? room / 2 : room;
    StrBuilder padded(cx);
    TRY(padded.append_repeated(spec.fill, before));
    TRY(padded.append(text));
    TRY(padded.append_repeated(spec.fill, room - before));
    return padded.finish();
}

New<Str> format_int(Context& cx, Value number, const FormatSpec& spec) {
    if (is_one_of(spec.type, "eEfFgG%")) return format_float(cx, number, float_value(TRY(to_float(cx, number))), spec);
    if (!is_one_of(spec.type, "bcdoxXn")) return spec.raise_unknown_type(cx, number);
    if (spec.precision >= 0) return raise<ValueError>(cx, "Precision not allowed in integer format specifier");
    if (spec.no_negative_zero)
        return raise<ValueError>(cx, "Negative zero coercion (z) not allowed in integer format specifier");
    if (spec.type == 'c') {
        if (spec.sign != 0) return raise<ValueError>(cx, "Sign not allowed with integer format specifier 'c'");
        if (spec.alternate)
            return raise<ValueError>(cx, "Alternate form (#) not allowed with integer format specifier 'c'");
        const Size code = TRY(to_int64(cx, number));
        if (code < 0 || code > unicode::largest) return raise<OverflowError>(cx, "%c arg not in range(0x110000)");
        return pad_str(cx, spec, *TRY(make_character(cx, code)));
    }
    const int base = spec.type == 'b' ? 2 : spec.type == 'o' ? 8 : is_one_of(spec.type, "xX") ? 16 : 10;
    Ref<> digits = TRY(int_to_str(cx, number, base));
    if (spec.type == 'X') digits = TRY(call_method(cx, digits, "upper"_name));
    const char prefix[] = {'0', static_cast<char>(spec.type)};
    const bool negative = int_sign(number) < 0;
    return format_number(cx, spec,
                         {negative,
                          {prefix, spec.alternate && base != 10 ? 2U : 0U},
                          digits.as<Str>().latin1().substr(negative ? 1 : 0),
                          {}});
}

New<Str> format_float(Context& cx, Value subject, double number, FormatSpec spec) {
    if (spec.type != 0 && !is_one_of(spec.type, "eEfFgGn%")) return spec.raise_unknown_type(cx, subject);
    if (spec.precision > INT32_MAX - 400) return raise<ValueError>(cx, "precision too big");
    const char kind = spec.type == 0     ? (spec.precision < 0 ? 'r' : 'g')
                      : spec.type == 'n' ? 'g'
                      : spec.type == '%' ? 'f'
                                         : static_cast<char>(spec.type);
    FloatText text;
    TRY(text.format(cx, spec.type == '%' ? number * 100 : number,
                    {kind, spec.precision < 0 ? 6 : static_cast<int>(spec.precision), spec.alternate,
                     spec.type == 0 && !spec.bare_whole_numbers, false, spec.no_negative_zero}));
    if (spec.type != '%') return format_number(cx, spec, NumberText::split(text.view()));
    return format_number(cx, spec, NumberText::split(TRY(format_str(cx, "{}%", text.view()))->latin1()));
}

New<Str> format_str_with(Context& cx, Str& text, const Str& specification) {
    if (specification.length == 0) return to_str(cx, text);
    const FormatSpec spec = TRY(FormatSpec::parse(cx, specification, text, 's', '<'));
    if (spec.type != 's') return spec.raise_unknown_type(cx, text);
    const char* refused = spec.sign == ' '        ? "Space"
                          : spec.sign != 0        ? "Sign"
                          : spec.no_negative_zero ? "Negative zero coercion (z)"
                          : spec.alternate        ? "Alternate form (#)"
                          : spec.align == '='     ? "'=' alignment"
                                                  : nullptr;
    if (refused != nullptr) return raise<ValueError>(cx, "{} not allowed in string format specifier", refused);
    return pad_str(
        cx, spec,
        *TRY(substring(cx, text, 0, spec.precision < 0 ? text.length : smaller(spec.precision, text.length))));
}

}  // namespace skerry::py
