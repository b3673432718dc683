// The arithmetic of hashes and random numbers, on ints from 0 to 2^64 - 1. Shifting right, dividing and the bitwise
// operators keep to that range. Any other operator does so only as a part of a chain that ends in a mask, such as
// `(x * A + B) & MASK`. Such a chain is built as one instruction, since the bits that it loses could not be given to
// an exit.
#include "eval/jit/builder/builder.hpp"

namespace skerry::py::jit {
namespace {

using compile::Instruction;

constexpr int word_bits = 64;

bool has_constant(const Instruction& instruction) { return payload_of(instruction.op) == compile::Payload::constant; }
bool wraps(BinaryOp op) { return op == BinaryOp::shift_left || wrapping_operation(op).has_value(); }

bool keeps_to_naturals(BinaryOp op) {
    return op == BinaryOp::floor_divide || op == BinaryOp::remainder ||
           (op >= BinaryOp::shift_right && op <= BinaryOp::bit_xor);
}

bool has_outgrown_small(const Feedback& feedback) {
    return feedback.has(Feedback::wide_result) || feedback.has(Feedback::huge_result);
}

}  // namespace

// For what has only been seen to be natural, or else small.
Node* Builder::natural_operand(Node* value, Kinds kinds) {
    if (value->form == Form::natural) return value;
    return likely(value, kinds) == kind::small ? expect(value, kind::small) : to_natural(box(value));
}

// An operand that is an integer may be negative only if the operator wraps.
Node* Builder::operate_on_naturals(BinaryOp op, Node* left, Node* right) {
    if (const std::optional<Operation> operation = wrapping_operation(op))
        return pure(*operation, Form::natural, left, right);
    if (op == BinaryOp::floor_divide || op == BinaryOp::remainder) {
        guard({Condition::not_equal, right, integer(0)});
        return pure(op == BinaryOp::remainder ? Operation::remainder : Operation::floor_divide, Form::natural, left,
                    right);
    }
    guard({Condition::below, right, integer(word_bits)});
    if (right->is_constant() && static_cast<std::uint64_t>(right->number) >= word_bits)
        end_with_exit(ExitReason::wrong_guess);
    return pure(op == BinaryOp::shift_left ? Operation::shift_left : Operation::shift_right, Form::natural, left,
                right);
}

// The next instruction of a chain, with its right operand. That is a constant, a variable, or a global that is loaded
// at `index`.
std::optional<Builder::Link> Builder::find_link(int index) {
    const int reg = now().a;
    const Instruction& first = scope_->block.instructions[index];
    Node* const global = first.op == Op::load_global && first.a > reg ? read_global_early(index) : nullptr;
    if (global != nullptr) index += size_of(first.op);
    const Instruction& next = scope_->profile.code.instructions[index];
    const Feedback& feedback = scope_->profile.feedback[index];
    const bool uses_it_up = next.b == reg && (next.a == reg || next.has(Instruction::consumes_b));
    if (!is_arithmetic(next.op) || !uses_it_up || !wraps(operator_of(next.op))) return std::nullopt;
    if (!feedback.has(Feedback::has_run) || feedback.has(Feedback::unnatural_right)) return std::nullopt;
    if (global != nullptr) {
        if (has_constant(next) || next.c != first.a) return std::nullopt;
        return Link{index, global};
    }
    if (has_constant(next)) return Link{index, constant(Value::from_bits(next.word), !is_inlined())};
    if (next.c >= scope_->profile.code.variable_count) return std::nullopt;
    return Link{index, peek(next.c)};
}

// The instructions after this one, up to the mask. Empty if there is no such chain.
std::vector<Builder::Link> Builder::find_chain_to_mask() {
    if (now().a < scope_->profile.code.variable_count) return {};
    std::vector<Link> chain;
    for (int index = scope_->index + 1; index < scope_->last; index = chain.back().index + 1) {
        const std::optional<Link> link = find_link(index);
        if (!link) break;
        chain.push_back(*link);
        const Instruction& linked = scope_->block.instructions[link->index];
        if (operator_of(linked.op) == BinaryOp::bit_and) return chain;
        if (linked.a != now().a) break;
    }
    return {};
}

// Ends the instruction at `index`, which is this one or the last of its chain.
void Builder::finish_natural(Node* result, int index) {
    const Instruction& last = scope_->block.instructions[index];
    const Feedback& feedback = scope_->profile.feedback[index];
    // What is masked or divided by a small int is small.
    const BinaryOp op = operator_of(last.op);
    const bool is_bounded = (op == BinaryOp::bit_and || op == BinaryOp::remainder) &&
                            result->inputs[1]->form == Form::integer && kinds_of(result->inputs[1]) == kind::small;
    if (is_bounded || (!has_outgrown_small(feedback) && !is_cautious())) {
        if (!is_bounded) guard({Condition::below, result, integer(Value::largest_small + 1)});
        const std::int64_t most = is_bounded ? bounds_of(result->inputs[1]).most : Value::largest_small;
        result =
            as_small(pure(Operation::add, Form::integer, result, integer(0)), {0, std::max<std::int64_t>(most, 0)});
    }
    consume();
    if (index != scope_->index) drop(now().a);
    put(last.a, {result, Hold::borrowed});
    go(index + 1);
}

bool Builder::build_natural_arithmetic() {
    const BinaryOp op = operator_of(now().op);
    Node* const left = peek(now().b);
    Node* const right = right_operand();
    const Kinds kinds = likely(left, seen().b) | likely(right, seen().c);
    const bool outgrows =
        seen().has(Feedback::huge_result) || (seen().has(Feedback::wide_result) && !may_stay_wide(scope_->index));
    if (!is_only(kinds, kind::integer) || (!outgrows && !may_be(kinds, kind::big)) || seen().failures > 1) return false;
    const bool suits_left = !seen().has(Feedback::unnatural_left);
    const bool suits_right = !seen().has(Feedback::unnatural_right);
    if (keeps_to_naturals(op) && suits_left && suits_right) {
        Node* const first = to_natural(natural_operand(left, seen().b));
        finish_natural(operate_on_naturals(op, first, to_natural(natural_operand(right, seen().c))), scope_->index);
        return true;
    }
    const auto has_low_bits = [&](const Node* value, Kinds seen_kinds) {
        return value->form != Form::tagged || likely(value, seen_kinds) == kind::small;
    };
    if (!wraps(op) || (!suits_left && !has_low_bits(left, seen().b)) ||
        (!suits_right && !has_low_bits(right, seen().c)))
        return false;
    const std::vector<Link> chain = find_chain_to_mask();
    if (chain.empty()) return false;
    Node* const first = natural_operand(left, seen().b);
    Node* result = operate_on_naturals(op, first, natural_operand(right, seen().c));
    for (const auto [index, operand] : chain) {
        Node* const natural = to_natural(natural_operand(operand, scope_->profile.feedback[index].c));
        result = operate_on_naturals(operator_of(scope_->block.instructions[index].op), result, natural);
    }
    finish_natural(result, chain.back().index);
    return true;
}

}  // namespace skerry::py::jit
