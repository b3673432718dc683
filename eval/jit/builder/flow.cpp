#include "eval/jit/builder/flow.hpp"

#include <algorithm>

#include "eval/compile/operands.hpp"

namespace skerry::py::jit {

using compile::Access;

Flow::Flow(const compile::CodeBlock& code) : filled_(code.instructions.size() + 1) {
    const auto size = static_cast<int>(code.instructions.size());
    for (int index = 0; index < size; index += size_of(code.instructions[index].op)) {
        const compile::Instruction& instruction = code.instructions[index];
        if (!info_of(instruction.op).has(compile::effect::polls)) continue;
        const int first = index + instruction.branch.offset;
        const bool is_innermost = loops_.empty() || loops_.back().last < first;
        loops_.push_back({first, index, instruction.op == compile::Op::for_next ? index : first, is_innermost});
    }
    bool has_changed = true;
    while (has_changed) {
        has_changed = false;
        for (int index = 0; index < size; index += size_of(code.instructions[index].op))
            has_changed |= spread_from(code, index);
    }
}

// Tells those that may follow the instruction what it leaves filled. True if that is news to one that came before.
bool Flow::spread_from(const compile::CodeBlock& code, int index) {
    const compile::Instruction& instruction = code.instructions[index];
    bool has_changed = false;
    const auto spread = [&](int to, const Registers& filled) {
        has_changed |= to <= index && (filled & ~filled_[to]).any();
        filled_[to] |= filled;
    };
    Registers after = filled_[index];
    if (const compile::Site& site = code.sites[index]; site.handler >= 0) {
        Registers kept = after & (Registers().set() >> (most_registers - site.kept));
        spread(site.handler, kept.set(site.kept));
    }
    const auto uses = compile::uses_of(instruction);
    const auto assign = [&](Registers& registers, auto applies, bool is_filled) {
        for (const compile::RegisterUse& use : uses) {
            for (int reg = use.first; applies(use) && reg < use.end(); ++reg) registers[reg] = is_filled;
        }
    };
    assign(
        after, [](const auto& use) { return use.empties(); }, false);
    assign(
        after, [](const auto& use) { return use.writes(); }, true);
    if (info_of(instruction.op).jumps()) {
        Registers jumped = after;
        assign(
            jumped, [](const auto& use) { return use.access == Access::receive; }, true);
        spread(index + instruction.branch.offset, jumped);
    }
    assign(
        after, [](const auto& use) { return use.access == Access::advance; }, false);
    if (compile::falls_through(instruction)) spread(index + size_of(instruction.op), after);
    return has_changed;
}

const LoopRange* Flow::loop_from(int first, int limit) const {
    const auto fits = [&](const LoopRange& loop) { return loop.first == first && loop.last < limit; };
    const auto found = std::find_if(loops_.rbegin(), loops_.rend(), fits);
    return found != loops_.rend() ? &*found : nullptr;
}

const LoopRange& Flow::loop_ending_at(int last) const { return *std::ranges::find(loops_, last, &LoopRange::last); }

}  // namespace skerry::py::jit
