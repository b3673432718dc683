// `class`, `def`, and lists of parameters.
#include "eval/syntax/grammar.hpp"

namespace skerry::syntax {

Stmt* Parser::definition() {
    Expressions decorators;
    while (accept("@")) {
        add(decorators, named_expression());
        expect(Kind::newline);
    }
    return at("class") ? class_definition(decorators) : function_definition(decorators);
}

Stmt* Parser::class_definition(Expressions decorators) {
    auto* node = begin<ClassDef>(advance().span);
    node->decorator_list = decorators;
    node->name = name();
    if (at("(")) {
        const Span open = advance().span;
        call_arguments(node->bases, node->keywords, open, false);
    }
    node->body = block("class definition", node->span);
    return end(node);
}

Stmt* Parser::function_definition(Expressions decorators) {
    auto* node = begin<FunctionDef>();
    node->decorator_list = decorators;
    if (accept("async")) node->kind = StmtKind::AsyncFunctionDef;
    expect("def");
    node->name = name();
    if (!accept("(")) fail("expected '('");
    node->args = parameters(false);
    expect(")");
    if (accept("->")) node->returns = expression();
    if (!at(":")) fail("expected ':'");
    node->body = block("function definition", node->span);
    return end(node);
}

Arg* Parser::parameter(bool in_lambda, bool starred) {
    if (at("(")) {
        fail(in_lambda ? "Lambda expression parameters cannot be parenthesized"
                       : "Function parameters cannot be parenthesized");
    }
    auto* node = begin<Arg>();
    node->arg = name();
    if (!in_lambda && accept(":")) node->annotation = starred ? star_expression() : expression();
    return end(node);
}

// The parameters so far turn out to be positional-only.
void Parser::slash(Arguments& list, bool after_star) {
    if (after_star) fail("/ must be ahead of *");
    if (!list.posonlyargs.empty()) fail("/ may appear only once");
    if (list.args.empty() && peek(1).is(",")) fail("at least one argument must precede /");
    if (list.args.empty()) fail();
    advance();
    if (at("*")) fail("expected comma between / and *");
    std::swap(list.posonlyargs, list.args);
}

// `*args`, or a bare `*`.
void Parser::star_parameter(Arguments& list, bool in_lambda) {
    advance();
    const bool names_nothing = at_end_of_parameters(in_lambda) || (at(",") && peek(1).kind != Kind::name);
    if (names_nothing) throw_syntax_error(last_, "named arguments must follow bare *");
    if (!at(",")) list.vararg = parameter(in_lambda, true);
    if (at("=")) fail("var-positional argument cannot have default value");
}

void Parser::named_parameter(Arguments& list, bool in_lambda, bool after_star) {
    Arg* item = parameter(in_lambda, false);
    if (at("=") && (peek(1).is(")") || peek(1).is(","))) fail("expected default value expression");
    Expr* fallback = accept("=") ? expression() : nullptr;
    if (after_star) {
        add(list.kwonlyargs, item);
        add(list.kw_defaults, fallback);
        return;
    }
    add(list.args, item);
    if (fallback != nullptr) {
        add(list.defaults, fallback);
        return;
    }
    if (!list.defaults.empty()) throw_syntax_error(item->span, "non-default argument follows default argument");
}

Arguments* Parser::parameters(bool in_lambda) {
    auto* list = arena_.make<Arguments>();
    bool after_star = false;
    while (!at_end_of_parameters(in_lambda)) {
        if (list->kwarg != nullptr) fail("arguments cannot follow var-keyword argument");
        if (at("/")) {
            slash(*list, after_star);
        } else if (at("*")) {
            if (after_star) fail("* argument may appear only once");
            after_star = true;
            star_parameter(*list, in_lambda);
        } else if (accept("**")) {
            list->kwarg = parameter(in_lambda, false);
            if (at("=")) fail("var-keyword argument cannot have default value");
        } else {
            named_parameter(*list, in_lambda, after_star);
        }
        if (!accept(",")) break;
    }
    return list;
}

}  // namespace skerry::syntax
