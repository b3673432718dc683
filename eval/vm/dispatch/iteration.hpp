// The opcodes that take items from an iterable: those of a `for` loop, and unpacking.
#pragma once

#include "eval/object/protocols/iterators.hpp"
#include "eval/object/sequences/range.hpp"
#include "eval/vm/dispatch/generators.hpp"
#include "eval/vm/dispatch/operators.hpp"

namespace skerry::py::dispatch {

SKERRY_INLINE Step op_iterate(Loop& vm) {
    const Value source = vm.b();
    vm.save_pc();
    if (is_exactly<List>(source) || is_exactly<Tuple>(source)) {
        Type& kind = is_exactly<List>(source) ? type_for<ListIterator> : type_for<TupleIterator>;
        const Value iterator = TRY(make_index_iterator(vm.cx, kind, source)).leak();
        return finish_operation(vm, iterator);
    }
    const Value iterator = TRY(iterate(vm.cx, source)).leak();
    return finish_operation(vm, iterator);
}

SKERRY_INLINE Step next_in_range(Loop& vm, RangeIterator& range) {
    if (range.remaining == 0) return end_for_loop(vm);
    --range.remaining;
    const Value number = Value::small(range.next);
    range.next += range.step;
    return continue_for_loop(vm, number);
}

SKERRY_INLINE Step next_in_general(Loop& vm, Value iterator) {
    const UnarySlot next = type_of(iterator).slots.next;
    vm.save_pc();
    // With no slot, next_item raises the error.
    New<> step = next != nullptr ? next(vm.cx, iterator) : next_item(vm.cx, iterator);
    if (step.failed()) {
        if (vm.cx.tracing) trace_stop(vm.cx);
        if (!catch_error<StopIteration>(vm.cx)) return Raised{};
        return end_for_loop(vm);
    }
    const Value item = step.take().leak();
    if (item.empty()) return end_for_loop(vm);
    return continue_for_loop(vm, item);
}

SKERRY_INLINE Step advance_for_loop(Loop& vm) {
    const Value iterator = vm.b();
    if (is_exactly<RangeIterator>(iterator)) return next_in_range(vm, iterator.as<RangeIterator>());
    // An iterator that has run out must be marked so, unless nobody else holds it.
    if (is_exactly<ListIterator>(iterator)) {
        auto& walk = iterator.as<ListIterator>();
        if (!walk.sequence.empty() && walk.index < walk.sequence.as<List>().size())
            return continue_for_loop(vm, retained(walk.sequence.as<List>().items[walk.index++]));
        if (walk.count == 1) return end_for_loop(vm);
    } else if (is_exactly<TupleIterator>(iterator)) {
        auto& walk = iterator.as<TupleIterator>();
        if (!walk.sequence.empty() && walk.index < walk.sequence.as<Tuple>().size)
            return continue_for_loop(vm, retained(walk.sequence.as<Tuple>()[walk.index++]));
        if (walk.count == 1) return end_for_loop(vm);
    } else if (is_exactly<Generator>(iterator) && can_resume(vm.cx, iterator.as<Generator>())) {
        return resume(vm, iterator.as<Generator>(), none, Caller::iterate);
    }
    return next_in_general(vm, iterator);
}

SKERRY_INLINE Step op_for_next(Loop& vm) {
    TRY(poll_breaker(vm));
    if (is_hot(vm.pc->branch.number)) return Step::Shared::hot_loop;
    return advance_for_loop(vm);
}

SKERRY_INLINE Step op_unpack_starred(Loop& vm) {
    vm.save_pc();
    TRY(slow::unpack(vm.cx, *vm.pc, vm.registers));
    vm.consume_b();
    return vm.next();
}

SKERRY_INLINE Step op_unpack(Loop& vm) {
    const bool fits = is_exactly<Tuple>(vm.b()) && vm.b().as<Tuple>().size == vm.pc->c;
    if (!fits) return op_unpack_starred(vm);
    // One of the targets may be the variable that holds the tuple.
    const Value tuple = vm.claim_b();
    vm.store_each(&vm.a(), tuple.as<Tuple>().values());
    vm.release(tuple);
    return vm.next();
}

}  // namespace skerry::py::dispatch
