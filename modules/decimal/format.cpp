// `Decimal.__format__`. Its language is nearly that of floats, but differs in too many details to share their parser.
#include <langinfo.h>

#include <algorithm>
#include <climits>

#include "eval/object/codecs/codecs.hpp"
#include "eval/object/text/locale.hpp"
#include "modules/decimal/text.hpp"

namespace skerry::py::decimals {
namespace {

// [[fill]align][sign][z][0][width][,][.precision][type]
struct Format {
    char32_t fill = ' ';
    char align = '>';
    char sign = '-';
    char type = 'g';  // one of e f g %
    bool capitals = false;
    bool no_negative_zero = false;
    bool pads_with_zeros = false;
    Size width = 0;
    Size precision = -1;
    Ref<Str> point = "."_name;
    Ref<Str> separator = ""_name;
    // The sizes of the groups, from the point outwards. The last repeats, and CHAR_MAX ends the grouping.
    Ref<Str> grouping = ""_name;
};

class FormatReader {
public:
    explicit FormatReader(const Str& text) : text_(text) {}

    // Gives the next character if it is one of these, and otherwise zero.
    char take(std::string_view choices) {
        if (!is_among(position_, choices)) return 0;
        return static_cast<char>(text_[position_++]);
    }
    // Gives -1 if there is none, or it is too large.
    Size take_number() {
        if (!is_among(position_, digits)) return -1;
        Size number = 0;
        while (const char digit = take(digits))
            number = limit_exponent(static_cast<__int128>(number) * 10 + digit - '0');
        return number <= max_precision ? number : -1;
    }
    // False if the text is malformed.
    bool read_padding(Format& format) {
        if (is_among(1, alignments)) format.fill = text_[position_++];
        const char align = take(alignments);
        if (align != 0) format.align = align;
        if (const char sign = take("+- ")) format.sign = sign;
        format.no_negative_zero = take("z") != 0;
        format.pads_with_zeros = take("0") != 0;
        if (format.pads_with_zeros && (align != 0 || is_among(position_, "0"))) return false;
        if (format.pads_with_zeros || is_among(position_, digits)) format.width = take_number();
        return format.width >= 0;
    }
    [[nodiscard]] bool at_end() const { return position_ == text_.length; }

private:
    static constexpr std::string_view digits = "0123456789";
    static constexpr std::string_view alignments = "<>=^";

    [[nodiscard]] bool is_among(Size index, std::string_view choices) const {
        return index < text_.length && text_[index] < 0x80 &&
               choices.find(static_cast<char>(text_[index])) != std::string_view::npos;
    }

