// Entering and leaving frames without leaving the loop, and the opcodes that return.
#pragma once

#include "eval/object/prelude.hpp"
#include "eval/vm/dispatch/loop.hpp"
#include "eval/vm/dispatch/slow_paths.hpp"
#include "eval/vm/frames/generator.hpp"
#include "eval/vm/frames/tracing.hpp"
#include "eval/vm/tasks/safe_points.hpp"

namespace skerry::py::dispatch {

SKERRY_INLINE Status poll_breaker(Loop& vm) {
    if (!vm.cx.breaker.any()) [[likely]]
        return ok;
    vm.save_pc();
    return at_safe_point(vm.cx);
}

// Counts one more run of a function or a loop. True if it has no heat left: see accelerator.hpp.
SKERRY_INLINE bool is_hot(std::int32_t& heat) {
    if (heat == 0) [[unlikely]]
        return true;
    --heat;
    return false;
}

// Entering.

// Registers whose values a call takes.
struct Arguments {
    [[nodiscard]] SKERRY_INLINE Args args() const { return {first, count}; }

    Value* first = nullptr;
    Size count = 0;
};

// The frame for a call that `can_call_directly` allows. Takes over a count on the function, and the arguments.
SKERRY_INLINE Frame& place_call(Context& cx, Function& function, Arguments arguments, Size skipped = 0) {
    Frame& callee = *place_direct_call(cx, function, skipped + arguments.count);
    Value* const parameters = callee.registers() + skipped;
    for (Size index = 0; index < arguments.count; ++index) parameters[index] = take(arguments.first[index]);
    return callee;
}

// The same for a borrowed function, with an owned `self` before the arguments.
SKERRY_INLINE Frame& place_method_call(Context& cx, Function& function, Value self, Arguments arguments) {
    function.hold();
    Frame& callee = place_call(cx, function, arguments, 1);
    callee.registers()[0] = self;
    return callee;
}

// The start of a frame is a safe point, and an event for a tracer.
SKERRY_INLINE Step start_innermost(Loop& vm) {
    if (vm.cx.breaker.any() || vm.is_traced()) [[unlikely]]
        return Step::Shared::start_frame;
    if (is_hot(vm.frame().code->heat)) return Step::Shared::hot_frame;
    return vm.run();
}

SKERRY_INLINE Step start_frame_slowly(Loop& vm) {
    if (vm.cx.tracing) TRY(trace_entry(vm.cx));
    TRY(poll_breaker(vm));
    return vm.run();
}

// The one way into a new frame, whose registers are set. Its result will go to a, and the caller will go on after the
// instruction, which is `cells` long.
SKERRY_INLINE Step enter(Loop& vm, Frame& callee, Caller caller, int cells = 1) {
    vm.frame().pc = vm.pc + (cells - 1);
    callee.result = vm.pc->a;
    link_frame(vm.cx, callee, caller);
    vm.switch_to(callee);
    return start_innermost(vm);
}

// Leaving.

// Who waits for a frame's result. It is read before the frame goes.
struct Recipient {
    SKERRY_INLINE explicit Recipient(const Frame& frame)
        : caller(frame.caller), result(frame.result), address(frame.return_address) {}
    SKERRY_INLINE Recipient(Caller interpreted, compile::Register target) : caller(interpreted), result(target) {}

