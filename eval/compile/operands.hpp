// Applies the table of opcodes to one instruction: which registers it touches, and where control goes from it.
#pragma once

#include <array>

#include "eval/compile/bytecode.hpp"
#include "eval/compile/opcodes.hpp"

namespace skerry::compile {

// What an instruction does with one operand. A `read` that is consumed is given as `take`, and otherwise as `borrow`.
struct RegisterUse {
    [[nodiscard]] int end() const { return first + count; }
    [[nodiscard]] bool reads() const {
        return access == Access::borrow || access == Access::take || access == Access::update ||
               access == Access::advance;
    }
    // These two leave out what depends on whether the instruction jumps.
    [[nodiscard]] bool writes() const { return access == Access::write || access == Access::update; }
    [[nodiscard]] bool empties() const { return access == Access::take || access == Access::clear; }

    Access access;
    int first;  // the operand itself
    int count;  // zero if it names no register
};

// For a, b and c.
std::array<RegisterUse, 3> uses_of(const Instruction& instruction);

bool falls_through(const Instruction& instruction);

// The opcode that an interpreter's own copy of the code starts with. Ask only if the general one `has_prepared_form`.
Op prepared_form(const CodeBlock& code, std::size_t index);

}  // namespace skerry::compile
