// The usual backward data flow, over basic blocks. Each block's set of registers live on entry starts empty and only
// grows, so passing over the blocks until none changes ends at the least solution. Going from the last block to the
// first, a pass settles all forward jumps, and each level of nested loops costs one more.
//
// An exception is an edge from every instruction that can raise to its handler. It leaves from before the instruction,
// since one that raises has not written its result, and it carries only the registers that the handler keeps.
#include "eval/compile/liveness.hpp"

#include <algorithm>

#include "eval/compile/operands.hpp"

namespace skerry::compile {

RegisterSet::RegisterSet(int first, int end)
    : first_(first), end_(std::max(first, end)), words_((end_ - first_ + word_bits - 1) / word_bits) {}

bool RegisterSet::contains(int reg) const {
    if (reg < first_ || reg >= end_) return false;
    const int bit = reg - first_;
    return (words_[bit / word_bits] >> (bit % word_bits) & 1) != 0;
}

std::optional<int> RegisterSet::lowest_from(int reg) const {
    for (; reg < end_; ++reg) {
        if (contains(reg)) return reg;
    }
    return std::nullopt;
}

void RegisterSet::assign(int first, int end, bool present) {
    const int lowest = first < first_ ? first_ : first;
    for (int reg = lowest; reg < end && reg < end_; ++reg) {
        const int bit = reg - first_;
        const std::uint64_t mask = std::uint64_t{1} << (bit % word_bits);
        std::uint64_t& word = words_[bit / word_bits];
        word = present ? word | mask : word & ~mask;
    }
}

void RegisterSet::merge(const RegisterSet& other, int end) {
    const int bits = std::min(end, end_) - first_;
    for (int index = 0; index * word_bits < bits; ++index) {
        const int wanted = bits - index * word_bits;
        const std::uint64_t mask = wanted >= word_bits ? UINT64_MAX : (std::uint64_t{1} << wanted) - 1;
        words_[index] |= other.words_[index] & mask;
    }
}

Liveness::Liveness(const CodeBlock& code, int first_tracked, bool is_traced)
    : code_(code), is_traced_(is_traced), nothing_(first_tracked, code.register_count) {
    find_blocks();
    bool changed = true;
    while (changed) {
        changed = false;
        for (auto block = blocks_.rbegin(); block != blocks_.rend(); ++block) {
            RegisterSet live = walk_back(*block, 0, nullptr);
            if (live == block->live_in) continue;
            block->live_in = std::move(live);
            changed = true;
        }
    }
}

void Liveness::find_blocks() {
    const auto size = static_cast<int>(code_.instructions.size());
    std::vector<char> starts_block(size + 1);
    starts_block[0] = 1;
    for (int index = 0; index < size; index += size_of(code_.instructions[index].op)) {
        order_.push_back(index);
        const Instruction& instruction = code_.instructions[index];
        const bool jumps = info_of(instruction.op).jumps();
        if (jumps) starts_block[index + instruction.branch.offset] = 1;
        if (jumps || !falls_through(instruction)) starts_block[index + 1] = 1;
        const int handler = code_.sites[index].handler;
        if (handler >= 0) starts_block[handler] = 1;
    }
    block_of_.resize(size);
    for (int position = 0; position < std::ssize(order_); ++position) {
        const int index = order_[position];
        if (starts_block[index] != 0) blocks_.push_back({position, position, nothing_});
        ++blocks_.back().end;
        block_of_[index] = static_cast<int>(blocks_.size()) - 1;
    }
}

RegisterSet Liveness::live_out(const Block& block) const {
    const int index = order_[block.end - 1];
    const Instruction& last = code_.instructions[index];
    RegisterSet live = nothing_;
    if (info_of(last.op).jumps()) {
        live = live_into(index + last.branch.offset);
        for (const RegisterUse& use : uses_of(last)) {
            if (use.access == Access::receive) live.remove(use.first, use.end());
        }
    }
    if (falls_through(last)) live.merge(live_into(index + size_of(last.op)));
    return live;
}

// Turns what is live after an instruction into what is live before it.
void Liveness::step_back(int index, RegisterSet& live) const {
    const Instruction& instruction = code_.instructions[index];
    const auto uses = uses_of(instruction);
    for (const RegisterUse& use : uses) {
        if (use.writes() || use.empties()) live.remove(use.first, use.end());
    }
    for (const RegisterUse& use : uses) {
        if (use.reads()) live.add(use.first, use.end());
    }
    const OpcodeInfo& info = info_of(instruction.op);
    if (info.has(effect::reads_namespace) && (code_.flags & optimized) == 0) live.add(0, 1);
    const Site& site = code_.sites[index];
    const bool may_raise = is_traced_ || info.has(effect::raises);
    if (site.handler >= 0 && may_raise) live.merge(live_into(site.handler), site.kept);
}

// Gives what is live before the instruction at `down_to`, or before the block if that lies earlier.
RegisterSet Liveness::walk_back(const Block& block, int down_to, const Visitor* visit) const {
    RegisterSet live = live_out(block);
    for (int position = block.end - 1; position >= block.first && order_[position] >= down_to; --position) {
        if (visit != nullptr) (*visit)(order_[position], live);
        step_back(order_[position], live);
    }
    return live;
}

RegisterSet Liveness::before(int index) const {
    const Block& block = blocks_[block_of_[index]];
    if (order_[block.first] == index) return block.live_in;
    return walk_back(block, index, nullptr);
}

void Liveness::for_each(const Visitor& visit) const {
    for (auto block = blocks_.rbegin(); block != blocks_.rend(); ++block) walk_back(*block, 0, &visit);
}

}  // namespace skerry::compile
