// The `match` statement. A case gathers what it captures in temporaries, and binds the names once it has matched.
#include <algorithm>
#include <cmath>

#include "eval/compile/unit.hpp"

namespace skerry::compile {

using namespace syntax;

namespace {

Identifier captured_by(const Pattern& node) {
    return node.is<MatchAs>()        ? node.as<MatchAs>().name
           : node.is<MatchStar>()    ? node.as<MatchStar>().name
           : node.is<MatchMapping>() ? node.as<MatchMapping>().rest
                                     : Identifier();
}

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

bool is_wildcard(const Pattern* node) {
    return !is_present(captured_by(*node)) &&
           (node->is<MatchStar>() || (node->is<MatchAs>() && node->as<MatchAs>().pattern == nullptr));
}

}  // namespace

void Unit::gather_captures(const Pattern& node, std::vector<std::string_view>& names, bool may_be_irrefutable) {
    program_.options.stack.check();
    const auto here = at(node.span);
    const auto add = [&](std::string_view name) {
        if (std::find(names.begin(), names.end(), name) != names.end())
            fail("multiple assignments to name '" + std::string(name) + "' in pattern");
        names.push_back(name);
    };
    if (const auto* named = node.as_if<MatchAs>()) {
        if (named->pattern != nullptr) gather_captures(*named->pattern, names, may_be_irrefutable);
        if (named->pattern == nullptr && !may_be_irrefutable) {
            fail((is_present(named->name) ? "name capture '" + std::string(named->name) + "'" : "wildcard") +
                 " makes remaining patterns unreachable");
        }
    } else if (const auto* choice = node.as_if<MatchOr>()) {
        std::vector<std::string_view> first;
        for (const Pattern* alternative : choice->patterns) {
            std::vector<std::string_view> own;
            gather_captures(*alternative, own, may_be_irrefutable && alternative == choice->patterns.back());
            if (alternative == choice->patterns[0]) first = own;
            if (!std::is_permutation(own.begin(), own.end(), first.begin(), first.end()))
                fail("alternative patterns bind different names");
        }
        for (const std::string_view name : first) add(name);
    }
    for (const Pattern* part : parts_of(node)) gather_captures(*part, names, true);
    if (is_present(captured_by(node))) add(captured_by(node));
}

// `values` holds a tuple with one for each pattern, or None.
void Unit::match_values(Register values, const std::vector<const Pattern*>& items, const Captures& captures,
                        Label mismatch) {
    emit_jump(Op::jump_none, mismatch, true, values);
    const Register item = temporary();
    for (std::size_t index = 0; index < items.size(); ++index) {
        emit(Op::get_item_constant, item, values, {}, constant(integer_literal(static_cast<std::int64_t>(index))));
        pattern(*items[index], item, captures, mismatch);
    }
}

void Unit::sequence_pattern(Patterns items, Register subject, const Captures& captures, Label mismatch) {
    const auto count = static_cast<int>(items.size());
    int star = -1;
    for (int index = 0; index < count; ++index) {
        if (items[index]->is<MatchStar>() && std::exchange(star, index) >= 0)
            fail("multiple starred names in sequence pattern");
    }
    const Register first = temporary(count + 1);
    intrinsic(Intrinsic::match_sequence, first,
              {Operand(subject), integer_literal(star >= 0 ? count - 1 : count), truth_literal(star >= 0)});
    emit_jump(Op::jump_if, mismatch, false, first);
    // Past `*_` the sequence may be huge, so its items are fetched by index.
    const bool by_index =
        (star >= 0 && is_wildcard(items[star])) || std::all_of(items.begin(), items.end(), is_wildcard);
    if (!by_index) emit(star >= 0 ? Op::unpack_starred : Op::unpack, first, subject, count, std::max(star, 0));
    for (int index = 0; index < count; ++index) {
        if (is_wildcard(items[index])) continue;
        if (by_index && index < star)
            emit(Op::get_item_constant, first + index, subject, {}, constant(integer_literal(index)));
        if (by_index && index > star)
            intrinsic(Intrinsic::item_from_end, first + index, {Operand(subject), integer_literal(count - index)});
        pattern(*items[index], first + index, captures, mismatch);
    }
}

void Unit::pattern(const Pattern& node, Register subject, const Captures& captures, Label mismatch) {
    const auto here = at(node.span);
    const auto temporaries = scratch();
    Register captured = subject;
    if (const auto* value = node.as_if<MatchValue>()) {
        if (value->value->is<JoinedStr>()) fail("patterns may only match literals and attribute lookups");
        branch_on(Comparison::Eq, subject, *value->value, false, mismatch);
    } else if (const auto* singleton = node.as_if<MatchSingleton>()) {
        emit_jump(Op::jump_is, mismatch, false, subject, fresh(literal_of(singleton->value)));
    } else if (const auto* items = node.as_if<MatchSequence>()) {
        sequence_pattern(items->patterns, subject, captures, mismatch);
    } else if (const auto* mapping = node.as_if<MatchMapping>()) {
        std::vector<std::uint64_t> literal_keys;
        for (const Expr* key : mapping->keys) {
            if (key->is<JoinedStr>()) fail("mapping pattern keys may only match literals and attribute lookups");
            std::optional<Literal> known = fold(*key);
            if (!known) continue;
            if (known->kind == Literal::Kind::boolean) known = integer_literal(known->integer);
            if (known->kind == Literal::Kind::real && std::abs(known->real) < 0x1p63 &&
                std::trunc(known->real) == known->real)
                known = integer_literal(static_cast<std::int64_t>(known->real));
            if (std::find(literal_keys.begin(), literal_keys.end(), constant(*known)) != literal_keys.end())
                fail("mapping pattern checks duplicate key (" + unparse(*key, program_.options.stack) + ")");
            literal_keys.push_back(constant(*known));
        }
        const Register keys = temporary();
        captured = temporary();
        intrinsic(Intrinsic::match_mapping, keys,
                  {Operand(subject), integer_literal(static_cast<std::int64_t>(mapping->keys.size()))});
        emit_jump(Op::jump_if, mismatch, false, keys);
        sequence(mapping->keys, ExprKind::Tuple, keys);
        intrinsic(Intrinsic::match_keys, captured, {Operand(subject), Operand(keys)});
        match_values(captured, parts_of(node), captures, mismatch);
        if (is_present(mapping->rest)) intrinsic(Intrinsic::without_keys, captured, {Operand(subject), Operand(keys)});
    } else if (const auto* instance = node.as_if<MatchClass>()) {
        Literal names{.kind = Literal::Kind::tuple};
        for (const Identifier& name : instance->kwd_attrs) {
            check_assignable(name);
            if (std::count(instance->kwd_attrs.begin(), instance->kwd_attrs.end(), name) > 1)
                fail("attribute name repeated in class pattern: " + std::string(name));
            names.items.push_back(text_literal(name));
        }
        const Register values = temporary();
        intrinsic(Intrinsic::match_class, values,
                  {Operand(subject), instance->cls,
                   integer_literal(static_cast<std::int64_t>(instance->patterns.size())), names});
        match_values(values, parts_of(node), captures, mismatch);
    } else if (const auto* choice = node.as_if<MatchOr>()) {
        const Label matched = label();
        for (const Pattern* alternative : choice->patterns) {
            const Label next = label();
            pattern(*alternative, subject, captures, next);
            emit_jump(Op::jump, matched);
            place(next);
        }
        emit_jump(Op::jump, mismatch);
        place(matched);
    } else if (node.is<MatchAs>() && node.as<MatchAs>().pattern != nullptr) {
        pattern(*node.as<MatchAs>().pattern, subject, captures, mismatch);
    }
    for (const auto& [name, holder] : captures) {
        if (name == captured_by(node)) load(Operand(captured), holder);
    }
}

void Unit::match_statement(const Match& node) {
    const Register subject = fresh(node.subject).reg;
    const Label done = label();
    for (const MatchCase* clause : node.cases) {
        const auto temporaries = scratch();
        span_ = clause->pattern->span;
        std::vector<std::string_view> names;
        gather_captures(*clause->pattern, names, clause->guard != nullptr || clause == node.cases.back());
        highest_top_ = top_;
        Captures captures;
        for (const std::string_view name : names) captures.emplace_back(name, temporary());
        const Label mismatch = label();
        pattern(*clause->pattern, subject, captures, mismatch);
        for (const auto& [name, holder] : captures) store_name(name, Operand::spent(holder));
        if (clause->guard != nullptr) branch(*clause->guard, false, mismatch);
        const int used = highest_top_ - subject;
        emit(Op::clear, subject, {}, used);
        statements(clause->body);
        emit_silent_jump(done);
        place(mismatch);
        span_ = clause->pattern->span;
        if (used > 1) emit(Op::clear, subject + 1, {}, used - 1);
    }
    emit(Op::clear, subject, {}, 1);
    place(done);
}

}  // namespace skerry::compile
