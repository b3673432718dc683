#include "eval/object/text/field_parser.hpp"

#include "eval/object/prelude.hpp"
#include "eval/syntax/unicode.hpp"

namespace skerry::py::fields {
namespace {

char32_t take_character(const Str& text, Stretch& rest) { return text[rest.start++]; }

// Takes all before the first of these characters, or all that is left.
template <char32_t... enders>
Stretch take_until(const Str& text, Stretch& rest) {
    const Size start = rest.start;
    while (!rest.empty() && ((text[rest.start] != enders) && ...)) ++rest.start;
    return {start, rest.start};
}

// Also takes the `}`, `:` or `!` that ends the name, and gives it. Within square brackets they are ordinary.
Result<char32_t> take_field_name(Context& cx, const Str& text, Stretch& rest, Stretch& name) {
    name.start = rest.start;
    while (!rest.empty()) {
        name.stop = rest.start;
        const char32_t character = take_character(text, rest);
        if (character == '}' || character == ':' || character == '!') return character;
        if (character == '{') return raise<ValueError>(cx, "unexpected '{' in field name");
        if (character == '[') take_until<']'>(text, rest);
    }
    return raise<ValueError>(cx, "expected '}' before end of string");
}

// Also takes the brace that closes the field. Other fields may be nested within.
Status take_specification(Context& cx, const Str& text, Stretch& rest, Stretch& specification) {
    specification.start = rest.start;
    Size depth = 1;
    while (!rest.empty()) {
        specification.stop = rest.start;
        const char32_t character = take_character(text, rest);
        if (character == '{') ++depth;
        if (character == '}') --depth;
        if (depth == 0) return ok;
    }
    return raise<ValueError>(cx, "unmatched '{' in format spec");
}

// The opening brace has been taken.
Status take_field(Context& cx, const Str& text, Stretch& rest, Markup& markup) {
    markup.has_field = true;
    char32_t delimiter = TRY(take_field_name(cx, text, rest, markup.name));
    if (delimiter == '!') {
        if (rest.empty()) return raise<ValueError>(cx, "end of string while looking for conversion specifier");
        markup.conversion = take_character(text, rest);
        delimiter = rest.empty() ? U':' : take_character(text, rest);
    }
    if (delimiter == '}') return ok;
    if (delimiter != ':') return raise<ValueError>(cx, "expected ':' after conversion specifier");
    return take_specification(cx, text, rest, markup.specification);
}

// An int if it is all digits, otherwise a str.
New<> key_in(Context& cx, Str& text, Stretch stretch) {
    if (stretch.empty()) return ""_name;
    Size number = 0;
    for (Size index = stretch.start; index < stretch.stop; ++index) {
        const int digit = unicode::decimal_value(text[index]);
        if (digit < 0) return substring(cx, text, stretch.start, stretch.stop);
        if (number > (INT64_MAX - digit) / 10) return raise<ValueError>(cx, "Too many decimal digits in format string");
        number = number * 10 + digit;
    }
    return make_int(cx, number);
}

}  // namespace

Result<Markup> take_markup(Context& cx, const Str& text, Stretch& rest) {
    Markup markup;
    markup.literal = take_until<'{', '}'>(text, rest);
    if (rest.empty()) return markup;
    const char32_t brace = take_character(text, rest);
    const bool is_doubled = !rest.empty() && text[rest.start] == brace;
    if (is_doubled) {
        // The first of the two is literal text, and the second is dropped.
        ++markup.literal.stop;
        ++rest.start;
        return markup;
    }
    if (brace == '}' || rest.empty()) {
        return raise<ValueError>(cx, "Single '{}' encountered in format string", latin1_character(brace));
    }
    TRY(take_field(cx, text, rest, markup));
    return markup;
}

New<> take_first_key(Context& cx, Str& text, Stretch& rest) {
    const Stretch name = take_until<'.', '['>(text, rest);
    return key_in(cx, text, name);
}

New<> take_step(Context& cx, Str& text, Stretch& rest, bool& is_attribute) {
    const char32_t opener = take_character(text, rest);
    is_attribute = opener == '.';
    Stretch key;
    if (is_attribute) {
        key = take_until<'.', '['>(text, rest);
    } else if (opener == '[') {
        key = take_until<']'>(text, rest);
        if (rest.empty()) return raise<ValueError>(cx, "Missing ']' in format string");
        ++rest.start;
    } else {
        return raise<ValueError>(cx, "Only '.' or '[' may follow ']' in format field specifier");
    }
    if (key.empty()) return raise<ValueError>(cx, "Empty attribute in format string");
    if (is_attribute) return substring(cx, text, key.start, key.stop);
    return key_in(cx, text, key);
}

}  // namespace skerry::py::fields
