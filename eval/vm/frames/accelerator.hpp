// All that the VM knows of a compiler to machine code. eval/jit/ implements it, and the VM runs as well without one.
//
// Each function and each loop has a `heat`, which counts down as it runs. At zero the VM asks the Accelerator, which
// may have it watch what the instructions do, or may give it an address to run. Machine code works on the same frames
// as the dispatch loop, and hands them back with a Departure.
#pragma once

#include "eval/vm/frames/frame.hpp"

namespace skerry::py {

// Why machine code has stopped. It fits two machine registers.
struct Departure {
    // Machine code uses the two lowest numbers for instructions that let it go on.
    enum class Kind : std::uint32_t {
        interpret = 2,  // go on at the innermost frame's `pc`
        observe,        // the same, and show the instructions to the Accelerator
        start,          // the innermost frame is new
        raised,         // the instruction at the innermost frame's `pc` raised the pending exception
        returned,       // a frame has ended with `value`
        yielded,        // a generator has been suspended with `value`
    };

    [[nodiscard]] bool is_for_native_code() const { return kind >= Kind::returned && caller == Frame::Caller::native; }

    Kind kind;
    // For the last two kinds, these three are a copy of the frame's.
    Frame::Caller caller = {};
    std::uint8_t marks = 0;
    compile::Register result = 0;
    Value value = {};  // owned
};

// What the Accelerator keeps for one Code.
class CodeProfile {
public:
    virtual ~CodeProfile() = default;
    // Runs machine code of the innermost frame, which has this profile. `value` is owned, and is what a call has
    // returned, or a generator has yielded or been sent.
    virtual Departure run(Context& cx, const void* address, Value value) = 0;
    // The machine code for the loop that jumps back at this instruction, or null.
    [[nodiscard]] virtual const void* loop_entry(Size instruction) const = 0;
    // The Code is dying.
    virtual void orphan() = 0;
};

// One for all the interpreters of a Runtime. Each call is about the innermost frame, and its instruction `at`.
class Accelerator {
public:
    struct Advice {
        const void* address = nullptr;  // to run now
        bool wants_to_observe = false;
    };

    virtual ~Accelerator() = default;
    // What a function or a loop starts with.
    [[nodiscard]] virtual std::int32_t first_heat(Context& cx) const = 0;
    // `heat` has run out, at the start of a function or at a jump back. This sets it anew.
    virtual Advice warm_up(Context& cx, const compile::Instruction& at, std::int32_t& heat) = 0;
    // The instruction is about to run. False once it has seen enough.
    virtual bool observe(Context& cx, const compile::Instruction& at) = 0;
};

// For code that is never to be asked about.
inline constexpr std::int32_t endless_heat = INT32_MAX;

// Null if this interpreter has none.
Accelerator* accelerator_of(Context& cx);

// Where a generator that has stopped at this instruction goes on in machine code, or null.
SKERRY_INLINE const void* resumption_after(const compile::Instruction& suspension) {
    return reinterpret_cast<const void*>(suspension.word);
}

// Whether native code may go straight to machine code. Otherwise the dispatch loop has something to see to first.
SKERRY_INLINE bool may_skip_dispatch(const Context& cx) { return !cx.tracing && !cx.breaker.any(); }

// As run_frame, but starts in machine code.
New<> run_compiled_frame(Context& cx, const void* address, Value value);

}  // namespace skerry::py
