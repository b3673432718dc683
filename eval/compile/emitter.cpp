#include "eval/compile/emitter.hpp"

#include "eval/compile/verifier.hpp"

namespace skerry::compile {
namespace {

// Equal only for constants that nothing can tell apart.
void append_key(std::string& key, const Literal& literal) {
    const auto append = [&](const auto& field) { key.append(reinterpret_cast<const char*>(&field), sizeof field); };
    append(literal.kind);
    append(literal.integer);
    append(literal.real);
    append(literal.imaginary);
    append(reinterpret_cast<std::uintptr_t>(literal.code.get()));
    append(literal.text.size() + literal.items.size());
    key += literal.text;
    for (const Literal& item : literal.items) append_key(key, item);
}

}  // namespace

Register Emitter::temporary(std::size_t count) {
    if (top_ + count > 65000) syntax::throw_syntax_error(span_, "too many variables or values in one function");
    const auto first = static_cast<Register>(top_);
    top_ += static_cast<int>(count);
    highest_top_ = std::max(highest_top_, top_);
    code_->register_count = std::max<int>(code_->register_count, top_);
    return first;
}

Instruction& Emitter::emit(Op op, Operand a, Operand b, Operand c, std::uint64_t word) {
    // Storing the result clears a source that is also the destination.
    const bool stores = info_of(op).a.access == Access::write;
    const auto flag_for = [&](Operand source, Instruction::Flag flag) {
        return source.consumed && !(stores && source.reg == a.reg) ? flag : 0;
    };
    const auto flags =
        static_cast<std::uint8_t>((a.consumed ? Instruction::consumes_a : 0) | flag_for(b, Instruction::consumes_b) |
                                  flag_for(c, Instruction::consumes_c));
    const std::size_t index = code_->instructions.size();
    code_->instructions.push_back({op, flags, a.reg, b.reg, c.reg, {word}});
    if (has_cache(op)) code_->instructions.push_back({});
    code_->sites.resize(code_->instructions.size(),
                        {span_.line, span_.end_line, span_.column, span_.end_column,
                         static_cast<std::int32_t>(guard_.handler), guard_.kept, guard_.shielded, silent_});
    return code_->instructions[index];
}

Instruction& Emitter::emit_jump(Op op, Label target, bool if_true, Operand b, Operand c) {
    labels_[static_cast<int>(target)].assigned &= assigned_;
    Instruction& instruction = emit(op, {}, b, c);
    instruction.branch = {static_cast<std::int32_t>(target), 0};
    if (if_true) instruction.flags |= Instruction::jumps_if_true;
    if (info_of(op).has(effect::ends)) stop();
    return instruction;
}

Emitter::Label Emitter::label() {
    labels_.emplace_back();
    return static_cast<Label>(labels_.size() - 1);
}

void Emitter::place(Label label) {
    Target& target = labels_[static_cast<int>(label)];
    target.position = static_cast<std::int32_t>(code_->instructions.size());
    assigned_ &= target.assigned;
}

void Emitter::place(Label label, const Assigned& known) {
    place(label);
    assigned_ &= known;
}

std::uint64_t Emitter::constant(const Literal& literal) {
    std::string key;
    append_key(key, literal);
    const auto [place, added] = constant_indices_.try_emplace(std::move(key), code_->constants.size());
    if (added) code_->constants.push_back(literal);
    return place->second;
}

std::uint64_t Emitter::name_index(std::string_view name, bool is_global) {
    const auto [place, added] = name_indices_.try_emplace(name, code_->names.size());
    if (added) code_->names.push_back({std::string(name)});
    if (is_global) code_->names[place->second].is_global = true;
    return place->second;
}

SharedCode Emitter::finish() {
    for (std::size_t index = 0; index < code_->instructions.size(); ++index) {
        Instruction& instruction = code_->instructions[index];
        if (info_of(instruction.op).jumps())
            instruction.branch.offset = labels_[instruction.branch.offset].position - static_cast<std::int32_t>(index);
        if (std::int32_t& handler = code_->sites[index].handler; handler >= 0) handler = labels_[handler].position;
    }
    code_->instructions.shrink_to_fit();
    code_->sites.shrink_to_fit();
#ifndef NDEBUG
    if (const std::optional<Flaw> flaw = verify(*code_)) {
        const std::string place = code_->qualified_name + ", instruction " + std::to_string(flaw->index);
        throw syntax::Error{syntax::Error::Kind::Value, "bad bytecode for " + place + ": " + flaw->message, {}};
    }
#endif
    return code_;
}

}  // namespace skerry::compile
