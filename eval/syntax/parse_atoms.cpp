// Names, constants, and all that is in brackets of its own: displays and comprehensions.
#include "eval/syntax/grammar.hpp"

namespace skerry::syntax {

namespace {

constexpr const char* unbracketed_target = "did you forget parentheses around the comprehension target?";

}  // namespace

Expr* Parser::atom() {
    if (at(Kind::name)) {
        auto* node = begin<Name>();
        node->id = name();
        return node;
    }
    if (at(Kind::number)) return number();
    if (at(Kind::string)) return strings();
    switch (peek().code) {
        case code_of("("): return parenthesized();
        case code_of("["): return bracketed();
        case code_of("{"): return braced();
        case code_of("None"): return keyword_constant(Constant::Kind::None);
        case code_of("True"): return keyword_constant(Constant::Kind::True);
        case code_of("False"): return keyword_constant(Constant::Kind::False);
        case code_of("..."): return keyword_constant(Constant::Kind::Ellipsis);
        default: fail();
    }
}

Expr* Parser::keyword_constant(Constant::Kind kind) {
    auto* node = begin<ConstantExpr>(advance().span);
    node->value.kind = kind;
    return node;
}

// Expects the bracket. If another expression follows `last` instead, a comma is probably missing; but a name before a
// string is more likely a prefix that Python does not have.
void Parser::close(Spelling bracket, const Expr* last) {
    if (accept(bracket)) return;
    if (last == nullptr || !at_expression() || (last->is<Name>() && at(Kind::string))) fail();
    const auto* tuple = last->as_if<Tuple>();
    if (tuple != nullptr && !tuple->elts.empty()) last = tuple->elts.back();
    expression();
    fail_since(last->span, "invalid syntax. Perhaps you forgot a comma?");
}

Expr* Parser::closed_by(Spelling bracket, Expr* comprehension) {
    expect(bracket);
    return end(comprehension);
}

Expr* Parser::parenthesized() {
    const Span start = advance().span;
    if (accept(")")) return end(begin<Tuple>(start));
    if (at("**")) fail("cannot use double starred expression here");
    if (at("yield")) {
        Expr* value = yield_expression();
        close(")", value);
        return value;
    }
    Expr* first = star_named_expression();
    if (at_comprehension()) return closed_by(")", comprehension<GeneratorExp>(start, first));
    Expr* value = tuple_from(first, start, &Parser::star_named_expression);
    close(")", value);
    if (value->is<Starred>()) throw_syntax_error(value->span, "cannot use starred expression here");
    // The parentheses belong to a tuple, but not to an expression that they only group.
    return value == first ? value : end(value);
}

Expr* Parser::bracketed() {
    auto* list = begin<List>(advance().span);
    while (!at("]")) {
        add(list->elts, star_named_expression());
        if (at_comprehension()) {
            if (list->elts.size() > 1) fail_since(list->elts[0]->span, unbracketed_target);
            return closed_by("]", comprehension<ListComp>(list->span, list->elts[0]));
        }
        if (!accept(",")) break;
    }
    close("]", list->elts.empty() ? nullptr : list->elts.back());
    return end(list);
}

// `key` is null unless it has been read already.
void Parser::dict_item(Dict& dict, Expr* key) {
    if (key == nullptr && accept("**")) {
        add(dict.keys, nullptr);
        add(dict.values, bitwise_or());
        return;
    }
    if (key == nullptr) key = expression();
    add(dict.keys, key);
    if (!accept(":")) {
        const Span end_of_key = {last_.end_line, last_.end_column - 1, last_.end_line, Span::unknown};
        throw_syntax_error(end_of_key, "':' expected after dictionary key");
    }
    if (at("}") || at(",")) throw_syntax_error(last_, "expression expected after dictionary key and ':'");
    if (at("*")) fail("cannot use a starred expression in a dictionary value");
    add(dict.values, expression());
}

// Or a dict comprehension. `first_key` is null if it starts with `**`.
Expr* Parser::dict_display(const Span& start, Expr* first_key) {
    auto* dict = begin<Dict>(start);
    dict_item(*dict, first_key);
    if (at_comprehension()) {
        if (first_key == nullptr) throw_syntax_error(start, "dict unpacking cannot be used in dict comprehension");
        auto* node = begin<DictComp>(start);
        node->key = first_key;
        node->value = dict->values[0];
        node->generators = comprehension_clauses(*first_key);
        return closed_by("}", node);
    }
    while (accept(",") && !at("}")) dict_item(*dict, nullptr);
    close("}", dict->values.back());
    return end(dict);
}

Expr* Parser::braced() {
    const Span start = advance().span;
    if (accept("}")) return end(begin<Dict>(start));
    if (at("**")) return dict_display(start, nullptr);
    Expr* first = star_named_expression();
    if (at(":") && !first->is<Starred>()) return dict_display(start, first);
    if (at_comprehension()) return closed_by("}", comprehension<SetComp>(start, first));
    auto* set = begin<Set>(start);
    add(set->elts, first);
    while (accept(",") && !at("}")) add(set->elts, star_named_expression());
    if (at_comprehension()) fail_since(first->span, unbracketed_target);
    close("}", set->elts.back());
    return end(set);
}

Sequence<Comprehension*> Parser::comprehension_clauses(const Expr& element) {
    if (element.is<Starred>()) throw_syntax_error(element.span, "iterable unpacking cannot be used in comprehension");
    Sequence<Comprehension*> clauses;
    while (at_comprehension()) {
        auto* clause = arena_.make<Comprehension>();
        clause->is_async = accept("async") ? 1 : 0;
        if (clause->is_async != 0) require(feature::async_comprehension);
        advance();
        clause->target = targets(Target::loop);
        expect("in");
        clause->iter = disjunction();
        while (accept("if")) add(clause->ifs, disjunction());
        add(clauses, clause);
    }
    return clauses;
}

}  // namespace skerry::syntax
