// Running one instruction for machine code that has no quicker way, by the dispatch loop's own handler. The frame is up
// to date, so anything may happen.
#pragma once

#include "eval/vm/frames/accelerator.hpp"

namespace skerry::py::jit {

struct Performance {
    // 0 if the instruction went on to the next, and 1 if it jumped. Otherwise it is the kind of a Departure, or else
    // the address at which a frame that it has entered goes on.
    std::uintptr_t outcome;
    Value value = {};  // for that address
};

// A frame that the instruction enters comes back to `return_address`.
using Performer = Performance (*)(Context* cx, compile::Instruction* instruction, const void* return_address) noexcept;

// For a general opcode. Null for those that only the dispatch loop can run.
Performer performer_for(compile::Op op);
// Finishes an instruction with what its frame has returned or yielded, which is owned.
Performance finish_performing(Context* cx, compile::Instruction* instruction, Value value) noexcept;

}  // namespace skerry::py::jit
