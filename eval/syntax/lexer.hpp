// From source text to tokens, one at a time.
#pragma once

#include <climits>
#include <string_view>
#include <vector>

#include "eval/syntax/error.hpp"

namespace skerry::syntax {

// A keyword or an operator as a number. None has more than eight characters.
constexpr std::uint64_t code_of(std::string_view text) {
    std::uint64_t code = 0;
    for (const char character : text) code = code << CHAR_BIT | static_cast<unsigned char>(character);
    return code;
}

// So that the parser can write `at("if")`.
struct Spelling {
    consteval Spelling(const char* text) : code(code_of(text)) {}
    std::uint64_t code;
};

struct Token {
    enum class Kind : std::uint8_t { name, number, string, type_comment, fixed, newline, indent, dedent, end };

    // Whether it stands for white space, or for the end.
    [[nodiscard]] bool is_layout() const { return kind > Kind::fixed; }
    [[nodiscard]] bool is(Spelling spelling) const { return code == spelling.code; }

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

    // Makes a token of each comment `# type: text`, whose text is that part, and notes each `# type: ignore`.
    void read_type_comments() { reads_type_comments_ = true; }
    // As before Python 3.7, `async` and `await` become names outside `async def`.
    void free_async_words() { has_free_async_words_ = true; }

    // Throws Error.
    Token next();

    [[nodiscard]] const std::vector<TypeIgnore>& type_ignores() const { return type_ignores_; }
    [[nodiscard]] int depth() const { return static_cast<int>(brackets_.size()); }
    [[nodiscard]] bool at_end() const { return position_ >= end_; }

private:
    struct Indent {
        int column = 0;
        int column_with_narrow_tabs = 0;
    };

    [[nodiscard]] char peek(int ahead = 0) const { return position_ + ahead < end_ ? position_[ahead] : '\0'; }
    [[nodiscard]] std::string_view rest() const { return {position_, end_}; }

    // lexer.cpp
    [[nodiscard]] Span place_of(const char* position) const;
    [[nodiscard]] Span here() const { return place_of(position_); }
    [[nodiscard]] Span last_read() const;
    [[noreturn]] void fail(std::string message, Error::Kind kind = Error::Kind::Syntax) const;
    [[noreturn]] void fail_on_tabs() const;
    Token finish(Token::Kind kind, std::uint64_t code = 0);
    void begin_line();
    void next_line();
    void skip_to_line_end();
    [[nodiscard]] std::optional<std::string_view> type_in_comment() const;
    bool skip_comment();
    Token type_comment();
    Indent read_indent();
    void measure_indent();
    void skip_continuation();
    void skip_blanks();
    Token end_of_source();
    Token newline();
    void track_bracket(const Token& token);

    // lex_tokens.cpp
    void read_wide_name_character();
    bool is_keyword_here(std::string_view word);
    Token word();
    void digits(int base);
    void exponent();
    void refuse_leading_zeros(std::string_view integer) const;
    Token end_number(const char* kind);
    Token number();
    [[noreturn]] void fail_unterminated(bool is_triple) const;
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
    bool reads_type_comments_ = false;
    bool has_free_async_words_ = false;
    std::size_t async_depth_ = 0;  // with free words, the number of indents at the open `async def`, or else zero
    std::vector<TypeIgnore> type_ignores_;
    int pending_indents_ = 0;  // negative for dedents
    std::vector<Indent> indents_{{0, 0}};
    std::vector<Token> brackets_;
    Warnings& warnings_;
};

}  // namespace skerry::syntax
