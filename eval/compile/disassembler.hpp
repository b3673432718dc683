// Bytecode as text. docs/architecture.md explains the notation.
#pragma once

#include <string>
#include <vector>

#include "eval/compile/bytecode.hpp"

namespace skerry::compile {

// A code object may have other constants, names and lines than its block, after `replace`.
struct ListingOptions {
    std::vector<std::string> constants = {};  // how to show each, or empty for the block's own
    std::vector<std::string> names = {};      // likewise
    int line_shift = 0;
    int current = -1;  // the instruction to point at
};

// One line for each instruction, and then the handlers. Nested code is only named. The code must be well formed.
std::string disassemble(const CodeBlock& code, const ListingOptions& options = {});

}  // namespace skerry::compile
