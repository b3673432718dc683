#include "eval/compile/operands.hpp"

#include <algorithm>
#include <bit>

namespace skerry::compile {
namespace {

using Origin = OpcodeInfo::Origin;

int register_count(Extent extent, const Instruction& instruction) {
    const int in_variant = instruction.has(Instruction::variant) ? 1 : 0;
    switch (extent) {
        case Extent::one: return 1;
        case Extent::two: return 2;
        case Extent::three: return 3;
        case Extent::counted: return instruction.c;
        case Extent::call: return 1 + instruction.c;
        case Extent::method_call: return 2 + instruction.c;
        case Extent::either_call: return 1 + in_variant + instruction.c;
        case Extent::unpacked_call: return 2 + in_variant;
        case Extent::one_in_variant: return in_variant;
        case Extent::one_unless_variant: return 1 - in_variant;
        case Extent::function_parts: return std::popcount(instruction.c);
    }
    return 0;
}

RegisterUse use_of(const Instruction& instruction, Role role, Register operand, Instruction::Flag consumes) {
    if (role.access == Access::unused || role.access == Access::count) return {role.access, operand, 0};
    Access access = role.access;
    if (access == Access::read) access = instruction.has(consumes) ? Access::take : Access::borrow;
    return {access, operand, register_count(role.extent, instruction)};
}

constexpr bool is_prepared_form(const OpcodeInfo& info) {
    return info.origin == Origin::fusion || info.origin == Origin::single;
}

constexpr auto list_prepared_forms() {
    std::array<Op, std::ranges::count_if(opcode_table::entries, is_prepared_form)> forms{};
    std::size_t found = 0;
    for (std::size_t index = 0; index < opcode_count; ++index) {
        if (is_prepared_form(opcode_table::entries[index])) forms[found++] = static_cast<Op>(index);
    }
    return forms;
}

constexpr auto prepared_forms = list_prepared_forms();

// A tracer misses the second instruction of a fused pair, so to a tracer the two must look alike.
bool can_fuse(const CodeBlock& code, std::size_t index, Op follower) {
    const std::size_t next = index + 1;
    if (next == code.instructions.size() || code.instructions[next].op != follower) return false;
    return code.sites[index].line == code.sites[next].line && code.sites[index].silent == code.sites[next].silent;
}

}  // namespace

std::array<RegisterUse, 3> uses_of(const Instruction& instruction) {
    const OpcodeInfo& info = info_of(instruction.op);
    return {use_of(instruction, info.a, instruction.a, Instruction::consumes_a),
            use_of(instruction, info.b, instruction.b, Instruction::consumes_b),
            use_of(instruction, info.c, instruction.c, Instruction::consumes_c)};
}

bool falls_through(const Instruction& instruction) {
    const OpcodeInfo& info = info_of(instruction.op);
    if (info.payload == Payload::intrinsic) return !always_raises(static_cast<Intrinsic>(instruction.word));
    return !info.has(effect::ends);
}

Op prepared_form(const CodeBlock& code, std::size_t index) {
    const Instruction& instruction = code.instructions[index];
    for (const Op form : prepared_forms) {
        const OpcodeInfo& info = info_of(form);
        if (info.general != instruction.op) continue;
        const bool applies = info.origin == Origin::single ? instruction.c == 1 : can_fuse(code, index, info.follower);
        if (applies) return form;
    }
    return instruction.op;
}

}  // namespace skerry::compile
