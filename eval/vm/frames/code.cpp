#include "eval/vm/frames/code.hpp"

#include "eval/compile/footprint.hpp"
#include "eval/compile/operands.hpp"
#include "eval/object/prelude.hpp"
#include "eval/object/tables/set.hpp"
#include "eval/syntax/unicode.hpp"
#include "eval/vm/dispatch/caches.hpp"
#include "eval/vm/frames/accelerator.hpp"
#include "eval/vm/tasks/configuration.hpp"
#include "interp/simulation/current.hpp"

namespace skerry::py {
namespace {

using compile::Instruction;

// Such constants are interned, since they are often used as keys or attributes.
bool looks_like_name(std::string_view text) {
    constexpr std::size_t longest_name = 255;
    for (const char c : text) {
        if (!unicode::is_ascii_alphanumeric(c) && c != '_') return false;
    }
    return text.size() <= longest_name;
}

template <class Item, class Make>
New<Tuple> tuple_by(Context& cx, const std::vector<Item>& items, Make make_item) {
    Ref<Tuple> tuple = TRY(allocate_tuple(cx, static_cast<Size>(items.size())));
    for (Size index = 0; index < tuple->size; ++index) (*tuple)[index] = TRY(make_item(items[index]));
    return tuple;
}

// In an interpreter's copy, `word` holds the constant or name itself in place of its index.
void link_operand(const Code& code, Instruction& instruction) {
    const auto index = static_cast<Size>(instruction.word);
    switch (payload_of(instruction.op)) {
        case compile::Payload::constant: instruction.word = (*code.constants)[index].bits(); break;
        case compile::Payload::attribute: instruction.word = (*code.names)[index].bits(); break;
        case compile::Payload::global:  // see global_name
            instruction.b = static_cast<std::uint16_t>(index);
            instruction.c = static_cast<std::uint16_t>(index >> 16);
            instruction.word = 0;
            break;
        default: break;
    }
}

New<Tuple> make_constants(Context& cx, const std::vector<compile::Literal>& literals, const Code* holder) {
    return tuple_by(cx, literals, [&](const compile::Literal& literal) { return make_constant(cx, literal, holder); });
}

}  // namespace

New<> make_constant(Context& cx, const compile::Literal& literal, const Code* holder) {
    using Kind = compile::Literal::Kind;
    switch (literal.kind) {
        case Kind::none: return none;
        case Kind::ellipsis: return ellipsis;
        case Kind::boolean: return Value::boolean(literal.integer != 0);
        case Kind::integer: return make_int(cx, literal.integer);
        case Kind::big_integer: return parse_int(cx, literal.text, 0);
        case Kind::real: return make_float(cx, literal.real);
        case Kind::complex: return make_complex(cx, literal.real, literal.imaginary);
        case Kind::str: return looks_like_name(literal.text) ? intern(cx, literal.text) : make_str(cx, literal.text);
        case Kind::bytes: return make_bytes(cx, literal.text);
        case Kind::code: {
            Ref<Code> code = TRY(make_code(cx, literal.code, *holder->filename));
            code->in_library = holder->in_library;
            return code;
        }
        case Kind::tuple: return make_constants(cx, literal.items, holder);
        case Kind::frozen_set: break;
    }
    const Ref<Tuple> items = TRY(make_constants(cx, literal.items, holder));
    return to_frozen_set(cx, items);
}

New<Code> make_code(Context& cx, compile::SharedCode block, Str& filename) {
    Ref<Code> code = TRY(make<Code>(cx));
    code->block = std::move(block);
    const bool is_limited = cx.heap.limit() != interp::Heap::no_limit;
    if (is_limited && !code->charge.add(cx.heap, compile::footprint_of(*code->block))) return raise_no_memory(cx);
    code->flags = code->block->flags;
    code->first_line = code->block->first_line;
    code->variable_count = code->block->variables.size();
    code->register_count = code->block->register_count;
    code->frame_size = sizeof(Frame) + code->register_count * sizeof(Value);
    code->filename = filename;
    code->name = TRY(intern(cx, code->block->name));
    code->qualified_name = code->name;
    if (code->block->qualified_name != code->block->name)
        code->qualified_name = TRY(make_str(cx, code->block->qualified_name));
    return code;
}

// Compiled code has fewer safe points, and each is a step of a simulation.
Accelerator* accelerator_of(Context& cx) {
    return interp::current_simulation() == nullptr ? configuration_of(cx).accelerator.get() : nullptr;
}

Code::~Code() {
    if (profile != nullptr) profile->orphan();
    if (instructions != nullptr) interp::Heap::release(instructions, block->instructions.size() * sizeof(Instruction));
}

Status Code::load_tables(Context& cx) {
    const auto intern_name = [&](const compile::Name& entry) { return intern(cx, entry.text); };
    const auto intern_variable = [&](const compile::Variable& variable) { return intern(cx, variable.name); };
    if (constants.empty()) constants = TRY(make_constants(cx, block->constants, this));
    if (names.empty()) names = TRY(tuple_by(cx, block->names, intern_name));
    if (variables.empty()) variables = TRY(tuple_by(cx, block->variables, intern_variable));
    return ok;
}

Status Code::prepare(Context& cx) {
    TRY(load_tables(cx));
    const Size count = std::ssize(block->instructions);
    const std::size_t size = count * sizeof(Instruction);
    instructions = static_cast<Instruction*>(cx.heap.allocate(size));
    if (instructions == nullptr) return raise_no_memory(cx);
    std::memcpy(instructions, block->instructions.data(), size);
    const Accelerator* const accelerator = accelerator_of(cx);
    heat = accelerator != nullptr ? accelerator->first_heat(cx) : endless_heat;
    for (Size index = 0; index < count; index += size_of(instructions[index].op)) {
        Instruction& instruction = instructions[index];
        link_operand(*this, instruction);
        if (info_of(instruction.op).has_prepared_form) instruction.op = compile::prepared_form(*block, index);
        if (has_cache(instruction.op)) Cache::of(&instruction) = {Cache::never_filled, 0};
        if (info_of(instruction.op).has(compile::effect::polls)) instruction.branch.number = heat;
    }
    const bool has_stars = (block->flags & (compile::takes_rest | compile::takes_keywords)) != 0;
    if (block->keyword_only == 0 && !has_stars) direct_count = block->positional;
    return ok;
}

int Code::line_of(Size instruction) const {
    if (instruction < 0 || instruction >= std::ssize(block->sites)) return -1;
    const int line = block->sites[instruction].line;
    // `replace` may have moved the code to another first line.
    return line < 0 ? -1 : line + first_line - block->first_line;
}

}  // namespace skerry::py
