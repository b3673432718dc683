// The layout of the source: lines, indentation and brackets. lex_tokens.cpp reads what lies between.
#include "eval/syntax/lexer.hpp"

#include <algorithm>

#include "eval/syntax/characters.hpp"
#include "eval/syntax/parser.hpp"

namespace skerry::syntax {
namespace {

using Kind = Token::Kind;

constexpr int tab_width = 8;

std::string_view without_leading_blanks(std::string_view text) {
    return text.substr(std::min(text.find_first_not_of(" \t"), text.size()));
}

// An error at the end of a line points at the comment before it, if `blanks` has one.
Token placed_on_comment(std::string_view blanks, Token newline) {
    const std::size_t start = blanks.find('#');
    if (start == std::string_view::npos) return newline;
    newline.span.end_column = newline.span.column;
    newline.span.column -= static_cast<int>(blanks.size() - start);
    return newline;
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

Span Lexer::place_of(const char* position) const {
    const auto column = static_cast<int>(position - line_start_);
    return {line_, column, line_, column};
}

Span Lexer::last_read() const { return place_of(position_ > line_start_ ? position_ - 1 : line_start_); }

void Lexer::fail(std::string message, Error::Kind kind) const { throw Error{kind, std::move(message), last_read()}; }

Token Lexer::finish(Kind kind, std::uint64_t code) {
    return {kind, code, {token_start_, position_}, {token_span_.line, token_span_.column, line_, here().column}};
}

void Lexer::begin_line() {
    ++line_;
    line_start_ = position_;
}

// Passes the newline that comes next.
void Lexer::next_line() {
    ++position_;
    begin_line();
}

void Lexer::skip_to_line_end() {
    while (!at_end() && peek() != '\n') ++position_;
}

// What follows `type:` in the comment that comes next.
std::optional<std::string_view> Lexer::type_in_comment() const {
    constexpr std::string_view marker = "type:";
    if (!reads_type_comments_) return std::nullopt;
    const std::string_view comment = rest().substr(0, rest().find('\n'));
    const std::string_view words = without_leading_blanks(comment.substr(1));
    if (!words.starts_with(marker)) return std::nullopt;
    return without_leading_blanks(words.substr(marker.size()));
}

// False, with nothing skipped, if the comment is a token.
bool Lexer::skip_comment() {
    constexpr std::string_view ignore = "ignore";
    if (const std::optional<std::string_view> type = type_in_comment()) {
        if (!type->starts_with(ignore)) return false;
        const std::string_view tag = type->substr(ignore.size());
        const bool word_goes_on = !tag.empty() && is_word_part(tag[0]) && tag[0] != '_';
        if (word_goes_on) return false;
        type_ignores_.push_back({line_, tag});
    }
    skip_to_line_end();
    return true;
}

Token Lexer::type_comment() {
    token_start_ = type_in_comment()->data();
    token_span_ = place_of(token_start_);
    skip_to_line_end();
    return finish(Kind::type_comment);
}

// Reads up to the first token of a line, past blank lines and comments. If a backslash continues the indentation, what
// came before the first such backslash is what counts, unless that was nothing.
Lexer::Indent Lexer::read_indent() {
    Indent indent;
    int continued_at = 0;
    while (true) {
        const char c = peek();
        if (c == ' ' || c == '\t') {
            indent.column += c == ' ' ? 1 : tab_width - indent.column % tab_width;
            ++indent.column_with_narrow_tabs;
            ++position_;
        } else if (c == '\f') {
            indent = {};
            ++position_;
        } else if (c == '\\' && peek(1) == '\n' && position_ + 2 < end_) {
            if (continued_at == 0) continued_at = indent.column;
            ++position_;
            next_line();
        } else if (c == '#') {
            if (!skip_comment()) break;
        } else if (c == '\n') {
            next_line();
            indent = {};
            continued_at = 0;
        } else {
            break;
        }
    }
    return continued_at != 0 ? Indent{continued_at, continued_at} : indent;
}

// Indentation is measured twice, with tabs of eight columns and of one. If the two disagree on how a line compares with
// the open levels, the program's meaning would depend on the width of a tab, and it is refused.
void Lexer::measure_indent() {
    const Indent indent = read_indent();
    if (at_end()) return;
    at_line_start_ = false;
    if (peek() == '#') return;  // a type comment has no indentation that counts
    if (indent.column > indents_.back().column) {
        if (indents_.size() >= max_indentation_depth) fail("too many levels of indentation", Error::Kind::Indentation);
        if (indent.column_with_narrow_tabs <= indents_.back().column_with_narrow_tabs) fail_on_tabs();
        indents_.push_back(indent);
        pending_indents_ = 1;
        return;
    }
    while (indent.column < indents_.back().column) {
        indents_.pop_back();
        --pending_indents_;
    }
    if (indents_.size() <= async_depth_) async_depth_ = 0;
    if (indent.column != indents_.back().column) {
        // CPython points at the end of the line.
        skip_to_line_end();
        if (!at_end()) ++position_;
        fail("unindent does not match any outer indentation level", Error::Kind::Indentation);
    }
    if (indent.column_with_narrow_tabs != indents_.back().column_with_narrow_tabs) fail_on_tabs();
}

void Lexer::fail_on_tabs() const {
    throw Error{
        Error::Kind::Tab, "inconsistent use of tabs and spaces in indentation", {line_, 0, line_, Span::unknown}};
}

void Lexer::skip_continuation() {
    ++position_;
    const bool is_stray = !at_end() && peek() != '\n';
    ++position_;
    if (is_stray) fail("unexpected character after line continuation character");
    if (at_end() && brackets_.empty()) fail("unexpected EOF while parsing");
    begin_line();
}

void Lexer::skip_blanks() {
    while (true) {
        const char c = peek();
        if (c == ' ' || c == '\t' || c == '\f') {
            ++position_;
        } else if (c == '\\') {
            skip_continuation();
        } else if (c == '#') {
            if (!skip_comment()) return;
        } else if (c == '\n' && (embedded_ || !brackets_.empty())) {
            next_line();
        } else {
            return;
        }
    }
}

// Gives a newline if the last line lacks one, then a dedent for each open level, and then `end` for ever.
Token Lexer::end_of_source() {
    if (!brackets_.empty()) {
        const Token& open = brackets_.back();
        const Span place = {open.span.line, open.span.column, open.span.line, Span::unknown};
        throw Error{Error::Kind::Unclosed, quote(open.text) + " was never closed", place};
    }
    if (!embedded_ && !at_line_start_) {
        at_line_start_ = true;
        return finish(Kind::newline);
    }
    const bool dedents = indents_.size() > 1 && implies_dedent_;
    if (dedents) indents_.pop_back();
    Token token = finish(dedents ? Kind::dedent : Kind::end);
    // It belongs to the end of the last line, not to one after it.
    if (position_ == line_start_ && line_ > 1) {
        token.span = {line_ - 1, Span::end_of_line, line_ - 1, Span::end_of_line};
    }
    return token;
}

Token Lexer::newline() {
    ++position_;
    const Token token = finish(Kind::newline);
    begin_line();
    at_line_start_ = true;
    return token;
}

void Lexer::track_bracket(const Token& token) {
    const char c = token.text[0];
    if (is_opening_bracket(c)) {
        if (depth() >= max_bracket_depth) fail("too many nested parentheses");
        brackets_.push_back(token);
        return;
    }
    if (!is_closing_bracket(c)) return;
    if (brackets_.empty()) fail("unmatched " + quote(token.text));
    const Token open = brackets_.back();
    brackets_.pop_back();
    if (is_bracket_pair(open.text[0], c)) return;
    std::string message = describe_mismatch(open.text[0], c);
    if (open.span.line != line_) message += " on line " + std::to_string(open.span.line);
    fail(message);
}

Token Lexer::next() {
    if (at_line_start_) measure_indent();
    const char* const blanks_start = position_;
    if (pending_indents_ == 0) skip_blanks();
    token_start_ = position_;
    token_span_ = here();
    if (pending_indents_ > 0) {
        --pending_indents_;
        return finish(Kind::indent);
    }
    if (pending_indents_ < 0) {
        ++pending_indents_;
        return finish(Kind::dedent);
    }
    if (at_end()) return end_of_source();
    const char c = peek();
    if (c == '\n') return placed_on_comment({blanks_start, token_start_}, newline());
    if (c == '#') return type_comment();
    if (unicode::is_ascii_digit(c) || (c == '.' && unicode::is_ascii_digit(peek(1)))) return number();
    if (is_word_part(c)) return word();
    return is_quote(c) ? string() : punctuation();
}

}  // namespace skerry::syntax
