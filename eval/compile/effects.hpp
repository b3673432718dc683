// The words in which opcodes.hpp describes an opcode: what it does with each operand, what its `word` holds, and what
// else may happen while it runs.
#pragma once

#include <cstdint>

#include "eval/compile/instruction.hpp"

namespace skerry::compile {

// What an instruction does with `a`, `b` or `c`. A register that it empties may go on holding an unboxed value.
enum class Access : std::uint8_t {
    unused,
    count,    // not a register: a count, or a choice of operation
    borrow,   // reads
    read,     // reads, and empties it if the operand's `consumes` flag is set
    take,     // reads and empties
    update,   // reads and writes
    write,    // writes, after all that it reads
    clear,    // empties, whether or not it holds a value
    advance,  // reads, and empties it if the instruction does not jump
    receive,  // writes, if the instruction jumps
};

// How many consecutive registers an operand stands for.
enum class Extent : std::uint8_t {
    one,
    two,
    three,
    counted,         // c
    call,            // a callable, and c arguments
    method_call,     // the same, with get_method's second register between them
    either_call,     // `method_call` in the variant, or else `call`
    unpacked_call,   // a callable and an iterable, and a mapping in the variant
    one_in_variant,  // or else none
    one_unless_variant,
    function_parts,  // one for each bit of c
};

struct Role {
    constexpr Role(Access how = Access::unused, Extent many = Extent::one) : access(how), extent(many) {}

    Access access;
    Extent extent;
};

// What `word` holds.
enum class Payload : std::uint8_t {
    none,
    number,
    comparison,  // a RichComparison
    conversion,  // 's', 'r', 'a' or zero
    intrinsic,   // an Intrinsic
    branch,
    branch_and_number,
    constant,
    attribute,  // a name. The instruction is followed by a cell for its inline cache.
    global,     // likewise
};

// Any instruction that overwrites or empties a register may also run a finalizer, and a tracer may run, and raise,
// before any instruction at all. Neither is listed as an effect.
namespace effect {
inline constexpr std::uint16_t raises = 1 << 0;
inline constexpr std::uint16_t calls_out = 1 << 1;        // may run any Python code
inline constexpr std::uint16_t ends = 1 << 2;             // never goes on to the next instruction
inline constexpr std::uint16_t polls = 1 << 3;            // is a safe point, as every jump back must be
inline constexpr std::uint16_t suspends = 1 << 4;         // may leave the frame, to be resumed later
inline constexpr std::uint16_t tests = 1 << 5;            // jumps if its test gives `jumps_if_true`
inline constexpr std::uint16_t reads_namespace = 1 << 6;  // looks in register 0, unless the code is a function's
inline constexpr std::uint16_t runs_python = raises | calls_out;
}  // namespace effect

struct OpcodeInfo {
    // Who puts the opcode into code. All but the first stand in for `general`, in an interpreter's own copy.
    enum class Origin : std::uint8_t {
        compiler,
        fusion,  // when code is prepared, if `follower` comes next
        single,  // when code is prepared, if c is 1
        cache,   // as it runs, once the inline cache is filled; the cache then has the use of c
    };

    [[nodiscard]] constexpr bool has(std::uint16_t effect) const { return (effects & effect) != 0; }
    [[nodiscard]] constexpr bool jumps() const {
        return payload == Payload::branch || payload == Payload::branch_and_number;
    }

    // For writing the table.
    [[nodiscard]] constexpr OpcodeInfo with(Payload word) const {
        OpcodeInfo changed = *this;
        changed.payload = word;
        return changed;
    }
    [[nodiscard]] constexpr OpcodeInfo it(std::uint16_t what) const {
        OpcodeInfo changed = *this;
        changed.effects = what;
        return changed;
    }
    [[nodiscard]] constexpr OpcodeInfo varies(const char* meaning) const {
        OpcodeInfo changed = *this;
        changed.variant = meaning;
        return changed;
    }

    Role a = {};
    Role b = {};
    Role c = {};
    Payload payload = Payload::none;
    std::uint16_t effects = 0;
    const char* variant = nullptr;  // a name for what the `variant` flag means, if it may be set
    Origin origin = Origin::compiler;
    Op general = {};
    Op follower = {};
    bool has_prepared_form = false;  // some `fusion` or `single` stands in for this one
};

}  // namespace skerry::compile
