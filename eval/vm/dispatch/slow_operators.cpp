// Operators and slices on what is not unboxed. Each tries the common cases that need no search for a method first.
#include "eval/object/numbers/int/boxed_int.hpp"
#include "eval/object/prelude.hpp"
#include "eval/vm/dispatch/slow_paths.hpp"

namespace skerry::py::slow {
namespace {

using Natural = unsigned __int128;

constexpr int word_bits = 64;
constexpr int natural_bits = 128;
// Stands for whatever lies outside 0 to 2^127, which is the range where hashes and random numbers live.
constexpr Natural too_wide = Natural{1} << (natural_bits - 1);

SKERRY_INLINE Natural as_natural(Value value) {
    if (value.is_small()) return value.as_small() >= 0 ? static_cast<Natural>(value.as_small()) : too_wide;
    const auto& boxed = value.as<BoxedInt>();
    if (boxed.signed_size == 1) return boxed.limbs()[0];
    if (boxed.signed_size != 2) return too_wide;
    return static_cast<Natural>(boxed.limbs()[1]) << word_bits | boxed.limbs()[0];
}

// The operands are below `too_wide`. The result is that or more if it does not fit, or is an error.
SKERRY_INLINE Natural operate_on_naturals(BinaryOp op, Natural left, Natural right) {
    const bool is_left_short = left >> word_bits == 0;
    switch (op) {
        case BinaryOp::add: return left + right;
        case BinaryOp::multiply: return is_left_short && right >> word_bits == 0 ? left * right : too_wide;
        case BinaryOp::remainder: return right != 0 ? left % right : too_wide;
        case BinaryOp::shift_left: return is_left_short && right < word_bits ? left << right : too_wide;
        case BinaryOp::shift_right: return right < natural_bits ? left >> right : too_wide;
        case BinaryOp::bit_and: return left & right;
        case BinaryOp::bit_or: return left | right;
        case BinaryOp::bit_xor: return left ^ right;
        default: return too_wide;
    }
}

SKERRY_INLINE New<> operate_on_ints(Context& cx, BinaryOp op, Value left, Value right) {
    const Natural first = as_natural(left);
    const Natural second = as_natural(right);
    if ((first | second) < too_wide) {
        if (op == BinaryOp::subtract) return make_wide_int(cx, static_cast<__int128>(first - second));
        const Natural result = operate_on_naturals(op, first, second);
        if (result < too_wide) return make_wide_int(cx, static_cast<__int128>(result));
    }
    return type_for<Int>.slots.binary[op](cx, left, right);
}

// Whether `+` on two instances of the type can only mean its `concat`.
SKERRY_INLINE bool adds_by_concat(const Type& type, bool in_place) {
    const Slots& slots = type.slots;
    if (slots.concat == nullptr || !type.immortal() || slots.binary[BinaryOp::add] != nullptr) return false;
    return !in_place || (slots.concat_in_place == nullptr && slots.in_place[BinaryOp::add] == nullptr);
}

// Whether two instances of the type leave no choice of method.
SKERRY_INLINE bool has_one_method_for(const Type& type, BinaryOp op) {
    const Slots& slots = type.slots;
    return type.has(Type::is_class) && slots.binary[op] != nullptr && slots.in_place[op] == nullptr &&
           slots.concat == nullptr && slots.repeat == nullptr;
}

// False unless the bound is None or a small int.
SKERRY_INLINE bool read_plain_bound(Value bound, Size fallback, Size& number) {
    number = bound.is_small() ? bound.as_small() : fallback;
    return bound.is_small() || bound.is_none();
}

// Likewise for all three, and false for a step of zero.
SKERRY_INLINE bool read_plain_bounds(const Value* given, SliceBounds& bounds) {
    if (!read_plain_bound(given[2], 1, bounds.step) || bounds.step == 0) return false;
    const bool is_backwards = bounds.step < 0;
    return read_plain_bound(given[0], is_backwards ? INT64_MAX : 0, bounds.start) &&
           read_plain_bound(given[1], is_backwards ? INT64_MIN : INT64_MAX, bounds.stop);
}

New<> slice_bytes_in_order(Context& cx, Bytes& bytes, SliceBounds part) {
    const std::string_view all = bytes.view();
    const Size count = part.fit(std::ssize(all));
    if (count == std::ssize(all)) return bytes;
    return make_bytes(cx, all.substr(part.start, count));
}

}  // namespace

New<> arithmetic(Context& cx, BinaryOp op, const Instruction& instruction, Value* registers, Value right) {
    Value& left = registers[instruction.b];
    const bool in_place = instruction.has(Instruction::variant);
    const bool adds = op == BinaryOp::add;
    // The register's own count is about to go, so a string that nobody else holds can grow where it is.
    if (adds && instruction.a == instruction.b && is_exactly<Str>(left) && is_exactly<Str>(right)) {
        TRY(append_to_str(cx, reinterpret_cast<Ref<Str>&>(left), right.as<Str>()));
        return left;
    }
    if (is_exact_int(left) && is_exact_int(right) && op != BinaryOp::matrix_multiply)
        return operate_on_ints(cx, op, left, right);
    if (left.is_object() && right.is_object() && left.object().type == right.object().type) {
        const Type& type = *left.object().type;
        if (adds && adds_by_concat(type, in_place)) return type.slots.concat(cx, left, right);
        if (has_one_method_for(type, op)) {
            Ref<> answer = TRY(type.slots.binary[op](cx, left, right));
            if (answer == not_implemented) return raise_unsupported_operands(cx, op, left, right, in_place);
            return answer;
        }
    }
    return in_place ? in_place_op(cx, op, left, right) : binary_op(cx, op, left, right);
}

New<> operate_on_numbers(Context& cx, BinaryOp op, Value left, Value right) {
    if (is_exact_int(left) && is_exact_int(right)) return operate_on_ints(cx, op, left, right);
    return binary_op(cx, op, left, right);
}

const Str* sole_operator_method(BinaryOp op, Value left, Value right) {
    if (!left.is_object()) return nullptr;
    const Type& type = *left.object().type;
    // An int or a float has no reflected method that accepts what is not a number.
    const bool has_no_say = right.is_small() || right.is_real() || (right.is_object() && right.object().type == &type);
    if (!has_no_say || type.native != &type_for<Object> || !has_one_method_for(type, op)) return nullptr;
    switch (op) {
        case BinaryOp::add: return &"__add__"_name;
        case BinaryOp::subtract: return &"__sub__"_name;
        case BinaryOp::multiply: return &"__mul__"_name;
        case BinaryOp::true_divide: return &"__truediv__"_name;
        case BinaryOp::bit_and: return &"__and__"_name;
        case BinaryOp::bit_or: return &"__or__"_name;
        case BinaryOp::bit_xor: return &"__xor__"_name;
        case BinaryOp::matrix_multiply: return &"__matmul__"_name;
        default: return nullptr;
    }
}

Raised raise_unsupported(Context& cx, const Instruction& instruction, const Value* registers) {
    const bool has_constant = compile::payload_of(instruction.op) == compile::Payload::constant;
    const Value right = has_constant ? Value::from_bits(instruction.word) : registers[instruction.c];
    // Each operator has two opcodes.
    const auto op = static_cast<BinaryOp>((static_cast<int>(instruction.op) - static_cast<int>(compile::Op::add)) / 2);
    return raise_unsupported_operands(cx, op, registers[instruction.b], right, instruction.has(Instruction::variant));
}

New<> get_slice(Context& cx, Value container, const Value* bounds) {
    SliceBounds part{};
    if (read_plain_bounds(bounds, part)) {
        if (is_exactly<Str>(container)) return slice_str(cx, container.as<Str>(), part);
        if (is_exactly<Tuple>(container)) return slice_tuple(cx, container.as<Tuple>(), part);
        if (is_exactly<List>(container)) return slice_list(cx, container.as<List>(), part);
        if (is_exactly<Bytes>(container) && part.step == 1)
            return slice_bytes_in_order(cx, container.as<Bytes>(), part);
    }
    const Ref<> slice = TRY(make_slice(cx, bounds[0], bounds[1], bounds[2]));
    return get_item(cx, container, slice);
}

Status set_slice(Context& cx, Value container, const Value* bounds, Value value) {
    SliceBounds part{};
    if (is_exactly<List>(container) && read_plain_bounds(bounds, part))
        return assign_list_slice(cx, container.as<List>(), part, value);
    const Ref<> slice = TRY(make_slice(cx, bounds[0], bounds[1], bounds[2]));
    return set_item(cx, container, slice, value);
}

}  // namespace skerry::py::slow
