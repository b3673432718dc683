#include "eval/compile/emitter.hpp"

#include "eval/compile/verifier.hpp"

namespace skerry::compile {
namespace {

// Short of what a Register can number, so that a register plus a small count cannot wrap.
constexpr std::size_t most_registers = 65000;

// Storing the result empties a source that is also the destination, so such a source is not consumed as well.
std::uint8_t consumption_flags(Op op, Operand a, Operand b, Operand c) {
    const bool stores = info_of(op).a.access == Access::write;
    const auto is_consumed = [&](Operand source) { return source.consumed && !(stores && source.reg == a.reg); };
    std::uint8_t flags = 0;
    if (a.consumed) flags |= Instruction::consumes_a;
    if (is_consumed(b)) flags |= Instruction::consumes_b;
    if (is_consumed(c)) flags |= Instruction::consumes_c;
    return flags;
}

// A flaw is the compiler's own fault, so only builds for development spend time in looking for one.
void verify_unless_release([[maybe_unused]] const CodeBlock& code) {
#ifndef NDEBUG
    const std::optional<Flaw> flaw = verify(code);
    if (!flaw) return;
    const std::string place = code.qualified_name + ", instruction " + std::to_string(flaw->index);
    throw syntax::Error{syntax::Error::Kind::Value, "bad bytecode for " + place + ": " + flaw->message, {}};
#endif
}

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
    if (top_ + count > most_registers) {
        syntax::throw_syntax_error(span_, "too many variables or values in one function");
    }
    const Register first = next_temporary();
    top_ += static_cast<int>(count);
    highest_top_ = std::max(highest_top_, top_);
    code_->register_count = std::max<int>(code_->register_count, top_);
    return first;
}

void Emitter::pass_through(const syntax::Span& span) {
    settle_passed_line(span.line);
    if (!silent_) passed_ = span;
}

void Emitter::settle_passed_line(int next_line) {
    if (!passed_) return;
    const syntax::Span passed = *passed_;
    passed_.reset();
    if (passed.line == next_line) return;
    const bool has_previous = std::ssize(code_->sites) > code_->body_start;
    if (has_previous && code_->sites.back().line == passed.line && !code_->sites.back().silent) return;
    const Setting<syntax::Span> there(span_, passed);
    const Setting<bool> audible(silent_, false);
    mark_line();
}

Instruction& Emitter::emit(Op op, Operand a, Operand b, Operand c, std::uint64_t word) {
    settle_passed_line(silent_ ? nowhere.line : span_.line);
    const std::size_t index = code_->instructions.size();
    code_->instructions.push_back({op, consumption_flags(op, a, b, c), a.reg, b.reg, c.reg, {word}});
    if (has_cache(op)) code_->instructions.push_back({});
    const Site site{.line = span_.line,
                    .end_line = span_.end_line,
                    .column = span_.column,
                    .end_column = span_.end_column,
                    .handler = static_cast<std::int32_t>(guard_.handler),
                    .kept = guard_.kept,
                    .shielded = guard_.shielded,
                    .silent = silent_};
    code_->sites.resize(code_->instructions.size(), site);
    return code_->instructions[index];
}

void Emitter::emit_variant(bool is_variant, Op op, Operand a, Operand b, Operand c, std::uint64_t word) {
    Instruction& instruction = emit(op, a, b, c, word);
    if (is_variant) instruction.flags |= Instruction::variant;
}

Instruction& Emitter::emit_jump(Op op, Label target, bool if_true, Operand b, Operand c) {
    labels_[static_cast<int>(target)].assigned &= assigned_;
    Instruction& instruction = emit(op, {}, b, c);
    instruction.branch = {static_cast<std::int32_t>(target), 0};
    if (if_true) instruction.flags |= Instruction::jumps_if_true;
    if (info_of(op).has(effect::ends)) stop();
    return instruction;
}

void Emitter::emit_silent_jump(Label target, Op op) {
    const auto quiet = silence();
    emit_jump(op, target);
}

Emitter::Label Emitter::label() {
    labels_.emplace_back();
    return static_cast<Label>(labels_.size() - 1);
}

void Emitter::place(Label label) {
    settle_passed_line(nowhere.line);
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

// Until now a branch's offset and a site's handler have held the numbers of labels.
void Emitter::resolve_labels() {
    for (std::int32_t index = 0; index < std::ssize(code_->instructions); ++index) {
        Instruction& instruction = code_->instructions[index];
        if (info_of(instruction.op).jumps()) {
            const Target& target = labels_[instruction.branch.offset];
            instruction.branch.offset = target.position - index;
        }
        Site& site = code_->sites[index];
        if (site.handler >= 0) site.handler = labels_[site.handler].position;
    }
}

SharedCode Emitter::finish() {
    resolve_labels();
    code_->instructions.shrink_to_fit();
    code_->sites.shrink_to_fit();
    verify_unless_release(*code_);
    return code_;
}

}  // namespace skerry::compile
