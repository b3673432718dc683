// The statements that start with an expression, which may turn out to be a target.
#include "eval/syntax/grammar.hpp"

namespace skerry::syntax {

namespace {

bool is_single_target(const Expr& target) {
    return target.is<Name>() || target.is<Attribute>() || target.is<Subscript>();
}

// Whether `target = value` might have been meant as a comparison.
bool could_be_compared(const Expr& target) {
    if (const auto* constant = target.as_if<ConstantExpr>()) return !is_singleton(*constant);
    if (const auto* unary = target.as_if<UnaryOp>()) return unary->op != UnaryOperator::Not;
    return !is_single_target(target) && !target.is<Tuple>() && !target.is<List>() && !target.is<Starred>() &&
           !target.is<GeneratorExp>() && !target.is<Compare>() && !target.is<BoolOp>() && !target.is<IfExp>() &&
           !target.is<Lambda>();
}

}  // namespace

void Parser::make_target(Expr& expression, Target use) {
    const ExprContext context = use == Target::del ? ExprContext::Del : ExprContext::Store;
    const auto mark = [&](auto& node) { node.ctx = context; };
    const auto mark_all = [&](auto& sequence) {
        mark(sequence);
        for (Expr* item : sequence.elts) make_target(*item, use);
    };
    switch (expression.kind) {
        case ExprKind::Name: mark(expression.as<Name>()); return;
        case ExprKind::Attribute: mark(expression.as<Attribute>()); return;
        case ExprKind::Subscript: mark(expression.as<Subscript>()); return;
        case ExprKind::Tuple: mark_all(expression.as<Tuple>()); return;
        case ExprKind::List: mark_all(expression.as<List>()); return;
        case ExprKind::Starred:
            if (use == Target::del) break;
            mark(expression.as<Starred>());
            make_target(*expression.as<Starred>().value, use);
            return;
        default: break;
    }
    const char* complaint = use == Target::del ? "cannot delete " : "cannot assign to ";
    throw_syntax_error(expression.span, complaint + describe(expression));
}

Expr* Parser::targets(Target use) {
    Expr* target = one_or_tuple(&Parser::star_target);
    make_target(*target, use);
    return target;
}

void Parser::fail_as_comparison(const Expr& target) {
    throw_syntax_error(target.span,
                       "cannot assign to " + describe(target) + " here. Maybe you meant '==' instead of '='?");
}

Stmt* Parser::annotated_assignment(const Span& start, Expr* target) {
    if (peek(1).kind == Kind::newline) fail();
    if (target->is<Tuple>() || target->is<List>()) {
        throw_syntax_error(target->span, "only single target (not " + describe(*target) + ") can be annotated");
    }
    if (!is_single_target(*target)) throw_syntax_error(target->span, "illegal target for annotation");
    advance();
    make_target(*target, Target::assign);
    require(feature::annotated_variable);
    auto* node = begin<AnnAssign>(start);
    node->target = target;
    const bool is_parenthesized = target->span.line != start.line || target->span.column != start.column;
    node->simple = target->is<Name>() && !is_parenthesized ? 1 : 0;
    node->annotation = expression();
    if (accept("=")) node->value = expressions_or_yield();
    return end(node);
}

Stmt* Parser::augmented_assignment(const Span& start, Expr* target, Operator op) {
    if (!is_single_target(*target)) {
        throw_syntax_error(target->span,
                           quote(describe(*target)) + " is an illegal expression for augmented assignment");
    }
    advance();
    make_target(*target, Target::assign);
    if (op == Operator::MatMult) require(feature::matrix_product_in_place);
    auto* node = begin<AugAssign>(start);
    node->target = target;
    node->op = op;
    node->value = expressions_or_yield();
    return end(node);
}

// Each expression is the value, until another `=` shows it to be a target.
Stmt* Parser::assignment(const Span& start, Expr* first, bool is_bare_yield) {
    auto* node = begin<Assign>(start);
    node->value = first;
    while (accept("=")) {
        Expr* target = node->value;
        const bool yield_follows = at("yield");
        if (is_bare_yield) throw_syntax_error(target->span, "assignment to yield expression not possible");
        is_bare_yield = yield_follows;
        node->value = expressions_or_yield();
        const bool is_only_target = node->targets.empty() && !at("=");
        if (is_only_target && could_be_compared(*target)) fail_as_comparison(*target);
        make_target(*target, Target::assign);
        add(node->targets, target);
    }
    node->type_comment = type_comment();
    return end(node);
}

// Python 2's `print x` and `exec x`.
void Parser::refuse_old_statement(const Span& start, const Expr& value) {
    const auto* word = value.as_if<Name>();
    if (word == nullptr || (word->id != "print" && word->id != "exec") || !at_expression()) return;
    const std::string callee(word->id);
    star_expressions();
    fail_since(start, "Missing parentheses in call to " + quote(callee) + ". Did you mean " + callee + "(...)?");
}

// `match subject`, which has been read as far as the name.
void Parser::refuse_match_without_colon(const Expr& value) {
    const auto* word = value.as_if<Name>();
    if (word == nullptr || word->id != "match" || !at_expression()) return;
    const Span subject = peek().span;
    one_or_tuple(&Parser::star_named_expression);
    if (at(Kind::newline)) fail("expected ':'");
    throw_syntax_error(subject, "invalid syntax");
}

Stmt* Parser::expression_statement() {
    const Span start = peek().span;
    const bool is_bare_yield = at("yield");
    Expr* value = expressions_or_yield();
    if (at(":")) return annotated_assignment(start, value);
    if (at("=")) return assignment(start, value, is_bare_yield);
    if (const std::optional<Operator> op = augmented_operator(peek())) return augmented_assignment(start, value, *op);
    refuse_old_statement(start, *value);
    refuse_match_without_colon(*value);
    auto* node = begin<ExprStmt>(start);
    node->value = value;
    return end(node);
}

}  // namespace skerry::syntax
