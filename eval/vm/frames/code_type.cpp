// Code objects as Python code sees them.
#include <array>

#include "eval/object/prelude.hpp"
#include "eval/vm/frames/code_parts.hpp"
#include "eval/vm/frames/frame.hpp"
#include "eval/vm/frames/packed_code.hpp"

namespace skerry::py {
namespace {

using VariableKind = compile::Variable::Kind;

template <VariableKind first, VariableKind second>
New<Tuple> variables_of_kind(Context& cx, Code& self) {
    TRY(self.load_tables(cx));
    Vector<Value> names;
    for (Size index = 0; index < self.variable_count; ++index) {
        const VariableKind kind = self.block->variables[index].kind;
        if (kind == first || kind == second) TRY(names.push(cx, (*self.variables)[index]));
    }
    return tuple_from(cx, names.values());
}

New<Tuple> local_names(Context& cx, Code& self) {
    return variables_of_kind<VariableKind::local, VariableKind::cell_parameter>(cx, self);
}

Result<Size> count_locals(Context& cx, Code& self) {
    const Ref<Tuple> names = TRY(local_names(cx, self));
    return names->size;
}

template <Ref<Tuple> Code::*table>
New<> table_of(Context& cx, Code& self) {
    TRY(self.load_tables(cx));
    return self.*table;
}

template <std::string (*pack_part)(const compile::CodeBlock&)>
New<Bytes> packed(Context& cx, Code& self) {
    return make_bytes(cx, pack_part(*self.block));
}

// A tracer such as coverage's reads co_code at every call, so the latest ones are kept.
struct RecentInstructions {
    static constexpr std::size_t capacity = 509;  // a prime, since addresses are multiples of a power of two
    struct Entry {
        std::weak_ptr<const compile::CodeBlock> block;
        Ref<Bytes> bytes;
    };

