#include "eval/vm/frames/code_parts.hpp"

#include <algorithm>

#include "eval/object/prelude.hpp"
#include "eval/vm/frames/packed_code.hpp"
#include "eval/vm/tasks/sandbox.hpp"

namespace skerry::py {
namespace {

using compile::CodeBlock;
using compile::Literal;
using VariableKind = compile::Variable::Kind;

// In the order of `code_parameters`.
constexpr std::string_view part_attributes[] = {
    "co_argcount", "co_posonlyargcount", "co_kwonlyargcount", "co_nlocals",        "co_stacksize", "co_flags",
    "co_code",     "co_consts",          "co_names",          "co_varnames",       "co_filename",  "co_name",
    "co_qualname", "co_firstlineno",     "co_linetable",      "co_exceptiontable", "co_freevars",  "co_cellvars"};

Raised misfit(Context& cx, std::string_view what) {
    return raise<ValueError>(cx, "code: {} the instructions, which Skerry cannot change", what);
}

Result<std::string> text_of(Context& cx, Value name) {
    if (!is<Str>(name)) return raise<TypeError>(cx, "name tuples must contain only strings, not '{}'", type_name(name));
    const Utf8 encoded = TRY(Utf8::with_surrogates(cx, name.as<Str>()));
    return std::string(encoded.view());
}

// Parameters may change their kind, since the instructions know only which registers a call fills.
Status set_parameters(Context& cx, CodeBlock& block, int positional, int positional_only, int keyword_only) {
    if (positional_only < 0 || positional < positional_only || keyword_only < 0)
        return raise<ValueError>(cx, "code: the counts of arguments are out of range");
    if (Size{positional} + keyword_only != block.positional + block.keyword_only)
        return misfit(cx, "the number of arguments does not fit");
    block.positional = positional;
    block.positional_only = positional_only;
    block.keyword_only = keyword_only;
    return ok;
}

// Names the variables of those two kinds, in order.
Status name_variables(Context& cx, CodeBlock& block, const Tuple& names, VariableKind first, VariableKind second) {
    const auto is_wanted = [&](const compile::Variable& variable) {
        return variable.kind == first || variable.kind == second;
    };
    if (std::ranges::count_if(block.variables, is_wanted) != names.size)
        return misfit(cx, "the number of variables does not fit");
    Size index = 0;
    for (compile::Variable& variable : block.variables) {
        if (is_wanted(variable)) variable.name = TRY(text_of(cx, names[index++]));
    }
    return ok;
}

Status set_names(Context& cx, CodeBlock& block, const Tuple& names) {
    if (names.size < std::ssize(block.names)) return misfit(cx, "there are too few names for");
    block.names.resize(names.size);
    for (Size index = 0; index < names.size; ++index) block.names[index].text = TRY(text_of(cx, names[index]));
    return ok;
}

// A constant may be any object, so the Code holds them and the block keeps only their shapes. Nested code is the
// exception: a shape has no instructions, and a block must be able to run by itself.
Status fit_constants(Context& cx, CodeBlock& block, const Tuple& constants) {
    if (constants.size < std::ssize(block.constants)) return misfit(cx, "there are too few constants for");
    block.constants.resize(constants.size);
    for (Size index = 0; index < constants.size; ++index) {
        Literal& shape = block.constants[index];
        if (!can_stand_for(constants[index], shape)) return misfit(cx, "a constant does not fit");
        if (shape.kind == Literal::Kind::code) shape.code = constants[index].as<Code>().block;
    }
    return ok;
}

Status check_changes(Context& cx, const Dict& changes) {
    for (Size position = 0; const Dict::Entry* entry = changes.next(position);) {
        const Str& key = entry->key.as<Str>();
        if (std::ranges::none_of(part_attributes, [&](std::string_view known) { return key.equals(known); }))
            return raise<TypeError>(cx, "'{}' is an invalid keyword argument for replace()", key);
    }
    return ok;
}

}  // namespace

// The instructions rely on some constants being what they are: nested code, and the names of keyword arguments.
bool can_stand_for(Value replacement, const Literal& original) {
    if (original.kind == Literal::Kind::code)
        return is<Code>(replacement) && replacement.as<Code>().block->free_count == original.code->free_count;
    if (original.kind != Literal::Kind::tuple) return true;
    if (!is_exactly<Tuple>(replacement)) return false;
    const Tuple& items = replacement.as<Tuple>();
    if (items.size != std::ssize(original.items)) return false;
    for (Size index = 0; index < items.size; ++index) {
        if (original.items[index].kind == Literal::Kind::str && !is<Str>(items[index])) return false;
    }
    return true;
}

New<> code_from_parts(Context& cx, Type& /*type*/, int positional, int positional_only, int keyword_only,
                      int local_count, int stack_size, int flags, Bytes& instructions, Tuple& constants, Tuple& names,
                      Tuple& locals, Str& filename, Str& name, Str& qualified_name, int first_line, Bytes& positions,
                      Bytes& layout, Tuple& free_names, Tuple& cell_names) {
    TRY(require_access(cx, "building code from bytes"));
    if (stack_size < 0 || flags < 0 || first_line < 0)
        return raise<ValueError>(cx, "code: co_stacksize, co_flags and co_firstlineno must not be negative");
    if (local_count != locals.size) return raise<ValueError>(cx, "code: co_nlocals != len(co_varnames)");
    std::optional<CodeBlock> unpacked = compile::unpack(instructions.view(), layout.view());
    if (!unpacked) {
        return raise<ValueError>(cx, "code: the bytecode has been changed, or was not made by this version of Skerry");
    }
    CodeBlock& block = *unpacked;
    block.name = TRY(text_of(cx, name));
    block.qualified_name = TRY(text_of(cx, qualified_name));
    block.first_line = first_line;
    if (!compile::unpack_positions(positions.view(), block))
        return raise<ValueError>(cx, "code: co_linetable is not one that Skerry made");
    TRY(set_parameters(cx, block, positional, positional_only, keyword_only));
    // A parameter that is a cell is in two of the tuples, and goes by its name as a parameter.
    TRY(name_variables(cx, block, cell_names, VariableKind::cell, VariableKind::cell_parameter));
    TRY(name_variables(cx, block, locals, VariableKind::local, VariableKind::cell_parameter));
    TRY(name_variables(cx, block, free_names, VariableKind::free, VariableKind::free));
    TRY(set_names(cx, block, names));
    TRY(fit_constants(cx, block, constants));
    Ref<Code> code = TRY(make_code(cx, std::make_shared<CodeBlock>(std::move(block)), filename));
    code->flags = flags;
    code->is_replaced = true;
    code->constants = TRY(tuple_from(cx, constants.values()));
    return code;
}

New<Tuple> parts_of(Context& cx, Code& code, const Dict* changes) {
    if (changes != nullptr) TRY(check_changes(cx, *changes));
    Ref<Tuple> parts = TRY(allocate_tuple(cx, std::ssize(part_attributes)));
    for (Size index = 0; index < parts->size; ++index) {
        const Ref<Str> attribute = TRY(intern(cx, part_attributes[index]));
        Ref<> part = changes != nullptr ? changes->get_name(*attribute) : Value();
        if (part.empty()) part = TRY(get_attribute(cx, code, *attribute));
        (*parts)[index] = std::move(part);
    }
    return parts;
}

New<> code_from_tuple(Context& cx, const Tuple& parts) {
    return call_with(cx, type_for<Code>, Args{parts.begin(), parts.size});
}

}  // namespace skerry::py
