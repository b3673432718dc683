// A whole program as the main task of an interpreter, which ends as CPython would.
#pragma once

#include "skerry/options.hpp"

namespace skerry::detail {

class Gate;

int run_program(Gate& gate, const Program& program);

}  // namespace skerry::detail