    std::array<Entry, capacity> entries;
};

New<Bytes> packed_instructions(Context& cx, Code& self) {
    const std::size_t place = reinterpret_cast<std::uintptr_t>(self.block.get()) % RecentInstructions::capacity;
    auto& entry = cx.interpreter.state<RecentInstructions>().entries[place];
    if (entry.bytes.empty() || entry.block.lock() != self.block) {
        entry.bytes = TRY(packed<compile::pack_instructions>(cx, self));
        entry.block = self.block;
    }
    return entry.bytes;
}

New<Str> repr(Context& cx, Value self) {
    const auto& code = self.as<Code>();
    return format_str(cx, "<code object {} at 0x{:x}, file \"{}\", line {}>", *code.name, identity_of(self),
                      *code.filename, code.first_line);
}

Result<std::int64_t> hash(Context& /*cx*/, Value self) {
    const auto& code = self.as<Code>();
    return valid_hash(code.name->hash() ^ code.first_line);
}

// What decides equality.
New<Tuple> essence(Context& cx, Code& self) {
    TRY(self.load_tables(cx));
    const std::vector<compile::Instruction>& instructions = self.block->instructions;
    const std::string_view bytes(reinterpret_cast<const char*>(instructions.data()),
                                 instructions.size() * sizeof(compile::Instruction));
    return pack(cx, self.name, self.flags, self.first_line, self.block->positional, self.constants, self.names,
                self.variables, make_bytes(cx, bytes));
}

New<> compare_code(Context& cx, Value self, Value other, CompareOp op) {
    if (!is<Code>(other) || !is_equality(op)) return not_implemented;
    const Ref<Tuple> left = TRY(essence(cx, self.as<Code>()));
    const Ref<Tuple> right = TRY(essence(cx, other.as<Code>()));
    return compare(cx, left, right, op);
}

bool suit_instructions(const Code& code, const Tuple& constants) {
    for (Size index = 0; index < constants.size; ++index) {
        if (!can_stand_for(constants[index], code.block->constants[index])) return false;
    }
    return true;
}

New<Tuple> intern_all(Context& cx, const Tuple& names) {
    Ref<Tuple> interned = TRY(allocate_tuple(cx, names.size));
    for (Size index = 0; index < names.size; ++index) {
        const Ref<Str> name = TRY(attribute_name(cx, names[index]));
        (*interned)[index] = TRY(intern(cx, *name));
    }
    return interned;
}

template <class T>
T& given_or(T* given, const Ref<T>& present) {
    return given != nullptr ? *given : *present;
}

// What can change while the block stays the same, and so is cheap and open to a sandbox.
New<> copy_sharing_block(Context& cx, Code& self, Optional<int> flags, Optional<int> first_line, Str* name,
                         Str* qualified_name, Str* filename, const Tuple& new_constants, const Tuple& new_names) {
    if (!suit_instructions(self, new_constants))
        return raise<ValueError>(cx, "the new constants do not fit the code's instructions");
    Ref<Code> copy = TRY(make_code(cx, self.block, given_or(filename, self.filename)));
    copy->flags = flags.value_or(static_cast<int>(self.flags));
    copy->first_line = first_line.value_or(self.first_line);
    copy->name = given_or(name, self.name);
    copy->qualified_name = given_or(qualified_name, self.qualified_name);
    copy->in_library = self.in_library;
    copy->is_replaced = true;
    copy->constants = new_constants;
    copy->names = TRY(intern_all(cx, new_names));
    return copy;
}

New<> replace(Context& cx, Code& self, Optional<int> flags, Optional<int> first_line, Str* name, Str* qualified_name,
              Str* filename, Tuple* constants, Tuple* names, Keywords others) {
    TRY(self.load_tables(cx));
    const Tuple& new_constants = given_or(constants, self.constants);
    const Tuple& new_names = given_or(names, self.names);
    const bool keeps_block =
        others.dict == nullptr && new_constants.size == self.constants->size && new_names.size == self.names->size;
    if (keeps_block) {
        return copy_sharing_block(cx, self, flags, first_line, name, qualified_name, filename, new_constants,
                                  new_names);
    }
    const Ref<> renamed = TRY(
        copy_sharing_block(cx, self, flags, first_line, name, qualified_name, filename, *self.constants, *self.names));
    Ref<Dict> changes = others.dict;
    if (changes.empty()) changes = TRY(make<Dict>(cx));
    TRY(changes->set(cx, "co_consts"_name, new_constants));
    TRY(changes->set(cx, "co_names"_name, new_names));
    const Ref<Tuple> parts = TRY(parts_of(cx, renamed.as<Code>(), changes.get()));
    return code_from_tuple(cx, *parts);
}

New<> positions(Context& cx, Code& self) {
    const Ref<List> all = TRY(make<List>(cx));
    for (const compile::Site& site : self.block->sites) {
        const int shift = site.line < 0 ? 0 : self.first_line - self.block->first_line;
        const Value line = line_or_none(site.line + shift);
        const Value end_line = line_or_none(site.end_line + shift);
        const Ref<Tuple> position =
            TRY(tuple_of(cx, line, end_line, line_or_none(site.column), line_or_none(site.end_column)));
        TRY(all->append(cx, position));
    }
    return iterate(cx, all);
}

// Each run of instructions that are on one line. As in CPython, an instruction counts as two bytes.
New<> lines(Context& cx, Code& self) {
    const Ref<List> all = TRY(make<List>(cx));
    const Size count = std::ssize(self.block->sites);
    Size stop = 0;
    while (stop < count) {
        const Size start = stop;
        const int line = self.line_of(start);
        while (stop < count && self.line_of(stop) == line) ++stop;
        const Ref<Tuple> run = TRY(pack(cx, 2 * start, 2 * stop, line_or_none(line)));
        TRY(all->append(cx, run));
    }
    return iterate(cx, all);
}

void define_code(TypeBuilder& type) {
    type.flags(Type::weakly_referenceable);
    type.constructor(code_parameters, code_from_parts);
    type.slots.repr = repr;
    type.slots.hash = hash;
    type.slots.compare = compare_code;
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
    type.property("co_varnames", local_names);
    type.property("co_cellvars", variables_of_kind<VariableKind::cell, VariableKind::cell_parameter>);
    type.property("co_freevars", variables_of_kind<VariableKind::free, VariableKind::free>);
    type.property("co_nlocals", count_locals);
    type.property("co_code", packed_instructions);
    type.property("co_exceptiontable", packed<compile::pack_layout>);
    type.property("co_linetable", packed<compile::pack_positions>);
    type.property("co_lnotab", packed<compile::pack_line_steps>);
    type.method("co_positions()", positions);
    type.method("co_lines()", lines);
    type.method(
        "replace(*, co_flags=None, co_firstlineno=None, co_name=None, co_qualname=None, co_filename=None, "
        "co_consts=None, co_names=None, **others)",
        replace);
}

const BuiltinType<Code> code_type{"code", define_code};

}  // namespace
}  // namespace skerry::py
