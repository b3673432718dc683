// The operators, for values of any type.
#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

// The left operand's slot, then the right's; the right's first if its type derives from the left's.
template <class Slot, class Call>
New<> try_both(Value left, Value right, Slot first, Slot second, Call call_slot) {
    if (second == first) second = nullptr;
    if (first != nullptr && second != nullptr && type_of(right).inherits_from(type_of(left))) std::swap(first, second);
    for (const Slot slot : {first, second}) {
        if (slot == nullptr) continue;
        Ref<> answer = TRY(call_slot(slot));
        if (answer != not_implemented) return answer;
    }
    return not_implemented;
}

New<> repeat_by(Context& cx, New<> (*repeat)(Context&, Value, Size), Value sequence, Value count) {
    if (!has_index(count)) {
        return raise<TypeError>(cx, "can't multiply sequence by non-int of type '{}'", type_name(count));
    }
    const Size times = TRY(to_repeat_count(cx, count));
    return repeat(cx, sequence, times);
}

// The numeric slots of both operands come first, and only then those of sequences.
New<> apply(Context& cx, BinaryOp op, Value left, Value right, bool in_place) {
    const BinarySlot left_slot = type_of(left).slots.binary[op];
    const BinarySlot right_slot = type_of(right).slots.binary[op];
    const auto call_slot = [&](BinarySlot slot) { return slot(cx, left, right); };
    Ref<> answer = TRY(try_both(left, right, left_slot, right_slot, call_slot));
    if (answer != not_implemented) return answer;
    const Slots& slots = type_of(left).slots;
    if (op == BinaryOp::add) {
        if (in_place && slots.concat_in_place != nullptr) return slots.concat_in_place(cx, left, right);
        if (slots.concat != nullptr) return slots.concat(cx, left, right);
    } else if (op == BinaryOp::multiply) {
        if (in_place && slots.repeat_in_place != nullptr) return repeat_by(cx, slots.repeat_in_place, left, right);
        if (slots.repeat != nullptr) return repeat_by(cx, slots.repeat, left, right);
        if (const auto repeat = type_of(right).slots.repeat) return repeat_by(cx, repeat, right, left);
    }
    return raise_unsupported_operands(cx, op, left, right, in_place);
}

}  // namespace

Raised raise_unsupported_operands(Context& cx, BinaryOp op, Value left, Value right, bool in_place) {
    const bool prints = op == BinaryOp::shift_right && !in_place && is_exactly<NativeFunction>(left) &&
                        left.as<NativeFunction>().spec->name == &"print"_name;
    const char* const hint = prints ? ". Did you mean \"print(<message>, file=<output_stream>)\"?" : "";
    const char* suffix = "";
    if (in_place) {
        suffix = "=";
    } else if (op == BinaryOp::power) {
        suffix = " or pow()";
    }
    return raise<TypeError>(cx, "unsupported operand type(s) for {}{}: '{}' and '{}'{}", symbol_of(op), suffix,
                            type_name(left), type_name(right), hint);
}

const char* symbol_of(BinaryOp op) {
    static constexpr const char* symbols[] = {"+",  "-",  "*", "/", "//", "%", "**",
                                              "<<", ">>", "&", "|", "^",  "@", "divmod()"};
    return symbols[static_cast<int>(op)];
}

New<> binary_op(Context& cx, BinaryOp op, Value left, Value right) { return apply(cx, op, left, right, false); }

New<> in_place_op(Context& cx, BinaryOp op, Value left, Value right) {
    if (const BinarySlot slot = type_of(left).slots.in_place[op]) {
        Ref<> answer = TRY(slot(cx, left, right));
        if (answer != not_implemented) return answer;
    }
    return apply(cx, op, left, right, true);
}

New<> unary_op(Context& cx, UnaryOp op, Value operand) {
    if (const UnarySlot slot = type_of(operand).slots.unary[op]) return slot(cx, operand);
    static constexpr const char* names[] = {"unary -", "unary +", "unary ~", "abs()"};
    return raise<TypeError>(cx, "bad operand type for {}: '{}'", names[static_cast<int>(op)], type_name(operand));
}

New<> power(Context& cx, Value base, Value exponent, Value modulus) {
    if (modulus.is_none()) return binary_op(cx, BinaryOp::power, base, exponent);
    const auto base_slot = type_of(base).slots.modular_power;
    const auto exponent_slot = type_of(exponent).slots.modular_power;
    const auto call_slot = [&](auto slot) { return slot(cx, base, exponent, modulus); };
    Ref<> answer = TRY(try_both(base, exponent, base_slot, exponent_slot, call_slot));
    if (answer != not_implemented) return answer;
    // No special method is called on the modulus, so only a built-in one has a say.
    const Type& modulus_type = type_of(modulus);
    if (modulus_type.slots.modular_power != nullptr && !modulus_type.has(Type::is_class)) {
        answer = TRY(call_slot(modulus_type.slots.modular_power));
    }
    if (answer != not_implemented) return answer;
    return raise<TypeError>(cx, "unsupported operand type(s) for ** or pow(): '{}', '{}', '{}'", type_name(base),
                            type_name(exponent), type_name(modulus));
}

}  // namespace skerry::py
