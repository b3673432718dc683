// A type's special methods as C++ function pointers; null where it has none. A built-in type fills in its slots and
// gets `__len__` and the like from them. A class defines such methods and gets its slots from them.
// Call them through operations.hpp, which adds the fallbacks and the errors.
#pragma once

#include "eval/object/core/result.hpp"

namespace skerry::py {

struct BufferInfo;

enum class BinaryOp : std::uint8_t {
    add,
    subtract,
    multiply,
    true_divide,
    floor_divide,
    remainder,
    power,
    shift_left,
    shift_right,
    bit_and,
    bit_or,
    bit_xor,
    matrix_multiply,
    divmod,
};
inline constexpr int binary_op_count = 14;

enum class UnaryOp : std::uint8_t { negative, positive, invert, absolute };
inline constexpr int unary_op_count = 4;

enum class CompareOp : std::uint8_t { less, less_equal, equal, not_equal, greater, greater_equal };

constexpr bool is_equality(CompareOp op) { return op == CompareOp::equal || op == CompareOp::not_equal; }

// The answer to `==` or `!=`, for operands that are equal or not.
constexpr Value equality_answer(CompareOp op, bool are_equal) {
    return Value::boolean(are_equal == (op == CompareOp::equal));
}

// Whether `left op right` holds for two C++ values.
template <class T>
constexpr bool holds(CompareOp op, const T& left, const T& right) {
    switch (op) {
        case CompareOp::less: return left < right;
        case CompareOp::less_equal: return left <= right;
        case CompareOp::equal: return left == right;
        case CompareOp::not_equal: return left != right;
        case CompareOp::greater: return left > right;
        case CompareOp::greater_equal: return left >= right;
    }
    return false;
}

using UnarySlot = New<> (*)(Context&, Value self);
using BinarySlot = New<> (*)(Context&, Value left, Value right);

template <class Op, class Slot, int count>
struct SlotArray {
    Slot& operator[](Op op) { return slots[static_cast<int>(op)]; }
    Slot operator[](Op op) const { return slots[static_cast<int>(op)]; }

    Slot slots[count];
};

// Where a slot takes a value to store, an empty one means delete.
struct Slots {
    New<> (*call)(Context&, Value self, const Args&);
    New<> (*get_attribute)(Context&, Value self, Str& name);
    Status (*set_attribute)(Context&, Value self, Str& name, Value value);
    New<> (*descriptor_get)(Context&, Value self, Value instance /* empty for the class */, Value owner /* or empty */);
    Status (*descriptor_set)(Context&, Value self, Value instance, Value value);

    Result<std::int64_t> (*hash)(Context&, Value self);              // never -1; `unhashable` makes `__hash__` None
    New<> (*compare)(Context&, Value self, Value other, CompareOp);  // may give not_implemented
    Result<bool> (*truth)(Context&, Value self);
    New<Str> (*repr)(Context&, Value self);
    New<Str> (*str)(Context&, Value self);

    Result<Size> (*length)(Context&, Value self);
    BinarySlot get_item;
    Status (*set_item)(Context&, Value self, Value key, Value value);
    Result<bool> (*contains)(Context&, Value self, Value item);
    UnarySlot iterate;
    UnarySlot next;  // gives an empty Ref at the end; it may also raise StopIteration
    UnarySlot await;
    UnarySlot async_iterate;
    UnarySlot async_next;

    // One slot serves `__add__` and `__radd__`, so either operand may be the foreign one. May give not_implemented.
    SlotArray<BinaryOp, BinarySlot, binary_op_count> binary;
    SlotArray<BinaryOp, BinarySlot, binary_op_count> in_place;  // here the left operand is always self
    New<> (*modular_power)(Context&, Value base, Value exponent, Value modulus);
    SlotArray<UnaryOp, UnarySlot, unary_op_count> unary;
    UnarySlot to_int;
    UnarySlot to_float;
    UnarySlot to_index;

    // `+` and `*` of sequences, tried only after the numeric slots of both operands.
    BinarySlot concat;
    BinarySlot concat_in_place;
    New<> (*repeat)(Context&, Value self, Size times);
    New<> (*repeat_in_place)(Context&, Value self, Size times);

    Status (*get_buffer)(Context&, Value self, BufferInfo&);
    void (*release_buffer)(Value self);

    Status (*finalize)(Context&, Value self);  // `__del__`: runs once, and a failure is reported as unraisable
};

// Ready-made slots.
Result<std::int64_t> unhashable(Context& cx, Value self);
New<> iterate_self(Context& cx, Value self);

}  // namespace skerry::py
