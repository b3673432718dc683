// Raising and unwinding, and the opcodes of `try` and `with`.
#pragma once

#include "eval/vm/dispatch/frames.hpp"
#include "eval/vm/dispatch/slow_paths.hpp"

namespace skerry::py::dispatch {

// Goes to the handler of the instruction in progress, or else on to the caller. A kill passes every handler by.
SKERRY_INLINE Step unwind(Loop& vm) {
    Context& cx = vm.cx;
    const compile::Site& site = vm.site();
    if (cx.killed) [[unlikely]] {
        slow::run_native_exits(cx, vm.frame(), site);
        return fail_frame(vm);
    }
    if (site.handler < 0) {
        if (cx.tracing) trace_unwind(cx);
        return fail_frame(vm);
    }
    const Code& code = *vm.frame().code;
    const Value exception = cx.raised.leak();
    clear(vm.registers + site.kept, code.register_count - site.kept);
    vm.registers[site.kept] = exception;
    vm.pc = code.instructions + site.handler;
    return vm.run();
}

// The pending exception has reached this frame, whose `pc` is saved.
SKERRY_INLINE Step note_exception(Loop& vm) {
    Context& cx = vm.cx;
    if (!cx.killed) record_traceback(cx, vm.frame());
    if (cx.tracing && !cx.killed) trace_exception(cx);
    return Step::Shared::unwind;
}

SKERRY_INLINE Step op_reraise(Loop& vm) {
    Context& cx = vm.cx;
    cx.raised = vm.is_variant() ? handled_exception(cx) : vm.b();
    if (cx.raised.empty()) {
        vm.save_pc();
        return raise<RuntimeError>(cx, "No active exception to reraise");
    }
    vm.save_pc_if_on_a_line();
    return Step::Shared::unwind;
}

SKERRY_INLINE Step op_enter_handler(Loop& vm) {
    Value& handled = vm.cx.handled->exception;
    const Value outer = std::exchange(handled, retained(vm.a()));
    vm.store(vm.a(1), outer);
    return vm.next();
}

SKERRY_INLINE Step op_leave_handler(Loop& vm) {
    vm.save_pc_if_on_a_line();
    store(vm.cx.handled->exception, take(vm.a(1)));
    take(vm.a()).release();
    return vm.next();
}

SKERRY_INLINE Step op_prepare_with(Loop& vm) {
    vm.save_pc();
    TRY(slow::prepare_with(vm.cx, *vm.pc, vm.registers));
    return vm.next();
}

}  // namespace skerry::py::dispatch
