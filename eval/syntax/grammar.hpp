// The recursive-descent parser, whose parts are in grammar.cpp and parse_*.cpp.
//
// It never backtracks. A target is read as an expression and checked afterwards, and the two places where the grammar
// needs more than two tokens to decide, `match` and `with (`, look ahead in the tokens. Where it reads on after an
// error, that is to give the message and the span that CPython gives.
#pragma once

#include <bit>
#include <deque>
#include <utility>

#include "eval/syntax/lexer.hpp"
#include "eval/syntax/parser.hpp"
#include "eval/syntax/precedence.hpp"

namespace skerry::syntax {

inline Span between(const Span& first, const Span& last) {
    return {first.line, first.column, last.end_line, last.end_column};
}

// As messages name an expression: "function call", "literal".
std::string describe(const Expr& expression);

// None, True or False.
bool is_singleton(const Expr& expression);

// The operator of `+=` and its like.
std::optional<Operator> augmented_operator(const Token& token);

// What came into the language after Python 3.4, and how a message about it begins.
struct Feature {
    int minor_version;
    const char* subject;
};
namespace feature {
inline constexpr Feature async_def{5, "Async functions are"};
inline constexpr Feature async_for{5, "Async for loops are"};
inline constexpr Feature async_with{5, "Async with statements are"};
inline constexpr Feature await{5, "Await expressions are"};
inline constexpr Feature matrix_product{5, "The '@' operator is"};
inline constexpr Feature matrix_product_in_place{5, "The '@=' operator is"};
inline constexpr Feature async_comprehension{6, "Async comprehensions are"};
inline constexpr Feature annotated_variable{6, "Variable annotation syntax is"};
inline constexpr Feature grouped_digits{6, "Underscores in numeric literals are"};
inline constexpr Feature format_string{6, "Format strings are"};
inline constexpr Feature echoing_field{8, "f-string: self documenting expressions are"};
inline constexpr Feature named_expression{8, "Assignment expressions are"};
inline constexpr Feature positional_only{8, "Positional-only parameters are"};
inline constexpr Feature parenthesized_items{9, "Parenthesized context managers are"};
inline constexpr Feature match{10, "Pattern matching is"};
inline constexpr Feature except_star{11, "Except* expressions are"};
}  // namespace feature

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
    bool at_keyword_argument() { return at(Kind::name) && peek(1).is("="); }
    bool advance_if(bool condition) {
        if (condition) advance();
        return condition;
    }
    bool accept(Spelling spelling) { return advance_if(at(spelling)); }
    bool accept(Kind kind) { return advance_if(at(kind)); }
    void expect(Spelling spelling) {
        if (!accept(spelling)) fail();
    }
    void expect(Kind kind) {
        if (!accept(kind)) fail();
    }
    [[noreturn]] void fail();
    [[noreturn]] void fail(std::string message) { throw_syntax_error(peek().span, std::move(message)); }
    // For an error that reaches from `start` to the last token consumed.
    [[noreturn]] void fail_since(const Span& start, std::string message) const {
        throw_syntax_error(between(start, last_), std::move(message));
    }
    Identifier name();
    // Its text, if one comes next.
    std::string_view type_comment();
    // Refuses what is newer than the version that was asked for.
    void require(const Feature& feature) const {
        if (options_.minor_version < feature.minor_version) refuse(feature);
    }
    [[noreturn]] void refuse(const Feature& feature) const;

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
    // Appends to a sequence that has only ever grown this way. Its room doubles, so it is full at each power of two.
    template <class T>
    void add(Sequence<T>& sequence, std::type_identity_t<T> item) {
        const bool is_full = sequence.empty() || std::has_single_bit(sequence.count);
        if (is_full) {
            const std::size_t room = sequence.empty() ? 1 : 2 * sequence.count;
            T* items = static_cast<T*>(arena_.allocate(room * sizeof(T)));
            for (std::size_t index = 0; index < sequence.count; ++index) items[index] = sequence[index];
            sequence.items = items;
        }
        sequence[sequence.count] = item;
        ++sequence.count;
    }

    // parse_blocks.cpp
    void statement(Statements& body);
    void simple_statements(Statements& body);
    void expect_indent(const char* what, const Span& start);
    Statements block(const char* what, const Span& start, std::string_view* comment = nullptr);
    Statements after_colon(const char* what, const Span& start);
    Statements else_block();
    Stmt* compound_statement();
    Stmt* if_statement();
    Stmt* while_statement();
    Stmt* for_statement();
    ExceptHandler* except_clause(Try& statement);
    Stmt* try_statement();
    bool at_parenthesized_items();
    Stmt* with_statement();

