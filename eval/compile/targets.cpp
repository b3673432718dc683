// The targets of assignment and `del`.
#include "eval/compile/unit.hpp"

namespace skerry::compile {

using namespace syntax;

namespace {

// As in CPython.
constexpr std::size_t most_targets_before_star = 255;

// Whether it is like `a, b = b, a`, which needs no tuple.
bool is_pairwise(const Expr& target, const Expr& value) {
    if (!target.is<Tuple>() || !value.is<Tuple>()) return false;
    const Expressions targets = target.as<Tuple>().elts;
    const Expressions values = value.as<Tuple>().elts;
    return targets.size() == values.size() && !has_starred(targets) && !has_starred(values);
}

}  // namespace

void Unit::assign(const Expr& target, Operand value) {
    program_.options.stack.check();
    const auto here = at(target.span);
    const auto temporaries = scratch();
    switch (target.kind) {
        case ExprKind::Name: store_name(target.as<syntax::Name>().id, value); break;
        case ExprKind::Attribute: {
            const Operand owner = operand(*target.as<Attribute>().value);
            emit_attribute(Op::set_attribute, owner, value, target.as<Attribute>());
            break;
        }
        case ExprKind::Subscript: assign_item(target.as<Subscript>(), value); break;
        case ExprKind::Tuple: unpack(target.as<Tuple>().elts, value); break;
        case ExprKind::List: unpack(target.as<List>().elts, value); break;
        default: fail("starred assignment target must be in a list or tuple");
    }
}

void Unit::assign_item(const Subscript& target, Operand value) {
    const Operand container = operand(*target.value);
    if (const auto* slice = target.slice->as_if<Slice>()) {
        const Register bounds = slice_bounds(*slice);
        emit(Op::set_slice, container, value, bounds);
        return;
    }
    const Operand key = operand(*target.slice);
    emit(Op::set_item, container, key, value);
}

void Unit::assign_from(const Expr& target, const Expr& value) {
    const auto temporaries = scratch();
    if (const std::optional<Register> variable = local_register(target)) {
        expression(value, *variable);
        pass_through(target.span);
        note_assigned(*variable);
        return;
    }
    if (!is_pairwise(target, value)) {
        assign(target, operand(value));
        return;
    }
    Register held = next_temporary();
    for (const Expr* item : value.as<Tuple>().elts) fresh(item);
    for (const Expr* item : target.as<Tuple>().elts) {
        assign(*item, Operand::spent(held));
        ++held;
    }
}

// The first register, if the targets are variables that lie in order, as those of `for a, b in ...` usually do.
std::optional<Register> Unit::consecutive_variables(Expressions targets) {
    if (targets.empty()) return std::nullopt;
    const std::optional<Register> first = local_register(*targets[0]);
    if (!first) return std::nullopt;
    for (std::size_t index = 1; index < targets.size(); ++index) {
        if (local_register(*targets[index]) != *first + index) return std::nullopt;
    }
    return first;
}

std::optional<std::size_t> Unit::find_star(Expressions targets) const {
    std::optional<std::size_t> star;
    for (std::size_t index = 0; index < targets.size(); ++index) {
        if (!targets[index]->is<Starred>()) continue;
        if (star) fail("multiple starred expressions in assignment");
        star = index;
    }
    if (star > most_targets_before_star) fail("too many expressions in star-unpacking assignment");
    return star;
}

void Unit::unpack(Expressions targets, Operand value) {
    const auto count = static_cast<int>(targets.size());
    if (const std::optional<Register> first = consecutive_variables(targets)) {
        emit(Op::unpack, *first, value, count);
        for (int index = 0; index < count; ++index) note_assigned(*first + index);
        return;
    }
    const std::optional<std::size_t> star = find_star(targets);
    const Register first = temporary(targets.empty() ? 1 : targets.size());
    emit(star ? Op::unpack_starred : Op::unpack, first, value, count, star.value_or(0));
    for (std::size_t index = 0; index < targets.size(); ++index) {
        const Expr& target = index == star ? *targets[index]->as<Starred>().value : *targets[index];
        assign(target, Operand::spent(first + index));
    }
}

void Unit::delete_target(const Expr& target) {
    program_.options.stack.check();
    const auto here = at(target.span);
    if (const auto* name = target.as_if<syntax::Name>()) {
        delete_name(name->id);
        return;
    }
    if (const auto* node = target.as_if<Attribute>()) {
        run_intrinsic(Intrinsic::delete_attribute, {node->value, text_literal(mangled(node->attr))});
        return;
    }
    if (const auto* node = target.as_if<Subscript>()) {
        run_intrinsic(Intrinsic::delete_item, {node->value, node->slice});
        return;
    }
    if (!target.is<Tuple>() && !target.is<List>()) fail("cannot delete this expression");
    const Expressions items = target.is<Tuple>() ? target.as<Tuple>().elts : target.as<List>().elts;
    for (const Expr* item : items) delete_target(*item);
}

}  // namespace skerry::compile
