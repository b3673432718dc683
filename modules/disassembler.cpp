// `_disassembler`: the listing and the instructions of one code object, for `dis`.
#include "eval/compile/disassembler.hpp"

#include "eval/compile/opcodes.hpp"
#include "eval/object/prelude.hpp"
#include "eval/vm/frames/code.hpp"

namespace skerry::py {
namespace {

Status add_text(Context& cx, std::vector<std::string>& texts, const Str& text) {
    const Utf8 encoded = TRY(Utf8::with_surrogates(cx, text));
    texts.emplace_back(encoded.view());
    return ok;
}

New<Str> listing(Context& cx, Code& code, int current) {
    TRY(code.load_tables(cx));
    compile::ListingOptions options{.line_shift = code.first_line - code.block->first_line, .current = current};
    for (const Value constant : code.constants->values()) {
        const Ref<Str> shown = TRY(to_repr(cx, constant));
        TRY(add_text(cx, options.constants, *shown));
    }
    for (const Value name : code.names->values()) TRY(add_text(cx, options.names, name.as<Str>()));
    return make_str(cx, compile::disassemble(*code.block, options));
}

// The constant, name or variable that the instruction refers to, or the index that it may jump to, or None.
Value subject_of(const Code& code, Size index) {
    using compile::Payload;
    const compile::Instruction& instruction = code.block->instructions[index];
    const auto word = static_cast<Size>(instruction.word);
    if (instruction.op == compile::Op::load_cell) return (*code.variables)[instruction.b];
    if (instruction.op == compile::Op::store_cell) return (*code.variables)[instruction.a];
    if (info_of(instruction.op).jumps()) return Value::small(index + instruction.branch.offset);
    switch (payload_of(instruction.op)) {
        case Payload::constant: return (*code.constants)[word];
        case Payload::attribute:
        case Payload::global: return (*code.names)[word];
        default: return none;
    }
}

New<Tuple> describe(Context& cx, const Code& code, Size index) {
    const compile::Instruction& instruction = code.block->instructions[index];
    const compile::Payload payload = payload_of(instruction.op);
    const bool is_intrinsic = payload == compile::Payload::intrinsic;
    const std::string_view name =
        is_intrinsic ? info_of(static_cast<compile::Intrinsic>(instruction.word)).name : name_of(instruction.op);
    const bool has_table = payload == compile::Payload::constant || has_cache(instruction.op);
    const Value place = has_table ? Value::small(static_cast<Size>(instruction.word)) : none;
    return pack(cx, index, name, place, subject_of(code, index), info_of(instruction.op).jumps());
}

New<List> instructions(Context& cx, Code& code) {
    TRY(code.load_tables(cx));
    Ref<List> all = TRY(make<List>(cx));
    const std::vector<compile::Instruction>& cells = code.block->instructions;
    for (Size index = 0; index < std::ssize(cells); index += size_of(cells[index].op)) {
        const Ref<Tuple> description = TRY(describe(cx, code, index));
        TRY(all->append(cx, description));
    }
    return all;
}

void define_module(ModuleBuilder& module) {
    module.function("listing(code, current, /)", listing);
    module.function("instructions(code, /)", instructions);
}

const BuiltinModule disassembler_module{"_disassembler", define_module};

}  // namespace
}  // namespace skerry::py
