// Finds where each word, number, string and operator ends. The parser works out the values of literals.
#include <algorithm>
#include <cstdio>

#include "eval/syntax/characters.hpp"
#include "eval/syntax/lexer.hpp"

namespace skerry::syntax {
namespace {

using Kind = Token::Kind;

bool is_keyword(std::string_view word) {
    static constexpr Spelling keywords[] = {"False",  "None",   "True",    "and",      "as",       "assert", "async",
                                            "await",  "break",  "class",   "continue", "def",      "del",    "elif",
                                            "else",   "except", "finally", "for",      "from",     "global", "if",
                                            "import", "in",     "is",      "lambda",   "nonlocal", "not",    "or",
                                            "pass",   "raise",  "return",  "try",      "while",    "with",   "yield"};
    if (word.size() > sizeof(Spelling::code)) return false;
    return std::ranges::find(keywords, code_of(word), &Spelling::code) != std::end(keywords);
}

bool is_string_prefix(std::string_view word) {
    const char first = lowercase(word[0]);
    if (word.size() == 1) return first == 'r' || first == 'u' || first == 'b' || first == 'f';
    if (word.size() > 2) return false;
    const char second = lowercase(word[1]);
    if (first == 'r') return second == 'b' || second == 'f';
    return second == 'r' && (first == 'b' || first == 'f');
}

std::string describe_invalid(char32_t c, std::string_view text) {
    char code[sizeof "U+FFFFFFFF"];
    std::snprintf(code, sizeof code, "U+%04X", static_cast<unsigned>(c));
    if (!unicode::is_printable(c)) return std::string("invalid non-printable character ") + code;
    return "invalid character " + quote(text) + " (" + code + ")";
}

const char* name_of_base(int base) {
    switch (base) {
        case binary_base: return "binary";
        case octal_base: return "octal";
        case hexadecimal_base: return "hexadecimal";
        default: return "decimal";
    }
}

bool is_digit_in(int base, char c) {
    const int value = unicode::hex_digit_value(c);
    return value >= 0 && value < base;
}

bool is_one_of(char c, std::string_view choices) { return choices.find(c) != std::string_view::npos; }

// Whether the text starts with a keyword that old code may run into a number, as in `1if x else 2`. As in CPython,
// those that start with "i" need not end there.
bool starts_with_keyword(std::string_view text) {
    for (const std::string_view keyword : {"and", "else", "for", "if", "in", "is", "or", "not"}) {
        if (!text.starts_with(keyword)) continue;
        const bool goes_on = text.size() > keyword.size() && is_word_part(text[keyword.size()]);
        if (keyword[0] == 'i' || !goes_on) return true;
    }
    return false;
}

}  // namespace

void Lexer::read_wide_name_character() {
    const char* const start = position_;
    const char32_t c = unicode::decode_utf8(position_, end_);
    const bool is_allowed = start == token_start_ ? unicode::is_identifier_start(c) : unicode::is_identifier_part(c);
    if (!is_allowed) throw_syntax_error(place_of(start), describe_invalid(c, {start, position_}));
}

// The word has just been read.
bool Lexer::is_keyword_here(std::string_view word) {
    const bool may_be_name = has_free_async_words_ && async_depth_ == 0 && (word == "async" || word == "await");
    if (!may_be_name) return is_keyword(word);
    constexpr std::string_view def = "def";
    int gap = 0;
    while (peek(gap) == ' ' || peek(gap) == '\t') ++gap;
    const bool def_follows = rest().substr(gap).starts_with(def) && !is_word_part(peek(gap + std::ssize(def)));
    if (word != "async" || !def_follows) return false;
    async_depth_ = indents_.size();
    return true;
}

Token Lexer::word() {
    while (is_word_part(peek())) {
        if (is_ascii(*position_)) {
            ++position_;
        } else {
            read_wide_name_character();
        }
    }
    const std::string_view text(token_start_, position_);
    if (is_quote(peek()) && is_string_prefix(text)) return string();
    return is_keyword_here(text) ? finish(Kind::fixed, code_of(text)) : finish(Kind::name);
}

// Groups of digits, with single underscores before or between them.
void Lexer::digits(int base) {
    do {
        if (peek() == '_') ++position_;
        const char* const group = position_;
        while (is_digit_in(base, peek())) ++position_;
        if (unicode::is_ascii_digit(peek())) {
            const std::string_view digit(position_, 1);
            ++position_;
            fail("invalid digit " + quote(digit) + " in " + name_of_base(base) + " literal");
        }
        if (position_ == group) fail(std::string("invalid ") + name_of_base(base) + " literal");
    } while (peek() == '_');
}

void Lexer::exponent() {
    if (lowercase(peek()) != 'e') return;
    const bool has_sign = peek(1) == '+' || peek(1) == '-';
    if (!has_sign && !unicode::is_ascii_digit(peek(1))) return;
    ++position_;
    if (has_sign) ++position_;
    if (peek() == '_') fail("invalid decimal literal");
    digits(decimal_base);
}

void Lexer::refuse_leading_zeros(std::string_view integer) const {
    const std::size_t zeros = integer.find_first_not_of("0_");
    if (zeros == 0 || zeros == std::string_view::npos) return;
    throw_syntax_error(
        {line_, token_span_.column, line_, token_span_.column + static_cast<int>(zeros)},
        "leading zeros in decimal integer literals are not permitted; use an 0o prefix for octal integers");
}

Token Lexer::end_number(const char* kind) {
    if (is_word_part(peek()) && is_ascii(peek())) {
        const std::string message = std::string("invalid ") + kind + " literal";
        if (!starts_with_keyword(rest())) fail(message);
        warnings_.push_back({Warning::Kind::Deprecation, message, last_read()});
    }
    return finish(Kind::number);
}

Token Lexer::number() {
    const int base = base_of(rest());
    if (base != decimal_base) {
        position_ += base_prefix_size;
        digits(base);
        return end_number(name_of_base(base));
    }
    if (peek() != '.') digits(decimal_base);
    const std::string_view whole_part(token_start_, position_);
    if (peek() == '.') {
        ++position_;
        if (unicode::is_ascii_digit(peek())) digits(decimal_base);
    }
    exponent();
    if (lowercase(peek()) == 'j') {
        ++position_;
        return end_number("imaginary");
    }
    if (position_ == whole_part.end()) refuse_leading_zeros(whole_part);
    return end_number("decimal");
}

void Lexer::fail_unterminated(bool is_triple) const {
    const int last_line = at_end() && position_ == line_start_ ? line_ - 1 : line_;
    std::string message = is_triple ? "unterminated triple-quoted" : "unterminated";
    message += " string literal (detected at line " + std::to_string(last_line) + ")";
    throw Error{is_triple ? Error::Kind::Unterminated : Error::Kind::Syntax, message, token_span_};
}

Token Lexer::string() {
    const std::string_view quotes = opening_quotes(rest());
    const bool is_triple = quotes.size() == triple_quote_size;
    position_ += quotes.size();
    std::size_t quotes_in_a_row = 0;
    while (quotes_in_a_row < quotes.size()) {
        const char c = peek();
        if (at_end() || (c == '\n' && !is_triple)) fail_unterminated(is_triple);
        quotes_in_a_row = c == quotes[0] ? quotes_in_a_row + 1 : 0;
        ++position_;
        // Even in a raw string, what follows a backslash does not end it.
        if (c == '\\' && !at_end()) ++position_;
        if (position_[-1] == '\n') begin_line();
    }
    return finish(Kind::string);
}

Token Lexer::punctuation() {
    const char c = peek();
    ++position_;
    const bool is_control = c < ' ' || c == '\x7f';
    if (is_control) fail(describe_invalid(c, {}));
    if (c == '.' && peek() == '.' && peek(1) == '.') {
        position_ += 2;
    } else if ((c == '-' || c == '<') && peek() == '>') {
        ++position_;
    } else {
        if (peek() == c && is_one_of(c, "*/<>")) ++position_;
        if (peek() == '=' && is_one_of(c, "+-*/%&|^@<>=!:")) ++position_;
    }
    const Token token = finish(Kind::fixed, code_of({token_start_, position_}));
    track_bracket(token);
    return token;
}

}  // namespace skerry::syntax
