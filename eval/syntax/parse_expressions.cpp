#include "eval/syntax/grammar.hpp"

namespace skerry::syntax {
namespace {

struct Infix {
    int precedence;
    Operator op;
};

Infix infix_for(std::uint64_t code) {
    switch (code) {
        case code_of("|"): return {1, Operator::BitOr};
        case code_of("^"): return {2, Operator::BitXor};
        case code_of("&"): return {3, Operator::BitAnd};
        case code_of("<<"): return {4, Operator::LShift};
        case code_of(">>"): return {4, Operator::RShift};
        case code_of("+"): return {5, Operator::Add};
        case code_of("-"): return {5, Operator::Sub};
        case code_of("*"): return {6, Operator::Mult};
        case code_of("/"): return {6, Operator::Div};
        case code_of("//"): return {6, Operator::FloorDiv};
        case code_of("%"): return {6, Operator::Mod};
        case code_of("@"): return {6, Operator::MatMult};
        default: return {0, Operator::Pow};
    }
}

}  // namespace

std::optional<Operator> augmented_operator(const Token& token) {
    if (token.kind != Token::Kind::fixed || !token.text.ends_with('=')) return std::nullopt;
    const Infix infix = infix_for(token.code >> 8);
    return infix.precedence != 0 || token.text == "**=" ? std::optional(infix.op) : std::nullopt;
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
        default: return peek().kind < Kind::fixed;
    }
}

Expr* Parser::expressions_or_yield() { return at("yield") ? yield_expression() : star_expressions(); }

Expr* Parser::star_expressions() {
    const Span start = peek().span;
    return tuple_from(star_expression(), start, &Parser::star_expression);
}

Expr* Parser::tuple_from(Expr* first, const Span& start, Expr* (Parser::*item)()) {
    if (!at(",")) return first;
    auto* tuple = begin<Tuple>(start);
    add(tuple->elts, first);
    while (accept(",") && (at_expression() || (item == &Parser::slice && at(":")))) add(tuple->elts, (this->*item)());
    return end(tuple);
}

Expr* Parser::starred(Expr* (Parser::*operand)()) {
    auto* node = begin<Starred>(advance().span);
    node->value = (this->*operand)();
    return end(node);
}

Expr* Parser::star_expression() { return at("*") ? starred(&Parser::bitwise_or) : expression(); }
Expr* Parser::star_named_expression() { return at("*") ? starred(&Parser::bitwise_or) : named_expression(); }
Expr* Parser::star_target() { return at("*") ? starred(&Parser::bitwise_or) : bitwise_or(); }

Expr* Parser::argument_expression() {
    const bool is_name = at(Kind::name);
    Expr* target = expression();
    if (!at(":=")) return target;
    if (!is_name || !target->is<Name>())
        throw_syntax_error(target->span, "cannot use assignment expressions with " + describe(*target));
    advance();
    auto* node = begin<NamedExpr>(target->span);
    target->as<Name>().ctx = ExprContext::Store;
    node->target = target;
    node->value = expression();
    return end(node);
}

Expr* Parser::named_expression() {
    Expr* value = argument_expression();
    if (!at("=") || value->is<Tuple>() || value->is<List>() || value->is<Compare>()) return value;
    advance();
    bitwise_or();
    if (value->is<Name>())
        throw_syntax_error(between(value->span, last_), "invalid syntax. Maybe you meant '==' or ':=' instead of '='?");
    throw_syntax_error(value->span,
                       "cannot assign to " + describe(*value) + " here. Maybe you meant '==' instead of '='?");
}

Expr* Parser::expression() {
    options_.stack.check();
    const Span start = peek().span;
    if (accept("lambda")) {
        auto* node = begin<Lambda>(start);
        node->args = parameters(true);
        expect(":");
        node->body = expression();
        return end(node);
    }
    Expr* value = disjunction();
    if (!accept("if")) return value;
    auto* node = begin<IfExp>(start);
    node->body = value;
    node->test = disjunction();
    if (!at("else") && !at(":")) throw_syntax_error(between(start, last_), "expected 'else' after 'if' expression");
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
    auto* node = begin<UnaryOp>(advance().span);
    node->op = UnaryOperator::Not;
    node->operand = inversion();
    return end(node);
}

Expr* Parser::comparison() {
    const Span start = peek().span;
    Expr* left = bitwise_or();
    for (Compare* node = nullptr;;) {
        Comparison op{};
        switch (peek().code) {
            case code_of("=="): op = Comparison::Eq; break;
            case code_of("<"): op = Comparison::Lt; break;
            case code_of("<="): op = Comparison::LtE; break;
            case code_of(">"): op = Comparison::Gt; break;
            case code_of(">="): op = Comparison::GtE; break;
            case code_of("in"): op = Comparison::In; break;
            case code_of("is"): op = peek(1).code == code_of("not") ? Comparison::IsNot : Comparison::Is; break;
            case code_of("!="):
            case code_of("<>"):
                if (at("<>") != barry_)
                    fail(barry_ ? "with Barry as BDFL, use '<>' instead of '!='" : "invalid syntax");
                op = Comparison::NotEq;
                break;
            default:
                if (!at("not") || peek(1).code != code_of("in")) return node != nullptr ? end(node) : left;
                op = Comparison::NotIn;
        }
        advance();
        if (op == Comparison::IsNot || op == Comparison::NotIn) advance();
        if (node == nullptr) node = begin<Compare>(start);
        node->left = left;
        add(node->ops, op);
        add(node->comparators, bitwise_or());
    }
}

