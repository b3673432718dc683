// What the builder needs to know of a Code's control flow before it starts: the loops, and which temporaries are in
// use.
#pragma once

#include <bitset>
#include <vector>

#include "eval/compile/bytecode.hpp"

namespace skerry::py::jit {

// The compiler lays a loop out as one run of instructions, which ends with its only jump back.
struct LoopRange {
    int first;
    int last;
    int header;  // where it is entered: `last` for a `for` loop, and otherwise `first`
    bool is_innermost;
};

class Flow {
public:
    static constexpr int most_registers = 256;
    using Registers = std::bitset<most_registers>;

    explicit Flow(const compile::CodeBlock& code);

    // The largest loop that starts here and ends before `limit`, or null.
    [[nodiscard]] const LoopRange* loop_from(int first, int limit) const;
    [[nodiscard]] const LoopRange& loop_ending_at(int last) const;
    // The registers that may hold a value just before this instruction, however it was reached.
    [[nodiscard]] const Registers& filled_before(int index) const { return filled_[index]; }

private:
    bool spread_from(const compile::CodeBlock& code, int index);

    std::vector<LoopRange> loops_;  // in the order of their ends
    std::vector<Registers> filled_;
};

}  // namespace skerry::py::jit
