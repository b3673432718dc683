// The opcodes for arithmetic, and for comparisons whose result is a value.
#pragma once

#include "eval/object/prelude.hpp"
#include "eval/vm/dispatch/fast_arithmetic.hpp"
#include "eval/vm/dispatch/loop.hpp"
#include "eval/vm/dispatch/slow_paths.hpp"

namespace skerry::py::dispatch {

// For an instruction that has made an owned result from b and c.
SKERRY_INLINE Step finish_operation(Loop& vm, Value result) {
    vm.consume_b();
    vm.consume_c();
    return vm.finish(result);
}

// Unboxed operands own nothing, so the fast case need not clear them.
template <BinaryOp op>
SKERRY_INLINE Step arithmetic(Loop& vm, Value right) {
    const Value quick = fast::apply<op>(vm.b(), right);
    if (!quick.empty()) [[likely]]
        return vm.finish(quick);
    vm.save_pc();
    const Value result = TRY(slow::arithmetic(vm.cx, op, *vm.pc, vm.registers, right)).leak();
    return finish_operation(vm, result);
}

#define SKERRY_ARITHMETIC_HANDLERS(name)                                                      \
    SKERRY_INLINE Step op_##name(Loop& vm) { return arithmetic<BinaryOp::name>(vm, vm.c()); } \
    SKERRY_INLINE Step op_##name##_constant(Loop& vm) { return arithmetic<BinaryOp::name>(vm, vm.constant()); }
SKERRY_ARITHMETIC_HANDLERS(add)
SKERRY_ARITHMETIC_HANDLERS(subtract)
SKERRY_ARITHMETIC_HANDLERS(multiply)
SKERRY_ARITHMETIC_HANDLERS(true_divide)
SKERRY_ARITHMETIC_HANDLERS(floor_divide)
SKERRY_ARITHMETIC_HANDLERS(remainder)
SKERRY_ARITHMETIC_HANDLERS(power)
SKERRY_ARITHMETIC_HANDLERS(shift_left)
SKERRY_ARITHMETIC_HANDLERS(shift_right)
SKERRY_ARITHMETIC_HANDLERS(bit_and)
SKERRY_ARITHMETIC_HANDLERS(bit_or)
SKERRY_ARITHMETIC_HANDLERS(bit_xor)
SKERRY_ARITHMETIC_HANDLERS(matrix_multiply)
#undef SKERRY_ARITHMETIC_HANDLERS

SKERRY_INLINE Step op_unary(Loop& vm) {
    const auto op = static_cast<UnaryOp>(vm.pc->c);
    if (op == UnaryOp::negative) {
        const Value quick = fast::multiply(vm.b(), Value::small(-1));
        if (!quick.empty()) return finish_operation(vm, quick);
    }
    vm.save_pc();
    const Value result = TRY(unary_op(vm.cx, op, vm.b())).leak();
    return finish_operation(vm, result);
}

SKERRY_INLINE Step op_compare(Loop& vm) {
    const auto op = static_cast<CompareOp>(vm.pc->word);
    const Value left = vm.b();
    const Value right = vm.c();
    if (Value::is_small_pair(left, right)) {
        const bool truth = holds(op, left.bits(), right.bits());
        return finish_operation(vm, Value::boolean(truth));
    }
    vm.save_pc();
    const Value result = TRY(compare(vm.cx, left, right, op)).leak();
    return finish_operation(vm, result);
}

}  // namespace skerry::py::dispatch
