// The steps that take the dispatch loop into machine code and out of it. See frames/accelerator.hpp.
#pragma once

#include "eval/vm/dispatch/generators.hpp"

namespace skerry::py::dispatch {

SKERRY_INLINE Accelerator::Advice ask_accelerator(Loop& vm, std::int32_t& heat) {
    Accelerator* const accelerator = accelerator_of(vm.cx);
    if (accelerator == nullptr) {
        heat = endless_heat;
        return {};
    }
    const Accelerator::Advice advice = accelerator->warm_up(vm.cx, *vm.pc, heat);
    if (advice.wants_to_observe) vm.start_observing();
    return advice;
}

// Shared::hot_frame.
SKERRY_INLINE Step start_hot_frame(Loop& vm) {
    Code& code = *vm.frame().code;
    const bool is_resuming = vm.pc != code.instructions;
    if (is_resuming) return vm.run();
    const void* const address = code.entry != nullptr ? code.entry : ask_accelerator(vm, code.heat).address;
    if (address == nullptr) return vm.run();
    return vm.run_compiled(address);
}

// Shared::hot_loop. The instruction starts again if there is nothing to run, so it is left some heat.
SKERRY_INLINE Step continue_hot_loop(Loop& vm) {
    std::int32_t& heat = vm.pc->branch.number;
    if (vm.is_traced()) {
        heat = 1;
        return Step::redo_as(vm.pc->op);
    }
    const Code& code = *vm.frame().code;
    const void* address = code.profile != nullptr ? code.profile->loop_entry(vm.pc - code.instructions) : nullptr;
    if (address == nullptr) address = ask_accelerator(vm, heat).address;
    if (address == nullptr) return vm.run();
    return vm.run_compiled(address);
}

// Shows the instruction to the Accelerator. The halves of a fused pair run apart, so that it sees both.
SKERRY_INLINE Step observe(Loop& vm) {
    if (!accelerator_of(vm.cx)->observe(vm.cx, *vm.pc)) vm.choose_table();
    const compile::OpcodeInfo& info = compile::info_of(vm.pc->op);
    const bool is_fused = info.origin == compile::OpcodeInfo::Origin::fusion;
    return Step::redo_as(is_fused ? info.general : vm.pc->op);
}

// A generator has been suspended in machine code, which could not hand its item over.
SKERRY_INLINE Step pass_item_on(Loop& vm, Caller caller, Value item) {
    if (caller == Caller::native) return leave_loop(vm, item);
    vm.switch_to(*vm.cx.frame);
    if (caller == Caller::delegate) return suspend(vm, item, false);
    return continue_for_loop(vm, item);
}

// Takes over from machine code.
SKERRY_INLINE Step arrive(Loop& vm, Departure departure) {
    using Kind = Departure::Kind;
    if (departure.kind == Kind::observe) vm.start_observing();
    vm.notice_new_tracer();
    const Caller caller = Frame::as_interpreted(departure.caller);
    if (departure.kind == Kind::returned) return deliver(vm, Recipient(caller, departure.result), departure.value);
    if (departure.kind == Kind::yielded) return pass_item_on(vm, caller, departure.value);
    vm.switch_to(*vm.cx.frame);
    if (departure.kind == Kind::raised) return Raised{};
    if (departure.kind == Kind::start) return start_innermost(vm);
    return vm.run();
}

}  // namespace skerry::py::dispatch
