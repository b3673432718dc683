// What may follow an atom: attributes, subscripts and calls.
#include "eval/syntax/grammar.hpp"

namespace skerry::syntax {

Expr* Parser::primary() {
    const Span start = peek().span;
    Expr* value = atom();
    while (true) {
        if (accept(".")) {
            value = attribute(start, value);
        } else if (accept("[")) {
            value = subscript(start, value);
        } else if (accept("(")) {
            const Span open = last_;
            auto* node = begin<Call>(start);
            node->func = value;
            call_arguments(node->args, node->keywords, open, true);
            value = end(node);
        } else {
            return value;
        }
    }
}

// After the dot.
Expr* Parser::attribute(const Span& start, Expr* owner) {
    auto* node = begin<Attribute>(start);
    node->value = owner;
    node->attr = name();
    return end(node);
}

// After the bracket.
Expr* Parser::subscript(const Span& start, Expr* container) {
    auto* node = begin<Subscript>(start);
    node->value = container;
    node->slice = one_or_tuple(&Parser::slice);
    // `x[*y]` makes a tuple even with no comma.
    if (node->slice->is<Starred>()) {
        auto* tuple = begin<Tuple>(node->slice->span);
        add(tuple->elts, node->slice);
        node->slice = tuple;
    }
    close("]", node->slice);
    return end(node);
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

// `name=value` or `**value`.
Keyword* Parser::keyword_argument() {
    auto* keyword = begin<Keyword>();
    if (!at("**")) keyword->arg = name();
    advance();
    keyword->value = expression();
    if (is_present(keyword->arg) && at_comprehension()) {
        throw_syntax_error(keyword->span, "invalid syntax. Maybe you meant '==' or ':=' instead of '='?");
    }
    return end(keyword);
}

Expr* Parser::positional_argument() {
    const Span start = peek().span;
    Expr* value = at("*") ? starred(&Parser::expression) : argument_expression();
    if (!at("=")) return value;
    const Span place = between(start, peek().span);
    if (is_singleton(*value)) throw_syntax_error(place, "cannot assign to " + describe(*value));
    throw_syntax_error(place, "expression cannot contain assignment, perhaps you meant \"==\"?");
}

// A generator that is the only argument shares the call's parentheses.
Expr* Parser::generator_argument(Expr* element, const Span& start, const Span& open, bool is_first) {
    auto* generator = comprehension<GeneratorExp>(open, element);
    if (!is_first || at(",")) fail_since(start, "Generator expression must be parenthesized");
    generator->span = between(open, peek().span);
    return generator;
}

// `*value` may follow `name=value`, but no other positional argument may follow a keyword.
void Parser::check_positional_order(const Expr& value, const Span& start, Sequence<Keyword*> keywords,
                                    bool after_unpacking) {
    if (value.is<Starred>()) {
        if (!after_unpacking) return;
        throw_syntax_error(start, "iterable argument unpacking follows keyword argument unpacking");
    }
    if (after_unpacking) fail("positional argument follows keyword argument unpacking");
    if (!keywords.empty()) fail("positional argument follows keyword argument");
}

// After the parenthesis, which is at `open`.
void Parser::call_arguments(Expressions& positional, Sequence<Keyword*>& keywords, const Span& open,
                            bool takes_generator) {
    const Expr* last = nullptr;
    bool after_unpacking = false;
    while (!at(")")) {
        if (at("**") || at_keyword_argument()) {
            if (at("**")) after_unpacking = true;
            add(keywords, keyword_argument());
            last = keywords.back()->value;
        } else {
            const Span start = peek().span;
            Expr* value = positional_argument();
            if (takes_generator && at_comprehension()) value = generator_argument(value, start, open, last == nullptr);
            check_positional_order(*value, start, keywords, after_unpacking);
            add(positional, value);
            last = value;
        }
        if (!accept(",")) break;
    }
    close(")", last);
}

}  // namespace skerry::syntax
