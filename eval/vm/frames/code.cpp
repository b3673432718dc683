#include "eval/vm/frames/code.hpp"

#include "eval/compile/footprint.hpp"
#include "eval/compile/operands.hpp"
#include "eval/object/prelude.hpp"
#include "eval/object/tables/set.hpp"
#include "eval/syntax/unicode.hpp"
#include "eval/vm/dispatch/caches.hpp"

namespace skerry::py {
namespace {

using compile::Instruction;
using VariableKind = compile::Variable::Kind;

bool looks_like_name(std::string_view text) {
    for (const char c : text) {
        if (!unicode::is_ascii_alphanumeric(c) && c != '_') return false;
    }
    return text.size() < 256;
}

template <class Item, class Make>
New<Tuple> tuple_by(Context& cx, const std::vector<Item>& items, Make make_item) {
    Ref<Tuple> tuple = TRY(allocate_tuple(cx, static_cast<Size>(items.size())));
    for (Size index = 0; index < tuple->size; ++index) (*tuple)[index] = TRY(make_item(items[index]));
    return tuple;
}

template <VariableKind first, VariableKind second>
New<Tuple> variables_of_kind(Context& cx, Code& self) {
    TRY(self.load_tables(cx));
    Vector<Value> names;
    for (Size index = 0; index < self.variable_count; ++index) {
        if (self.block->variables[index].kind == first || self.block->variables[index].kind == second)
            TRY(names.push(cx, (*self.variables)[index]));
    }
    return tuple_from(cx, names.values());
}

template <Ref<Tuple> Code::*table>
New<> table_of(Context& cx, Code& self) {
    TRY(self.load_tables(cx));
    return self.*table;
}

// What decides equality.
New<Tuple> essence(Context& cx, Code& self) {
    TRY(self.load_tables(cx));
    const std::vector<Instruction>& instructions = self.block->instructions;
    return pack(
        cx, self.name, self.flags, self.first_line, self.block->positional, self.constants, self.names, self.variables,
        make_bytes(cx,
                   {reinterpret_cast<const char*>(instructions.data()), instructions.size() * sizeof(Instruction)}));
}

// The instructions rely on some constants being what they are: nested code, and the names of keyword arguments.
bool can_stand_for(Value replacement, Value original) {
    if (is<Code>(original))
        return is<Code>(replacement) &&
               replacement.as<Code>().block->free_count == original.as<Code>().block->free_count;
    if (!is<Tuple>(original)) return true;
    if (!is_exactly<Tuple>(replacement) || replacement.as<Tuple>().size != original.as<Tuple>().size) return false;
    for (Size index = 0; index < original.as<Tuple>().size; ++index) {
        if (is<Str>(original.as<Tuple>()[index]) && !is<Str>(replacement.as<Tuple>()[index])) return false;
    }
    return true;
}

New<> replace(Context& cx, Code& self, Optional<int> flags, Optional<int> first_line, Str* name, Str* qualified_name,
              Str* filename, Tuple* constants, Tuple* names, Keywords others) {
    if (others.dict != nullptr)
        return raise<NotImplementedError>(cx, "code.replace() cannot change {}", Repr{others.dict->entries[0].key});
    TRY(self.load_tables(cx));
    Ref<Code> copy = TRY(make_code(cx, self.block, filename != nullptr ? *filename : *self.filename));
    copy->flags = flags.value_or(static_cast<int>(self.flags));
    copy->first_line = first_line.value_or(self.first_line);
    copy->name = name != nullptr ? name : self.name.get();
    copy->qualified_name = qualified_name != nullptr ? qualified_name : self.qualified_name.get();
    copy->in_library = self.in_library;
    copy->is_replaced = true;
    copy->constants = constants != nullptr ? constants : self.constants.get();
    bool fits = copy->constants->size == self.constants->size && (names == nullptr || names->size == self.names->size);
    for (Size index = 0; fits && index < self.constants->size; ++index)
        fits = can_stand_for((*copy->constants)[index], (*self.constants)[index]);
    if (!fits) return raise<ValueError>(cx, "the new constants or names do not fit the code's instructions");
    copy->names = TRY(allocate_tuple(cx, self.names->size));
    for (Size index = 0; index < self.names->size; ++index)
        (*copy->names)[index] =
            TRY(intern(cx, *TRY(attribute_name(cx, (names != nullptr ? *names : *self.names)[index]))));
    return copy;
}

New<> positions(Context& cx, Code& self) {
    const Ref<List> all = TRY(make<List>(cx));
    const auto known = [](Size number) { return number < 0 ? none : Value::small(number); };
    for (const compile::Site& site : self.block->sites) {
        const int shift = site.line < 0 ? 0 : self.first_line - self.block->first_line;
        TRY(all->append(cx, TRY(tuple_of(cx, known(site.line + shift), known(site.end_line + shift), known(site.column),
                                         known(site.end_column)))));
    }
    return iterate(cx, all);
}

New<> lines(Context& cx, Code& self) {
    const Ref<List> all = TRY(make<List>(cx));
    const auto count = static_cast<Size>(self.block->sites.size());
    for (Size start = 0, stop = 0; start < count; start = stop) {
        const int line = self.line_of(start);
        while (stop < count && self.line_of(stop) == line) ++stop;
        TRY(all->append(cx, TRY(pack(cx, 2 * start, 2 * stop, line < 0 ? none : Value::small(line)))));
    }
    return iterate(cx, all);
}

const BuiltinType<Code> code_type{
    "code", [](TypeBuilder& type) {
        type.flags(Type::weakly_referenceable);
        type.slots.repr = [](Context& cx, Value self) {
            return format_str(cx, "<code object {} at 0x{:x}, file \"{}\", line {}>", *self.as<Code>().name,
                              identity_of(self), *self.as<Code>().filename, self.as<Code>().first_line);
        };
        type.slots.hash = [](Context&, Value self) -> Result<std::int64_t> {
            return valid_hash(self.as<Code>().name->hash() ^ self.as<Code>().first_line);
        };
        type.slots.compare = [](Context& cx, Value self, Value other, CompareOp op) -> New<> {
            if (!is<Code>(other) || !is_equality(op)) return not_implemented;
            return compare(cx, TRY(essence(cx, self.as<Code>())), TRY(essence(cx, other.as<Code>())), op);
        };
        type.field("co_name", &Code::name);
        type.field("co_qualname", &Code::qualified_name);
        type.field("co_filename", &Code::filename);
        type.field("co_flags", &Code::flags);
        type.field("co_firstlineno", &Code::first_line);
        type.field("co_stacksize", &Code::register_count);
        type.property("co_argcount", [](Context&, Code& self) { return self.block->positional; });
        type.property("co_posonlyargcount", [](Context&, Code& self) { return self.block->positional_only; });
        type.property("co_kwonlyargcount", [](Context&, Code& self) { return self.block->keyword_only; });
        type.property("co_consts", table_of<&Code::constants>);
        type.property("co_names", table_of<&Code::names>);
        type.property("co_varnames", variables_of_kind<VariableKind::local, VariableKind::cell_parameter>);
        type.property("co_cellvars", variables_of_kind<VariableKind::cell, VariableKind::cell_parameter>);
        type.property("co_freevars", variables_of_kind<VariableKind::free, VariableKind::free>);
        type.property("co_nlocals", [](Context& cx, Code& self) -> Result<Size> {
            return TRY((variables_of_kind<VariableKind::local, VariableKind::cell_parameter>(cx, self)))->size;
        });
        type.method("co_positions()", positions);
        type.method("co_lines()", lines);
        type.method(
            "replace(*, co_flags=None, co_firstlineno=None, co_name=None, co_qualname=None, co_filename=None, "
            "co_consts=None, co_names=None, **others)",
            replace);
    }};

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
        default: break;
    }
    Ref<Tuple> items =
        TRY(tuple_by(cx, literal.items, [&](const compile::Literal& item) { return make_constant(cx, item, holder); }));
    return literal.kind == Kind::tuple ? New<>(items) : New<>(to_frozen_set(cx, items));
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
    code->qualified_name =
        code->block->qualified_name == code->block->name ? code->name : TRY(make_str(cx, code->block->qualified_name));
    return code;
}