    const Str& text_;
    Size position_ = 0;
};

Raised raise_malformed(Context& cx) { return raise<ValueError>(cx, "invalid format string"); }

Status adopt_locale(Context& cx, Format& format) {
    const auto item = [&](nl_item which) { return nl_langinfo_l(which, Locale::for_formatting(cx)); };
    format.point = TRY(decode_file_name(cx, item(RADIXCHAR)));
    format.separator = TRY(decode_file_name(cx, item(THOUSEP)));
    const std::string_view sizes = item(GROUPING);
    format.grouping = TRY(make_str(cx, sizes.data(), std::ssize(sizes), 1));
    return ok;
}

Result<Format> parse_format(Context& cx, const Str& text, bool capitals) {
    Format format;
    format.capitals = capitals;
    FormatReader reader(text);
    if (!reader.read_padding(format)) return raise_malformed(cx);
    const bool has_commas = reader.take(",") != 0;
    if (has_commas) {
        format.separator = ","_name;
        format.grouping = latin1_character(3);
    }
    if (reader.take(".") != 0) {
        format.precision = reader.take_number();
        if (format.precision < 0) return raise_malformed(cx);
    }
    if (const char type = reader.take("eEfFgGnN%")) {
        format.capitals = type >= 'A' && type <= 'Z';
        format.type = format.capitals ? static_cast<char>(type - 'A' + 'a') : type;
    }
    if (!reader.at_end() || (format.type == 'n' && has_commas)) return raise_malformed(cx);
    if (format.type == 'n') {
        format.type = 'g';
        TRY(adopt_locale(cx, format));
    }
    return format;
}

Status override_conventions(Context& cx, Format& format, Value conventions) {
    const Dict* given = cast<Dict>(conventions);
    if (given == nullptr) return raise<TypeError>(cx, "optional argument must be a dict");
    const std::pair<Str*, Ref<Str>*> parts[] = {{&"decimal_point"_name, &format.point},
                                                {&"thousands_sep"_name, &format.separator},
                                                {&"grouping"_name, &format.grouping}};
    for (const auto& [name, part] : parts) {
        const Value value = given->get_name(*name);
        if (value.empty()) continue;
        if (!is<Str>(value)) return raise<TypeError>(cx, "{} must be a str", *name);
        *part = value.as<Str>();
    }
    if (format.point->length != 1 || format.separator->length > 1 || !format.grouping->ascii) {
        return raise<ValueError>(cx, "invalid override dict");
    }
    return ok;
}

// Rounds or pads a finite number as the format says, and gives how many of its digits stand before the point.
Result<Size> apply_precision(Context& cx, Number& number, const Format& format, Rounding rounding) {
    const bool has_precision = format.precision >= 0;
    if (format.type == 'g') {
        const Size digits = larger(format.precision, 1);
        if (has_precision && number.digits() > digits) TRY(shorten(cx, number, digits, rounding));
        return place_of_point(number, Notation::scientific);
    }
    if (format.type == 'e') {
        if (has_precision && number.is_zero()) return 1 - format.precision;
        if (has_precision) TRY(shorten(cx, number, format.precision + 1, rounding));
        return Size{1};
    }
    if (format.type == '%') number.exponent += 2;
    if (has_precision) TRY(rescale(cx, number, -format.precision, rounding));
    if (number.is_zero()) number.exponent = smaller(number.exponent, 0);
    return number.adjusted() + 1;
}

// Puts separators among the digits, and zeros before them until they are `least_width` wide.
New<Str> group_digits(Context& cx, Str& digits, const Format& format, Size least_width) {
    const Str& sizes = *format.grouping;
    if (sizes.length == 0 && least_width <= digits.length) return digits;
    Vector<char32_t> backwards;
    TRY(backwards.reserve(cx, larger(least_width, digits.length)));
    Size group = 0;
    Size filled = 0;
    for (Size place = digits.length - 1; place >= 0 || backwards.size() < least_width; --place) {
        TRY(check_interrupts(cx));
        const Size size = sizes.length > 0 ? sizes[group] : 0;
        if (size > 0 && size < SCHAR_MAX && filled == size) {
            for (Size index = format.separator->length - 1; index >= 0; --index) {
                TRY(backwards.push(cx, (*format.separator)[index]));
            }
            if (group + 1 < sizes.length && sizes[group + 1] != 0) ++group;
            filled = 0;
        }
        TRY(backwards.push(cx, place >= 0 ? digits[place] : U'0'));
        ++filled;
    }
    std::reverse(backwards.begin(), backwards.end());
    return make_str(cx, backwards.data(), backwards.size(), sizeof(char32_t));
}

// Writes the digits before the point into `whole`, and all that follows them into `rest`.
Status write_finite(Context& cx, const Number& number, const Format& format, Size point, StrBuilder& whole,
                    StrBuilder& rest) {
    DigitText digit_text;
    const std::string_view digits = TRY(digit_text.write(cx, number.coefficient));
    TRY(append_whole_part(whole, digits, point));
    if (point < number.digits()) {
        TRY(rest.append(*format.point));
        TRY(append_fraction(rest, digits, point));
    }
    const Size exponent = number.adjusted() + 1 - point;
    return exponent != 0 || format.type == 'e' ? append_exponent(rest, exponent, format.capitals) : ok;
}

New<Str> align(Context& cx, const Format& format, std::string_view sign, const Str& whole, const Str& rest) {
    const Size padding = larger(format.width - std::ssize(sign) - whole.length - rest.length, 0);
    const Size inside = format.align == '=' ? padding : 0;
    Size before = format.align == '>' ? padding : 0;
    if (format.align == '^') before = padding / 2;
    const Size after = padding - before - inside;
    StrBuilder text(cx);
    if (before > 0) TRY(text.append_repeated(format.fill, before));
    TRY(text.append_latin1(sign));
    if (inside > 0) TRY(text.append_repeated(format.fill, inside));
    TRY(text.append(whole));
    TRY(text.append(rest));
    if (after > 0) TRY(text.append_repeated(format.fill, after));
    return text.finish();
}

}  // namespace

New<Str> format_decimal(Context& cx, Number number, const Str& specification, Value conventions, Rounding rounding,
                        bool capitals) {
    Format format = TRY(parse_format(cx, specification, capitals));
    if (!conventions.empty()) TRY(override_conventions(cx, format, conventions));
    StrBuilder whole_text(cx);
    StrBuilder rest_text(cx);
    if (number.is_finite()) {
        const Size point = TRY(apply_precision(cx, number, format, rounding));
        TRY(write_finite(cx, number, format, point, whole_text, rest_text));
    } else {
        TRY(append_special(cx, rest_text, number));
    }
    if (format.type == '%') TRY(rest_text.append('%'));
    Ref<Str> whole = TRY(whole_text.finish());
    const Ref<Str> rest = TRY(rest_text.finish());

    std::string_view sign;
    if (format.sign != '-') sign = {&format.sign, 1};
    if (number.negative && !(format.no_negative_zero && number.is_zero())) sign = "-";
    if (number.is_finite()) {
        const Size least_width = format.pads_with_zeros ? format.width - std::ssize(sign) - rest->length : 0;
        whole = TRY(group_digits(cx, *whole, format, least_width));
    }
    return align(cx, format, sign, *whole, *rest);
}

}  // namespace skerry::py::decimals