    Caller caller;
    compile::Register result;
    const void* address = nullptr;  // only for a caller in machine code
};

SKERRY_INLINE Step leave_loop(Loop& vm, Value owned) {
    vm.outcome = owned;
    return Step::Shared::leave;
}

SKERRY_INLINE Step end_for_loop(Loop& vm) {
    vm.clear(vm.b());
    return vm.next();
}

// The iterator of a `yield from` has given its owned result.
SKERRY_INLINE Step end_delegation(Loop& vm, Value result) {
    vm.clear(&vm.b(), 2);
    return vm.finish(result);
}

// `__init__` has given its owned result. The instance has waited in the place of its class.
SKERRY_INLINE Step end_construction(Loop& vm, Value result) {
    if (!result.is_none()) [[unlikely]] {
        const Ref<> wrong = Ref<>::adopt(result);
        return raise<TypeError>(vm.cx, "__init__() should return None, not '{}'", type_name(wrong));
    }
    return vm.finish(take(vm.b()));
}

// An operator's only method has given its owned result. The operands have waited in their registers.
SKERRY_INLINE Step end_operation(Loop& vm, Value result) {
    if (result == not_implemented) return slow::raise_unsupported(vm.cx, *vm.pc, vm.registers);
    vm.consume_b();
    vm.consume_c();
    return vm.finish(result);
}

// For a caller that waits in machine code. An empty value tells it that its `for` loop is over.
SKERRY_INLINE Step return_to_compiled(Loop& vm, Recipient recipient, Value result) {
    if (recipient.caller != Caller::compiled_iterate) return vm.run_compiled(recipient.address, result);
    result.release();
    return vm.run_compiled(recipient.address);
}

// Hands the owned result of a frame that has gone to whoever waited for it.
SKERRY_INLINE Step deliver(Loop& vm, Recipient recipient, Value result) {
    if (recipient.caller == Caller::call) [[likely]] {
        vm.switch_to(*vm.cx.frame);
        vm.store(vm.registers[recipient.result], result);
        return vm.next();
    }
    if (recipient.caller == Caller::native) return leave_loop(vm, result);
    vm.switch_to(*vm.cx.frame);
    const Caller caller = Frame::as_interpreted(recipient.caller);
    if (caller != recipient.caller && !vm.cx.tracing) return return_to_compiled(vm, recipient, result);
    if (caller == Caller::call) {
        vm.store(vm.registers[recipient.result], result);
        return vm.next();
    }
    if (caller == Caller::construct) return end_construction(vm, result);
    if (caller == Caller::operate) return end_operation(vm, result);
    if (vm.cx.tracing && trace_finish(vm.cx, vm.b(), result).failed()) [[unlikely]] {
        result.release();
        return Raised{};
    }
    if (caller == Caller::delegate) return end_delegation(vm, result);
    vm.release(result);
    return end_for_loop(vm);
}

// Ends the innermost frame, whatever kind it is. If it has `failed`, an exception is on its way out.
SKERRY_INLINE void end_innermost(Context& cx, Frame& frame, bool failed) {
    if ((frame.marks & Frame::in_generator) == 0) {
        unlink_frame(cx, frame);
        end_frame(cx, frame);
        free_frame(cx, frame);
        return;
    }
    Generator& generator = Generator::around(frame);
    generator.leave(cx, Generator::State::finished);
    generator.marks |= Object::finalized;  // there is nothing left to clean up
    generator.handled.exception.reset();
    if (failed) convert_stop(cx, generator);
    end_frame(cx, frame);
}

// Ends the innermost frame, and raises the pending exception in its caller.
SKERRY_INLINE Step fail_frame(Loop& vm) {
    const Caller caller = vm.frame().caller;
    end_innermost(vm.cx, vm.frame(), true);
    if (caller == Caller::native) return Step::Shared::leave_raised;
    vm.switch_to(*vm.cx.frame);
    return Raised{};
}

// Whether overwriting them would release nothing.
inline bool hold_no_object(const Value* first, const Value* end) {
    for (const Value* slot = first; slot != end; ++slot) {
        if (slot->is_object()) return false;
    }
    return true;
}

// Ends a frame that has no marks. The compiler has worked out that only its first `used` registers can hold an object.
SKERRY_INLINE void pop_plain_frame(Context& cx, Frame& frame, Size used) {
    unlink_frame(cx, frame);
    const Value* const first = frame.registers();
    const Value* const end = first + used;
    if (SKERRY_SANITIZED && !hold_no_object(end, first + frame.code->register_count)) __builtin_trap();
    for (const Value* slot = first; slot != end; ++slot) slot->release();
    frame.function->drop();
    frame.code->drop();
    cx.frames_top = reinterpret_cast<char*>(&frame);
}

SKERRY_INLINE Step return_with(Loop& vm, Value result) {
    Frame& frame = vm.frame();
    if (frame.marks == 0 && !vm.is_traced()) [[likely]] {
        pop_plain_frame(vm.cx, frame, vm.pc->c);
        // Nothing has been pushed over the frame yet, so it can still be read.
        return deliver(vm, Recipient(frame), result);
    }
    vm.save_pc();
    if (vm.cx.tracing && trace_return(vm.cx, result).failed()) [[unlikely]] {
        result.release();
        return fail_frame(vm);
    }
    const Recipient recipient(frame);
    end_innermost(vm.cx, frame, false);
    return deliver(vm, recipient, result);
}

SKERRY_INLINE Step op_return_value(Loop& vm) { return return_with(vm, vm.claim_b()); }
SKERRY_INLINE Step op_return_constant(Loop& vm) { return return_with(vm, retained(vm.constant())); }

}  // namespace skerry::py::dispatch
