// The `match` statement. `match` and `case` are keywords only here.
#include "eval/syntax/grammar.hpp"

namespace skerry::syntax {
namespace {

bool is_imaginary(const Expr& number) { return number.as<ConstantExpr>().value.kind == Constant::Kind::Complex; }

// The wildcard `_` captures nothing.
Identifier as_capture(Identifier name) { return name == "_" ? Identifier() : name; }

}  // namespace

// No other statement starts with a name and ends its line with a colon.
bool Parser::at_match_statement() {
    if (!at_word("match") || peek(1).is("=") || peek(1).is(".")) return false;
    std::size_t last = 0;
    while (!peek(last + 1).is_layout()) ++last;
    const bool has_subject = last > 1;
    return has_subject && peek(last).is(":");
}

Stmt* Parser::match_statement() {
    auto* node = begin<Match>(advance().span);
    require(feature::match);
    node->subject = one_or_tuple(&Parser::star_named_expression);
    if (node->subject->is<Starred>()) fail();
    expect(":");
    expect(Kind::newline);
    expect_indent("'match' statement", node->span);
    while (!accept(Kind::dedent)) add(node->cases, match_case());
    return end(node);
}

MatchCase* Parser::match_case() {
    if (!at_word("case")) fail();
    const Span keyword = advance().span;
    const Span start = peek().span;
    auto* clause = arena_.make<MatchCase>();
    clause->pattern = sequence_pattern(maybe_star_pattern(), start);
    if (accept("if")) clause->guard = named_expression();
    clause->body = block("'case' statement", keyword);
    return clause;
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
    node->name = as_capture(name());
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

Expr* Parser::unsigned_number() {
    if (!at(Kind::number)) fail();
    return number();
}

// A number, or a complex one written as a sum or a difference.
Expr* Parser::signed_number() {
    const Span start = peek().span;
    const bool is_negative = at("-");
    Expr* real = is_negative ? prefixed(UnaryOperator::USub, &Parser::unsigned_number) : unsigned_number();
    if (!at("+") && !at("-")) return real;
    const Expr& magnitude = is_negative ? *real->as<UnaryOp>().operand : *real;
    if (is_imaginary(magnitude)) throw_syntax_error(magnitude.span, "real number required in complex literal");
    auto* sum = begin<BinOp>(start);
    sum->left = real;
    sum->op = at("+") ? Operator::Add : Operator::Sub;
    advance();
    sum->right = unsigned_number();
    if (!is_imaginary(*sum->right)) throw_syntax_error(last_, "imaginary number required in complex literal");
    return end(sum);
}

Expr* Parser::literal_or_dotted_name() {
    if (at(Kind::string) || at("None") || at("True") || at("False")) return atom();
    if (!at(Kind::name)) return signed_number();
    const Span start = peek().span;
    Expr* value = atom();
    while (accept(".")) value = attribute(start, value);
    return value;
}

Pattern* Parser::bracketed_pattern() {
    auto* node = begin<MatchSequence>(advance().span);
    while (!at("]")) {
        add(node->patterns, maybe_star_pattern());
        if (!accept(",")) break;
    }
    expect("]");
    return end(node);
}

Pattern* Parser::parenthesized_pattern() {
    const Span start = advance().span;
    if (accept(")")) return end(begin<MatchSequence>(start));
    Pattern* first = maybe_star_pattern();
    Pattern* inside = sequence_pattern(first, start);
    expect(")");
    return inside == first ? inside : end(inside);
}

Pattern* Parser::closed_pattern() {
    if (at("{")) return mapping_pattern();
    if (at("[")) return bracketed_pattern();
    if (at("(")) return parenthesized_pattern();
    Expr* value = literal_or_dotted_name();
    if (at("(") && (value->is<Name>() || value->is<Attribute>())) return class_pattern(value);
    if (const auto* word = value->as_if<Name>()) {
        auto* node = begin<MatchAs>(value->span);
        node->name = as_capture(word->id);
        return node;
    }
    if (is_singleton(*value)) {
        auto* node = begin<MatchSingleton>(value->span);
        node->value = value->as<ConstantExpr>().value;
        return node;
    }
    auto* node = begin<MatchValue>(value->span);
    node->value = value;
    return node;
}

Pattern* Parser::mapping_pattern() {
    auto* node = begin<MatchMapping>(advance().span);
    while (!at("}") && !is_present(node->rest)) {
        if (accept("**")) {
            if (at_word("_")) fail();
            node->rest = name();
        } else {
            Expr* key = literal_or_dotted_name();
            if (key->is<Name>()) fail();
            add(node->keys, key);
            expect(":");
            add(node->patterns, pattern());
        }
        if (!accept(",")) break;
    }
    expect("}");
    return end(node);
}

Pattern* Parser::class_pattern(Expr* cls) {
    auto* node = begin<MatchClass>(cls->span);
    node->cls = cls;
    advance();
    while (!at(")")) {
        if (at_keyword_argument()) {
            add(node->kwd_attrs, name());
            advance();
            add(node->kwd_patterns, pattern());
        } else {
            Pattern* part = pattern();
            if (!node->kwd_attrs.empty()) throw_syntax_error(part->span, "positional patterns follow keyword patterns");
            add(node->patterns, part);
        }
        if (!accept(",")) break;
    }
    expect(")");
    return end(node);
}

}  // namespace skerry::syntax
