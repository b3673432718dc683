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
    if (node->kind == StmtKind::AsyncFunctionDef) require(feature::async_def);
    expect("def");
    node->name = name();
    if (!accept("(")) fail("expected '('");
    node->args = parameters(false);
    expect(")");
    if (accept("->")) node->returns = expression();
    if (!accept(":")) fail("expected ':'");
    node->type_comment = function_type_comment();
    node->body = after_colon("function definition", node->span);
    return end(node);
}

// It may follow the colon, or have the next line to itself.
std::string_view Parser::function_type_comment() {
    const std::string_view beside = type_comment();
    const bool may_have_one = (options_.flags & flag::type_comments) != 0;
    if (!may_have_one || !at(Kind::newline) || peek(1).kind != Kind::type_comment) return beside;
    advance();
    if (is_present(beside)) fail("Cannot have two type comments on def");
    return type_comment();
}

// The text of such a comment, as in `(int, *str, **bytes) -> None`. The stars are not kept.
void Parser::function_type(Module& result) {
    expect("(");
    std::size_t latest_stars = 0;
    while (!at(")") || !result.argtypes.empty()) {
        const std::size_t stars = at("*") || at("**") ? advance().text.size() : 0;
        if (latest_stars > 0 && stars <= latest_stars) fail();
        latest_stars = stars;
        add(result.argtypes, expression());
        if (!accept(",")) break;
    }
    expect(")");
    expect("->");
    result.expression = expression();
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
    require(feature::positional_only);
    if (at("*")) fail("expected comma between / and *");
    std::swap(list.posonlyargs, list.args);
}

// `*args`, or a bare `*`.
void Parser::star_parameter(Arguments& list, bool in_lambda) {
    advance();
    if (at(",") && peek(1).kind == Kind::type_comment)
        throw_syntax_error(peek(1).span, "bare * has associated type comment");
    const bool names_nothing = at_end_of_parameters(in_lambda) || (at(",") && peek(1).kind != Kind::name);
    if (names_nothing) throw_syntax_error(last_, "named arguments must follow bare *");
    if (!at(",")) list.vararg = parameter(in_lambda, true);
    if (at("=")) fail("var-positional argument cannot have default value");
}

Arg* Parser::named_parameter(Arguments& list, bool in_lambda, bool after_star) {
    Arg* item = parameter(in_lambda, false);
    if (at("=") && (peek(1).is(")") || peek(1).is(","))) fail("expected default value expression");
    Expr* fallback = accept("=") ? expression() : nullptr;
    if (after_star) {
        add(list.kwonlyargs, item);
        add(list.kw_defaults, fallback);
        return item;
    }
    add(list.args, item);
    if (fallback != nullptr) {
        add(list.defaults, fallback);
        return item;
    }
    if (!list.defaults.empty()) throw_syntax_error(item->span, "non-default argument follows default argument");
    return item;
}

Arguments* Parser::parameters(bool in_lambda) {
    auto* list = arena_.make<Arguments>();
    bool after_star = false;
    while (!at_end_of_parameters(in_lambda)) {
        if (list->kwarg != nullptr) fail("arguments cannot follow var-keyword argument");
        Arg* item = nullptr;
        if (at("/")) {
            slash(*list, after_star);
        } else if (at("*")) {
            if (after_star) fail("* argument may appear only once");
            after_star = true;
            star_parameter(*list, in_lambda);
            item = list->vararg;
        } else if (accept("**")) {
            list->kwarg = parameter(in_lambda, false);
            item = list->kwarg;
            if (at("=")) fail("var-keyword argument cannot have default value");
        } else {
            item = named_parameter(*list, in_lambda, after_star);
        }
        const bool has_comma = accept(",");
        if (item != nullptr && !in_lambda) item->type_comment = type_comment();
        if (!has_comma) break;
    }
    return list;
}

}  // namespace skerry::syntax
