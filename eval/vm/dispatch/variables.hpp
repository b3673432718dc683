// The opcodes for registers, cells and globals.
#pragma once

#include "eval/object/prelude.hpp"
#include "eval/vm/dispatch/caches.hpp"
#include "eval/vm/dispatch/loop.hpp"
#include "eval/vm/dispatch/slow_paths.hpp"

namespace skerry::py::dispatch {

// Registers.

SKERRY_INLINE Step op_nop(Loop& vm) { return vm.next(); }
SKERRY_INLINE Step op_load_constant(Loop& vm) { return vm.finish(retained(vm.constant())); }
SKERRY_INLINE Step op_move(Loop& vm) { return vm.finish(vm.claim_b()); }

// The first half of a fused pair, whose second opcode is known with no look at it.
SKERRY_INLINE void move_and_step(Loop& vm) {
    vm.store(vm.a(), vm.claim_b());
    ++vm.pc;
}

SKERRY_INLINE Step op_move_twice(Loop& vm) {
    move_and_step(vm);
    return op_move(vm);
}

SKERRY_INLINE Step op_move_and_call(Loop& vm) {
    move_and_step(vm);
    return Step::redo_as(Op::call);
}

SKERRY_INLINE Step op_move_and_call_method(Loop& vm) {
    move_and_step(vm);
    return Step::redo_as(Op::call_method);
}

SKERRY_INLINE Step op_clear(Loop& vm) {
    vm.clear(&vm.a(), vm.pc->c);
    return vm.next();
}

SKERRY_INLINE Step op_clear_one(Loop& vm) {
    vm.clear(vm.a());
    return vm.next();
}

SKERRY_INLINE Step raise_unbound(Loop& vm, compile::Register variable) {
    vm.save_pc();
    return slow::raise_unbound(vm.cx, vm.frame(), variable);
}

SKERRY_INLINE Step op_check_bound(Loop& vm) {
    if (vm.a().empty()) [[unlikely]]
        return raise_unbound(vm, vm.pc->a);
    return vm.next();
}

// Cells.

SKERRY_INLINE Step op_make_cell(Loop& vm) {
    vm.save_pc();
    const Value cell = TRY(make_cell(vm.cx, vm.a())).leak();
    return vm.finish(cell);
}

SKERRY_INLINE Step op_load_closure(Loop& vm) {
    const Values cells(vm.frame().function->closure->begin(), vm.pc->c);
    vm.store_each(&vm.a(), cells);
    return vm.next();
}

SKERRY_INLINE Step op_load_cell(Loop& vm) {
    const Value contents = vm.b().as<Cell>().value;
    if (contents.empty()) [[unlikely]]
        return raise_unbound(vm, vm.pc->b);
    return vm.finish(retained(contents));
}

SKERRY_INLINE Step op_store_cell(Loop& vm) {
    vm.store(vm.a().as<Cell>().value, vm.claim_b());
    return vm.next();
}

// Globals. The cache points at the value in its dict, which stays there for as long as the keys do not change.

SKERRY_INLINE bool has_cached_globals(const Loop& vm) {
    return vm.frame().globals->keys_version == Cache::of(vm.pc).key;
}

SKERRY_INLINE bool has_cached_builtins(const Loop& vm) {
    const Value builtins = vm.frame().function->builtins;
    return is_exactly<Dict>(builtins) && builtins.as<Dict>().keys_version == vm.pc->word;
}

SKERRY_INLINE Step look_up_global(Loop& vm) {
    vm.save_pc();
    const Value value = TRY(load_global(vm.cx, vm.frame(), vm.pc)).leak();
    return vm.finish_cached(value);
}

SKERRY_INLINE Step op_load_global(Loop& vm) {
    if (!has_cached_globals(vm)) [[unlikely]]
        return look_up_global(vm);
    return vm.finish_cached(retained(Cache::of(vm.pc).slot()));
}

SKERRY_INLINE Step op_load_builtin(Loop& vm) {
    if (!has_cached_builtins(vm) || !has_cached_globals(vm)) [[unlikely]]
        return look_up_global(vm);
    return vm.finish_cached(retained(Cache::of(vm.pc).slot()));
}

SKERRY_INLINE Step op_store_global(Loop& vm) {
    if (has_cached_globals(vm)) [[likely]] {
        vm.store(Cache::of(vm.pc).slot(), vm.claim_a());
        return vm.next_after_cache();
    }
    vm.save_pc();
    TRY(store_global(vm.cx, vm.frame(), vm.pc, vm.a()));
    vm.consume_a();
    return vm.next_after_cache();
}

// Names, in code that is not a function. Register 0 holds its namespace, or is empty if that is the globals.

SKERRY_INLINE Step op_load_name(Loop& vm) {
    if (!vm.registers[0].empty()) {
        vm.save_pc();
        Str& name = global_name(vm.frame(), *vm.pc);
        const Value value = TRY(load_from_namespace(vm.cx, vm.frame(), name)).leak();
        if (!value.empty()) return vm.finish_cached(value);
    }
    const bool was_builtin = vm.pc->word != 0;
    if (was_builtin) return op_load_builtin(vm);
    return op_load_global(vm);
}

SKERRY_INLINE Step op_store_name(Loop& vm) {
    const Value locals = vm.registers[0];
    if (locals.empty()) return op_store_global(vm);
    vm.save_pc();
    TRY(set_item(vm.cx, locals, global_name(vm.frame(), *vm.pc), vm.a()));
    vm.consume_a();
    return vm.next_after_cache();
}

}  // namespace skerry::py::dispatch
