// A whole program as the main task of an interpreter, which ends as CPython would.
#pragma once

#include "eval/vm/frames/evaluate.hpp"
#include "interp/clock.hpp"
#include "skerry/options.hpp"

namespace skerry::detail {

class Gate;

// Gives the exit status.
int run_program(Gate& gate, const Program& program, interp::Duration time_limit);

// Runs the code with the globals of `__main__`.
py::New<> run_in_main(py::Context& cx, py::Code& code);

}  // namespace skerry::detail
