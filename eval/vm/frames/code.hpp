// A code object: one interpreter's hold on a shared block, with its own constants, names and inline caches.
#pragma once

#include "eval/compile/bytecode.hpp"
#include "eval/object/sequences/tuple.hpp"
#include "eval/object/text/str.hpp"

namespace skerry::py {

class CodeProfile;

struct Code : Object {
    ~Code();
    void visit(Visitor& visit) { visit.trace(constants); }

    // Makes `constants`, `names` and `variables`, each unless it is already there.
    Status load_tables(Context& cx);
    // Makes `instructions`, after which the tables must not change.
    Status prepare(Context& cx);
    // The line of an instruction, or -1.
    [[nodiscard]] int line_of(Size instruction) const;

    compile::Instruction* instructions = nullptr;  // null until the code first runs
    // A call with this many positional arguments needs no matching. -1 if there is none, or it is not prepared.
    std::int32_t direct_count = -1;
    std::uint32_t frame_size = 0;  // in bytes
    std::uint16_t variable_count = 0;
    std::uint16_t register_count = 0;
    bool in_library = false;   // of the standard library, where a cancel lands only at waits. Nested code inherits it.
    bool is_replaced = false;  // it came from `replace`, so the block alone does not describe it

    // See accelerator.hpp.
    std::int32_t heat = 0;
    std::uint32_t serial = 0;     // which no other Code of the interpreter has had; zero with no profile
    const void* entry = nullptr;  // machine code for a new frame
    CodeProfile* profile = nullptr;

    compile::SharedCode block;
    interp::Charge charge;  // for the block
    // These start as the block's. `replace` changes them in a new Code from make_code, before it is prepared.
    std::uint32_t flags = 0;
    std::int32_t first_line = 0;
    Ref<Str> name;
    Ref<Str> qualified_name;
    Ref<Str> filename;
    Ref<Tuple> constants;  // as many as the block has. One that is code stays code, with as many free variables.
    Ref<Tuple> names;      // interned, and as many as the block has
    Ref<Tuple> variables;  // likewise
};

// `holder` gives the file of any code within it, and may be null if there is none.
New<> make_constant(Context& cx, const compile::Literal& literal, const Code* holder = nullptr);
New<Code> make_code(Context& cx, compile::SharedCode block, Str& filename);

}  // namespace skerry::py
