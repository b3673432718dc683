// Writes the instructions of one code block. It keeps the temporaries, the labels, the tables, and which variables are
// certainly assigned, so that reading them needs no check.
#pragma once

#include <bitset>
#include <optional>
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

    // The same register, to be read and left as it is.
    [[nodiscard]] Operand borrowed() const { return reg; }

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

// Temporaries are a stack: a statement or expression takes those that it needs, and gives them back as it ends.
//
// `assigned_` is a forward data flow, done as the code is written. A jump narrows what is known at its label, and
// placing the label narrows what is known from there on. Unreachable code knows everything, so it narrows nothing. One
// pass is enough, because a variable that is ever deleted is never noted: a jump back can only know more.
class Emitter {
protected:
    enum class Label : std::int32_t { none = -1 };
    static constexpr std::size_t tracked_variables = 256;  // later ones are always checked
    using Assigned = std::bitset<tracked_variables>;
    static constexpr syntax::Span nowhere = {-1, -1, -1, -1};

    // Where exceptions go.
    struct Guard {
        Label handler = Label::none;
        Register kept = 0;
        bool shielded = false;
    };

    // The temporaries taken while the result lives are given back with it.
    [[nodiscard]] Setting<int> scratch() { return {top_, top_}; }
    Register temporary(std::size_t count = 1);
    [[nodiscard]] Register next_temporary() const { return static_cast<Register>(top_); }
    [[nodiscard]] bool is_temporary(Register reg) const { return reg >= code_->variables.size(); }

    Instruction& emit(Op op, Operand a = {}, Operand b = {}, Operand c = {}, std::uint64_t word = 0);
    void emit_variant(bool is_variant, Op op, Operand a = {}, Operand b = {}, Operand c = {}, std::uint64_t word = 0);
    Instruction& emit_jump(Op op, Label target, bool if_true = false, Operand b = {}, Operand c = {});
    // Gives a tracer something to stop at, on a line that needs no other instruction.
    void mark_line() { emit(Op::nop); }
    // For a step that has no instruction of its own, such as reading a variable in place. It costs a nop only if
    // neither the instruction before it nor the one after shows a tracer that line.
    void pass_through(const syntax::Span& span);
    void emit_clear(Register first, int count = 1) { emit(Op::clear, first, {}, count); }
    // Only the registers in use can hold objects, so these say how many to release.
    void emit_return(Operand value) { emit(Op::return_value, {}, value, top_); }
    void emit_return_constant(const Literal& value) { emit(Op::return_constant, {}, {}, top_, constant(value)); }
    // What is emitted while the result lives is silent, if it was already or `condition` holds. See Site.
    [[nodiscard]] Setting<bool> silence(bool condition = true) { return {silent_, silent_ || condition}; }
    void emit_silent_jump(Label target, Op op = Op::jump);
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

    void settle_passed_line(int next_line);
    void resolve_labels();

    std::optional<syntax::Span> passed_;  // see pass_through
    bool silent_ = false;
    std::vector<Target> labels_;
    std::unordered_map<std::string, std::size_t> constant_indices_;
    std::unordered_map<std::string_view, std::size_t> name_indices_;
};

}  // namespace skerry::compile
