// Builds a code object from the parts that `types.CodeType` takes. packed_code.hpp says what their bytes hold.
#pragma once

#include "eval/object/bytes/bytes.hpp"
#include "eval/vm/frames/code.hpp"

namespace skerry::py {

// Whether a constant can take the place of the one that the block was compiled with.
bool can_stand_for(Value replacement, const compile::Literal& original);

// `types.CodeType`, with its parameter list.
New<> code_from_parts(Context& cx, Type& type, int positional, int positional_only, int keyword_only, int local_count,
                      int stack_size, int flags, Bytes& instructions, Tuple& constants, Tuple& names, Tuple& locals,
                      Str& filename, Str& name, Str& qualified_name, int first_line, Bytes& positions, Bytes& layout,
                      Tuple& free_names, Tuple& cell_names);
inline constexpr std::string_view code_parameters =
    "(argcount, posonlyargcount, kwonlyargcount, nlocals, stacksize, flags, codestring, constants, names, varnames, "
    "filename, name, qualname, firstlineno, linetable, exceptiontable, freevars=(), cellvars=(), /)";

// The arguments that build this code again, but for those that `changes` gives by the name of their attribute.
New<Tuple> parts_of(Context& cx, Code& code, const Dict* changes = nullptr);
New<> code_from_tuple(Context& cx, const Tuple& parts);

}  // namespace skerry::py
