// The opcodes that make containers, strings and functions, and the one for all that is too rare to have its own.
#pragma once

#include "eval/object/tables/set.hpp"
#include "eval/vm/dispatch/operators.hpp"
#include "eval/vm/frames/generator.hpp"

namespace skerry::py::dispatch {

// The c temporaries from b.
SKERRY_INLINE Values parts_of(const Loop& vm) { return {&vm.b(), vm.pc->c}; }

// For an owned result that only borrowed those.
SKERRY_INLINE Step finish_building(Loop& vm, Value result) {
    vm.clear(&vm.b(), vm.pc->c);
    return vm.finish(result);
}

SKERRY_INLINE Step op_build_tuple(Loop& vm) {
    if (vm.pc->c == 0) return vm.finish(retained(empty_tuple()));
    vm.save_pc();
    const Value tuple = TRY(fill_tuple<true>(vm.cx, &vm.b(), vm.pc->c)).leak();
    return vm.finish(tuple);
}

SKERRY_INLINE Step op_build_list(Loop& vm) {
    vm.save_pc();
    const Value list = TRY(slow::build_list(vm.cx, &vm.b(), vm.pc->c)).leak();
    return vm.finish(list);
}

SKERRY_INLINE Step op_build_dict(Loop& vm) {
    vm.save_pc();
    const Value dict = TRY(slow::build_dict(vm.cx, parts_of(vm))).leak();
    return finish_building(vm, dict);
}

SKERRY_INLINE Step op_build_string(Loop& vm) {
    vm.save_pc();
    const Value text = TRY(concat_strs(vm.cx, parts_of(vm))).leak();
    return finish_building(vm, text);
}

SKERRY_INLINE Step op_list_append(Loop& vm) {
    auto& list = vm.a().as<List>();
    if (list.items.size() < list.items.capacity()) [[likely]] {
        list.items.push_reserved(Ref<>::adopt(vm.claim_b()));
        return vm.next();
    }
    vm.save_pc();
    TRY(list.append(vm.cx, Ref<>::adopt(vm.claim_b())));
    return vm.next();
}

SKERRY_INLINE Step op_set_add(Loop& vm) {
    vm.save_pc();
    TRY(vm.a().as<Set>().add(vm.cx, vm.b()));
    vm.consume_b();
    return vm.next();
}

SKERRY_INLINE Step op_format(Loop& vm) {
    vm.save_pc();
    const Value text = TRY(slow::format(vm.cx, *vm.pc, vm.registers)).leak();
    return finish_operation(vm, text);
}

SKERRY_INLINE Step op_make_function(Loop& vm) {
    vm.save_pc();
    const Value function = TRY(slow::make_function(vm.cx, *vm.pc, vm.frame())).leak();
    return vm.finish(function);
}

SKERRY_INLINE bool is_new_coroutine(Value value) {
    return is_exactly<Coroutine>(value) && value.as<Generator>().state == Generator::State::created;
}

SKERRY_INLINE Step op_intrinsic(Loop& vm) {
    const auto which = static_cast<compile::Intrinsic>(vm.pc->word);
    if (which == compile::Intrinsic::awaitable && is_new_coroutine(vm.b())) return finish_building(vm, take(vm.b()));
    vm.save_pc();
    const Value result = TRY(slow::intrinsic(vm.cx, which, vm.frame(), parts_of(vm))).leak();
    return finish_building(vm, result);
}

}  // namespace skerry::py::dispatch
