#include "eval/syntax/lexer.hpp"

#include <algorithm>
#include <cstdio>
#include <utility>

#include "eval/syntax/parser.hpp"
#include "eval/syntax/unicode.hpp"

namespace skerry::syntax {
namespace {

using Kind = Token::Kind;

bool is_word_part(char c) { return unicode::is_ascii_alphanumeric(c) || c == '_' || (c & 0x80) != 0; }

bool is_keyword(std::string_view word) {
    static constexpr Spelling keywords[] = {"False",  "None",   "True",    "and",      "as",       "assert", "async",
                                            "await",  "break",  "class",   "continue", "def",      "del",    "elif",
                                            "else",   "except", "finally", "for",      "from",     "global", "if",
                                            "import", "in",     "is",      "lambda",   "nonlocal", "not",    "or",
                                            "pass",   "raise",  "return",  "try",      "while",    "with",   "yield"};
    const std::uint64_t code = word.size() <= sizeof code ? code_of(word) : 0;
    return std::ranges::find(keywords, code, &Spelling::code) != std::end(keywords);
}

bool is_string_prefix(std::string_view word) {
    if (word.size() > 2) return false;
    switch (code_of(word) | (word.size() == 2 ? 0x2020 : 0x20)) {
        case code_of("r"):
        case code_of("u"):
        case code_of("b"):
        case code_of("f"):
        case code_of("rb"):
        case code_of("br"):
        case code_of("rf"):
        case code_of("fr"): return true;
        default: return false;
    }
}

std::string describe_invalid(char32_t c, std::string_view text) {
    char code[16];
    std::snprintf(code, sizeof code, "U+%04X", static_cast<unsigned>(c));
    return unicode::is_printable(c) ? "invalid character '" + std::string(text) + "' (" + code + ")"
                                    : std::string("invalid non-printable character ") + code;
}

}  // namespace

Lexer::Lexer(std::string_view source, bool implies_dedent, Warnings& warnings)
    : position_(source.data()),
      end_(source.data() + source.size()),
      line_start_(position_),
      implies_dedent_(implies_dedent),
      warnings_(warnings) {}

Lexer::Lexer(std::string_view expression, int line, const char* line_start, Warnings& warnings)
    : Lexer(expression, true, warnings) {
    line_ = line;
    line_start_ = line_start;
    at_line_start_ = false;
    embedded_ = true;
}

Span Lexer::here() const {
    const auto column = static_cast<int>(position_ - line_start_);
    return {line_, column, line_, column};
}

void Lexer::fail(std::string message, Error::Kind kind) const {
    Span span = here();
    span.column = span.end_column = span.column > 0 ? span.column - 1 : 0;
    throw Error{kind, std::move(message), span};
}

Token Lexer::finish(Kind kind, std::uint64_t code) {
    return {kind, code, {token_start_, position_}, {token_span_.line, token_span_.column, line_, here().column}};
}

void Lexer::begin_line() {
    ++line_;
    line_start_ = position_;
}

void Lexer::measure_indent() {
    Indent indent{0, 0};
    for (int continued_at = 0;; ++position_) {
        const char c = peek();
        if (c == ' ' || c == '\t') {
            indent = {c == ' ' ? indent.column + 1 : indent.column / 8 * 8 + 8, indent.column_with_narrow_tabs + 1};
        } else if (c == '\f') {
            indent = {0, 0};
        } else if (c == '\\' && peek(1) == '\n' && position_ + 2 < end_) {
            if (continued_at == 0) continued_at = indent.column;
            line_start_ = ++position_ + 1;
            ++line_;
        } else if (c == '#' || c == '\n') {
            while (!at_end() && peek() != '\n') ++position_;
            if (at_end()) return;
            line_start_ = position_ + 1;
            ++line_;
            indent = {0, 0};
            continued_at = 0;
        } else {
            if (continued_at != 0) indent = {continued_at, continued_at};
            break;
        }
    }
    if (at_end()) return;
    at_line_start_ = false;
    const auto inconsistent = [&] {
        throw Error{Error::Kind::Tab, "inconsistent use of tabs and spaces in indentation", {line_, 0, line_, -1}};
    };
    if (indent.column > indents_.back().column) {
        if (indents_.size() >= max_indentation_depth) fail("too many levels of indentation", Error::Kind::Indentation);
        if (indent.column_with_narrow_tabs <= indents_.back().column_with_narrow_tabs) inconsistent();
        indents_.push_back(indent);
        pending_indents_ = 1;
        return;
    }
    for (; indent.column < indents_.back().column; --pending_indents_) indents_.pop_back();
    if (indent.column != indents_.back().column) {
        while (!at_end() && *position_++ != '\n') {
        }
        fail("unindent does not match any outer indentation level", Error::Kind::Indentation);
    }
    if (indent.column_with_narrow_tabs != indents_.back().column_with_narrow_tabs) inconsistent();
}

void Lexer::skip_blanks() {
    while (true) {
        const char c = peek();
        if (c == ' ' || c == '\t' || c == '\f') {
            ++position_;
        } else if (c == '\\') {
            position_ += 2;
            if (position_ <= end_ && position_[-1] != '\n')
                fail("unexpected character after line continuation character");
            if (at_end() && brackets_.empty()) fail("unexpected EOF while parsing");
            begin_line();
        } else if (c == '#') {
            token_start_ = position_;
            while (!at_end() && peek() != '\n') ++position_;
        } else if (c == '\n' && (embedded_ || !brackets_.empty())) {
            ++position_;
            begin_line();
        } else {
            return;
        }
    }
}

Token Lexer::end_of_source() {
    if (!brackets_.empty()) {
        const Token& open = brackets_.back();
        throw Error{Error::Kind::Unclosed,
                    "'" + std::string(open.text) + "' was never closed",
                    {open.span.line, open.span.column, open.span.line, -1}};
    }
    if (!embedded_ && !std::exchange(at_line_start_, true)) return finish(Kind::newline);
    const bool dedents = indents_.size() > 1 && implies_dedent_;
    if (dedents) indents_.pop_back();
    Token token = finish(dedents ? Kind::dedent : Kind::end);
    // It belongs to the end of the last line, not to one after it.
    if (position_ == line_start_ && line_ > 1)
        token.span = {line_ - 1, Span::end_of_line, line_ - 1, Span::end_of_line};
    return token;
}

Token Lexer::next() {
    if (at_line_start_) measure_indent();
    if (pending_indents_ == 0) skip_blanks();
    token_start_ = position_;
    token_span_ = here();
    if (pending_indents_ != 0) {
        const bool indents = pending_indents_ > 0;
        pending_indents_ += indents ? -1 : 1;
        return finish(indents ? Kind::indent : Kind::dedent);
    }
    if (at_end()) return end_of_source();
    const char c = peek();
    if (c == '\n') {
        ++position_;
        const Token token = finish(Kind::newline);
        begin_line();
        at_line_start_ = true;
        return token;
    }
    if (unicode::is_ascii_digit(c) || (c == '.' && unicode::is_ascii_digit(peek(1)))) return number();
    if (is_word_part(c)) return word();
    return c == '"' || c == '\'' ? string() : punctuation();
}

Token Lexer::word() {
    while (is_word_part(peek())) {
        const char* start = position_;
        const char32_t c = unicode::decode_utf8(position_, end_);
        if (c >= 0x80 && !(start == token_start_ ? unicode::is_identifier_start(c) : unicode::is_identifier_part(c))) {
            const auto column = static_cast<int>(start - line_start_);
            throw_syntax_error({line_, column, line_, column}, describe_invalid(c, {start, position_}));
        }
    }
    const std::string_view text(token_start_, position_);
    if ((peek() == '"' || peek() == '\'') && is_string_prefix(text)) return string();
    return is_keyword(text) ? finish(Kind::fixed, code_of(text)) : finish(Kind::name);
}

void Lexer::digits(int base, const char* kind) {
    const auto fits = [&] { return unicode::hex_digit_value(peek()) >= 0 && unicode::hex_digit_value(peek()) < base; };
    do {
        if (peek() == '_') ++position_;
        const bool any = fits();
        while (fits()) ++position_;
        if (unicode::is_ascii_digit(peek()))
            fail(std::string("invalid digit '") + *position_++ + "' in " + kind + " literal");
        if (!any) fail(std::string("invalid ") + kind + " literal");
    } while (peek() == '_');
}

void Lexer::end_number(const char* kind) {
    if (!is_word_part(peek()) || (peek() & 0x80) != 0) return;
    const std::string message = std::string("invalid ") + kind + " literal";
    const std::string_view rest(position_, end_);
    for (const std::string_view keyword : {"and", "else", "for", "if", "in", "is", "or", "not"}) {
        if (!rest.starts_with(keyword) || (keyword[0] != 'i' && is_word_part(peek(static_cast<int>(keyword.size())))))
            continue;
        warnings_.push_back(
            {Warning::Kind::Deprecation, message, {line_, here().column - 1, line_, here().column - 1}});
        return;
    }
    fail(message);
}

Token Lexer::number() {
    const char letter = peek() == '0' ? static_cast<char>(peek(1) | 0x20) : '\0';
    if (letter == 'x' || letter == 'o' || letter == 'b') {
        const char* kind = letter == 'x' ? "hexadecimal" : letter == 'o' ? "octal" : "binary";
        position_ += 2;
        digits(letter == 'x' ? 16 : letter == 'o' ? 8 : 2, kind);
        end_number(kind);
        return finish(Kind::number);
    }
    if (peek() != '.') digits(10, "decimal");
    const std::string_view whole(token_start_, position_);
    if (peek() == '.' && unicode::is_ascii_digit(*++position_)) digits(10, "decimal");
    if ((peek() | 0x20) == 'e' && (unicode::is_ascii_digit(peek(1)) || peek(1) == '+' || peek(1) == '-')) {
        position_ += unicode::is_ascii_digit(peek(1)) ? 1 : 2;
        if (peek() == '_') fail("invalid decimal literal");
        digits(10, "decimal");
    }
    const bool imaginary = (peek() | 0x20) == 'j';
    position_ += imaginary ? 1 : 0;
    if (const std::size_t zeros = whole.find_first_not_of("0_");
        position_ == whole.end() && zeros != 0 && zeros != std::string_view::npos) {
        throw_syntax_error(
            {line_, token_span_.column, line_, token_span_.column + static_cast<int>(zeros)},
            "leading zeros in decimal integer literals are not permitted; use an 0o prefix for octal integers");
    }
    end_number(imaginary ? "imaginary" : "decimal");
    return finish(Kind::number);
}

Token Lexer::string() {
    const char quote = peek();
    const int length = peek(1) == quote && peek(2) == quote ? 3 : 1;
    position_ += length;
    for (int closing = 0; closing < length;) {
        if (at_end() || (length == 1 && peek() == '\n')) {
            const int last = at_end() && position_ == line_start_ ? line_ - 1 : line_;
            throw Error{at_end() && length == 3 ? Error::Kind::Unterminated : Error::Kind::Syntax,
                        std::string("unterminated ") + (length == 3 ? "triple-quoted " : "") +
                            "string literal (detected at line " + std::to_string(last) + ")",
                        token_span_};
        }
        closing = peek() == quote ? closing + 1 : 0;
        position_ += peek() == '\\' && position_ + 1 < end_ ? 2 : 1;
        if (position_[-1] == '\n') begin_line();
    }
    return finish(Kind::string);
}

Token Lexer::punctuation() {
    const char c = *position_++;
    const auto is_one_of = [&](std::string_view choices) { return choices.find(c) != std::string_view::npos; };
    if (c < ' ' || c == 0x7f) fail(describe_invalid(c, {}));
    if (c == '.' && peek() == '.' && peek(1) == '.') {
        position_ += 2;
    } else if ((c == '-' || c == '<') && peek() == '>') {
        ++position_;
    } else {
        if (is_one_of("*/<>") && peek() == c) ++position_;
        if (is_one_of("+-*/%&|^@<>=!:") && peek() == '=') ++position_;
    }
    const Token token = finish(Kind::fixed, code_of({token_start_, position_}));
    if (is_one_of("([{")) {
        if (depth() >= max_bracket_depth) fail("too many nested parentheses");
        brackets_.push_back(token);
    } else if (is_one_of(")]}")) {
        if (brackets_.empty()) fail(std::string("unmatched '") + c + "'");
        const Token open = brackets_.back();
        brackets_.pop_back();
        if (open.text[0] != (c == ')' ? '(' : c - 2)) {
            std::string message = "closing parenthesis '";
            message.append(1, c).append("' does not match opening parenthesis '").append(1, open.text[0]).append("'");
            if (open.span.line != line_) message.append(" on line ").append(std::to_string(open.span.line));
            fail(message);
        }
    }
    return token;
}

}  // namespace skerry::syntax
