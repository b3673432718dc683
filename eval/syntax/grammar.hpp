// The recursive-descent parser, whose parts are in parser.cpp, parse_*.cpp and literals.cpp.
#pragma once

#include <deque>
#include <utility>

#include "eval/syntax/lexer.hpp"
#include "eval/syntax/parser.hpp"

namespace skerry::syntax {

inline Span between(const Span& first, const Span& last) {
    return {first.line, first.column, last.end_line, last.end_column};
}

// As messages name an expression: "function call", "literal".
std::string describe(const Expr& expression);

// The operator of `+=` and its like.
std::optional<Operator> augmented_operator(const Token& token);

class Parser {
public:
    Parser(Arena& arena, Lexer lexer, const ParseOptions& options, Warnings& warnings)
        : arena_(arena), lexer_(std::move(lexer)), options_(options), warnings_(warnings) {}

    Module* module();
    // An error of the lexer's further on often explains a plain "invalid syntax" better.
    Error refine(Error error);
    [[nodiscard]] bool at_end_of_input();

private:
    using Kind = Token::Kind;
    enum class Target : std::uint8_t { assign, loop, del };

    const Token& peek(std::size_t ahead = 0) {
        return ahead == 0 && !tokens_.empty() ? tokens_.front() : read_up_to(ahead);
    }
    const Token& read_up_to(std::size_t ahead);
    Token advance();
    bool at(Spelling spelling) { return peek().code == spelling.code; }
    bool at(Kind kind) { return peek().kind == kind; }
    bool at_word(std::string_view word) { return at(Kind::name) && peek().text == word; }
    bool accept(Spelling spelling) { return at(spelling) && (advance(), true); }
    bool accept(Kind kind) { return at(kind) && (advance(), true); }
    void expect(Spelling spelling) { accept(spelling) ? void() : fail(); }
    void expect(Kind kind) { accept(kind) ? void() : fail(); }
    [[noreturn]] void fail();
    [[noreturn]] void fail(std::string message) { throw_syntax_error(peek().span, std::move(message)); }
    Identifier name();

    template <class T>
    T* begin(const Span& start) {
        T* node = arena_.make<T>();
        node->span = start;
        return node;
    }
    template <class T>
    T* begin() {
        return begin<T>(peek().span);
    }
    template <class T>
    T* end(T* node) {
        node->span = between(node->span, last_);
        return node;
    }
    // Appends to a sequence that has only ever grown this way.
    template <class T>
    void add(Sequence<T>& sequence, std::type_identity_t<T> item) {
        if ((sequence.count & (sequence.count - 1)) == 0) {
            T* items = static_cast<T*>(arena_.allocate((sequence.count == 0 ? 1 : 2 * sequence.count) * sizeof(T)));
            for (std::size_t index = 0; index < sequence.count; ++index) items[index] = sequence[index];
            sequence.items = items;
        }
        sequence[sequence.count++] = item;
    }

    // parse_statements.cpp
    void statement(Statements& body);
    Statements block(const char* what, const Span& start);
    Statements else_block();
    Stmt* compound_statement();
    Stmt* simple_statement();
    Stmt* expression_statement();
    Stmt* annotated_assignment(const Span& start, Expr* target);
    Stmt* if_statement();
    Stmt* for_statement();
    Stmt* try_statement();
    ExceptHandler* except_clause(Try& statement);
    Stmt* with_statement();
    bool at_parenthesized_items();
    Stmt* definition();
    Stmt* import_from();
    Alias* alias(bool dotted);
    Identifier dotted_name();
    Arguments* parameters(bool in_lambda);
    Arg* parameter(bool in_lambda, bool starred);
    void make_target(Expr& expression, Target use);
    Expr* targets(Target use);

    // parse_expressions.cpp
    bool at_expression();
    Expr* expressions_or_yield();
    Expr* star_expressions();
    Expr* tuple_from(Expr* first, const Span& start, Expr* (Parser::*item)());
    Expr* star_expression();
    Expr* star_named_expression();
    Expr* star_target();
    Expr* starred(Expr* (Parser::*operand)());
    Expr* named_expression();
    Expr* argument_expression();
    Expr* expression();
    Expr* disjunction() { return boolean(BooleanOperator::Or); }
    Expr* boolean(BooleanOperator op);
    Expr* inversion();
    Expr* comparison();
    Expr* bitwise_or() { return binary(1); }
    Expr* binary(int lowest_precedence);
    Expr* factor();
    Expr* primary();
    Expr* slice();
    Expr* atom();
    Expr* parenthesized();
    Expr* bracketed();
    Expr* braced();
    void dict_item(Dict& dict, Expr* key);
    Expr* yield_expression();
    bool at_comprehension() { return at("for") || (at("async") && peek(1).code == code_of("for")); }
    Sequence<Comprehension*> comprehension_clauses(const Expr& element);
    void call_arguments(Expressions& positional, Sequence<Keyword*>& keywords, const Span& open, bool takes_generator);
    void close(Spelling bracket, const Expr* last);

    // parse_patterns.cpp
    bool at_match_statement();
    Stmt* match_statement();
    Pattern* pattern();
    Pattern* maybe_star_pattern();
    Pattern* sequence_pattern(Pattern* first, const Span& start);
    Pattern* closed_pattern();
    Pattern* mapping_pattern();
    Pattern* class_pattern(Expr* cls);
    Expr* literal_or_dotted_name();

    // literals.cpp
    class StringReader;
    Expr* number();
    Expr* strings();

    Arena& arena_;
    Lexer lexer_;
    const ParseOptions& options_;
    Warnings& warnings_;
    std::deque<Token> tokens_;  // read, but not yet consumed
    Span last_;                 // of the last token consumed that was not white space
    bool barry_ = false;
};

}  // namespace skerry::syntax
