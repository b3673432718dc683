#include "eval/syntax/grammar.hpp"

namespace skerry::syntax {

// No other statement starts with a name and ends its line with a colon.
bool Parser::at_match_statement() {
    if (!at_word("match") || peek(1).code == code_of("=") || peek(1).code == code_of(".")) return false;
    std::size_t index = 1;
    while (peek(index).kind <= Kind::fixed) ++index;
    return index > 2 && peek(index - 1).code == code_of(":");
}

Stmt* Parser::match_statement() {
    auto* node = begin<Match>(advance().span);
    const Span start = peek().span;
    node->subject = tuple_from(star_named_expression(), start, &Parser::star_named_expression);
    if (node->subject->is<Starred>()) fail();
    expect(":");
    expect(Kind::newline);
    if (!accept(Kind::indent)) {
        throw Error{Error::Kind::Indentation,
                    "expected an indented block after 'match' statement on line " + std::to_string(node->span.line),
                    peek().span};
    }
    while (!accept(Kind::dedent)) {
        if (!at_word("case")) fail();
        const Span keyword = advance().span, first = peek().span;
        auto* clause = arena_.make<MatchCase>();
        clause->pattern = sequence_pattern(maybe_star_pattern(), first);
        if (accept("if")) clause->guard = named_expression();
        clause->body = block("'case' statement", keyword);
        add(node->cases, clause);
    }
    return end(node);
}

// The first pattern alone, unless a comma follows it.
Pattern* Parser::sequence_pattern(Pattern* first, const Span& start) {
    if (!at(",")) {
        if (first->is<MatchStar>()) fail();
        return first;
    }
    auto* node = begin<MatchSequence>(start);
    add(node->patterns, first);
    while (accept(",") && at_expression()) add(node->patterns, maybe_star_pattern());
    return end(node);
}

Pattern* Parser::maybe_star_pattern() {
    if (!at("*")) return pattern();
    auto* node = begin<MatchStar>(advance().span);
    if (const Identifier word = name(); word != "_") node->name = word;
    return end(node);
}

Pattern* Parser::pattern() {
    options_.stack.check();
    const Span start = peek().span;
    Pattern* result = closed_pattern();
    if (at("|")) {
        auto* node = begin<MatchOr>(start);
        add(node->patterns, result);
        while (accept("|")) add(node->patterns, closed_pattern());
        result = end(node);
    }
    if (!accept("as")) return result;
    if (at_word("_")) fail("cannot use '_' as a target");
    if (!at(Kind::name) && at_expression()) throw_syntax_error(expression()->span, "invalid pattern target");
    auto* node = begin<MatchAs>(start);
    node->pattern = result;
    node->name = name();
    return end(node);
}

Expr* Parser::literal_or_dotted_name() {
    const Span start = peek().span;
    if (at(Kind::name)) {
        Expr* value = atom();
        while (accept(".")) {
            auto* node = begin<Attribute>(start);
            node->value = value;
            node->attr = name();
            value = end(node);
        }
        return value;
    }
    if (at(Kind::string) || at("None") || at("True") || at("False")) return atom();
    const auto unsigned_number = [&] {
        if (!at(Kind::number)) fail();
        return number();
    };
    const auto is_imaginary = [](const Expr* part) {
        return part->as<ConstantExpr>().value.kind == Constant::Kind::Complex;
    };
    const bool negative = accept("-");
    Expr* const magnitude = unsigned_number();
    Expr* real = magnitude;
    if (negative) {
        auto* node = begin<UnaryOp>(start);
        node->op = UnaryOperator::USub;
        node->operand = magnitude;
        real = end(node);
    }
    if (!at("+") && !at("-")) return real;
    if (is_imaginary(magnitude)) throw_syntax_error(magnitude->span, "real number required in complex literal");
    auto* sum = begin<BinOp>(start);
    sum->left = real;
    sum->op = advance().text == "+" ? Operator::Add : Operator::Sub;
    sum->right = unsigned_number();
    if (!is_imaginary(sum->right)) throw_syntax_error(last_, "imaginary number required in complex literal");
    return end(sum);
}

Pattern* Parser::closed_pattern() {
    const Span start = peek().span;
    if (at("{")) return mapping_pattern();
    if (accept("[")) {
        auto* node = begin<MatchSequence>(start);
        for (bool more = true; more && !at("]"); more = accept(",")) add(node->patterns, maybe_star_pattern());
        expect("]");
        return end(node);
    }
    if (accept("(")) {
        if (accept(")")) return end(begin<MatchSequence>(start));
        Pattern* first = maybe_star_pattern();
        Pattern* inside = sequence_pattern(first, start);
        expect(")");
        return inside == first ? inside : end(inside);
    }
    Expr* value = literal_or_dotted_name();
    if (at("(") && (value->is<Name>() || value->is<Attribute>())) return class_pattern(value);
    if (const auto* word = value->as_if<Name>()) {
        auto* node = begin<MatchAs>(start);
        if (word->id != "_") node->name = word->id;
        return node;
    }
    if (const auto* constant = value->as_if<ConstantExpr>();
        constant != nullptr && constant->value.kind < Constant::Kind::Ellipsis) {
        auto* node = begin<MatchSingleton>(start);
        node->value = constant->value;
        return node;
    }
    auto* node = begin<MatchValue>(value->span);
    node->value = value;
    return node;
}

Pattern* Parser::mapping_pattern() {
    auto* node = begin<MatchMapping>(advance().span);
    for (bool more = true; more && !at("}") && !is_present(node->rest); more = accept(",")) {
        if (accept("**")) {
            if (at_word("_")) fail();
            node->rest = name();
            continue;
        }
        add(node->keys, literal_or_dotted_name());
        if (node->keys.back()->is<Name>()) fail();
        expect(":");
        add(node->patterns, pattern());
    }
    expect("}");
    return end(node);
}

Pattern* Parser::class_pattern(Expr* cls) {
    auto* node = begin<MatchClass>(cls->span);
    node->cls = cls;
    advance();
    for (bool more = true; more && !at(")"); more = accept(",")) {
        if (at(Kind::name) && peek(1).code == code_of("=")) {
            add(node->kwd_attrs, name());
            advance();
            add(node->kwd_patterns, pattern());
            continue;
        }
        add(node->patterns, pattern());
        if (!node->kwd_attrs.empty())
            throw_syntax_error(node->patterns.back()->span, "positional patterns follow keyword patterns");
    }
    expect(")");
    return end(node);
}

}  // namespace skerry::syntax
