// Expressions, from tuples down to the unary operators.
#include "eval/syntax/grammar.hpp"

namespace skerry::syntax {
namespace {

// Without `**`, which binds more tightly than a unary operator on its left, and so is read with those.
std::optional<Operator> infix_for(std::uint64_t code) {
    switch (code) {
        case code_of("|"): return Operator::BitOr;
        case code_of("^"): return Operator::BitXor;
        case code_of("&"): return Operator::BitAnd;
        case code_of("<<"): return Operator::LShift;
        case code_of(">>"): return Operator::RShift;
        case code_of("+"): return Operator::Add;
        case code_of("-"): return Operator::Sub;
        case code_of("*"): return Operator::Mult;
        case code_of("/"): return Operator::Div;
        case code_of("//"): return Operator::FloorDiv;
        case code_of("%"): return Operator::Mod;
        case code_of("@"): return Operator::MatMult;
        default: return std::nullopt;
    }
}

}  // namespace

std::optional<Operator> augmented_operator(const Token& token) {
    if (token.kind != Token::Kind::fixed || !token.text.ends_with('=')) return std::nullopt;
    if (token.is("**=")) return Operator::Pow;
    const std::string_view symbol = token.text.substr(0, token.text.size() - 1);
    return infix_for(code_of(symbol));
}

bool Parser::at_expression() {
    switch (peek().code) {
        case code_of("("):
        case code_of("["):
        case code_of("{"):
        case code_of("-"):
        case code_of("+"):
        case code_of("~"):
        case code_of("*"):
        case code_of("..."):
        case code_of("not"):
        case code_of("lambda"):
        case code_of("await"):
        case code_of("None"):
        case code_of("True"):
        case code_of("False"): return true;
        default: return at(Kind::name) || at(Kind::number) || at(Kind::string);
    }
}

Expr* Parser::expressions_or_yield() { return at("yield") ? yield_expression() : star_expressions(); }

Expr* Parser::one_or_tuple(Rule item) {
    const Span start = peek().span;
    Expr* first = (this->*item)();
    return tuple_from(first, start, item);
}

// The first item alone, unless a comma follows it.
Expr* Parser::tuple_from(Expr* first, const Span& start, Rule item) {
    if (!at(",")) return first;
    auto* tuple = begin<Tuple>(start);
    add(tuple->elts, first);
    while (accept(",")) {
        const bool has_item = at_expression() || (item == &Parser::slice && at(":"));
        if (!has_item) break;
        Expr* next = (this->*item)();
        add(tuple->elts, next);
    }
    return end(tuple);
}

Expr* Parser::starred(Rule operand) {
    auto* node = begin<Starred>(advance().span);
    node->value = (this->*operand)();
    return end(node);
}

Expr* Parser::star_expression() { return at("*") ? starred(&Parser::bitwise_or) : expression(); }
Expr* Parser::star_named_expression() { return at("*") ? starred(&Parser::bitwise_or) : named_expression(); }
Expr* Parser::star_target() { return at("*") ? starred(&Parser::bitwise_or) : bitwise_or(); }

// An expression, perhaps with `:=`.
Expr* Parser::argument_expression() {
    const bool is_name = at(Kind::name);
    Expr* target = expression();
    if (!at(":=")) return target;
    if (!is_name || !target->is<Name>()) {
        throw_syntax_error(target->span, "cannot use assignment expressions with " + describe(*target));
    }
    advance();
    require(feature::named_expression);
    auto* node = begin<NamedExpr>(target->span);
    target->as<Name>().ctx = ExprContext::Store;
    node->target = target;
    node->value = expression();
    return end(node);
}

// The same, where no `=` may follow.
Expr* Parser::named_expression() {
    Expr* value = argument_expression();
    if (!at("=") || value->is<Tuple>() || value->is<List>() || value->is<Compare>()) return value;
    advance();
    bitwise_or();
    if (!value->is<Name>()) fail_as_comparison(*value);
    fail_since(value->span, "invalid syntax. Maybe you meant '==' or ':=' instead of '='?");
}

Expr* Parser::lambda() {
    auto* node = begin<Lambda>(advance().span);
    node->args = parameters(true);
    expect(":");
    node->body = expression();
    return end(node);
}

Expr* Parser::expression() {
    options_.stack.check();
    if (at("lambda")) return lambda();
    const Span start = peek().span;
    Expr* value = disjunction();
    if (!accept("if")) return value;
    auto* node = begin<IfExp>(start);
    node->body = value;
    node->test = disjunction();
    if (!at("else") && !at(":")) fail_since(start, "expected 'else' after 'if' expression");
    expect("else");
    node->orelse = expression();
    return end(node);
}

Expr* Parser::boolean(BooleanOperator op) {
    const Span start = peek().span;
    const bool is_or = op == BooleanOperator::Or;
    const Spelling word = is_or ? Spelling("or") : Spelling("and");
    const auto operand = [&] { return is_or ? boolean(BooleanOperator::And) : inversion(); };
    Expr* first = operand();
    if (!at(word)) return first;
    auto* node = begin<BoolOp>(start);
    node->op = op;
    add(node->values, first);
    while (accept(word)) add(node->values, operand());
    return end(node);
}

Expr* Parser::inversion() {
    if (!at("not")) return comparison();
    options_.stack.check();
    return prefixed(UnaryOperator::Not, &Parser::inversion);
}

std::optional<Comparison> Parser::comparison_ahead() {
    switch (peek().code) {
        case code_of("=="): return Comparison::Eq;
        case code_of("<"): return Comparison::Lt;
        case code_of("<="): return Comparison::LtE;
        case code_of(">"): return Comparison::Gt;
        case code_of(">="): return Comparison::GtE;
        case code_of("in"): return Comparison::In;
        case code_of("is"): return peek(1).is("not") ? Comparison::IsNot : Comparison::Is;
        case code_of("!="):
            if (barry_) fail("with Barry as BDFL, use '<>' instead of '!='");
            return Comparison::NotEq;
        case code_of("<>"):
            if (!barry_) fail();
            return Comparison::NotEq;
        case code_of("not"):
            if (!peek(1).is("in")) return std::nullopt;
            return Comparison::NotIn;
        default: return std::nullopt;
    }
}

Expr* Parser::comparison() {
    const Span start = peek().span;
    Expr* left = bitwise_or();
    std::optional<Comparison> op = comparison_ahead();
    if (!op) return left;
    auto* node = begin<Compare>(start);
    node->left = left;
    while (op) {
        advance();
        const bool has_second_word = op == Comparison::IsNot || op == Comparison::NotIn;
        if (has_second_word) advance();
        add(node->ops, *op);
        add(node->comparators, bitwise_or());
        op = comparison_ahead();
    }
    return end(node);
}

// Precedence climbing: the loop takes operators of at least this level, and each right operand takes only tighter ones.
// That groups equals to the left, and costs one call for an operand, not one for each level.
Expr* Parser::binary(Level loosest) {
    const Span start = peek().span;
    Expr* left = factor();
    while (true) {
        const std::optional<Operator> op = infix_for(peek().code);
        if (!op || level_of(*op) < loosest) return left;
        advance();
        if (op == Operator::MatMult) require(feature::matrix_product);
        auto* node = begin<BinOp>(start);
        node->left = left;
        node->op = *op;
        node->right = binary(tighter_than(level_of(*op)));
        left = end(node);
    }
}

Expr* Parser::prefixed(UnaryOperator op, Rule operand) {
    auto* node = begin<UnaryOp>();
    advance();
    node->op = op;
    node->operand = (this->*operand)();
    return end(node);
}

Expr* Parser::factor() {
    options_.stack.check();
    if (at("-")) return prefixed(UnaryOperator::USub, &Parser::factor);
    if (at("+")) return prefixed(UnaryOperator::UAdd, &Parser::factor);
    if (at("~")) return prefixed(UnaryOperator::Invert, &Parser::factor);
    const Span start = peek().span;
    const bool awaits = accept("await");
    Expr* base = primary();
    if (awaits) {
        require(feature::await);
        auto* node = begin<Await>(start);
        node->value = base;
        base = end(node);
    }
    if (!accept("**")) return base;
    auto* node = begin<BinOp>(start);
    node->left = base;
    node->op = Operator::Pow;
    node->right = factor();
    return end(node);
}

Expr* Parser::yield_expression() {
    const Span start = advance().span;
    if (accept("from")) {
        auto* node = begin<YieldFrom>(start);
        node->value = expression();
        return end(node);
    }
    auto* node = begin<Yield>(start);
    if (at_expression()) node->value = star_expressions();
    return end(node);
}

}  // namespace skerry::syntax
