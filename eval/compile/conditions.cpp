// Comparisons, `and`, `or`, `not` and conditional expressions. Where only the truth is wanted, they become jumps, and
// no bool is made.
#include "eval/compile/unit.hpp"

namespace skerry::compile {

using namespace syntax;

namespace {

struct RichOps {
    RichComparison comparison;
    Op jump;
    Op jump_small;
};

// Nothing for `is` and `in`, and their negations.
std::optional<RichOps> rich_ops_for(Comparison op) {
    using enum RichComparison;
    switch (op) {
        case Comparison::Eq: return RichOps{equal, Op::jump_equal, Op::jump_equal_small};
        case Comparison::NotEq: return RichOps{not_equal, Op::jump_not_equal, Op::jump_not_equal_small};
        case Comparison::Lt: return RichOps{less, Op::jump_less, Op::jump_less_small};
        case Comparison::LtE: return RichOps{less_equal, Op::jump_less_equal, Op::jump_less_equal_small};
        case Comparison::Gt: return RichOps{greater, Op::jump_greater, Op::jump_greater_small};
        case Comparison::GtE: return RichOps{greater_equal, Op::jump_greater_equal, Op::jump_greater_equal_small};
        default: return std::nullopt;
    }
}

bool is_identity(Comparison op) { return op == Comparison::Is || op == Comparison::IsNot; }
bool is_membership(Comparison op) { return op == Comparison::In || op == Comparison::NotIn; }
bool is_negated(Comparison op) { return op == Comparison::IsNot || op == Comparison::NotIn; }

// A list or set that is only searched can be a constant, since nothing can change it.
std::optional<Literal> fold_comparand(Comparison op, const Expr& right) {
    if (is_membership(op) && right.is<List>()) return fold_items(right.as<List>().elts, Literal::Kind::tuple);
    if (is_membership(op) && right.is<Set>()) return fold_items(right.as<Set>().elts, Literal::Kind::frozen_set);
    return fold(right);
}

bool fits_in_branch(const Literal& value) {
    return value.kind == Literal::Kind::integer && std::in_range<std::int32_t>(value.integer);
}

// Whether it is a literal that is not the only object with its value.
bool has_no_identity(const Expr& side) {
    const std::optional<Literal> known = fold(side);
    if (!known) return false;
    return known->kind != Literal::Kind::none && known->kind != Literal::Kind::ellipsis &&
           known->kind != Literal::Kind::boolean;
}

}  // namespace

void Unit::conditional(const IfExp& node, Register destination) {
    const Label otherwise = label();
    const Label done = label();
    branch(*node.test, false, otherwise);
    expression(*node.body, destination);
    emit_jump(Op::jump, done);
    place(otherwise);
    expression(*node.orelse, destination);
    place(done);
}

void Unit::short_circuit(const BoolOp& node, Register destination) {
    const bool decisive = node.op == BooleanOperator::Or;
    const Label done = label();
    for (const Expr* value : node.values) {
        expression(*value, destination);
        if (value != node.values.back()) emit_jump(Op::jump_if, done, decisive, destination);
    }
    place(done);
}

// Makes a bool of a test that jumps if it fails.
void Unit::truth_value(Register destination, const std::function<void(Label)>& test) {
    const Label if_false = label();
    const Label done = label();
    test(if_false);
    load(truth_literal(true), destination);
    emit_jump(Op::jump, done);
    place(if_false);
    load(truth_literal(false), destination);
    place(done);
}

// Jumps to `target` if the condition's truth is `if_true`, and otherwise goes on.
void Unit::branch(const Expr& condition, bool if_true, Label target) {
    program_.options.stack.check();
    const auto here = at(condition.span);
    const auto temporaries = scratch();
    const auto* unary = condition.as_if<UnaryOp>();
    if (unary != nullptr && unary->op == UnaryOperator::Not) {
        branch(*unary->operand, !if_true, target);
        return;
    }
    if (const auto* chain = condition.as_if<Compare>()) {
        branch_on_chain(*chain, if_true, target);
        return;
    }
    if (const auto* all = condition.as_if<BoolOp>()) {
        branch_on_each(*all, if_true, target);
        return;
    }
    branch_on_truth(condition, if_true, target);
}

// A true operand decides an `or`, and a false one an `and`. If none does so, the last gives the answer.
void Unit::branch_on_each(const BoolOp& node, bool if_true, Label target) {
    const bool decisive = node.op == BooleanOperator::Or;
    const Label skip = label();
    const Label once_decided = decisive == if_true ? target : skip;
    for (const Expr* value : node.values) {
        if (value == node.values.back()) {
            branch(*value, if_true, target);
        } else {
            branch(*value, decisive, once_decided);
        }
    }
    place(skip);
}

void Unit::branch_on_truth(const Expr& condition, bool if_true, Label target) {
    const std::optional<Literal> known = fold(condition);
    if (known && (known->kind == Literal::Kind::boolean || known->kind == Literal::Kind::integer)) {
        const bool truth = known->integer != 0;
        if (truth == if_true) emit_jump(Op::jump, target);
        return;
    }
    const Operand value = operand(condition);
    emit_jump(Op::jump_if, target, if_true, value);
}

void Unit::branch_on(Comparison op, Operand left, Operand right, bool if_true, Label target) {
    if (const std::optional<RichOps> rich = rich_ops_for(op)) {
        emit_jump(rich->jump, target, if_true, left, right);
        return;
    }
    const Op test = is_identity(op) ? Op::jump_is : Op::jump_in;
    emit_jump(test, target, if_true != is_negated(op), left, right);
}

void Unit::branch_on(Comparison op, Operand left, const Expr& right, bool if_true, Label target) {
    const std::optional<Literal> known = fold_comparand(op, right);
    if (!known) {
        branch_on(op, left, operand(right), if_true, target);
        return;
    }
    pass_through(right.span);
    if (is_identity(op) && known->kind == Literal::Kind::none) {
        emit_jump(Op::jump_none, target, if_true != is_negated(op), left);
        return;
    }
    const std::optional<RichOps> rich = rich_ops_for(op);
    if (!rich || !fits_in_branch(*known)) {
        branch_on(op, left, fresh(*known), if_true, target);
        return;
    }
    Instruction& test = emit_jump(rich->jump_small, target, if_true, left);
    test.branch.number = static_cast<std::int32_t>(known->integer);
}

void Unit::warn_of_identity_with_literals(const Compare& chain) const {
    for (std::size_t index = 0; index < chain.ops.size(); ++index) {
        const Comparison op = chain.ops[index];
        if (!is_identity(op)) continue;
        const Expr& left = index == 0 ? *chain.left : *chain.comparators[index - 1];
        if (!has_no_identity(left) && !has_no_identity(*chain.comparators[index])) continue;
        warn(is_negated(op) ? R"("is not" with a literal. Did you mean "!="?)"
                            : R"("is" with a literal. Did you mean "=="?)");
    }
}

// In `a < b < c`, the first link only borrows b, and the second consumes it. So a link that fails leaves its right
// operand behind, and goes by a path that clears it.
void Unit::branch_on_chain(const Compare& chain, bool if_true, Label target) {
    warn_of_identity_with_literals(chain);
    const std::size_t last = chain.ops.size() - 1;
    const Label failed = label();
    const Label done = label();
    const Register first = next_temporary();
    Operand left = operand(*chain.left);
    for (std::size_t index = 0; index < last; ++index) {
        const Operand right = operand(*chain.comparators[index]);
        branch_on(chain.ops[index], left, right.borrowed(), false, failed);
        left = right;
    }
    branch_on(chain.ops[last], left, *chain.comparators[last], if_true, target);
    if (last == 0) return;
    emit_jump(Op::jump, done);
    place(failed);
    emit_clear(first, top_ - first);
    if (!if_true) emit_jump(Op::jump, target);
    place(done);
}

// The value of a chain is that of its first link that is false, or else of its last. It need not be a bool.
void Unit::comparison(const Compare& chain, Register destination) {
    const bool is_single = chain.ops.size() == 1;
    if (is_single && !rich_ops_for(chain.ops[0])) {
        truth_value(destination, [&](Label if_false) { branch_on_chain(chain, false, if_false); });
        return;
    }
    const Label done = label();
    const Register first = next_temporary();
    Operand left = operand(*chain.left);
    for (std::size_t index = 0; index < chain.ops.size(); ++index) {
        const Comparison op = chain.ops[index];
        const bool is_last = index + 1 == chain.ops.size();
        const Operand right = operand(*chain.comparators[index]);
        const Operand used = is_last ? right : right.borrowed();
        if (const std::optional<RichOps> rich = rich_ops_for(op)) {
            emit(Op::compare, destination, left, used, static_cast<std::uint64_t>(rich->comparison));
        } else {
            truth_value(destination, [&](Label if_false) { branch_on(op, left, used, false, if_false); });
        }
        if (!is_last) emit_jump(Op::jump_if, done, false, destination);
        left = right;
    }
    place(done);
    if (!is_single) emit_clear(first, top_ - first);
}

}  // namespace skerry::compile
