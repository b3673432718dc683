// Works out what a debugger's jump to another line must do to a frame.
//
// It reads only the bytecode, so code that is never debugged pays nothing for it. A jump is safe because every
// temporary that is live where it lands gets a value of the kind that it would have had, and the others are emptied.
#pragma once

#include <functional>
#include <variant>

#include "eval/compile/bytecode.hpp"

namespace skerry::compile {

struct JumpPlan {
    struct Move {
        Register from;
        Register to;
    };

    std::int32_t target = 0;
    std::vector<Move> kept;  // every other temporary is emptied
    // For each handler that is left, innermost first, the register with the exception that was being handled before.
    std::vector<Register> left_handlers;
    std::vector<Register> assumed_variables;  // those that may be read from there on with no check that they are set
};

// The plan, or else why there is none. `holds_object` tells of the frame's registers at the instruction `source`.
std::variant<JumpPlan, std::string> plan_jump(const CodeBlock& code, std::int32_t source, std::int32_t line,
                                              const std::function<bool(Register)>& holds_object);

}  // namespace skerry::compile
