#include "eval/syntax/grammar.hpp"

namespace skerry::syntax {
namespace {

bool is_single_target(const Expr& target) {
    return target.is<Name>() || target.is<Attribute>() || target.is<Subscript>();
}

// Whether `target = value` might have been meant as a comparison.
bool could_be_compared(const Expr& target) {
    if (const auto* constant = target.as_if<ConstantExpr>()) return constant->value.kind >= Constant::Kind::Ellipsis;
    if (const auto* unary = target.as_if<UnaryOp>()) return unary->op != UnaryOperator::Not;
    return !is_single_target(target) && !target.is<Tuple>() && !target.is<List>() && !target.is<Starred>() &&
           !target.is<GeneratorExp>() && !target.is<Compare>() && !target.is<BoolOp>() && !target.is<IfExp>() &&
           !target.is<Lambda>();
}

}  // namespace

void Parser::make_target(Expr& expression, Target use) {
    const ExprContext context = use == Target::del ? ExprContext::Del : ExprContext::Store;
    const auto mark_all = [&](auto& sequence) {
        sequence.ctx = context;
        for (Expr* item : sequence.elts) make_target(*item, use);
    };
    switch (expression.kind) {
        case ExprKind::Name: expression.as<Name>().ctx = context; return;
        case ExprKind::Attribute: expression.as<Attribute>().ctx = context; return;
        case ExprKind::Subscript: expression.as<Subscript>().ctx = context; return;
        case ExprKind::Tuple: return mark_all(expression.as<Tuple>());
        case ExprKind::List: return mark_all(expression.as<List>());
        case ExprKind::Starred:
            if (use == Target::del) break;
            expression.as<Starred>().ctx = context;
            return make_target(*expression.as<Starred>().value, use);
        default: break;
    }
    throw_syntax_error(expression.span,
                       (use == Target::del ? "cannot delete " : "cannot assign to ") + describe(expression));
}

Expr* Parser::targets(Target use) {
    const Span start = peek().span;
    Expr* target = tuple_from(star_target(), start, &Parser::star_target);
    make_target(*target, use);
    return target;
}

void Parser::statement(Statements& body) {
    options_.stack.check();
    if (Stmt* compound = compound_statement()) return add(body, compound);
    do {
        add(body, simple_statement());
    } while (accept(";") && !at(Kind::newline));
    expect(Kind::newline);
}

Statements Parser::block(const char* what, const Span& start) {
    if (!accept(":")) at(Kind::newline) ? fail("expected ':'") : fail();
    Statements body;
    if (!accept(Kind::newline)) {
        do {
            add(body, simple_statement());
        } while (accept(";") && !at(Kind::newline));
        expect(Kind::newline);
        return body;
    }
    if (!accept(Kind::indent)) {
        throw Error{Error::Kind::Indentation,
                    std::string("expected an indented block after ") + what + " on line " + std::to_string(start.line),
                    peek().span};
    }
    while (!accept(Kind::dedent)) statement(body);
    return body;
}

Statements Parser::else_block() {
    if (!at("else")) return {};
    const Span start = advance().span;
    if (!at(":")) fail("expected ':'");
    return block("'else' statement", start);
}

Stmt* Parser::compound_statement() {
    switch (at("async") ? peek(1).code : peek().code) {
        case code_of("for"): return for_statement();
        case code_of("with"): return with_statement();
        case code_of("def"): return definition();
        default: break;
    }
    if (at("@") || at("class")) return definition();
    if (at("if")) return if_statement();
    if (at("try")) return try_statement();
    if (!at("while")) return at_match_statement() ? match_statement() : nullptr;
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
    advance();
    node->target = targets(Target::loop);
    expect("in");
    node->iter = star_expressions();
    node->body = block("'for' statement", node->span);
    node->orelse = else_block();
    return end(node);
}

ExceptHandler* Parser::except_clause(Try& statement) {
    auto* handler = begin<ExceptHandler>(advance().span);
    const bool star = accept("*");
    if (statement.handlers.empty() && star) statement.kind = StmtKind::TryStar;
    if (star != (statement.kind == StmtKind::TryStar))
        throw_syntax_error(handler->span, "cannot have both 'except' and 'except*' on the same 'try'");
    if (star && (at(":") || at(Kind::newline))) fail("expected one or more exception types");
    if (!at(":") && !at(Kind::newline)) {
        handler->type = expression();
        if (at(","))
            throw_syntax_error(tuple_from(handler->type, handler->type->span, &Parser::expression)->span,
                               "multiple exception types must be parenthesized");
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
    if (at("finally")) node->finalbody = block("'finally' statement", advance().span);
    return end(node);
}

// Whether the bracket that opens a `with` holds its items, and is not the start of an expression.
bool Parser::at_parenthesized_items() {
    if (!at("(") || peek(1).code == code_of(")")) return false;
    for (std::size_t index = 1, depth = 1;; ++index) {
        const Token& token = peek(index);
        if (token.kind != Kind::fixed) continue;
        if (token.text == "(" || token.text == "[" || token.text == "{") ++depth;
        if (token.text == ")" || token.text == "]" || token.text == "}") --depth;
        if (depth == 0) return peek(index + 1).code == code_of(":") || peek(index + 1).kind == Kind::newline;
        const bool starts_item = index == 1 || peek(index - 1).code == code_of(",");
        if (depth == 1 &&
            (token.text == "for" || token.text == ":=" || token.text == "yield" || (token.text == "*" && starts_item)))
            return false;
    }
}

Stmt* Parser::with_statement() {
    auto* node = begin<With>();
    if (accept("async")) node->kind = StmtKind::AsyncWith;
    advance();
    const bool in_brackets = at_parenthesized_items() && accept("(");
    do {
        auto* item = arena_.make<WithItem>();
        item->context_expr = expression();
        if (accept("as")) make_target(*(item->optional_vars = star_target()), Target::assign);
        add(node->items, item);
    } while (accept(",") && !(in_brackets && at(")")));
    if (in_brackets) expect(")");
    node->body = block("'with' statement", node->span);
    return end(node);
}

Stmt* Parser::definition() {
    Expressions decorators;
    while (accept("@")) {
        add(decorators, named_expression());
        expect(Kind::newline);
    }
    if (at("class")) {
        auto* node = begin<ClassDef>(advance().span);
        node->decorator_list = decorators;
        node->name = name();
        if (at("(")) call_arguments(node->bases, node->keywords, advance().span, false);
        node->body = block("class definition", node->span);
        return end(node);
    }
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
    if (at("("))
        fail(in_lambda ? "Lambda expression parameters cannot be parenthesized"
                       : "Function parameters cannot be parenthesized");
    auto* node = begin<Arg>();
    node->arg = name();
    if (!in_lambda && accept(":")) node->annotation = starred ? star_expression() : expression();
    return end(node);
}

Arguments* Parser::parameters(bool in_lambda) {
    auto* list = arena_.make<Arguments>();
    const Spelling closer = in_lambda ? Spelling(":") : Spelling(")");
    bool after_star = false;
    for (bool more = true; more && !at(closer); more = accept(",")) {
        if (list->kwarg != nullptr) fail("arguments cannot follow var-keyword argument");
        if (at("/")) {
            if (after_star || !list->posonlyargs.empty())
                fail(after_star ? "/ must be ahead of *" : "/ may appear only once");
            if (list->args.empty())
                peek(1).code == code_of(",") ? fail("at least one argument must precede /") : fail();
            advance();
            if (at("*")) fail("expected comma between / and *");
            std::swap(list->posonlyargs, list->args);
        } else if (at("*")) {
            if (std::exchange(after_star, true)) fail("* argument may appear only once");
            advance();
            if (at(closer) || (at(",") && peek(1).kind != Kind::name))
                throw_syntax_error(last_, "named arguments must follow bare *");
            if (!at(",")) list->vararg = parameter(in_lambda, true);
            if (at("=")) fail("var-positional argument cannot have default value");
        } else if (accept("**")) {
            list->kwarg = parameter(in_lambda, false);
            if (at("=")) fail("var-keyword argument cannot have default value");
        } else {
            Arg* item = parameter(in_lambda, false);
            if (at("=") && (peek(1).code == code_of(")") || peek(1).code == code_of(",")))
                fail("expected default value expression");
            Expr* fallback = accept("=") ? expression() : nullptr;
            add(after_star ? list->kwonlyargs : list->args, item);
            if (after_star || fallback != nullptr) {
                add(after_star ? list->kw_defaults : list->defaults, fallback);
            } else if (!list->defaults.empty()) {
                throw_syntax_error(item->span, "non-default argument follows default argument");
            }
        }
    }
    return list;
}

Identifier Parser::dotted_name() {
    std::string text(name());
    while (accept(".")) (text += '.') += name();
    return arena_.copy(text);
}

Alias* Parser::alias(bool dotted) {
    auto* node = begin<Alias>();
    node->name = dotted ? dotted_name() : name();
    if (accept("as")) node->asname = name();
    return end(node);
}

Stmt* Parser::import_from() {
    auto* node = begin<ImportFrom>(advance().span);
    while (at(".") || at("...")) node->level += static_cast<int>(advance().text.size());
    if (node->level == 0 || !at("import")) node->module = dotted_name();
    expect("import");
    if (at("*")) {
        add(node->names, begin<Alias>(advance().span));
        node->names[0]->name = "*";
        return end(node);
    }
    const bool in_brackets = accept("(");
    do {
        if (at(Kind::newline) && !node->names.empty())
            fail("trailing comma not allowed without surrounding parentheses");
        add(node->names, alias(false));
        barry_ = barry_ || (node->module == "__future__" && node->names.back()->name == "barry_as_FLUFL");
    } while (accept(",") && !(in_brackets && at(")")));
    if (in_brackets) expect(")");
    return end(node);
}

Stmt* Parser::simple_statement() {
    const auto with_names = [&](auto* node) {
        do {
            add(node->names, name());
        } while (accept(","));
        return end(node);
    };
    switch (peek().code) {
        case code_of("pass"): return begin<Pass>(advance().span);
        case code_of("break"): return begin<Break>(advance().span);
        case code_of("continue"): return begin<Continue>(advance().span);
        case code_of("global"): return with_names(begin<Global>(advance().span));
        case code_of("nonlocal"): return with_names(begin<Nonlocal>(advance().span));
        case code_of("from"): return import_from();
        case code_of("return"): {
            auto* node = begin<Return>(advance().span);
            if (at_expression()) node->value = star_expressions();
            return end(node);
        }
        case code_of("raise"): {
            auto* node = begin<Raise>(advance().span);
            if (at_expression()) node->exc = expression();
            if (node->exc != nullptr && accept("from")) node->cause = expression();
            return end(node);
        }
        case code_of("assert"): {
            auto* node = begin<Assert>(advance().span);
            node->test = expression();
            if (accept(",")) node->msg = expression();
            return end(node);
        }
        case code_of("del"): {
            auto* node = begin<Delete>(advance().span);
            do {
                add(node->targets, star_expression());
                make_target(*node->targets.back(), Target::del);
            } while (accept(",") && at_expression());
            return end(node);
        }
        case code_of("import"): {
            auto* node = begin<Import>(advance().span);
            do {
                add(node->names, alias(true));
            } while (accept(","));
            return end(node);
        }
        default: return expression_statement();
    }
}

Stmt* Parser::annotated_assignment(const Span& start, Expr* target) {
    if (peek(1).kind == Kind::newline) fail();
    if (target->is<Tuple>() || target->is<List>())
        throw_syntax_error(target->span, "only single target (not " + describe(*target) + ") can be annotated");
    if (!is_single_target(*target)) throw_syntax_error(target->span, "illegal target for annotation");
    advance();
    auto* node = begin<AnnAssign>(start);
    make_target(*(node->target = target), Target::assign);
    node->simple = target->is<Name>() && target->span.column == start.column && target->span.line == start.line ? 1 : 0;
    node->annotation = expression();
    if (accept("=")) node->value = expressions_or_yield();
    return end(node);
}

Stmt* Parser::expression_statement() {
    const Span start = peek().span;
    bool bare_yield = at("yield");
    Expr* value = expressions_or_yield();
    if (at(":")) return annotated_assignment(start, value);
    if (const std::optional<Operator> op = augmented_operator(peek())) {
        if (!is_single_target(*value))
            throw_syntax_error(value->span,
                               "'" + describe(*value) + "' is an illegal expression for augmented assignment");
        advance();
        auto* node = begin<AugAssign>(start);
        make_target(*(node->target = value), Target::assign);
        node->op = *op;
        node->value = expressions_or_yield();
        return end(node);
    }
    if (!at("=")) {
        if (const auto* word = value->as_if<Name>();
            word != nullptr && (word->id == "print" || word->id == "exec") && at_expression()) {
            const std::string callee(word->id);
            star_expressions();
            throw_syntax_error(between(start, last_),
                               "Missing parentheses in call to '" + callee + "'. Did you mean " + callee + "(...)?");
        }
        auto* node = begin<ExprStmt>(start);
        node->value = value;
        return end(node);
    }
    auto* node = begin<Assign>(start);
    while (accept("=")) {
        if (std::exchange(bare_yield, at("yield")))
            throw_syntax_error(value->span, "assignment to yield expression not possible");
        Expr* target = std::exchange(value, expressions_or_yield());
        if (node->targets.empty() && !at("=") && could_be_compared(*target)) {
            throw_syntax_error(target->span,
                               "cannot assign to " + describe(*target) + " here. Maybe you meant '==' instead of '='?");
        }
        make_target(*target, Target::assign);
        add(node->targets, target);
    }
    node->value = value;
    return end(node);
}

}  // namespace skerry::syntax
