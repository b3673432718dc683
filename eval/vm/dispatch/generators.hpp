// The opcodes of generators and coroutines. One that a `for` loop or a `yield from` drives runs in the same loop.
#pragma once

#include "eval/vm/dispatch/frames.hpp"
#include "eval/vm/dispatch/quick_paths.hpp"
#include "eval/vm/dispatch/slow_paths.hpp"

namespace skerry::py::dispatch {

// The item is owned.
SKERRY_INLINE Step continue_for_loop(Loop& vm, Value item) {
    vm.store(vm.a(), item);
    return vm.jump();
}

// Sends an owned value into a generator that `can_resume` allows.
SKERRY_INLINE Step resume(Loop& vm, Generator& generator, Value sent, Caller caller) {
    vm.save_pc();
    generator.enter(vm.cx, caller);
    const void* const address = resumption_after(*generator.frame().pc);
    if (address != nullptr && !vm.is_traced()) return vm.run_compiled(address, sent);
    generator.receive(sent);
    vm.switch_to(generator.frame());
    if (vm.is_traced()) [[unlikely]]
        return Step::Shared::start_frame;
    return vm.run();
}

// Yields an owned value. Each generator that is in `yield from` passes it on, so they are suspended from the inside
// out.
SKERRY_INLINE Step suspend(Loop& vm, Value value, bool is_own_item) {
    while (true) {
        Generator& generator = Generator::around(vm.frame());
        generator.yielded_item = is_own_item;
        vm.save_pc();
        if (vm.cx.tracing && trace_return(vm.cx, value).failed()) [[unlikely]] {
            value.release();
            return Raised{};
        }
        const Caller caller = vm.frame().caller;
        generator.leave(vm.cx, Generator::State::suspended);
        if (caller == Caller::native) return leave_loop(vm, value);
        vm.switch_to(*vm.cx.frame);
        if (caller == Caller::compiled_iterate && !vm.cx.tracing)
            return vm.run_compiled(generator.frame().return_address, value);
        if (caller != Caller::delegate) return continue_for_loop(vm, value);
        is_own_item = false;
    }
}

SKERRY_INLINE Step op_make_generator(Loop& vm) {
    Frame& frame = vm.frame();
    vm.save_pc();
    const Value generator = TRY(make_generator(vm.cx, frame)).leak();
    const Recipient recipient(frame);
    unlink_frame(vm.cx, frame);
    free_frame(vm.cx, frame);
    return deliver(vm, recipient, generator);
}

SKERRY_INLINE Step op_yield(Loop& vm) { return suspend(vm, vm.claim_b(), vm.is_variant()); }

// Whether sending the value can only resume it, and raises no error of its own.
SKERRY_INLINE bool can_send_directly(const Context& cx, Value iterator, Value sent) {
    if (!is_generator_or_coroutine(iterator)) return false;
    const auto& generator = iterator.as<Generator>();
    return can_resume(cx, generator) && (sent.is_none() || generator.state == Generator::State::suspended);
}

SKERRY_INLINE Step op_delegate(Loop& vm) {
    const Value iterator = vm.b();
    Value& sent = vm.b(1);
    if (can_send_directly(vm.cx, iterator, sent))
        return resume(vm, iterator.as<Generator>(), take(sent), Caller::delegate);
    vm.save_pc();
    bool finished = false;
    const Value value = TRY(slow::send(vm.cx, iterator, sent, finished)).leak();
    if (finished) return end_delegation(vm, value);
    return suspend(vm, value, false);
}

}  // namespace skerry::py::dispatch
