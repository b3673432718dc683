// Questions about single bytes of source text, which the lexer and the reader of literals both ask.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "eval/syntax/unicode.hpp"

namespace skerry::syntax {

inline constexpr int binary_base = 2;
inline constexpr int octal_base = 8;
inline constexpr int decimal_base = 10;
inline constexpr int hexadecimal_base = 16;
inline constexpr std::size_t base_prefix_size = 2;  // as "0x"
inline constexpr std::size_t triple_quote_size = 3;
inline constexpr std::size_t longest_utf8 = 4;

constexpr bool is_ascii(char c) { return static_cast<unsigned char>(c) <= '\x7f'; }
constexpr bool is_quote(char c) { return c == '\'' || c == '"'; }
constexpr bool is_opening_bracket(char c) { return c == '(' || c == '[' || c == '{'; }
constexpr bool is_closing_bracket(char c) { return c == ')' || c == ']' || c == '}'; }
constexpr char lowercase(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

constexpr bool is_bracket_pair(char open, char close) {
    return (open == '(' && close == ')') || (open == '[' && close == ']') || (open == '{' && close == '}');
}

// Any byte of a longer character counts. Whether that character may be in a name is checked once it is decoded.
constexpr bool is_word_part(char c) { return unicode::is_ascii_alphanumeric(c) || c == '_' || !is_ascii(c); }

// The base of the number that `text` starts with.
constexpr int base_of(std::string_view text) {
    if (text.size() < base_prefix_size || text[0] != '0') return decimal_base;
    switch (lowercase(text[1])) {
        case 'b': return binary_base;
        case 'o': return octal_base;
        case 'x': return hexadecimal_base;
        default: return decimal_base;
    }
}

// The one or three quotes that `text` starts with.
constexpr std::string_view opening_quotes(std::string_view text) {
    const bool is_triple = text.size() >= triple_quote_size && text[1] == text[0] && text[2] == text[0];
    return text.substr(0, is_triple ? triple_quote_size : 1);
}

inline void append_utf8(std::string& text, char32_t character) {
    char bytes[longest_utf8];
    text.append(bytes, unicode::encode_utf8(character, bytes));
}

inline std::string describe_mismatch(char open, char close) {
    std::string message = "closing parenthesis '";
    message += close;
    message += "' does not match opening parenthesis '";
    message += open;
    message += '\'';
    return message;
}

}  // namespace skerry::syntax
