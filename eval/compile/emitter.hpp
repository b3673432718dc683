// Writes the instructions of one code block. It keeps the temporaries, the labels, the tables, and which variables are
// certainly assigned, so that reading them needs no check.
#pragma once

#include <optional>

#include <bitset>
#include <unordered_map>
#include <utility>

#include "eval/compile/bytecode.hpp"
#include "eval/compile/opcodes.hpp"
#include "eval/syntax/error.hpp"

namespace skerry::compile {

struct Operand {
    Operand(int number = 0) : reg(static_cast<Register>(number)) {}
    // A temporary that the instruction may clear.
    static Operand spent(Register temporary) {
        Operand operand(temporary);
        operand.consumed = true;
        return operand;
    }

    Register reg;
    bool consumed = false;
};

// Sets a variable for as long as it lives.
template <class T>
class Setting {
public:
    Setting(T& variable, std::type_identity_t<T> value)
        : variable_(variable), saved_(std::exchange(variable, std::move(value))) {}
    Setting(const Setting&) = delete;
    Setting& operator=(const Setting&) = delete;
    ~Setting() { variable_ = std::move(saved_); }

private:
    T& variable_;
    T saved_;
};

class Emitter {
protected:
    enum class Label : std::int32_t { none = -1 };
    using Assigned = std::bitset<256>;  // later variables are always checked

    // Where exceptions go.
    struct Guard {
        Label handler = Label::none;
        Register kept = 0;
        bool shielded = false;
    };

    // The temporaries taken while the result lives are given back with it.
    [[nodiscard]] Setting<int> scratch() { return {top_, top_}; }
    Register temporary(std::size_t count = 1);
    [[nodiscard]] bool is_temporary(Register reg) const { return reg >= code_->variables.size(); }

    Instruction& emit(Op op, Operand a = {}, Operand b = {}, Operand c = {}, std::uint64_t word = 0);
    Instruction& emit_jump(Op op, Label target, bool if_true = false, Operand b = {}, Operand c = {});
    // Only the registers in use can hold objects, so the instruction says how many to release.
    void emit_return(Operand value, std::optional<std::uint64_t> constant = {}) {
        emit(constant ? Op::return_constant : Op::return_value, {}, value, Operand(static_cast<Register>(top_)),
             constant.value_or(0));
    }
    // What is emitted while this lives is silent, as in `silence(), emit(…)`. See Site.
    Setting<bool> silence() { return {silent_, true}; }
    void emit_silent_jump(Label target) { silence(), emit_jump(Op::jump, target); }
    // Marks what follows as unreachable.
    void stop() { assigned_.set(); }

    Label label();
    void place(Label label);
    // For a label that code yet to come jumps to, or an exception does, with at least this much assigned.
    void place(Label label, const Assigned& known);

    std::uint64_t constant(const Literal& literal);
    std::uint64_t name_index(std::string_view name, bool is_global = false);
    SharedCode finish();

    std::shared_ptr<CodeBlock> code_ = std::make_shared<CodeBlock>();
    syntax::Span span_;
    Guard guard_;
    Assigned assigned_;
    int top_ = 0;  // the first free register
    int highest_top_ = 0;

private:
    struct Target {
        std::int32_t position = -1;
        Assigned assigned = Assigned().set();
    };

    bool silent_ = false;
    std::vector<Target> labels_;
    std::unordered_map<std::string, std::size_t> constant_indices_;
    std::unordered_map<std::string_view, std::size_t> name_indices_;
};

}  // namespace skerry::compile
