// What a processor's back end provides, and what its code finds at run time. x86_64/ has the only one.
#pragma once

#include "eval/jit/graph/allocation.hpp"
#include "eval/object/core/held_finalizers.hpp"
#include "eval/vm/frames/accelerator.hpp"

namespace skerry::py::jit {

class Unit;

// The one stack frame of machine code, however many Python frames run in it.
struct Activation {
    static constexpr int stack_slots = 48;
    static constexpr int registers_of_a_kind = 16;

    std::uint64_t stack[stack_slots];
    // Registers are saved here round a call of C++, and for an exit.
    std::uint64_t general[registers_of_a_kind];
    std::uint64_t floating[registers_of_a_kind];
    const interp::EvalBreaker* breaker;
    HeldFinalizers* held;
};

// Runs the innermost frame from an address in machine code.
using Gate = Departure (*)(Context* cx, const void* address, Value value, HeldFinalizers* held,
                           const interp::EvalBreaker* breaker);

// The code that all units share, as offsets into it and later as addresses.
struct Stubs {
    std::uintptr_t gate = 0;
    std::uintptr_t depart = 0;
    std::uintptr_t exit = 0;
    std::uintptr_t start_interpreted = 0;  // stands for the entry of a function that has no machine code
};

// It can be moved to any address.
struct MachineCode {
    struct Resumption {
        std::int64_t instruction;
        std::size_t offset;
    };

    std::vector<std::uint8_t> bytes;     // empty if it could not be made; the entry comes first
    std::vector<const Snapshot*> exits;  // by the numbers that the code reports
    std::vector<Resumption> resumptions;
};

const RegisterFile& register_file();
MachineCode generate_stubs(Stubs& offsets);
MachineCode generate_code(const Graph& graph, const Allocation& allocation, const Stubs& stubs, Unit& unit);

}  // namespace skerry::py::jit