Code::~Code() {
    if (instructions != nullptr) interp::Heap::release(instructions, block->instructions.size() * sizeof(Instruction));
}

Status Code::load_tables(Context& cx) {
    if (constants.empty())
        constants = TRY(tuple_by(cx, block->constants,
                                 [&](const compile::Literal& literal) { return make_constant(cx, literal, this); }));
    if (names.empty())
        names = TRY(tuple_by(cx, block->names, [&](const compile::Name& entry) { return intern(cx, entry.text); }));
    if (variables.empty())
        variables = TRY(tuple_by(cx, block->variables,
                                 [&](const compile::Variable& variable) { return intern(cx, variable.name); }));
    return ok;
}

Status Code::prepare(Context& cx) {
    TRY(load_tables(cx));
    const std::size_t count = block->instructions.size();
    instructions = static_cast<Instruction*>(cx.heap.allocate(count * sizeof(Instruction)));
    if (instructions == nullptr) return raise_no_memory(cx);
    std::memcpy(instructions, block->instructions.data(), count * sizeof(Instruction));
    for (Instruction* instruction = instructions; instruction != instructions + count; ++instruction) {
        const compile::Payload payload = payload_of(instruction->op);
        const auto index = static_cast<Size>(instruction->word);
        if (payload == compile::Payload::constant) instruction->word = (*constants)[index].bits();
        if (payload == compile::Payload::attribute) instruction->word = (*names)[index].bits();
        if (payload == compile::Payload::global)
            *instruction = {instruction->op,
                            instruction->flags,
                            instruction->a,
                            static_cast<std::uint16_t>(index),
                            static_cast<std::uint16_t>(index >> 16),
                            {0}};
        if (info_of(instruction->op).has_prepared_form) {
            instruction->op = compile::prepared_form(*block, instruction - instructions);
        }
        if (has_cache(instruction->op)) Cache::of(instruction++) = {~std::uint64_t{0}, 0};
    }
    if (block->keyword_only == 0 && (block->flags & (compile::takes_rest | compile::takes_keywords)) == 0)
        direct_count = block->positional;
    return ok;
}

int Code::line_of(Size instruction) const {
    const int line =
        instruction >= 0 && instruction < static_cast<Size>(block->sites.size()) ? block->sites[instruction].line : -1;
    return line < 0 ? -1 : line + first_line - block->first_line;
}

}  // namespace skerry::py
