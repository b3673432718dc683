// Modules, blocks, and the statements that have blocks.
#include "eval/syntax/characters.hpp"
#include "eval/syntax/grammar.hpp"

namespace skerry::syntax {

Module* Parser::module() {
    auto* result = arena_.make<Module>();
    result->kind = options_.mode;
    barry_ = (options_.flags & flag::future_barry_as_bdfl) != 0;
    if (options_.mode == Mode::Expression) {
        result->expression = one_or_tuple(&Parser::expression);
        accept(Kind::newline);
    } else if (options_.mode == Mode::FunctionType) {
        function_type(*result);
        accept(Kind::newline);
    } else if (options_.mode == Mode::Interactive) {
        statement(result->body);
        if (!at(Kind::end)) throw_syntax_error(last_, "multiple statements found while compiling a single statement");
    } else {
        while (!at(Kind::end)) statement(result->body);
    }
    expect(Kind::end);
    for (const TypeIgnore& comment : lexer_.type_ignores()) {
        auto* kept = arena_.make<TypeIgnore>();
        *kept = {comment.lineno, arena_.copy(comment.tag)};
        add(result->type_ignores, kept);
    }
    return result;
}

void Parser::statement(Statements& body) {
    options_.stack.check();
    if (Stmt* compound = compound_statement()) {
        add(body, compound);
        return;
    }
    simple_statements(body);
}

// The rest of a line.
void Parser::simple_statements(Statements& body) {
    do {
        add(body, simple_statement());
    } while (accept(";") && !at(Kind::newline));
    expect(Kind::newline);
}

void Parser::expect_indent(const char* what, const Span& start) {
    if (accept(Kind::indent)) return;
    const std::string header = std::string(what) + " on line " + std::to_string(start.line);
    throw Error{Error::Kind::Indentation, "expected an indented block after " + header, peek().span};
}

// From the colon on. `what` and `start` tell of the statement, for errors. Only with `comment` may it have a type
// comment.
Statements Parser::block(const char* what, const Span& start, std::string_view* comment) {
    if (at(Kind::newline)) fail("expected ':'");
    expect(":");
    if (comment != nullptr) *comment = type_comment();
    return after_colon(what, start);
}

Statements Parser::after_colon(const char* what, const Span& start) {
    Statements body;
    if (!accept(Kind::newline)) {
        simple_statements(body);
        return body;
    }
    expect_indent(what, start);
    while (!accept(Kind::dedent)) statement(body);
    return body;
}

Statements Parser::else_block() {
    if (!at("else")) return {};
    const Span start = advance().span;
    if (!at(":")) fail("expected ':'");
    return block("'else' statement", start);
}

// Null if a simple statement comes next.
Stmt* Parser::compound_statement() {
    const Token& after_async = at("async") ? peek(1) : peek();
    if (after_async.is("for")) return for_statement();
    if (after_async.is("with")) return with_statement();
    if (after_async.is("def") || at("@") || at("class")) return definition();
    if (at("if")) return if_statement();
    if (at("try")) return try_statement();
    if (at("while")) return while_statement();
    return at_match_statement() ? match_statement() : nullptr;
}

Stmt* Parser::while_statement() {
    auto* node = begin<While>(advance().span);
    node->test = named_expression();
    node->body = block("'while' statement", node->span);
    node->orelse = else_block();
    return end(node);
}

Stmt* Parser::if_statement() {
    options_.stack.check();
    const char* what = at("if") ? "'if' statement" : "'elif' statement";
    auto* node = begin<If>(advance().span);
    node->test = named_expression();
    node->body = block(what, node->span);
    if (at("elif")) {
        add(node->orelse, if_statement());
    } else {
        node->orelse = else_block();
    }
    return end(node);
}

Stmt* Parser::for_statement() {
    auto* node = begin<For>();
    if (accept("async")) node->kind = StmtKind::AsyncFor;
    if (node->kind == StmtKind::AsyncFor) require(feature::async_for);
    advance();
    node->target = targets(Target::loop);
    expect("in");
    node->iter = star_expressions();
    node->body = block("'for' statement", node->span, &node->type_comment);
    node->orelse = else_block();
    return end(node);
}

ExceptHandler* Parser::except_clause(Try& statement) {
    auto* handler = begin<ExceptHandler>(advance().span);
    const bool star = accept("*");
    if (star) require(feature::except_star);
    if (statement.handlers.empty() && star) statement.kind = StmtKind::TryStar;
    if (star != (statement.kind == StmtKind::TryStar)) {
        fail_since(handler->span, "cannot have both 'except' and 'except*' on the same 'try'");
    }
    const bool is_bare = at(":") || at(Kind::newline);
    if (star && is_bare) fail("expected one or more exception types");
    if (!is_bare) {
        handler->type = expression();
        if (at(",")) {
            const Expr* types = tuple_from(handler->type, handler->type->span, &Parser::expression);
            throw_syntax_error(types->span, "multiple exception types must be parenthesized");
        }
        if (accept("as")) handler->name = name();
    }
    handler->body = block(star ? "'except*' statement" : "'except' statement", handler->span);
    return end(handler);
}

Stmt* Parser::try_statement() {
    auto* node = begin<Try>(advance().span);
    if (!at(":")) fail("expected ':'");
    node->body = block("'try' statement", node->span);
    if (!at("except") && !at("finally")) fail("expected 'except' or 'finally' block");
    while (at("except")) add(node->handlers, except_clause(*node));
    if (!node->handlers.empty()) node->orelse = else_block();
    if (at("finally")) {
        const Span keyword = advance().span;
        node->finalbody = block("'finally' statement", keyword);
    }
    return end(node);
}

// Whether the bracket that opens a `with` holds its items, and is not the start of an expression.
// It does if the header ends where it closes, and it holds nothing that only an expression could.
bool Parser::at_parenthesized_items() {
    if (!at("(") || peek(1).is(")")) return false;
    int depth = 1;
    for (std::size_t index = 1;; ++index) {
        const Token& token = peek(index);
        if (token.kind != Kind::fixed) continue;
        if (is_opening_bracket(token.text[0])) ++depth;
        if (is_closing_bracket(token.text[0])) --depth;
        if (depth == 0) return peek(index + 1).is(":") || peek(index + 1).kind == Kind::newline;
        if (depth > 1) continue;
        const bool starts_item = index == 1 || peek(index - 1).is(",");
        if (token.is("for") || token.is(":=") || token.is("yield") || (token.is("*") && starts_item)) return false;
    }
}

Stmt* Parser::with_statement() {
    auto* node = begin<With>();
    if (accept("async")) node->kind = StmtKind::AsyncWith;
    if (node->kind == StmtKind::AsyncWith) require(feature::async_with);
    advance();
    const bool in_brackets = at_parenthesized_items();
    if (in_brackets) advance();
    do {
        auto* item = arena_.make<WithItem>();
        item->context_expr = expression();
        if (accept("as")) {
            if (in_brackets) require(feature::parenthesized_items);
            item->optional_vars = star_target();
            make_target(*item->optional_vars, Target::assign);
        }
        add(node->items, item);
    } while (accept(",") && !(in_brackets && at(")")));
    if (in_brackets) expect(")");
    node->body = block("'with' statement", node->span, &node->type_comment);
    return end(node);
}

}  // namespace skerry::syntax
