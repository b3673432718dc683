// The opcodes for subscripts and slices.
#pragma once

#include "eval/vm/dispatch/frames.hpp"
#include "eval/vm/dispatch/operators.hpp"
#include "eval/vm/dispatch/quick_paths.hpp"

namespace skerry::py::dispatch {

inline constexpr Size slice_bound_count = 3;  // start, stop and step

// For a key that owns nothing. The item is owned before the container is consumed, since it may die with that.
SKERRY_INLINE Step finish_get_item(Loop& vm, Value item) {
    vm.consume_b();
    return vm.finish(item);
}

SKERRY_INLINE Step call_get_item_method(Loop& vm, Function& method) {
    const Value self = retained(vm.b());
    Value key = vm.claim_c();
    Frame& callee = place_method_call(vm.cx, method, self, {&key, 1});
    vm.consume_b();
    return enter(vm, callee, Caller::call);
}

SKERRY_INLINE Step op_get_item(Loop& vm) {
    const Value container = vm.b();
    const Value key = vm.c();
    if (const Value item = quick_item(container, key); !item.empty()) return finish_get_item(vm, retained(item));
    if (Function* method = python_method(vm.cx, container, "__getitem__"_name, 2))
        return call_get_item_method(vm, *method);
    if (const Value value = quick_value(container, key); !value.empty()) return finish_operation(vm, retained(value));
    vm.save_pc();
    const Value item = TRY(get_item(vm.cx, container, key)).leak();
    return finish_operation(vm, item);
}

SKERRY_INLINE Step op_get_item_constant(Loop& vm) {
    const Value container = vm.b();
    const Value key = vm.constant();
    if (const Value item = quick_item(container, key); !item.empty()) return finish_get_item(vm, retained(item));
    if (const Value value = quick_value(container, key); !value.empty()) return finish_get_item(vm, retained(value));
    vm.save_pc();
    const Value item = TRY(get_item(vm.cx, container, key)).leak();
    return finish_get_item(vm, item);
}

SKERRY_INLINE Step op_set_item(Loop& vm) {
    const Value container = vm.a();
    if (Value* slot = list_slot(container, vm.b())) {
        vm.store(*slot, vm.claim_c());
        vm.consume_a();
        return vm.next();
    }
    vm.save_pc();
    if (is_exactly<Dict>(container)) {
        TRY(container.as<Dict>().set(vm.cx, vm.b(), vm.c()));
    } else {
        TRY(set_item(vm.cx, container, vm.b(), vm.c()));
    }
    vm.consume_c();
    vm.consume_b();
    vm.consume_a();
    return vm.next();
}

SKERRY_INLINE Step op_get_slice(Loop& vm) {
    vm.save_pc();
    const Value part = TRY(slow::get_slice(vm.cx, vm.b(), &vm.c())).leak();
    vm.clear(&vm.c(), slice_bound_count);
    return finish_get_item(vm, part);
}

SKERRY_INLINE Step op_set_slice(Loop& vm) {
    vm.save_pc();
    TRY(slow::set_slice(vm.cx, vm.a(), &vm.c(), vm.b()));
    vm.clear(&vm.c(), slice_bound_count);
    vm.consume_b();
    vm.consume_a();
    return vm.next();
}

}  // namespace skerry::py::dispatch
