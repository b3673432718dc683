// Arithmetic, comparisons and truth. An int is worked on in 64 bits, and has to fit a small one only when it is boxed.
#include <algorithm>
#include <cmath>

#include "eval/compile/operands.hpp"
#include "eval/jit/builder/builder.hpp"

namespace skerry::py::jit {
namespace {

using compile::Instruction;

constexpr Kinds unboxed_numbers = kind::number | kind::boolean;
constexpr int longest_shift = 62;

bool has_constant(const Instruction& instruction) { return payload_of(instruction.op) == compile::Payload::constant; }

bool is_for_reals(BinaryOp op) { return op <= BinaryOp::true_divide || op == BinaryOp::power; }

bool reads(const Instruction& instruction, int reg) {
    const auto is_it = [&](const compile::RegisterUse& use) {
        return use.reads() && use.first <= reg && reg < use.end();
    };
    return std::ranges::any_of(compile::uses_of(instruction), is_it);
}

Condition condition_for(CompareOp op) { return static_cast<Condition>(op); }

}  // namespace

std::optional<Operation> wrapping_operation(BinaryOp op) {
    switch (op) {
        case BinaryOp::add: return Operation::add;
        case BinaryOp::subtract: return Operation::subtract;
        case BinaryOp::multiply: return Operation::multiply;
        case BinaryOp::bit_and: return Operation::bit_and;
        case BinaryOp::bit_or: return Operation::bit_or;
        case BinaryOp::bit_xor: return Operation::bit_xor;
        default: return std::nullopt;
    }
}

Node* Builder::right_operand() {
    if (has_constant(now())) return literal();
    return payload_of(now().op) == compile::Payload::branch_and_number ? integer(now().branch.number) : peek(now().c);
}

// Whether the result of this instruction is soon made small again by more arithmetic.
bool Builder::may_stay_wide(int index) const {
    constexpr int farthest = 16;
    const std::vector<Instruction>& instructions = scope_->block.instructions;
    const int reg = instructions[index].a;
    const std::vector<Feedback>& feedback = scope_->profile.feedback;
    if (reg < scope_->profile.code.variable_count || feedback[index].failures > 1) return false;
    const int end = std::min(index + farthest, scope_->last);
    for (int later = index + 1; later <= end; later += size_of(instructions[later].op)) {
        const Instruction& user = instructions[later];
        if (!reads(user, reg)) continue;
        if (is_comparing_jump(user.op)) return is_within(feedback[later].b | feedback[later].c, kind::integer);
        const bool is_huge = feedback[later].has(Feedback::huge_result) || feedback[later].has(Feedback::huge_operand);
        if (!is_arithmetic(user.op) || is_huge) return false;
        return !feedback[later].has(Feedback::wide_result) || may_stay_wide(later);
    }
    return false;
}

// For kind::small or kind::boolean.
Node* Builder::to_integer(Node* value, Kinds kinds) {
    if (kinds == kind::small) return expect(value, kind::small);
    expect(value, kind::boolean);
    return select(is(value, true_value), integer(1), integer(0));
}

// For any one kind of unboxed number.
Node* Builder::to_real(Node* value, Kinds kinds) {
    if (kinds == kind::real) return expect(value, kind::real);
    Node* const whole = to_integer(value, kinds);
    if (whole->is_constant()) return real(static_cast<double>(whole->number));
    Node* const converted = pure(Operation::to_real, Form::real, whole);
    converted->kinds = kind::real;
    return converted;
}

Node* Builder::operate_on_integers(BinaryOp op, Node* left, Node* right) {
    if (const std::optional<Operation> operation = wrapping_operation(op))
        return compute(*operation, left, right, true);
    switch (op) {
        case BinaryOp::power: return compute(Operation::multiply, left, left, true);
        case BinaryOp::floor_divide:
        case BinaryOp::remainder:
            guard({Condition::greater, right, integer(0)});
            return compute(op == BinaryOp::remainder ? Operation::remainder : Operation::floor_divide, left, right);
        default: break;
    }
    guard({Condition::below, right, integer(longest_shift + 1)});
    const bool is_known = right->is_constant();
    if (is_known && (right->number < 0 || right->number > longest_shift)) return left;  // the guard always exits
    if (op == BinaryOp::shift_right) return compute(Operation::shift_right, left, right);
    Node* const factor =
        is_known ? integer(std::int64_t{1} << right->number) : compute(Operation::shift_left, integer(1), right);
    return compute(Operation::multiply, left, factor, true);
}

// For a function of the C library. Python has something to say about any result that is not finite.
Node* Builder::call_on_reals(const void* function, Inputs arguments) {
    Node* const result =
        add(Operation::call, Form::real, std::move(arguments), reinterpret_cast<std::intptr_t>(function));
    guard({Condition::less, pure(Operation::absolute, Form::real, result), real(HUGE_VAL)});
    learn(result, kind::real);
    return result;
}

Node* Builder::operate_on_reals(BinaryOp op, Node* left, Node* right) {
    if (op == BinaryOp::power) {
        double (*const power)(double, double) = std::pow;
        if (right != real(2)) return call_on_reals(reinterpret_cast<const void*>(power), {left, right});
        Node* const square = pure(Operation::multiply, Form::real, left, left);
        guard({Condition::less, square, real(HUGE_VAL)});
        return square;
    }
    if (op != BinaryOp::true_divide) return pure(*wrapping_operation(op), Form::real, left, right);
    const bool is_surely_divisor = right->is_constant() && std::bit_cast<double>(right->number) != 0;
    if (!is_surely_divisor) guard({Condition::greater, pure(Operation::absolute, Form::real, right), real(0)});
    return pure(Operation::divide, Form::real, left, right);
}

void Builder::operate_on_kinds(BinaryOp op, Kinds left_kind, Kinds right_kind) {
    Node* const left = peek(now().b);
    Node* const right = right_operand();
    const bool has_real = may_be(left_kind | right_kind, kind::real);
    if (has_real || op == BinaryOp::true_divide) {
        // Dividing ints as floats rounds only once if both are exact.
        if (!has_real) narrow(left);
        if (!has_real) narrow(right);
        Node* const first = to_real(left, left_kind);
        finish(operate_on_reals(op, first, to_real(right, right_kind)));
        return;
    }
    Node* const first = to_integer(left, left_kind);
    Node* const result = operate_on_integers(op, first, to_integer(right, right_kind));
    const bool gives_boolean = (left_kind | right_kind) == kind::boolean && op >= BinaryOp::bit_and;
    finish(gives_boolean ? to_boolean({Condition::not_equal, result, integer(0)}) : result);
}

bool Builder::build_arithmetic() {
    if (build_natural_arithmetic()) return true;
    box_operands();
    const BinaryOp op = operator_of(now().op);
    Node* const left = peek(now().b);
    Node* const right = right_operand();
    const Kinds left_kinds = likely(left, seen().b);
    const Kinds right_kinds = likely(right, seen().c);
    const Kinds both = left_kinds | right_kinds;
    if (left_kinds == kind::other) return build_special_method(Caller::operate);
    // Adding to a string in its own register may be done in place, which needs the frame.
    const bool may_grow =
        now().a == now().b && (slot(now().b).hold != Hold::borrowed || now().a < scope_->profile.code.variable_count);
    if (both == kind::str && op == BinaryOp::add && !may_grow) {
        Node* const joined =
            call(helper::concatenate, kind::any, {context_, expect(left, kind::str), expect(right, kind::str)});
        finish(checked(joined, kind::str), Hold::owned);
        return true;
    }
    if (op == BinaryOp::matrix_multiply || !is_only(both, unboxed_numbers | kind::big)) return false;
    const bool is_huge = seen().has(Feedback::huge_result);
    const bool outgrows = is_huge || (seen().has(Feedback::wide_result) && !may_stay_wide(scope_->index));
    const bool may_be_integers = may_be(left_kinds, ~kind::real) && may_be(right_kinds, ~kind::real);
    const bool suits_integers = !outgrows && (op != BinaryOp::power || right == integer(2));
    const bool suits = (!may_be_integers || suits_integers) && (!may_be(both, kind::real) || is_for_reals(op));
    if (suits && !may_be(both, kind::big) && seen().failures < 2) {
        for_each_kind(left, left_kinds, [&](Kinds left_kind) {
            for_each_kind(right, right_kinds, [&](Kinds right_kind) { operate_on_kinds(op, left_kind, right_kind); });
        });
        return true;
    }
    if (op == BinaryOp::power || seen().has(Feedback::unusual)) return false;
    narrow(left);
    narrow(right);
    Node* const result =
        call(helper::operate_on_numbers, kind::any, {context_, integer(static_cast<int>(op)), box(left), box(right)});
    finish(checked(result, unboxed_numbers | kind::big | kind::other, true), Hold::owned);
    return true;
}

bool Builder::build_unary() {
    const auto op = static_cast<UnaryOp>(now().c);
    Node* const operand = peek(now().b);
    const Kinds kinds = likely(operand, seen().b);
    if (!is_only(kinds, op == UnaryOp::invert ? kind::small : kind::number)) return false;
    for_each_kind(operand, kinds, [&](Kinds one) {
        Node* const number = expect(operand, one);
        if (op == UnaryOp::positive) {
            narrow(number);
            finish(number);
        } else if (one == kind::real) {
            finish(pure(Operation::multiply, Form::real, number, real(-1)));
        } else {
            finish(compute(Operation::subtract, integer(op == UnaryOp::invert ? -1 : 0), number, true));
        }
    });
    return true;
}

// Comparisons. Each calls `outcome` on one or more paths, which that must end.

void Builder::compare_numbers(CompareOp op, Kinds left_kind, Kinds right_kind, const Outcome& outcome) {
    Node* const left = peek(now().b);
    Node* const right = right_operand();
    if (!may_be(left_kind | right_kind, kind::real)) {
        Node* const first = to_integer(left, left_kind);
        outcome({condition_for(op), first, to_integer(right, right_kind)});
        return;
    }
    // An int must be exact as a float.
    if (left_kind == kind::small) narrow(left);
    if (right_kind == kind::small) narrow(right);
    Node* const first = to_real(left, left_kind);
    outcome({condition_for(op), first, to_real(right, right_kind)});
}

void Builder::compare_equality(CompareOp op, Node* left, Node* right, const Outcome& outcome) {
    const auto answer = [&](const Test& are_equal) { outcome(op == CompareOp::equal ? are_equal : !are_equal); };
    if ((kinds_of(left) | kinds_of(right)) == kind::str) {
        Node* const both_interned =
            compute(Operation::bit_and, load(left, field::str_interned), load(right, field::str_interned));
        Path must_look = fork({Condition::not_equal, both_interned, integer(0)});
        answer({Condition::equal, left, right});
        resume(std::move(must_look));
    }
    Node* const result = call(helper::equal, kind::any, {left, right});
    guard_sure(result);
    answer(is(result, true_value));
}

bool Builder::build_comparison(CompareOp op, const Outcome& outcome) {
    Node* const left = peek(now().b);
    Node* const right = right_operand();
    const Kinds left_kinds = likely(left, seen().b);
    const Kinds right_kinds = likely(right, seen().c);
    const Kinds both = left_kinds | right_kinds;
    if (is_only(both, unboxed_numbers)) {
        for_each_kind(left, left_kinds, [&](Kinds left_kind) {
            for_each_kind(right, right_kinds,
                          [&](Kinds right_kind) { compare_numbers(op, left_kind, right_kind, outcome); });
        });
        return true;
    }
    if (both == kind::str) {
        expect(left, kind::str);
        expect(right, kind::str);
        if (!is_live()) return true;
    }
    if (is_equality(op) && !seen().has(Feedback::unusual)) {
        narrow(left);
        narrow(right);
        compare_equality(op, box(left), box(right), outcome);
        return true;
    }
    if (both != kind::str) return false;
    outcome({condition_for(op), call(helper::order_of_strs, 0, {left, right}), integer(0)});
    return true;
}

void Builder::build_identity() {
    Node* const left = peek(now().b);
    Node* const right = peek(now().c);
    narrow(left);
    narrow(right);
    branch({Condition::equal, box(left), box(right)});
}

// Truth.

Test Builder::truth_of(Node* value, Kinds one) {
    if (one == kind::other) {
        Node* const type = load(expect(value, kind::object), field::type);
        guard_field(type, field::truth_slot, integer(0));
        guard_field(type, field::length_slot, integer(0));
        return {Condition::equal, integer(0), integer(0)};
    }
    Node* const checked_value = expect(value, one);
    if (one == kind::none) return {Condition::equal, integer(0), integer(1)};
    if (one == kind::function) return {Condition::equal, integer(0), integer(0)};
    if (one == kind::real) return {Condition::not_equal, checked_value, real(0)};
    if (one == kind::small) return {Condition::not_equal, checked_value, integer(0)};
    if (one != kind::boolean) return {Condition::not_equal, length_of(value, one), integer(0)};
    // A comparison that was only just turned into a bool is as easily tested again.
    const bool is_comparison = value->operation == Operation::select && value->condition <= Condition::below &&
                               value->inputs[2] == constant(true_value) && value->inputs[3] == constant(false_value);
    return is_comparison ? Test{value->condition, value->inputs[0], value->inputs[1]} : is(value, true_value);
}

bool Builder::build_truth(Node* value, Kinds kinds, const Outcome& outcome) {
    constexpr Kinds sized = kind::str | kind::bytes | kind::byte_array | kind::tuple | kind::list | kind::dict |
                            kind::set | kind::frozen_set;
    constexpr int most_kinds = 4;
    kinds = likely(value, kinds);
    const bool suits = is_only(kinds, unboxed_numbers | kind::none | sized | kind::function | kind::other);
    if (!suits || std::popcount(kinds) > most_kinds || seen().has(Feedback::unusual)) return false;
    for_each_kind(value, kinds, [&](Kinds one) { outcome(truth_of(value, one)); });
    return true;
}

}  // namespace skerry::py::jit
