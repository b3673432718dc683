#include "eval/syntax/escapes.hpp"

#include "eval/syntax/characters.hpp"

namespace skerry::syntax {
namespace {

using Kind = Escape::Kind;

constexpr std::size_t lead_size = 2;  // the backslash and a letter

Escape malformed(std::size_t size, const char* complaint) { return {Kind::malformed, size, 0, complaint}; }

bool is_octal_digit(char c) { return c >= '0' && c <= '7'; }

Escape read_octal(std::string_view text) {
    constexpr std::size_t most_digits = 3;
    Escape escape{Kind::character, 1};
    for (const char digit : text.substr(1, most_digits)) {
        if (!is_octal_digit(digit)) break;
        escape.character = escape.character * octal_base + (digit - '0');
        ++escape.size;
    }
    return escape;
}

Escape read_hexadecimal(std::string_view text, std::size_t digits, const char* if_truncated) {
    Escape escape{Kind::character, lead_size};
    for (; escape.size < lead_size + digits; ++escape.size) {
        const int digit = escape.size < text.size() ? unicode::hex_digit_value(text[escape.size]) : -1;
        if (digit < 0) return malformed(escape.size, if_truncated);
        escape.character = escape.character * hexadecimal_base + digit;
    }
    if (escape.character > unicode::largest) return malformed(escape.size, "illegal Unicode character");
    return escape;
}

// \N{name}
Escape read_named(std::string_view text) {
    constexpr const char* complaint = "malformed \\N character escape";
    constexpr std::size_t name_start = lead_size + 1;
    if (!text.substr(lead_size).starts_with('{')) return malformed(lead_size, complaint);
    const std::size_t close = text.find('}');
    if (close == std::string_view::npos) return malformed(text.size(), complaint);
    if (close == name_start) return malformed(name_start, complaint);
    const char32_t named = unicode::character_named(text.substr(name_start, close - name_start));
    if (named == unicode::no_character) return malformed(close + 1, "unknown Unicode character name");
    return {Kind::character, close + 1, named};
}

}  // namespace

Escape read_escape(std::string_view text, bool in_bytes) {
    constexpr std::string_view letters = "\\'\"abfnrtv";
    constexpr std::string_view meanings = "\\'\"\a\b\f\n\r\t\v";
    constexpr std::size_t byte_digits = 2;
    constexpr std::size_t short_digits = 4;
    constexpr std::size_t long_digits = 8;
    constexpr Escape unknown{Kind::unknown, 1, '\\'};
    if (text.size() < lead_size) return malformed(1, "\\ at end of string");
    const char letter = text[1];
    if (letter == '\n') return {Kind::nothing, lead_size};
    const std::size_t simple = letters.find(letter);
    if (simple != std::string_view::npos) return {Kind::character, lead_size, static_cast<char32_t>(meanings[simple])};
    if (is_octal_digit(letter)) return read_octal(text);
    if (letter == 'x') return read_hexadecimal(text, byte_digits, "truncated \\xXX escape");
    if (in_bytes) return unknown;
    if (letter == 'u') return read_hexadecimal(text, short_digits, "truncated \\uXXXX escape");
    if (letter == 'U') return read_hexadecimal(text, long_digits, "truncated \\UXXXXXXXX escape");
    return letter == 'N' ? read_named(text) : unknown;
}

}  // namespace skerry::syntax
