// --explore: simulates a whole program under one seed after another.
#pragma once

#include "runtime/cli/command_line.hpp"
#include "skerry/runtime.hpp"

namespace skerry {

// Shows the output of the first run that fails, and the command that replays it. Gives what Interpreter::run would.
int explore(const Runtime& runtime, const Invocation& invocation);

}  // namespace skerry