    // parse_definitions.cpp
    Stmt* definition();
    Stmt* class_definition(Expressions decorators);
    Stmt* function_definition(Expressions decorators);
    std::string_view function_type_comment();
    void function_type(Module& result);
    Arg* parameter(bool in_lambda, bool starred);
    void slash(Arguments& list, bool after_star);
    void star_parameter(Arguments& list, bool in_lambda);
    Arg* named_parameter(Arguments& list, bool in_lambda, bool after_star);
    bool at_end_of_parameters(bool in_lambda) { return in_lambda ? at(":") : at(")"); }
    Arguments* parameters(bool in_lambda);

    // parse_statements.cpp
    Stmt* simple_statement();
    template <class Declaration>
    Stmt* declaration();
    Stmt* return_statement();
    Stmt* raise_statement();
    Stmt* assert_statement();
    Stmt* del_statement();
    Stmt* import_statement();
    Stmt* import_from();
    Alias* alias(bool dotted);
    Identifier dotted_name();

    // parse_assignments.cpp
    void make_target(Expr& expression, Target use);
    Expr* targets(Target use);
    Stmt* expression_statement();
    Stmt* annotated_assignment(const Span& start, Expr* target);
    Stmt* augmented_assignment(const Span& start, Expr* target, Operator op);
    Stmt* assignment(const Span& start, Expr* first, bool is_bare_yield);
    void refuse_old_statement(const Span& start, const Expr& value);
    void refuse_match_without_colon(const Expr& value);
    [[noreturn]] static void fail_as_comparison(const Expr& target);

    // parse_expressions.cpp
    using Rule = Expr* (Parser::*)();
    bool at_expression();
    Expr* expressions_or_yield();
    Expr* yield_expression();
    Expr* star_expressions() { return one_or_tuple(&Parser::star_expression); }
    Expr* one_or_tuple(Rule item);
    Expr* tuple_from(Expr* first, const Span& start, Rule item);
    Expr* star_expression();
    Expr* star_named_expression();
    Expr* star_target();
    Expr* starred(Rule operand);
    Expr* named_expression();
    Expr* argument_expression();
    Expr* expression();
    Expr* lambda();
    Expr* disjunction() { return boolean(BooleanOperator::Or); }
    Expr* boolean(BooleanOperator op);
    Expr* inversion();
    std::optional<Comparison> comparison_ahead();
    Expr* comparison();
    Expr* bitwise_or() { return binary(Level::bit_or); }
    Expr* binary(Level loosest);
    Expr* prefixed(UnaryOperator op, Rule operand);
    Expr* factor();

    // parse_primaries.cpp
    Expr* primary();
    Expr* attribute(const Span& start, Expr* owner);
    Expr* subscript(const Span& start, Expr* container);
    Expr* slice();
    void call_arguments(Expressions& positional, Sequence<Keyword*>& keywords, const Span& open, bool takes_generator);
    Keyword* keyword_argument();
    Expr* positional_argument();
    Expr* generator_argument(Expr* element, const Span& start, const Span& open, bool is_first);
    void check_positional_order(const Expr& value, const Span& start, Sequence<Keyword*> keywords,
                                bool after_unpacking);

    // parse_atoms.cpp
    Expr* atom();
    Expr* keyword_constant(Constant::Kind kind);
    void close(Spelling bracket, const Expr* last);
    Expr* parenthesized();
    Expr* bracketed();
    Expr* braced();
    void dict_item(Dict& dict, Expr* key);
    Expr* dict_display(const Span& start, Expr* first_key);
    bool at_comprehension() { return at("for") || (at("async") && peek(1).is("for")); }
    Sequence<Comprehension*> comprehension_clauses(const Expr& element);
    // Reads the clauses, and leaves the closing bracket.
    template <class T>
    T* comprehension(const Span& start, Expr* element) {
        T* node = begin<T>(start);
        node->elt = element;
        node->generators = comprehension_clauses(*element);
        return node;
    }
    Expr* closed_by(Spelling bracket, Expr* comprehension);

    // parse_patterns.cpp
    bool at_match_statement();
    Stmt* match_statement();
    MatchCase* match_case();
    Pattern* pattern();
    Pattern* maybe_star_pattern();
    Pattern* sequence_pattern(Pattern* first, const Span& start);
    Pattern* closed_pattern();
    Pattern* bracketed_pattern();
    Pattern* parenthesized_pattern();
    Pattern* mapping_pattern();
    Pattern* class_pattern(Expr* cls);
    Expr* literal_or_dotted_name();
    Expr* unsigned_number();
    Expr* signed_number();

    // parse_numbers.cpp
    Expr* number();

    // parse_strings.cpp
    class StringReader;
    Expr* strings();
    Expr* field_expression();

    Arena& arena_;
    Lexer lexer_;
    const ParseOptions& options_;
    Warnings& warnings_;
    std::deque<Token> tokens_;  // read, but not yet consumed
    Span last_;                 // of the last token consumed that was not white space
    bool barry_ = false;
};

}  // namespace skerry::syntax
