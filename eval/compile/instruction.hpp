// The unit of bytecode. opcodes.hpp says what each opcode does with the operands.
#pragma once

#include <cstdint>

namespace skerry::compile {

enum class Op : std::uint8_t;
using Register = std::uint16_t;

struct Instruction {
    enum Flag : std::uint8_t {
        // That operand is a temporary, which the instruction clears once it has used it.
        consumes_a = 1 << 0,
        consumes_b = 1 << 1,
        consumes_c = 1 << 2,
        variant = 1 << 3,  // its meaning is the opcode's own
        jumps_if_true = 1 << 4,
        // The VM counts here how often the inline cache has changed hands.
        one_refill = 1 << 5,
        most_refills = 7 << 5,
    };
    struct Branch {
        std::int32_t offset;  // in instructions, from this one
        std::int32_t number;
    };

    [[nodiscard]] bool has(Flag flag) const { return (flags & flag) != 0; }

    Op op;
    std::uint8_t flags;
    Register a;
    Register b;
    Register c;
    union {
        std::uint64_t word;  // the index of a constant or name; in an interpreter's copy, the value itself or a cache
        Branch branch;
    };
};
static_assert(sizeof(Instruction) == 2 * sizeof(std::uint64_t), "an inline cache takes the place of one");

}  // namespace skerry::compile
