// Which registers hold a value that some later instruction may read.
//
// Only the instructions' own operands count. A variable that is dead here can still be seen through `locals()` or a
// frame object, and emptying it early would run its finalizer early. Nothing but instructions sees a temporary.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "eval/compile/bytecode.hpp"

namespace skerry::compile {

// A set of the registers in [first, end). It ignores any other.
class RegisterSet {
public:
    RegisterSet(int first, int end);

    [[nodiscard]] bool contains(int reg) const;
    [[nodiscard]] std::optional<int> lowest_from(int reg) const;
    // Each takes the registers in [first, end).
    void add(int first, int end) { assign(first, end, true); }
    void remove(int first, int end) { assign(first, end, false); }
    // Adds those of `other` that are below `end`. The two sets have the same bounds.
    void merge(const RegisterSet& other, int end = INT32_MAX);

    bool operator==(const RegisterSet&) const = default;

private:
    static constexpr int word_bits = 64;

    void assign(int first, int end, bool present);

    int first_;
    int end_;
    std::vector<std::uint64_t> words_;
};

class Liveness {
public:
    // The code must have passed the verifier's checks of form, and must outlive this. Registers below `first_tracked`
    // are left out, which saves the work for them. Under a tracer, any instruction may raise.
    explicit Liveness(const CodeBlock& code, int first_tracked = 0, bool is_traced = false);

    // What is live just before an instruction. It takes time in proportion to the run of straight code that follows.
    [[nodiscard]] RegisterSet before(int index) const;

    // Tells of every instruction, the last first, with what is live once it has finished without raising.
    using Visitor = std::function<void(int index, const RegisterSet& after)>;
    void for_each(const Visitor& visit) const;

private:
    // A run of instructions that is entered only at its start, and left only at its end or by an exception.
    struct Block {
        int first;  // positions in `order_`
        int end;
        RegisterSet live_in;
    };

    void find_blocks();
    [[nodiscard]] const RegisterSet& live_into(int index) const { return blocks_[block_of_[index]].live_in; }
    [[nodiscard]] RegisterSet live_out(const Block& block) const;
    void step_back(int index, RegisterSet& live) const;
    RegisterSet walk_back(const Block& block, int down_to, const Visitor* visit) const;

    const CodeBlock& code_;
    bool is_traced_;
    RegisterSet nothing_;
    std::vector<int> order_;     // the index of each instruction, without the cells of caches
    std::vector<int> block_of_;  // for each index
    std::vector<Block> blocks_;
};

}  // namespace skerry::compile
