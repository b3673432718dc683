// What the dispatch loop has been seen to do at one instruction.
//
// Feedback owns nothing, so it keeps no object alive. An address in it may dangle. The compiler therefore never follows
// one, and only writes it into code that has first checked a version or a serial number, which are never reused.
#pragma once

#include <vector>

#include "eval/compile/opcodes.hpp"
#include "eval/jit/graph/kinds.hpp"

namespace skerry::py {
struct Frame;
}

namespace skerry::py::jit {

class Engine;

// A value that was seen.
struct Sighting {
    Sighting() = default;
    explicit Sighting(Value seen);

    Value value;
    Kinds kinds = 0;
    bool is_immortal = false;    // only then may it be looked at
    const Type* type = nullptr;  // null unless that is built in
};

// One of the ways in which an instruction went.
struct Target {
    enum class Way : std::uint8_t {
        attribute,       // `op`, with `key`, `index` and `data` as in its cache. `found` is the value that that holds.
        function,        // a Python function with the code `serial`
        bound_method,    // of one
        plain_class,     // with the version `key`, whose `__init__` is `found`, with the code `serial`
        special_method,  // likewise, for an instance of such a class
        super_method,    // `found`, for an instance of the version `key` and after the class of the version `data`
        native,          // `found`, which is immortal: a callable, or the type of an iterator
    };

    Way way = Way::attribute;
    compile::Op op = {};
    compile::Register index = 0;
    Kinds receiver = 0;
    std::uint32_t serial = 0;
    std::uint64_t key = 0;
    std::uint64_t data = 0;
    Sighting found = {};
};

struct Feedback {
    static constexpr std::size_t most_targets = 4;
    // The first failure may only show that the feedback was too narrow.
    static constexpr int failures_before_caution = 1;
    static constexpr int most_failures = 3;

    enum Sign : std::uint16_t {
        has_run = 1 << 0,
        unusual = 1 << 1,       // something that the quick way for these kinds cannot do
        many_targets = 1 << 2,  // more than were kept
        negative_index = 1 << 3,
        wide_result = 1 << 4,  // an int that is not small, but fits 64 bits
        huge_result = 1 << 5,  // one that does not, or such an operand
        with_self = 1 << 6,    // after get_method
        without_self = 1 << 7,
        unnatural_left = 1 << 8,  // an operand that is no int from 0 to 2^64 - 1
        unnatural_right = 1 << 9,
        replaces_object = 1 << 10,
        huge_operand = 1 << 11,       // with a result that is small
        runs_finalizers = 1 << 12,    // often enough that holding them back does not pay
        meets_interpreter = 1 << 13,  // control passes to or from code that is never compiled
    };

    [[nodiscard]] bool has(Sign sign) const { return (signs & sign) != 0; }

    // Of the operands. For a call, a and c are of its first two arguments. For a step of `enumerate` or `zip`, they are
    // of the iterators within. For a name, c is of the namespace.
    Kinds a = 0;
    Kinds b = 0;
    Kinds c = 0;
    std::uint16_t signs = 0;
    std::uint8_t failures = 0;  // how often code has been thrown away for a guess that was made here
    std::vector<Target> targets;
};

// Adds what the instruction is about to do. It runs no Python code.
void record(Context& cx, Engine& engine, const compile::Instruction& instruction, Feedback& feedback);

// For an opcode from `add` to `matrix_multiply_constant`, and then for one from `jump_less` on.
constexpr bool is_arithmetic(compile::Op op) {
    return op >= compile::Op::add && op <= compile::Op::matrix_multiply_constant;
}
constexpr BinaryOp operator_of(compile::Op op) {
    return static_cast<BinaryOp>((static_cast<int>(op) - static_cast<int>(compile::Op::add)) / 2);
}
constexpr bool is_comparing_jump(compile::Op op) {
    return op >= compile::Op::jump_less && op <= compile::Op::jump_greater_equal_small;
}
constexpr CompareOp comparison_of(compile::Op op) {
    return static_cast<CompareOp>((static_cast<int>(op) - static_cast<int>(compile::Op::jump_less)) / 2);
}
static_assert(operator_of(compile::Op::bit_xor_constant) == BinaryOp::bit_xor);
static_assert(comparison_of(compile::Op::jump_greater_equal) == CompareOp::greater_equal);

}  // namespace skerry::py::jit
