// The dispatch loop: threaded code, with one label for each opcode. A label runs the opcode's handler, inlined, and
// then jumps straight to the next label, so that the processor predicts each such jump on its own. loop.hpp says how a
// handler is written.
#include "eval/vm/dispatch/attributes.hpp"
#include "eval/vm/dispatch/branches.hpp"
#include "eval/vm/dispatch/building.hpp"
#include "eval/vm/dispatch/calls.hpp"
#include "eval/vm/dispatch/exceptions.hpp"
#include "eval/vm/dispatch/frames.hpp"
#include "eval/vm/dispatch/generators.hpp"
#include "eval/vm/dispatch/items.hpp"
#include "eval/vm/dispatch/iteration.hpp"
#include "eval/vm/dispatch/operators.hpp"
#include "eval/vm/dispatch/tiers.hpp"
#include "eval/vm/dispatch/variables.hpp"

namespace skerry::py {
namespace dispatch {
namespace {

// Shows the instruction to the tracer, and then runs it in a form that hides nothing from the tracer or the profiler.
SKERRY_INLINE Step trace(Loop& vm) {
    vm.choose_table();
    if (!vm.cx.tracing) return Step::redo_as(vm.pc->op);
    // The frame goes on showing its last line through the cleaning up that has none.
    if (vm.site().line >= 0) {
        vm.save_pc();
        const Status traced = trace_instruction(vm.cx);
        vm.switch_to(vm.frame());  // the tracer may have set f_lineno, even if it then raised
        TRY(traced);
    }
    const Op op = vm.pc->op;
    if (op == Op::call || op == Op::call_method) return Step::Shared::general_call;
    const compile::OpcodeInfo& info = compile::info_of(op);
    const bool is_fused = info.origin == compile::OpcodeInfo::Origin::fusion;
    return Step::redo_as(is_fused ? info.general : op);
}

// NOLINTNEXTLINE(readability-function-size): threaded code has to be one function
[[gnu::noinline]] New<> run(Context& cx, Departure departure) {
#define SKERRY_OWN_LABEL(name, ...) &&at_##name,
#define SKERRY_TRACER_LABEL(...) &&tracing,
#define SKERRY_OBSERVER_LABEL(...) &&observing,
#define SKERRY_SHARED_LABELS \
    &&starting, &&calling, &&raising, &&unwinding, &&leaving, &&leaving_raised, &&hot_frame, &&hot_loop, &&compiled
#define SKERRY_HANDLER(name, ...) at_##name : goto* vm.label_of(op_##name(vm));
    // Laid out as Step describes.
    // clang-format off
    static const void* const plain_table[] = {
        SKERRY_OPCODES(SKERRY_OWN_LABEL)
        SKERRY_OPCODES(SKERRY_OWN_LABEL)
        SKERRY_SHARED_LABELS};
    static const void* const tracing_table[] = {
        SKERRY_OPCODES(SKERRY_TRACER_LABEL)
        SKERRY_OPCODES(SKERRY_OWN_LABEL)
        SKERRY_SHARED_LABELS};
    static const void* const observing_table[] = {
        SKERRY_OPCODES(SKERRY_OBSERVER_LABEL)
        SKERRY_OPCODES(SKERRY_OWN_LABEL)
        SKERRY_SHARED_LABELS};
    // clang-format on

    Loop vm(cx, plain_table, tracing_table, observing_table);
    if (departure.kind == Departure::Kind::start) [[likely]]
        goto* vm.label_of(start_innermost(vm));
arriving:
    goto* vm.label_of(arrive(vm, departure));

    SKERRY_OPCODES(SKERRY_HANDLER)
tracing:
    goto* vm.label_of(trace(vm));
observing:
    goto* vm.label_of(observe(vm));
hot_frame:
    goto* vm.label_of(start_hot_frame(vm));
hot_loop:
    goto* vm.label_of(continue_hot_loop(vm));
compiled:
    departure = cx.frame->code->profile->run(cx, vm.address, vm.outcome);
    goto arriving;
starting:
    goto* vm.label_of(start_frame_slowly(vm));
calling:
    goto* vm.label_of(general_call(vm));
raising:
    goto* vm.label_of(note_exception(vm));
unwinding:
    goto* vm.label_of(unwind(vm));
leaving:
    return Ref<>::adopt(vm.outcome);
leaving_raised:
    return Raised{};
}

// All that the loop needs to go on is in the frames, so a C++ container that cannot grow is a MemoryError there.
SKERRY_INLINE New<> run_to_the_end(Context& cx, Departure departure) {
    while (true) {
        try {
            return run(cx, departure);
        } catch (const std::bad_alloc&) {
            static_cast<void>(raise_no_memory(cx));
            departure = {Departure::Kind::raised};
        }
    }
}

}  // namespace
}  // namespace dispatch

New<> run_frame(Context& cx, bool throwing) {
    return dispatch::run_to_the_end(cx, {throwing ? Departure::Kind::raised : Departure::Kind::start});
}

New<> run_compiled_frame(Context& cx, const void* address, Value value) {
    const Departure departure = cx.frame->code->profile->run(cx, address, value);
    if (departure.is_for_native_code()) return Ref<>::adopt(departure.value);
    return dispatch::run_to_the_end(cx, departure);
}

}  // namespace skerry::py
