// The format specification mini-language: its parser, and the padding and digit grouping that all types share.
#pragma once

#include "eval/object/text/str_builder.hpp"

namespace skerry::py {

// [[fill]align][sign][z][#][0][width][grouping][.precision][type]. A zero stands for a part that was left out.
struct FormatSpec {
    // `subject` is what is being formatted, for messages. A leading 0 has been turned into `fill` and `align`, and
    // `grouping` has been checked against `type`. Numbers pass '>' for `default_align`.
    static Result<FormatSpec> parse(Context& cx, const Str& text, Value subject, char default_type, char default_align);
    // ValueError: "Unknown format code 'q' for object of type 'int'".
    Raised raise_unknown_type(Context& cx, Value subject) const;

    char32_t fill = ' ';
    char align = '>';   // one of < > ^ =
    char sign = 0;      // one of + - and space
    char grouping = 0;  // , or _
    bool no_negative_zero = false;
    bool alternate = false;
    bool bare_whole_numbers = false;  // no ".0" where there is no type, as in the parts of a complex
    Size width = -1;
    Size precision = -1;
    char32_t type = 0;
};

// A number as ASCII text, in the parts that padding and grouping treat differently.
struct NumberText {
    // Splits the likes of "-12.5e+07" or "inf".
    static NumberText split(std::string_view text);

    bool negative = false;
    std::string_view prefix;  // "0x"
    std::string_view digits;  // before the point
    std::string_view rest;    // the point and all that follows; "inf"
};

// Applies the sign, the grouping (by fours for types b, o, x and X; by the locale for type n), the fill and the width.
New<Str> format_number(Context& cx, const FormatSpec& spec, const NumberText& number);
// Applies the fill, the alignment and the width, and nothing else.
New<Str> pad_str(Context& cx, const FormatSpec& spec, Str& text);

// The `__format__` of each kind of number, once the specification is parsed.
New<Str> format_int(Context& cx, Value number, const FormatSpec& spec);
New<Str> format_float(Context& cx, Value subject, double number, FormatSpec spec);

// str.__format__
New<Str> format_str_with(Context& cx, Str& text, const Str& specification);

}  // namespace skerry::py
