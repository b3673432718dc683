#include "eval/syntax/escapes.hpp"

#include "eval/syntax/unicode.hpp"

namespace skerry::syntax {

Escape read_escape(std::string_view text, bool in_bytes) {
    using Kind = Escape::Kind;
    if (text.size() < 2) return {Kind::malformed, 1, 0, "\\ at end of string"};
    const char letter = text[1];
    if (letter == '\n') return {Kind::nothing, 2};
    if (const std::size_t index = std::string_view("\\'\"abfnrtv").find(letter); index != std::string_view::npos) {
        return {Kind::character, 2, static_cast<char32_t>("\\'\"\a\b\f\n\r\t\v"[index])};
    }
    Escape escape{Kind::character, 1};
    while (escape.size < 4 && escape.size < text.size() && text[escape.size] >= '0' && text[escape.size] < '8') {
        escape.character = escape.character * 8 + (text[escape.size++] - '0');
    }
    if (escape.size > 1) return escape;
    if (letter == 'N' && !in_bytes) {
        const std::size_t close = text.find('}');
        if (!text.substr(2).starts_with('{') || close == std::string_view::npos || close == 3) {
            return {Kind::malformed,
                    !text.substr(2).starts_with('{') ? 2
                    : close == 3                     ? 3
                                                     : text.size(),
                    0, "malformed \\N character escape"};
        }
        const char32_t named = unicode::character_named(text.substr(3, close - 3));
        return {named == unicode::no_character ? Kind::malformed : Kind::character, close + 1, named,
                "unknown Unicode character name"};
    }
    const std::size_t digits = letter == 'x' ? 2 : in_bytes ? 0 : letter == 'u' ? 4 : letter == 'U' ? 8 : 0;
    if (digits == 0) return {Kind::unknown, 1, '\\'};
    for (escape.size = 2; escape.size < digits + 2; ++escape.size) {
        const int digit = escape.size < text.size() ? unicode::hex_digit_value(text[escape.size]) : -1;
        if (digit < 0)
            return {Kind::malformed, escape.size, 0,
                    digits == 2   ? "truncated \\xXX escape"
                    : digits == 4 ? "truncated \\uXXXX escape"
                                  : "truncated \\UXXXXXXXX escape"};
        escape.character = escape.character * 16 + digit;
    }
    return escape.character > unicode::largest ? Escape{Kind::malformed, escape.size, 0, "illegal Unicode character"}
                                               : escape;
}

}  // namespace skerry::syntax
