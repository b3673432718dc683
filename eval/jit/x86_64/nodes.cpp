// The code for each node. A result may share its register with an input that the node is the last to use.
#include <bit>

#include "eval/jit/runtime/helpers.hpp"
#include "eval/jit/runtime/performers.hpp"
#include "eval/jit/x86_64/emitter.hpp"
#include "eval/object/numbers/int/boxed_int.hpp"

namespace skerry::py::jit::x86_64 {
namespace {

using Where = Location::Kind;
using Id = x86::Inst::Id;

constexpr int sign_bit = 63;
constexpr std::uint64_t boxing_offset = Value::real(0).bits();

// Where to compute the result.
Gp target_of(const Node& node) {
    return node.location.kind == Where::general ? Gp(x86::gpq(node.location.index)) : Gp(x86::rax);
}

Xmm real_target_of(const Node& node) {
    return node.location.kind == Where::floating ? x86::xmm(node.location.index) : x86::xmm14;
}

Id integer_instruction(Operation operation) {
    switch (operation) {
        case Operation::add: return Id::kIdAdd;
        case Operation::subtract: return Id::kIdSub;
        case Operation::multiply: return Id::kIdImul;
        case Operation::bit_and: return Id::kIdAnd;
        case Operation::bit_or: return Id::kIdOr;
        default: return Id::kIdXor;
    }
}

Id real_instruction(Operation operation) {
    switch (operation) {
        case Operation::add: return Id::kIdAddsd;
        case Operation::subtract: return Id::kIdSubsd;
        case Operation::multiply: return Id::kIdMulsd;
        default: return Id::kIdDivsd;
    }
}

// The operands, so that the right one is no constant or is not where the result goes, if they may change places.
std::pair<const Node*, const Node*> operands_of(const Node& node) {
    const Node* const left = node.inputs[0];
    const Node* const right = node.inputs[1];
    const bool commutes = node.operation != Operation::subtract && node.operation != Operation::divide;
    if (commutes && (right->location == node.location || left->is_constant())) return {right, left};
    return {left, right};
}

Gp narrowed(const Gp& wide, int width) {
    if (width == 1) return wide.r8();
    if (width == 2) return wide.r16();
    return width == 4 ? Gp(wide.r32()) : wide;
}

}  // namespace

// Memory.

void Emitter::emit_load(const Node& node) {
    const Mem source = address_of(node, node.inputs.size() == 2);
    const Gp target = target_of(node);
    if (node.width < 4) {
        as_.movzx(target.r32(), source);
    } else {
        as_.mov(narrowed(target, node.width), source);
    }
    set_result(node, target);
}

// Also for `increase`.
void Emitter::emit_store(const Node& node) {
    const Node& value = *node.inputs.back();
    const Mem target = address_of(node, node.inputs.size() == 3);
    const bool is_immediate = value.is_constant() && value.number == static_cast<std::int32_t>(value.number);
    const Id instruction = node.operation == Operation::store ? Id::kIdMov : Id::kIdAdd;
    if (is_immediate) {
        as_.emit(instruction, target, asmjit::Imm(value.number));
    } else {
        as_.emit(instruction, target, narrowed(in_register(value, x86::rax), node.width));
    }
}

// Arithmetic.

void Emitter::emit_integer_arithmetic(const Node& node) {
    const auto [left, right] = operands_of(node);
    const Gp target = right->location == node.location ? Gp(x86::rax) : target_of(node);
    const asmjit::Operand source = as_source(*right);
    const bool is_plain_sum = node.operation == Operation::add && node.snapshot == nullptr;
    if (is_plain_sum && source.isImm()) {
        as_.lea(target, x86::ptr(in_register(*left, x86::rax), static_cast<std::int32_t>(right->number)));
    } else if (is_plain_sum && source.isReg()) {
        as_.lea(target, x86::ptr(in_register(*left, x86::rax), source.as<Gp>()));
    } else if (node.operation == Operation::multiply && source.isImm()) {
        as_.imul(target, in_register(*left, x86::rax), right->number);
    } else {
        load_into(target, *left);
        as_.emit(integer_instruction(node.operation), target, source);
    }
    if (node.snapshot != nullptr) as_.jo(exit_for(*node.snapshot));
    set_result(node, target);
}

void Emitter::emit_real_arithmetic(const Node& node) {
    const auto [left, right] = operands_of(node);
    const Xmm target = right->location == node.location ? x86::xmm14 : real_target_of(node);
    load_into(target, *left);
    as_.emit(real_instruction(node.operation), target, as_source(*right));
    set_result(node, target);
}

void Emitter::emit_shift(const Node& node) {
    const Node& count = *node.inputs[1];
    const Id rightwards = node.form == Form::natural ? Id::kIdShr : Id::kIdSar;
    const Id instruction = node.operation == Operation::shift_left ? Id::kIdShl : rightwards;
    const Gp target = target_of(node);
    if (!count.is_constant()) load_into(x86::rcx, count);
    load_into(target, *node.inputs[0]);
    if (count.is_constant()) {
        as_.emit(instruction, target, asmjit::Imm(count.number));
    } else {
        as_.emit(instruction, target, x86::cl);
    }
    set_result(node, target);
}

// Leaves the quotient in rdx. Python's is ~(~n / d) for a negative n, so only what is below 2^63 is ever divided. For
// that, multiplying by the reciprocal, rounded up to 64 bits, is exact. The divisor is more than 1.
void Emitter::divide_by_constant(const Node& dividend, std::int64_t divisor) {
    const int bits = std::bit_width(static_cast<std::uint64_t>(divisor - 1));
    const auto reciprocal = static_cast<std::uint64_t>((__uint128_t{1} << (sign_bit + bits)) / divisor + 1);
    load_into(x86::rax, dividend);
    as_.mov(x86::rcx, x86::rax);
    as_.sar(x86::rcx, sign_bit);
    as_.xor_(x86::rax, x86::rcx);
    as_.mul(pooled(reciprocal));
    as_.shr(x86::rdx, bits - 1);
    as_.xor_(x86::rdx, x86::rcx);
}

void Emitter::emit_division(const Node& node) {
    const Node& dividend = *node.inputs[0];
    const Node& divisor = *node.inputs[1];
    const bool wants_quotient = node.operation == Operation::floor_divide;
    if (node.form == Form::natural) {
        load_into(x86::rax, dividend);
        as_.xor_(x86::edx, x86::edx);
        as_.div(in_register(divisor, x86::rcx));
        set_result(node, wants_quotient ? x86::rax : x86::rdx);
        return;
    }
    if (divisor.is_constant() && divisor.number > 1 && !std::has_single_bit<std::uint64_t>(divisor.number)) {
        divide_by_constant(dividend, divisor.number);
        if (!wants_quotient) {
            as_.imul(x86::rdx, pooled(divisor.number));
            load_into(x86::rax, dividend);
            as_.sub(x86::rax, x86::rdx);
        }
        set_result(node, wants_quotient ? x86::rdx : x86::rax);
        return;
    }
    const Gp by = in_register(divisor, x86::rcx);
    load_into(x86::rax, dividend);
    as_.cqo();
    as_.idiv(by);
    // The processor rounds towards zero, which leaves a negative remainder where Python rounds down.
    if (!wants_quotient) as_.mov(x86::rax, x86::rdx);
    as_.sar(x86::rdx, sign_bit);
    if (!wants_quotient) as_.and_(x86::rdx, by);
    as_.add(x86::rax, x86::rdx);
    set_result(node, x86::rax);
}

void Emitter::emit_conversion(const Node& node) {
    const Node& input = *node.inputs[0];
    if (node.operation == Operation::truncate) {
        as_.cvttsd2si(target_of(node), in_register(input, x86::xmm14));
        set_result(node, target_of(node));
        return;
    }
    const Xmm target = real_target_of(node);
    if (node.operation == Operation::to_real) {
        as_.xorps(target, target);  // or it would wait for the old contents
        as_.cvtsi2sd(target, in_register(input, x86::rax));
    } else if (node.operation == Operation::square_root) {
        load_into(target, input);
        as_.sqrtsd(target, target);
    } else {
        as_.movsd(x86::xmm15, pooled(INT64_MAX));
        load_into(target, input);
        as_.andpd(target, x86::xmm15);
    }
    set_result(node, target);
}

// Boxing adds the offset to a float and takes it from an int, and unboxing does the reverse.
void Emitter::emit_boxing(const Node& node) {
    const Node& input = *node.inputs[0];
    const Gp target = target_of(node);
    if (input.form == Form::real) {
        as_.movq(target, in_register(input, x86::xmm14));
    } else {
        load_into(target, input);
    }
    const bool adds = input.form == Form::real || node.form == Form::integer;
    as_.emit(adds ? Id::kIdAdd : Id::kIdSub, target, pooled(boxing_offset));
    set_result(node, target);
}

void Emitter::emit_to_natural(const Node& node) {
    const Gp value = in_register(*node.inputs[0], x86::rcx);
    const Label fails = exit_for(*node.snapshot);
    const Label done = as_.newLabel();
    // The small ints that are not negative are the highest values of all.
    as_.mov(x86::rax, value);
    as_.add(x86::rax, pooled(boxing_offset));
    as_.jc(done);
    test_object(value);
    as_.jnz(fails);
    as_.mov(x86::rax, reinterpret_cast<std::uintptr_t>(&type_for<Int>));
    as_.cmp(x86::qword_ptr(value, offsetof(Object, type)), x86::rax);
    as_.jne(fails);
    as_.cmp(x86::qword_ptr(value, offsetof(BoxedInt, signed_size)), 1);
    as_.jne(fails);
    as_.mov(x86::rax, x86::qword_ptr(value, sizeof(BoxedInt)));
    as_.bind(done);
    set_result(node, x86::rax);
}

void Emitter::emit_select(const Node& node) {
    const x86::CondCode holds = compare(node);
    load_into(x86::rax, *node.inputs[3]);
    as_.cmov(holds, x86::rax, in_register(*node.inputs[2], x86::rcx));
    set_result(node, x86::rax);
}

// Counts. A negative count is never written: see value.hpp.

void Emitter::emit_retain(const Node& node) {
    const Gp value = in_register(*node.inputs[0], x86::rcx);
    const Label done = as_.newLabel();
    if (!node.is_of_object) {
        test_object(value);
        as_.short_().jnz(done);
    }
    as_.mov(x86::eax, x86::dword_ptr(value));
    as_.test(x86::eax, x86::eax);
    as_.short_().js(done);
    as_.inc(x86::eax);
    as_.mov(x86::dword_ptr(value), x86::eax);
    as_.bind(done);
}

void Emitter::emit_release(const Node& node) {
    const Gp value = in_register(*node.inputs[0], x86::rcx);
    const Label done = as_.newLabel();
    const Label dies = as_.newLabel();
    if (!node.is_of_object) {
        test_object(value);
        as_.short_().jnz(done);
    }
    as_.mov(x86::eax, x86::dword_ptr(value));
    as_.sub(x86::eax, 1);
    as_.short_().jl(done);
    as_.mov(x86::dword_ptr(value), x86::eax);
    as_.jz(dies);
    as_.bind(done);
    rare_paths_.emplace_back([=, this, &node] {
        as_.bind(dies);
        keep_registers(node, true);
        as_.mov(x86::rdi, value);
        as_.mov(x86::rsi, in_activation(offsetof(Activation, held)));
        call_function(reinterpret_cast<std::uintptr_t>(&helper::dispose));
        keep_registers(node, false);
        as_.jmp(done);
    });
}

// Calls.

void Emitter::call_function(std::uintptr_t function) { as_.call(pooled(function)); }

// Saves or restores what a C++ function would overwrite.
void Emitter::keep_registers(const Node& node, bool saves) {
    for (const Location live : allocation_.live_across(node)) {
        const bool is_general = live.kind == Where::general;
        if (is_general && (register_file().kept_by_calls >> live.index & 1) != 0) continue;
        const std::size_t area = is_general ? offsetof(Activation, general) : offsetof(Activation, floating);
        asmjit::Operand from = is_general ? asmjit::Operand(x86::gpq(live.index)) : x86::xmm(live.index);
        asmjit::Operand to = in_activation(area, live.index);
        if (!saves) std::swap(from, to);
        as_.emit(is_general ? Id::kIdMov : Id::kIdMovsd, to, from);
    }
}

void Emitter::emit_call(const Node& node) {
    static constexpr std::uint8_t parameters[] = {Gp::kIdDi, Gp::kIdSi, Gp::kIdDx, Gp::kIdCx, Gp::kIdR8, Gp::kIdR9};
    keep_registers(node, true);
    std::vector<Move> moves;
    std::uint8_t general = 0;
    std::uint8_t floating = 0;
    for (const Node* input : node.inputs) {
        const bool is_real = input->form == Form::real;
        const Location to =
            is_real ? Location{Where::floating, floating++} : Location{Where::general, parameters[general++]};
        moves.push_back({to, input, input->location});
    }
    move_all(std::move(moves));
    call_function(node.number);
    if (node.form == Form::real) {
        set_result(node, x86::xmm0);
    } else if (node.form != Form::none) {
        set_result(node, x86::rax);
    }
    keep_registers(node, false);
}

void Emitter::emit_perform(const Node& node) {
    const Label decide = as_.newLabel();
    const Label comes_back = as_.newLabel();
    if (!follow_.isValid()) follow_ = as_.newLabel();
    const auto call_with_instruction = [this, &node](std::uintptr_t function) {
        as_.mov(x86::rdi, context_register);
        load_into(x86::rsi, *node.inputs[0]);
        call_function(function);
    };
    as_.lea(x86::rdx, x86::ptr(comes_back));
    call_with_instruction(node.number);
    as_.bind(decide);
    as_.cmp(x86::rax, 1);
    as_.ja(follow_);
    if (node.form != Form::none) set_result(node, x86::rax);
    rare_paths_.emplace_back([=, this] {
        as_.bind(comes_back);
        as_.mov(x86::rdx, x86::rax);
        call_with_instruction(reinterpret_cast<std::uintptr_t>(&finish_performing));
        as_.jmp(decide);
    });
}

// Also for `enter`, which says where to come back to.
void Emitter::emit_transfer(const Node& node) {
    const Label comes_back = as_.newLabel();
    load_into(frame_register, *node.inputs[0]);
    if (node.operation == Operation::enter) {
        as_.lea(x86::rax, x86::ptr(comes_back));
        as_.mov(x86::qword_ptr(frame_register, offsetof(Frame, return_address)), x86::rax);
    }
    if (node.inputs.size() == 3) load_into(x86::rax, *node.inputs[2]);
    as_.jmp(in_register(*node.inputs[1], x86::rcx));
    as_.bind(comes_back);
    if (node.form != Form::none) set_result(node, x86::rax);
}

void Emitter::emit_ending(const Node& node) {
    const Block& block = *node.block;
    Label otherwise;
    if (node.operation == Operation::depart) {
        load_into(x86::rax, *node.inputs[0]);
        load_into(x86::rdx, *node.inputs[1]);
        jump_to_stub(stubs_.depart);
        return;
    }
    if (node.operation == Operation::exit) {
        otherwise = exit_for(*node.snapshot);
    } else if (node.operation == Operation::jump) {
        move_all(moves_out_of(block));
        otherwise = label_of(*block.successors[0]);
    } else {
        const bool is_first_next = label_of(*block.successors[0]) == next_label_;
        jump_if(node, !is_first_next, label_of(*block.successors[is_first_next ? 1 : 0]));
        otherwise = label_of(*block.successors[is_first_next ? 0 : 1]);
    }
    if (otherwise != next_label_) as_.jmp(otherwise);
}

void Emitter::emit_node(const Node& node) {
    using enum Operation;
    switch (node.operation) {
        case load: emit_load(node); break;
        case store:
        case increase: emit_store(node); break;
        case add:
        case subtract:
        case multiply:
        case divide:
        case bit_and:
        case bit_or:
        case bit_xor:
            if (node.form == Form::real) {
                emit_real_arithmetic(node);
            } else {
                emit_integer_arithmetic(node);
            }
            break;
        case shift_left:
        case shift_right: emit_shift(node); break;
        case floor_divide:
        case remainder: emit_division(node); break;
        case square_root:
        case absolute:
        case to_real:
        case truncate: emit_conversion(node); break;
        case box:
        case unbox: emit_boxing(node); break;
        case to_natural: emit_to_natural(node); break;
        case select: emit_select(node); break;
        case retain: emit_retain(node); break;
        case release: emit_release(node); break;
        case call: emit_call(node); break;
        case guard:
        case guard_field: jump_if(node, false, exit_for(*node.snapshot)); break;
        case perform: emit_perform(node); break;
        case enter:
        case transfer: emit_transfer(node); break;
        case resume:
            code_.resumptions.push_back({node.number, as_.offset()});
            set_result(node, x86::rax);
            break;
        case jump:
        case branch:
        case exit:
        case depart: emit_ending(node); break;
        case constant:
        case context:
        case frame:
        case phi:
        case entry: break;
    }
}

}  // namespace skerry::py::jit::x86_64
