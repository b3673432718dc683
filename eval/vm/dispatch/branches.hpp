// The opcodes that jump, but for the one of a `for` loop.
#pragma once

#include "eval/object/tables/set.hpp"
#include "eval/vm/dispatch/frames.hpp"
#include "eval/vm/dispatch/quick_paths.hpp"

namespace skerry::py::dispatch {

// For a truth that was found from b and c.
SKERRY_INLINE Step finish_test(Loop& vm, bool truth) {
    vm.consume_b();
    vm.consume_c();
    return vm.branch(truth);
}

SKERRY_INLINE Step op_jump(Loop& vm) { return vm.jump(); }

SKERRY_INLINE Step op_loop(Loop& vm) {
    TRY(poll_breaker(vm));
    if (is_hot(vm.pc->branch.number)) return Step::Shared::hot_loop;
    return vm.jump();
}

SKERRY_INLINE Step op_jump_if(Loop& vm) {
    const Value value = vm.b();
    if (value.is_bool()) return vm.branch(value == true_value);
    if (value.is_small()) return vm.branch(value != Value::small(0));
    if (const Truth quick = quick_truth(value); quick != Truth::unknown) {
        vm.consume_b();
        return vm.branch(quick == Truth::yes);
    }
    vm.save_pc();
    const bool truth = TRY(is_true_slowly(vm.cx, value));
    return finish_test(vm, truth);
}

SKERRY_INLINE Step op_jump_none(Loop& vm) {
    const bool truth = vm.b().is_none();
    vm.consume_b();
    return vm.branch(truth);
}

SKERRY_INLINE Step op_jump_is(Loop& vm) { return finish_test(vm, vm.b() == vm.c()); }

SKERRY_INLINE Step op_jump_in(Loop& vm) {
    const Value item = vm.b();
    const Value container = vm.c();
    if (is_exactly<Dict>(container)) {
        const Size index = container.as<Dict>().find_quickly(item);
        if (index != Dict::unsure) return finish_test(vm, index >= 0);
    }
    vm.save_pc();
    // A set that is looked for must be frozen first, which only the general way does.
    const bool is_plain_set = is_exactly<Set>(container) || is_exactly<FrozenSet>(container);
    if (is_plain_set && cast_any_set(item) == nullptr) {
        const bool found = TRY(container.as<AnySet>().contains(vm.cx, item));
        return finish_test(vm, found);
    }
    const bool found = TRY(contains(vm.cx, container, item));
    return finish_test(vm, found);
}

SKERRY_INLINE Step op_jump_matches(Loop& vm) {
    vm.save_pc();
    const bool matches = TRY(exception_matches(vm.cx, vm.b(), vm.c()));
    return finish_test(vm, matches);
}

template <CompareOp op>
SKERRY_INLINE Step compare_in_general(Loop& vm, Value left, Value right) {
    vm.save_pc();
    const bool truth = TRY(compare_truth(vm.cx, left, right, op));
    return finish_test(vm, truth);
}

// Small ints compare as their encodings do.
template <CompareOp op>
SKERRY_INLINE Step compare_registers(Loop& vm) {
    const Value left = vm.b();
    const Value right = vm.c();
    if (Value::is_small_pair(left, right)) [[likely]]
        return vm.branch(holds(op, left.bits(), right.bits()));
    if (left.is_real() && right.is_real()) return vm.branch(holds(op, left.as_real(), right.as_real()));
    if (is_equality(op) && is_decided_by_identity(left, right))
        return finish_test(vm, holds(op, left.bits(), right.bits()));
    return compare_in_general<op>(vm, left, right);
}

template <CompareOp op>
SKERRY_INLINE Step compare_with_number(Loop& vm) {
    const Value left = vm.b();
    const std::int64_t number = vm.pc->branch.number;
    if (left.is_small()) [[likely]]
        return vm.branch(holds(op, left.as_small(), number));
    if (left.is_real()) return vm.branch(holds(op, left.as_real(), static_cast<double>(number)));
    return compare_in_general<op>(vm, left, Value::small(number));
}

#define SKERRY_COMPARISON_HANDLERS(name)                                                           \
    SKERRY_INLINE Step op_jump_##name(Loop& vm) { return compare_registers<CompareOp::name>(vm); } \
    SKERRY_INLINE Step op_jump_##name##_small(Loop& vm) { return compare_with_number<CompareOp::name>(vm); }
SKERRY_COMPARISON_HANDLERS(less)
SKERRY_COMPARISON_HANDLERS(less_equal)
SKERRY_COMPARISON_HANDLERS(equal)
SKERRY_COMPARISON_HANDLERS(not_equal)
SKERRY_COMPARISON_HANDLERS(greater)
SKERRY_COMPARISON_HANDLERS(greater_equal)
#undef SKERRY_COMPARISON_HANDLERS

}  // namespace skerry::py::dispatch
