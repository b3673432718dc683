// Operands, moves, conditions, and the layout of a unit. nodes.cpp has the code for each node.
#include "eval/jit/x86_64/emitter.hpp"

#include <algorithm>
#include <cstdlib>

#include "eval/jit/runtime/exits.hpp"

// Debian's archive is not position-independent in the one member that has these three, which is then not linked. With
// it, no shared library could hold asmjit.
const char* asmjit::DebugUtils::errorAsString(Error /*error*/) noexcept { return "asmjit has failed"; }
void asmjit::DebugUtils::debugOutput(const char* /*text*/) noexcept {}
void asmjit::DebugUtils::assertionFailed(const char* /*file*/, int /*line*/, const char* /*message*/) noexcept {
    std::abort();
}

namespace skerry::py::jit {
namespace x86_64 {
namespace {

using Where = Location::Kind;
using x86::CondCode;

constexpr Gp kept_registers[] = {x86::rbx, x86::rbp, x86::r12, x86::r13, x86::r14, x86::r15};
constexpr std::uint8_t general_registers[] = {Gp::kIdSi,  Gp::kIdDi, Gp::kIdR8,  Gp::kIdR9,  Gp::kIdR10,
                                              Gp::kIdR11, Gp::kIdBp, Gp::kIdR12, Gp::kIdR13, Gp::kIdR15};
constexpr auto floating_registers = std::to_array<std::uint8_t>({0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13});
constexpr std::uint32_t kept_by_calls = 1U << Gp::kIdBp | 1U << Gp::kIdR12 | 1U << Gp::kIdR13 | 1U << Gp::kIdR15;

// With the return address and the kept registers, this leaves the stack aligned for a call.
constexpr int activation_size = sizeof(Activation) + sizeof(void*);
static_assert(sizeof(Activation) % 16 == 0);

// See value.hpp.
constexpr std::uint64_t least_small = Value::small(Value::smallest_small).bits();
constexpr std::uint64_t least_real = Value::real(0).bits();
constexpr int lowest_address = 16;
constexpr int address_bits = 48;

Mem on_stack(Location location) { return in_activation(offsetof(Activation, stack), location.index); }

bool is_immediate(const Node& value) {
    return value.is_constant() && value.number == static_cast<std::int32_t>(value.number);
}

bool is_only_exit(const Block& block) {
    return block.phis.empty() && block.nodes.size() == 1 && block.nodes[0]->operation == Operation::exit;
}

}  // namespace

Assembly::Assembly() {
    has_failed_ = holder_.init(asmjit::Environment::host()) != asmjit::kErrorOk;
    holder_.setErrorHandler(this);
    has_failed_ |= holder_.attach(&as) != asmjit::kErrorOk;
    as.addEncodingOptions(asmjit::EncodingOptions::kOptimizeForSize | asmjit::EncodingOptions::kOptimizedAlign);
}

std::vector<std::uint8_t> Assembly::finish() {
    if (has_failed_ || holder_.hasUnresolvedLinks() || holder_.hasRelocEntries()) return {};
    const asmjit::CodeBuffer& buffer = holder_.textSection()->buffer();
    return {buffer.data(), buffer.data() + buffer.size()};
}

Emitter::Emitter(const Graph& graph, const Allocation& allocation, const Stubs& stubs, Unit& unit)
    : graph_(graph), allocation_(allocation), stubs_(stubs), unit_(unit), block_labels_(graph.block_count()) {}

// Operands.

Mem Emitter::pooled(std::uint64_t bits) {
    Label& label = pool_[bits];
    if (!label.isValid()) label = as_.newLabel();
    return x86::qword_ptr(label);
}

// A register, a place in memory, or an immediate of 32 bits.
asmjit::Operand Emitter::as_source(const Node& value) {
    if (value.operation == Operation::context) return context_register;
    if (value.operation == Operation::frame) return frame_register;
    if (value.form != Form::real && is_immediate(value)) return asmjit::Imm(value.number);
    if (value.is_constant()) return pooled(value.number);
    if (value.location.kind == Where::stack) return on_stack(value.location);
    if (value.location.kind == Where::floating) return x86::xmm(value.location.index);
    return x86::gpq(value.location.index);
}

void Emitter::load_into(const Gp& target, const Node& value) {
    if (value.is_constant()) {
        as_.mov(target, value.number);
        return;
    }
    const asmjit::Operand source = as_source(value);
    if (source != target) as_.emit(x86::Inst::kIdMov, target, source);
}

void Emitter::load_into(const Xmm& target, const Node& value) {
    const asmjit::Operand source = as_source(value);
    if (source != target) as_.emit(source.isReg() ? x86::Inst::kIdMovaps : x86::Inst::kIdMovsd, target, source);
}

Gp Emitter::in_register(const Node& value, const Gp& scratch) {
    if (!value.is_constant() && value.location.kind != Where::stack) return as_source(value).as<Gp>();
    load_into(scratch, value);
    return scratch;
}

Xmm Emitter::in_register(const Node& value, const Xmm& scratch) {
    if (value.location.kind == Where::floating) return x86::xmm(value.location.index);
    load_into(scratch, value);
    return scratch;
}

// Uses rcx and rdx.
Mem Emitter::address_of(const Node& node, bool is_indexed) {
    const Gp base = in_register(*node.inputs[0], x86::rcx);
    const auto offset = static_cast<std::int32_t>(node.number);
    if (!is_indexed) return x86::ptr(base, offset, node.width);
    const Gp index = in_register(*node.inputs[1], x86::rdx);
    return x86::ptr(base, index, __builtin_ctz(node.width), offset, node.width);
}

void Emitter::set_result(const Node& node, const Gp& source) {
    move(node.location, {Where::general, static_cast<std::uint8_t>(source.id())});
}

void Emitter::set_result(const Node& node, const Xmm& source) {
    move(node.location, {Where::floating, static_cast<std::uint8_t>(source.id())});
}

// Moves.

// Uses xmm15 to go from the stack to the stack.
void Emitter::move(Location to, Location from) {
    if (to == from) return;
    if (to.kind == Where::stack && from.kind == Where::stack) {
        as_.movsd(x86::xmm15, on_stack(from));
        as_.movsd(on_stack(to), x86::xmm15);
        return;
    }
    const auto operand = [](Location location) -> asmjit::Operand {
        if (location.kind == Where::stack) return on_stack(location);
        if (location.kind == Where::floating) return x86::xmm(location.index);
        return x86::gpq(location.index);
    };
    x86::Inst::Id instruction = x86::Inst::kIdMov;
    if (to.kind == Where::floating || from.kind == Where::floating)
        instruction = to.kind == from.kind ? x86::Inst::kIdMovaps : x86::Inst::kIdMovq;
    as_.emit(instruction, operand(to), operand(from));
}

// For a value that has no location.
void Emitter::set_location(Location to, const Node& value) {
    if (to.kind == Where::floating) {
        load_into(x86::xmm(to.index), value);
    } else if (to.kind == Where::general) {
        load_into(x86::gpq(to.index), value);
    } else {
        as_.movsd(x86::xmm15, pooled(value.number));
        as_.movsd(on_stack(to), x86::xmm15);
    }
}

// As if all at once. A cycle is broken through xmm14.
void Emitter::move_all(std::vector<Move> moves) {
    std::vector<Move> last;
    std::ranges::copy_if(moves, std::back_inserter(last), [](const Move& each) { return !each.value->is_placed(); });
    std::erase_if(moves, [](const Move& each) { return !each.value->is_placed() || each.to == each.from; });
    while (!moves.empty()) {
        const auto is_free = [&](const Move& each) { return std::ranges::count(moves, each.to, &Move::from) == 0; };
        const auto ready = std::ranges::find_if(moves, is_free);
        if (ready != moves.end()) {
            move(ready->to, ready->from);
            moves.erase(ready);
            continue;
        }
        const Location aside{Where::floating, static_cast<std::uint8_t>(x86::xmm14.id())};
        const Location blocked = moves[0].to;
        move(aside, blocked);
        for (Move& each : moves) {
            if (each.from == blocked) each.from = aside;
        }
    }
    for (const Move& each : last) set_location(each.to, *each.value);
}

// Conditions.

// Sets the zero flag for an object. Uses rax.
void Emitter::test_object(const Gp& value) {
    as_.lea(x86::rax, x86::ptr(value, -lowest_address));
    as_.shr(x86::rax, address_bits);
}

CondCode Emitter::test_tag(const Node& node) {
    const Gp value = in_register(*node.inputs[0], x86::rcx);
    switch (node.condition) {
        case Condition::is_small: as_.cmp(value, pooled(least_small)); return CondCode::kAE;
        case Condition::is_real:
            as_.mov(x86::rax, value);
            as_.sub(x86::rax, pooled(least_real));
            as_.cmp(x86::rax, pooled(least_small - least_real));
            return CondCode::kB;
        case Condition::fits_small: as_.imul(x86::rax, value, 1 << (64 - 1 - Value::small_bits)); return CondCode::kNO;
        case Condition::is_boolean:
            as_.lea(x86::rax, x86::ptr(value, -static_cast<int>(Value::false_bits)));
            as_.cmp(x86::rax, 1);
            return CondCode::kBE;
        case Condition::is_object: test_object(value); return CondCode::kZ;
        default: break;
    }
    const Label done = as_.newLabel();
    if (!node.is_of_object) {
        test_object(value);
        as_.short_().jnz(done);
    }
    const Mem type = x86::qword_ptr(value, offsetof(Object, type));
    if (is_immediate(*node.inputs[1])) {
        as_.cmp(type, node.inputs[1]->number);
    } else {
        as_.cmp(type, in_register(*node.inputs[1], x86::rax));
    }
    as_.bind(done);
    return CondCode::kE;
}

// "Above" and "above or equal" are false of a NaN, so the others are turned round into those.
CondCode Emitter::compare_reals(const Node& node) {
    const Condition condition = node.condition;
    if (condition == Condition::equal || condition == Condition::not_equal) {
        if (node.inputs[0] == node.inputs[1]) {
            const Xmm value = in_register(*node.inputs[0], x86::xmm14);
            as_.ucomisd(value, value);
            return condition == Condition::equal ? CondCode::kNP : CondCode::kP;
        }
        load_into(x86::xmm14, *node.inputs[0]);
        as_.emit(x86::Inst::kIdCmpsd, x86::xmm14, as_source(*node.inputs[1]), asmjit::Imm(x86::CmpImm::kEQ));
        as_.movd(x86::eax, x86::xmm14);
        as_.test(x86::eax, x86::eax);
        return condition == Condition::equal ? CondCode::kNZ : CondCode::kZ;
    }
    const bool is_turned = condition == Condition::less || condition == Condition::less_equal;
    const Xmm greater = in_register(*node.inputs[is_turned ? 1 : 0], x86::xmm14);
    as_.emit(x86::Inst::kIdUcomisd, greater, as_source(*node.inputs[is_turned ? 0 : 1]));
    return condition == Condition::less || condition == Condition::greater ? CondCode::kA : CondCode::kAE;
}

CondCode Emitter::compare(const Node& node) {
    static constexpr CondCode codes[] = {CondCode::kL, CondCode::kLE, CondCode::kE, CondCode::kNE,
                                         CondCode::kG, CondCode::kGE, CondCode::kB, CondCode::kNZ};
    if (node.condition == Condition::is_quiet) {
        as_.mov(x86::rax, in_activation(offsetof(Activation, breaker)));
        as_.cmp(x86::dword_ptr(x86::rax), 0);
        return CondCode::kE;
    }
    if (node.condition == Condition::holds_none) {
        as_.mov(x86::rax, in_activation(offsetof(Activation, held)));
        as_.cmp(x86::byte_ptr(x86::rax, offsetof(HeldFinalizers, has_any)), 0);
        return CondCode::kE;
    }
    if (node.condition >= Condition::is_small) return test_tag(node);
    if (node.inputs[0]->form == Form::real) return compare_reals(node);
    const bool is_field = node.operation == Operation::guard_field;
    const asmjit::Operand left =
        is_field ? asmjit::Operand(address_of(node, false)) : asmjit::Operand(in_register(*node.inputs[0], x86::rcx));
    asmjit::Operand right = as_source(*node.inputs[1]);
    if (right.isMem() && is_field) right = in_register(*node.inputs[1], x86::rax);
    if (right.isReg() && is_field && node.width == 4) right = right.as<Gp>().r32();
    as_.emit(node.condition == Condition::shares_bits ? x86::Inst::kIdTest : x86::Inst::kIdCmp, left, right);
    return codes[static_cast<int>(node.condition)];
}

void Emitter::jump_if(const Node& node, bool holds, const Label& target) {
    const CondCode code = compare(node);
    as_.j(holds != node.is_negated ? code : x86::negateCond(code), target);
}

// Layout.

Label Emitter::exit_for(const Snapshot& snapshot) {
    Label& label = exit_labels_[&snapshot];
    if (!label.isValid()) {
        label = as_.newLabel();
        code_.exits.push_back(&snapshot);
    }
    return label;
}

// For a block that ends with a jump.
std::vector<Emitter::Move> Emitter::moves_out_of(const Block& block) const {
    const Block& next = *block.successors[0];
    const std::size_t way = std::ranges::find(next.predecessors, &block) - next.predecessors.begin();
    std::vector<Move> moves;
    for (const Node* phi : next.phis) {
        const Node* const input = phi->inputs[way];
        if (input->location != phi->location) moves.push_back({phi->location, input, input->location});
    }
    return moves;
}

// Whether all that it does is to go elsewhere. Every loop has a poll, so no cycle is made of such blocks.
bool Emitter::is_skipped(const Block& block) const {
    if (is_only_exit(block)) return true;
    return block.nodes.size() == 1 && block.nodes[0]->operation == Operation::jump && moves_out_of(block).empty();
}

Label Emitter::label_of(const Block& block) {
    if (is_only_exit(block)) return exit_for(*block.nodes[0]->snapshot);
    if (is_skipped(block)) return label_of(*block.successors[0]);
    Label& label = block_labels_[block.id];
    if (!label.isValid()) label = as_.newLabel();
    return label;
}

void Emitter::jump_to_stub(std::uintptr_t stub) { as_.jmp(pooled(stub)); }

void Emitter::emit_tail() {
    for (const auto& emit_rare_path : rare_paths_) emit_rare_path();
    if (follow_.isValid()) {
        // rax is a Departure's kind, or else the address at which another frame goes on.
        const Label departs = as_.newLabel();
        as_.bind(follow_);
        as_.cmp(x86::rax, static_cast<int>(Departure::Kind::yielded));
        as_.short_().jbe(departs);
        as_.mov(frame_register, x86::qword_ptr(context_register, offsetof(Context, frame)));
        as_.xchg(x86::rax, x86::rdx);
        as_.jmp(x86::rdx);
        as_.bind(departs);
        jump_to_stub(stubs_.depart);
    }
    const Label leaving = as_.newLabel();
    as_.bind(leaving);
    as_.mov(x86::rcx, reinterpret_cast<std::uintptr_t>(&unit_));
    jump_to_stub(stubs_.exit);
    for (std::size_t number = 0; number < code_.exits.size(); ++number) {
        as_.bind(exit_labels_[code_.exits[number]]);
        as_.mov(x86::edx, number);
        as_.jmp(leaving);
    }
    as_.align(asmjit::AlignMode::kData, sizeof(std::uint64_t));
    for (const auto& [bits, label] : pool_) {
        as_.bind(label);
        as_.embedUInt64(bits);
    }
}

MachineCode Emitter::emit() {
    std::vector<const Block*> blocks;
    std::ranges::copy_if(graph_.layout, std::back_inserter(blocks), [&](auto* block) { return !is_skipped(*block); });
    for (std::size_t index = 0; index < blocks.size(); ++index) {
        const Block& block = *blocks[index];
        next_label_ = index + 1 < blocks.size() ? label_of(*blocks[index + 1]) : Label();
        const bool starts_loop =
            !block.predecessors.empty() && block.predecessors.back()->first_position >= block.first_position;
        if (starts_loop) as_.align(asmjit::AlignMode::kCode, 16);
        as_.bind(label_of(block));
        for (const Node* node : block.nodes) emit_node(*node);
    }
    emit_tail();
    code_.bytes = assembly_.finish();
    return std::move(code_);
}

}  // namespace x86_64

const RegisterFile& register_file() {
    static constexpr RegisterFile file{x86_64::general_registers, x86_64::floating_registers, x86_64::kept_by_calls,
                                       Activation::stack_slots};
    return file;
}

MachineCode generate_stubs(Stubs& offsets) {
    using namespace x86_64;
    Assembly assembly;
    x86::Assembler& as = assembly.as;

    offsets.gate = as.offset();
    for (const Gp& kept : kept_registers) as.push(kept);
    as.sub(x86::rsp, activation_size);
    as.mov(context_register, x86::rdi);
    as.mov(frame_register, x86::qword_ptr(context_register, offsetof(Context, frame)));
    as.mov(in_activation(offsetof(Activation, held)), x86::rcx);
    as.mov(in_activation(offsetof(Activation, breaker)), x86::r8);
    as.mov(x86::rax, x86::rdx);
    as.jmp(x86::rsi);

    // The exit's number is in rdx and its Unit in rcx, where take_exit expects them.
    offsets.exit = as.offset();
    for (const int id : general_registers) as.mov(in_activation(offsetof(Activation, general), id), x86::gpq(id));
    for (const int id : floating_registers) as.movsd(in_activation(offsetof(Activation, floating), id), x86::xmm(id));
    as.mov(x86::rdi, context_register);
    as.mov(x86::rsi, x86::rsp);
    as.mov(x86::rax, reinterpret_cast<std::uintptr_t>(&take_exit));
    as.call(x86::rax);

    // The Departure is in rax and rdx.
    const Label depart = as.newLabel();
    offsets.depart = as.offset();
    as.bind(depart);
    as.add(x86::rsp, activation_size);
    for (auto kept = std::rbegin(kept_registers); kept != std::rend(kept_registers); ++kept) as.pop(*kept);
    as.ret();

    offsets.start_interpreted = as.offset();
    as.mov(x86::eax, static_cast<int>(Departure::Kind::start));
    as.jmp(depart);
    return {assembly.finish(), {}, {}};
}

MachineCode generate_code(const Graph& graph, const Allocation& allocation, const Stubs& stubs, Unit& unit) {
    return x86_64::Emitter(graph, allocation, stubs, unit).emit();
}

}  // namespace skerry::py::jit
