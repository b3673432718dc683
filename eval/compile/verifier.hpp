// Checks what the VM takes on trust. The compiler runs it on all that it makes, in builds without NDEBUG.
#pragma once

#include <optional>
#include <string>

#include "eval/compile/bytecode.hpp"

namespace skerry::compile {

struct Flaw {
    int index;  // of the instruction, or -1 if it is in the block as a whole
    std::string message;
};

// Gives a flaw, if there is any. It does not look inside nested code, nor at the types of the values in registers.
std::optional<Flaw> verify(const CodeBlock& code);

}  // namespace skerry::compile
