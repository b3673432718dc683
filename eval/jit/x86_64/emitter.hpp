// Turns a graph into x86-64 code, one node at a time.
//
//     rbx  the innermost frame       rax, rcx, rdx, xmm14, xmm15  scratch, within one node
//     r14  the Context               rsp                          the Activation
//
// A value comes back from another frame in rax. All other registers are the allocator's.
#pragma once

#define ASMJIT_STATIC
#include <asmjit/x86.h>

#include <functional>
#include <map>

#include "eval/jit/back_end.hpp"

namespace skerry::py::jit::x86_64 {

namespace x86 = asmjit::x86;
using asmjit::Label;
using x86::Gp;
using x86::Mem;
using x86::Xmm;

inline constexpr Gp frame_register = x86::rbx;
inline constexpr Gp context_register = x86::r14;

inline Mem in_activation(std::size_t offset, std::size_t index = 0) {
    return x86::qword_ptr(x86::rsp, static_cast<std::int32_t>(offset + index * sizeof(std::uint64_t)));
}

// An assembler that remembers whether anything went wrong.
class Assembly : private asmjit::ErrorHandler {
public:
    Assembly();
    // Empty after an error.
    std::vector<std::uint8_t> finish();
    [[nodiscard]] std::size_t offset_of(const Label& label) const { return holder_.labelOffset(label); }

private:
    void handleError(asmjit::Error /*error*/, const char* /*message*/, asmjit::BaseEmitter* /*origin*/) override {
        has_failed_ = true;
    }

    asmjit::CodeHolder holder_;
    bool has_failed_ = false;

public:
    x86::Assembler as;
};

class Emitter {
public:
    Emitter(const Graph& graph, const Allocation& allocation, const Stubs& stubs, Unit& unit);
    MachineCode emit();

private:
    struct Move {
        Location to;
        const Node* value;
        Location from;
    };

    // Operands. Each of these may put the value in the scratch register, and leaves the flags alone.
    Gp in_register(const Node& value, const Gp& scratch);
    Xmm in_register(const Node& value, const Xmm& scratch);
    asmjit::Operand as_source(const Node& value);
    void load_into(const Gp& target, const Node& value);
    void load_into(const Xmm& target, const Node& value);
    Mem pooled(std::uint64_t bits);
    Mem address_of(const Node& node, bool is_indexed);
    void set_result(const Node& node, const Gp& source);
    void set_result(const Node& node, const Xmm& source);
    void move(Location to, Location from);
    void set_location(Location to, const Node& value);
    void move_all(std::vector<Move> moves);

    // Conditions. The first sets the flags, and gives the code that then means "holds".
    x86::CondCode compare(const Node& node);
    x86::CondCode compare_reals(const Node& node);
    x86::CondCode test_tag(const Node& node);
    void test_object(const Gp& value);
    void jump_if(const Node& node, bool holds, const Label& target);

    // Nodes.
    void emit_node(const Node& node);
    void emit_load(const Node& node);
    void emit_store(const Node& node);
    void emit_integer_arithmetic(const Node& node);
    void emit_real_arithmetic(const Node& node);
    void emit_shift(const Node& node);
    void emit_division(const Node& node);
    void divide_by_constant(const Node& dividend, std::int64_t divisor);
    void emit_conversion(const Node& node);
    void emit_boxing(const Node& node);
    void emit_to_natural(const Node& node);
    void emit_select(const Node& node);
    void emit_retain(const Node& node);
    void emit_release(const Node& node);
    void emit_call(const Node& node);
    void emit_perform(const Node& node);
    void emit_transfer(const Node& node);
    void emit_ending(const Node& node);

    // Control.
    void call_function(std::uintptr_t function);
    void keep_registers(const Node& node, bool saves);
    void jump_to_stub(std::uintptr_t stub);
    Label exit_for(const Snapshot& snapshot);
    [[nodiscard]] std::vector<Move> moves_out_of(const Block& block) const;
    [[nodiscard]] bool is_skipped(const Block& block) const;
    Label label_of(const Block& block);
    void emit_tail();

    const Graph& graph_;
    const Allocation& allocation_;
    const Stubs& stubs_;
    Unit& unit_;
    Assembly assembly_;
    x86::Assembler& as_ = assembly_.as;
    MachineCode code_;
    std::vector<Label> block_labels_;
    Label next_label_;  // that of the block which is laid out next
    Label follow_;      // where the outcome of a Performer is followed
    std::map<const Snapshot*, Label> exit_labels_;
    std::map<std::uint64_t, Label> pool_;
    std::vector<std::function<void()>> rare_paths_;
};

}  // namespace skerry::py::jit::x86_64