Expr* Parser::binary(int lowest_precedence) {
    const Span start = peek().span;
    for (Expr* left = factor();;) {
        const Infix infix = infix_for(peek().code);
        if (infix.precedence < lowest_precedence) return left;
        advance();
        auto* node = begin<BinOp>(start);
        node->left = left;
        node->op = infix.op;
        node->right = binary(infix.precedence + 1);
        left = end(node);
    }
}

Expr* Parser::factor() {
    options_.stack.check();
    const Span start = peek().span;
    if (at("-") || at("+") || at("~")) {
        auto* node = begin<UnaryOp>();
        node->op = at("-") ? UnaryOperator::USub : at("+") ? UnaryOperator::UAdd : UnaryOperator::Invert;
        advance();
        node->operand = factor();
        return end(node);
    }
    const bool awaits = accept("await");
    Expr* base = primary();
    if (awaits) {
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

Expr* Parser::primary() {
    const Span start = peek().span;
    for (Expr* value = atom();;) {
        if (accept(".")) {
            auto* node = begin<Attribute>(start);
            node->value = value;
            node->attr = name();
            value = end(node);
        } else if (at("(")) {
            auto* node = begin<Call>(start);
            node->func = value;
            call_arguments(node->args, node->keywords, advance().span, true);
            value = end(node);
        } else if (accept("[")) {
            auto* node = begin<Subscript>(start);
            node->value = value;
            const Span inside = peek().span;
            node->slice = tuple_from(slice(), inside, &Parser::slice);
            if (node->slice->is<Starred>()) {
                auto* tuple = begin<Tuple>(node->slice->span);
                add(tuple->elts, node->slice);
                node->slice = tuple;
            }
            close("]", node->slice);
            value = end(node);
        } else {
            return value;
        }
    }
}

Expr* Parser::slice() {
    if (at("*")) return starred(&Parser::expression);
    const Span start = peek().span;
    Expr* lower = at(":") ? nullptr : named_expression();
    if (!accept(":")) return lower;
    auto* node = begin<Slice>(start);
    node->lower = lower;
    if (at_expression()) node->upper = expression();
    if (accept(":") && at_expression()) node->step = expression();
    return end(node);
}

Expr* Parser::atom() {
    if (at(Kind::name)) {
        auto* node = begin<Name>();
        node->id = name();
        return node;
    }
    if (at(Kind::number)) return number();
    if (at(Kind::string)) return strings();
    if (at("(")) return parenthesized();
    if (at("[")) return bracketed();
    if (at("{")) return braced();
    if (!at("None") && !at("True") && !at("False") && !at("...")) fail();
    auto* node = begin<ConstantExpr>();
    node->value.kind = at("None")    ? Constant::Kind::None
                       : at("True")  ? Constant::Kind::True
                       : at("False") ? Constant::Kind::False
                                     : Constant::Kind::Ellipsis;
    advance();
    return node;
}

void Parser::close(Spelling bracket, const Expr* last) {
    if (accept(bracket)) return;
    if (last == nullptr || !at_expression() || (last->is<Name>() && at(Kind::string))) fail();
    if (const auto* tuple = last->as_if<Tuple>(); tuple != nullptr && !tuple->elts.empty()) last = tuple->elts.back();
    expression();
    throw_syntax_error(between(last->span, last_), "invalid syntax. Perhaps you forgot a comma?");
}

Expr* Parser::parenthesized() {
    const Span start = advance().span;
    if (accept(")")) return end(begin<Tuple>(start));
    if (at("**")) fail("cannot use double starred expression here");
    const bool yields = at("yield");
    Expr* first = yields ? yield_expression() : star_named_expression();
    if (!yields && at_comprehension()) {
        auto* node = begin<GeneratorExp>(start);
        node->elt = first;
        node->generators = comprehension_clauses(*first);
        close(")", nullptr);
        return end(node);
    }
    Expr* value = yields ? first : tuple_from(first, start, &Parser::star_named_expression);
    close(")", value);
    if (value->is<Starred>()) throw_syntax_error(value->span, "cannot use starred expression here");
    return value == first ? value : end(value);
}

Expr* Parser::bracketed() {
    auto* list = begin<List>(advance().span);
    while (!at("]")) {
        add(list->elts, star_named_expression());
        if (at_comprehension()) {
            if (list->elts.size() > 1)
                throw_syntax_error(between(list->elts[0]->span, last_),
                                   "did you forget parentheses around the comprehension target?");
            auto* node = begin<ListComp>(list->span);
            node->elt = list->elts[0];
            node->generators = comprehension_clauses(*node->elt);
            close("]", nullptr);
            return end(node);
        }
        if (!accept(",")) break;
    }
    close("]", list->elts.empty() ? nullptr : list->elts.back());
    return end(list);
}

void Parser::dict_item(Dict& dict, Expr* key) {
    if (key == nullptr && accept("**")) {
        add(dict.keys, nullptr);
        add(dict.values, bitwise_or());
        return;
    }
    add(dict.keys, key != nullptr ? key : expression());
    if (!accept(":"))
        throw_syntax_error({last_.end_line, last_.end_column - 1, last_.end_line, -1},
                           "':' expected after dictionary key");
    if (at("}") || at(",")) throw_syntax_error(last_, "expression expected after dictionary key and ':'");
    if (at("*")) fail("cannot use a starred expression in a dictionary value");
    add(dict.values, expression());
}

Expr* Parser::braced() {
    const Span start = advance().span;
    if (accept("}")) return end(begin<Dict>(start));
    Expr* first = at("**") ? nullptr : star_named_expression();
    if (first == nullptr || (at(":") && !first->is<Starred>())) {
        auto* dict = begin<Dict>(start);
        dict_item(*dict, first);
        if (at_comprehension()) {
            if (first == nullptr) throw_syntax_error(start, "dict unpacking cannot be used in dict comprehension");
            auto* node = begin<DictComp>(start);
            node->key = first;
            node->value = dict->values[0];
            node->generators = comprehension_clauses(*first);
            close("}", nullptr);
            return end(node);
        }
        while (accept(",") && !at("}")) dict_item(*dict, nullptr);
        close("}", dict->values.back());
        return end(dict);
    }
    if (at_comprehension()) {
        auto* node = begin<SetComp>(start);
        node->elt = first;
        node->generators = comprehension_clauses(*first);
        close("}", nullptr);
        return end(node);
    }
    auto* set = begin<Set>(start);
    add(set->elts, first);
    while (accept(",") && !at("}")) add(set->elts, star_named_expression());
    if (at_comprehension())
        throw_syntax_error(between(first->span, last_), "did you forget parentheses around the comprehension target?");
    close("}", set->elts.back());
    return end(set);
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

Sequence<Comprehension*> Parser::comprehension_clauses(const Expr& element) {
    if (element.is<Starred>()) throw_syntax_error(element.span, "iterable unpacking cannot be used in comprehension");
    Sequence<Comprehension*> clauses;
    while (at_comprehension()) {
        auto* clause = arena_.make<Comprehension>();
        clause->is_async = accept("async") ? 1 : 0;
        advance();
        clause->target = targets(Target::loop);
        expect("in");
        clause->iter = disjunction();
        while (accept("if")) add(clause->ifs, disjunction());
        add(clauses, clause);
    }
    return clauses;
}

void Parser::call_arguments(Expressions& positional, Sequence<Keyword*>& keywords, const Span& open,
                            bool takes_generator) {
    const Expr* last = nullptr;
    bool unpacked_keywords = false;
    for (bool more = true; more && !at(")"); more = accept(",")) {
        const Span start = peek().span;
        if (at("**") || (at(Kind::name) && peek(1).code == code_of("="))) {
            auto* keyword = begin<Keyword>();
            if (!at("**")) keyword->arg = name();
            unpacked_keywords = advance().code == code_of("**") || unpacked_keywords;
            last = keyword->value = expression();
            if (at_comprehension())
                throw_syntax_error(start, "invalid syntax. Maybe you meant '==' or ':=' instead of '='?");
            add(keywords, end(keyword));
            continue;
        }
        Expr* value = at("*") ? starred(&Parser::expression) : argument_expression();
        if (at("=")) {
            const bool is_singleton =
                value->is<ConstantExpr>() && value->as<ConstantExpr>().value.kind < Constant::Kind::Ellipsis;
            throw_syntax_error(between(start, peek().span),
                               is_singleton ? "cannot assign to " + describe(*value)
                                            : "expression cannot contain assignment, perhaps you meant \"==\"?");
        }
        if (takes_generator && at_comprehension()) {
            auto* generator = begin<GeneratorExp>(open);
            generator->elt = value;
            generator->generators = comprehension_clauses(*value);
            if (last != nullptr || at(","))
                throw_syntax_error(between(start, last_), "Generator expression must be parenthesized");
            generator->span = between(open, peek().span);
            value = generator;
        }
        if (value->is<Starred>() ? unpacked_keywords : !keywords.empty()) {
            if (value->is<Starred>())
                throw_syntax_error(start, "iterable argument unpacking follows keyword argument unpacking");
            fail(unpacked_keywords ? "positional argument follows keyword argument unpacking"
                                   : "positional argument follows keyword argument");
        }
        add(positional, value);
        last = value;
    }
    close(")", last);
}

}  // namespace skerry::syntax
