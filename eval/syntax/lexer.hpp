// From source text to tokens, one at a time.
#pragma once

#include <string_view>
#include <vector>

#include "eval/syntax/error.hpp"

namespace skerry::syntax {

// A keyword or an operator as a number. None has more than eight characters.
constexpr std::uint64_t code_of(std::string_view text) {
    std::uint64_t code = 0;
    for (const char character : text) code = code << 8 | static_cast<unsigned char>(character);
    return code;
}

// So that the parser can write `at("if")`.
struct Spelling {
    consteval Spelling(const char* text) : code(code_of(text)) {}
    std::uint64_t code;
};

struct Token {
    enum class Kind : std::uint8_t { name, number, string, fixed, newline, indent, dedent, end };

    Kind kind;
    std::uint64_t code;  // of a fixed token; otherwise zero
    std::string_view text;
    Span span;
};

class Lexer {
public:
    // The source is valid UTF-8 with "\n" for line endings, and a zero byte follows it.
    Lexer(std::string_view source, bool implies_dedent, Warnings& warnings);
    // For an expression in an f-string, which is read as if in brackets. `line_start` is that of its first line.
    Lexer(std::string_view expression, int line, const char* line_start, Warnings& warnings);

    // Throws Error.
    Token next();

    [[nodiscard]] int depth() const { return static_cast<int>(brackets_.size()); }
    [[nodiscard]] bool at_end() const { return position_ >= end_; }

private:
    struct Indent {
        int column;
        int column_with_narrow_tabs;
    };

    [[nodiscard]] char peek(int ahead = 0) const { return position_ + ahead < end_ ? position_[ahead] : '\0'; }
    [[nodiscard]] Span here() const;
    [[noreturn]] void fail(std::string message, Error::Kind kind = Error::Kind::Syntax) const;
    Token finish(Token::Kind kind, std::uint64_t code = 0);
    void begin_line();
    void measure_indent();
    void skip_blanks();
    Token end_of_source();
    Token word();
    Token number();
    void digits(int base, const char* kind);
    void end_number(const char* kind);
    Token string();
    Token punctuation();

    const char* position_;
    const char* end_;
    const char* line_start_;
    int line_ = 1;
    const char* token_start_ = nullptr;
    Span token_span_;
    bool at_line_start_ = true;
    bool embedded_ = false;
    bool implies_dedent_ = true;
    int pending_indents_ = 0;  // negative for dedents
    std::vector<Indent> indents_{{0, 0}};
    std::vector<Token> brackets_;
    Warnings& warnings_;
};

}  // namespace skerry::syntax
