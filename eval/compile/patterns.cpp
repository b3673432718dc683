// The `match` statement. A case gathers what it captures in temporaries, and binds the names once it has matched.
#include <algorithm>
#include <cmath>

#include "eval/compile/unit.hpp"

namespace skerry::compile {

using namespace syntax;

namespace {

Identifier captured_by(const Pattern& node) {
    if (const auto* named = node.as_if<MatchAs>()) return named->name;
    if (const auto* star = node.as_if<MatchStar>()) return star->name;
    if (const auto* mapping = node.as_if<MatchMapping>()) return mapping->rest;
    return {};
}

// The patterns for the items, values or attributes of the subject.
std::vector<const Pattern*> parts_of(const Pattern& node) {
    std::vector<const Pattern*> parts;
    const auto add = [&](Patterns more) { parts.insert(parts.end(), more.begin(), more.end()); };
    if (node.is<MatchSequence>()) add(node.as<MatchSequence>().patterns);
    if (node.is<MatchMapping>()) add(node.as<MatchMapping>().patterns);
    if (node.is<MatchClass>()) {
        add(node.as<MatchClass>().patterns);
        add(node.as<MatchClass>().kwd_patterns);
    }
    return parts;
}

bool is_star(const Pattern* node) { return node->is<MatchStar>(); }

bool is_wildcard(const Pattern* node) {
    if (is_present(captured_by(*node))) return false;
    return is_star(node) || (node->is<MatchAs>() && node->as<MatchAs>().pattern == nullptr);
}

// True, 1 and 1.0 are one key.
Literal as_key(Literal value) {
    constexpr double integer_limit = 0x1p63;
    if (value.kind == Literal::Kind::boolean) return integer_literal(value.integer);
    const bool is_whole = value.kind == Literal::Kind::real && std::trunc(value.real) == value.real;
    if (is_whole && std::abs(value.real) < integer_limit) return integer_literal(static_cast<std::int64_t>(value.real));
    return value;
}

Literal count_literal(std::size_t count) { return integer_literal(static_cast<std::int64_t>(count)); }

}  // namespace

void Unit::add_capture(Names& names, std::string_view name) const {
    if (std::ranges::find(names, name) != names.end()) {
        fail("multiple assignments to name " + quote(name) + " in pattern");
    }
    names.push_back(name);
}

Unit::Names Unit::captures_of_alternatives(const MatchOr& node, bool may_be_irrefutable) {
    Names first;
    for (const Pattern* alternative : node.patterns) {
        Names own;
        gather_captures(*alternative, own, may_be_irrefutable && alternative == node.patterns.back());
        if (alternative == node.patterns[0]) first = own;
        if (!std::ranges::is_permutation(own, first)) fail("alternative patterns bind different names");
    }
    return first;
}

// Adds the names that the pattern binds, and checks that it leaves something for later patterns to match.
void Unit::gather_captures(const Pattern& node, Names& names, bool may_be_irrefutable) {
    program_.options.stack.check();
    const auto here = at(node.span);
    const Identifier captured = captured_by(node);
    const auto* named = node.as_if<MatchAs>();
    if (named != nullptr && named->pattern != nullptr) {
        gather_captures(*named->pattern, names, may_be_irrefutable);
    } else if (named != nullptr && !may_be_irrefutable) {
        const std::string culprit = is_present(captured) ? "name capture " + quote(captured) : "wildcard";
        fail(culprit + " makes remaining patterns unreachable");
    } else if (const auto* choice = node.as_if<MatchOr>()) {
        for (const std::string_view name : captures_of_alternatives(*choice, may_be_irrefutable)) {
            add_capture(names, name);
        }
    }
    for (const Pattern* part : parts_of(node)) gather_captures(*part, names, true);
    if (is_present(captured)) add_capture(names, captured);
}

// `values` holds a tuple with one for each part of the pattern, or None.
void Unit::match_parts(const Pattern& node, Register values, const Attempt& attempt) {
    emit_jump(Op::jump_none, attempt.mismatch, true, values);
    const Register item = temporary();
    const std::vector<const Pattern*> parts = parts_of(node);
    for (std::size_t index = 0; index < parts.size(); ++index) {
        emit(Op::get_item_constant, item, values, {}, constant(count_literal(index)));
        pattern(*parts[index], item, attempt);
    }
}

void Unit::value_pattern(const Expr& value, Register subject, const Attempt& attempt) {
    if (value.is<JoinedStr>()) fail("patterns may only match literals and attribute lookups");
    branch_on(Comparison::Eq, subject, value, false, attempt.mismatch);
}

void Unit::singleton_pattern(const Constant& value, Register subject, const Attempt& attempt) {
    const Operand singleton = fresh(literal_of(value));
    emit_jump(Op::jump_is, attempt.mismatch, false, subject, singleton);
}

void Unit::sequence_pattern(Patterns items, Register subject, const Attempt& attempt) {
    if (std::ranges::count_if(items, is_star) > 1) fail("multiple starred names in sequence pattern");
    const auto count = static_cast<int>(items.size());
    const auto star = static_cast<int>(std::ranges::find_if(items, is_star) - items.begin());
    const bool has_star = star < count;
    const int least_length = has_star ? count - 1 : count;
    const Register first = temporary(count + 1);
    intrinsic(Intrinsic::match_sequence, first,
              {Operand(subject), integer_literal(least_length), truth_literal(has_star)});
    emit_jump(Op::jump_if, attempt.mismatch, false, first);
    if (std::ranges::all_of(items, is_wildcard)) return;
    // Past `*_` the sequence may be huge, so its items are fetched by index.
    const bool by_index = has_star && is_wildcard(items[star]);
    if (!has_star) emit(Op::unpack, first, subject, count);
    if (has_star && !by_index) emit(Op::unpack_starred, first, subject, count, star);
    for (int index = 0; index < count; ++index) {
        if (is_wildcard(items[index])) continue;
        const Register item = first + index;
        if (by_index && index < star) {
            emit(Op::get_item_constant, item, subject, {}, constant(integer_literal(index)));
        } else if (by_index) {
            intrinsic(Intrinsic::item_from_end, item, {Operand(subject), integer_literal(count - index)});
        }
        pattern(*items[index], item, attempt);
    }
}

// Equal constants share an index in the table, which is how a key that is given twice is found.
void Unit::check_mapping_keys(Expressions keys) {
    std::vector<std::uint64_t> seen;
    for (const Expr* key : keys) {
        if (key->is<JoinedStr>()) fail("mapping pattern keys may only match literals and attribute lookups");
        const std::optional<Literal> known = fold(*key);
        if (!known) continue;
        const std::uint64_t index = constant(as_key(*known));
        if (std::ranges::find(seen, index) != seen.end()) {
            fail("mapping pattern checks duplicate key (" + unparse(*key, program_.options.stack) + ")");
        }
        seen.push_back(index);
    }
}

// Gives the register that holds what `**rest` captures, if the pattern has that.
Register Unit::mapping_pattern(const MatchMapping& node, Register subject, const Attempt& attempt) {
    check_mapping_keys(node.keys);
    const Register keys = temporary();
    const Register values = temporary();
    intrinsic(Intrinsic::match_mapping, keys, {Operand(subject), count_literal(node.keys.size())});
    emit_jump(Op::jump_if, attempt.mismatch, false, keys);
    sequence(node.keys, ExprKind::Tuple, keys);
    intrinsic(Intrinsic::match_keys, values, {Operand(subject), Operand(keys)});
    match_parts(node, values, attempt);
    if (is_present(node.rest)) intrinsic(Intrinsic::without_keys, values, {Operand(subject), Operand(keys)});
    return values;
}

void Unit::class_pattern(const MatchClass& node, Register subject, const Attempt& attempt) {
    Literal names{.kind = Literal::Kind::tuple};
    for (const Identifier& name : node.kwd_attrs) {
        check_assignable(name);
        const bool is_repeated = std::ranges::count(node.kwd_attrs, name) > 1;
        if (is_repeated) fail("attribute name repeated in class pattern: " + std::string(name));
        names.items.push_back(text_literal(name));
    }
    const Register values = temporary();
    intrinsic(Intrinsic::match_class, values, {Operand(subject), node.cls, count_literal(node.patterns.size()), names});
    match_parts(node, values, attempt);
}

void Unit::alternatives(Patterns choices, Register subject, const Attempt& attempt) {
    const Label matched = label();
    for (const Pattern* choice : choices) {
        const Label next = label();
        pattern(*choice, subject, {attempt.captures, next});
        emit_jump(Op::jump, matched);
        place(next);
    }
    emit_jump(Op::jump, attempt.mismatch);
    place(matched);
}

void Unit::pattern(const Pattern& node, Register subject, const Attempt& attempt) {
    const auto here = at(node.span);
    const auto temporaries = scratch();
    Register captured = subject;
    if (const auto* value = node.as_if<MatchValue>()) {
        value_pattern(*value->value, subject, attempt);
    } else if (const auto* singleton = node.as_if<MatchSingleton>()) {
        singleton_pattern(singleton->value, subject, attempt);
    } else if (const auto* items = node.as_if<MatchSequence>()) {
        sequence_pattern(items->patterns, subject, attempt);
    } else if (const auto* mapping = node.as_if<MatchMapping>()) {
        captured = mapping_pattern(*mapping, subject, attempt);
    } else if (const auto* instance = node.as_if<MatchClass>()) {
        class_pattern(*instance, subject, attempt);
    } else if (const auto* choice = node.as_if<MatchOr>()) {
        alternatives(choice->patterns, subject, attempt);
    } else if (node.is<MatchAs>() && node.as<MatchAs>().pattern != nullptr) {
        pattern(*node.as<MatchAs>().pattern, subject, attempt);
    }
    for (const auto& [name, holder] : attempt.captures) {
        if (name == captured_by(node)) load(Operand(captured), holder);
    }
}

// A pattern may fail at any depth, so it clears nothing itself. All the temporaries that it used are cleared together
// afterwards: with the subject if it matched, and without if the next case is to be tried.
void Unit::match_case(const MatchCase& clause, Register subject, bool is_last, Label done) {
    const auto temporaries = scratch();
    span_ = clause.pattern->span;
    Names names;
    gather_captures(*clause.pattern, names, clause.guard != nullptr || is_last);
    highest_top_ = top_;
    std::vector<std::pair<std::string_view, Register>> captures;
    for (const std::string_view name : names) captures.emplace_back(name, temporary());
    const Label mismatch = label();
    pattern(*clause.pattern, subject, {captures, mismatch});
    for (const auto& [name, holder] : captures) store_name(name, Operand::spent(holder));
    if (clause.guard != nullptr) branch(*clause.guard, false, mismatch);
    const int used = highest_top_ - subject;
    emit_clear(subject, used);
    statements(clause.body);
    emit_silent_jump(done);
    place(mismatch);
    span_ = clause.pattern->span;
    if (used > 1) emit_clear(subject + 1, used - 1);
}

void Unit::match_statement(const Match& node) {
    const Register subject = fresh(node.subject).reg;
    const Label done = label();
    for (const MatchCase* clause : node.cases) match_case(*clause, subject, clause == node.cases.back(), done);
    emit_clear(subject);
    place(done);
}

}  // namespace skerry::compile
