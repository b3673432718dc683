// The handle that runtimes.cpp makes, and calls.cpp uses.
#pragma once

#include "runtime/c/boundary.hpp"
#include "skerry/runtime.hpp"

struct skerry_interpreter {
    skerry::Interpreter python;
};

namespace skerry::c {

inline const Interpreter& interpreter_in(const skerry_interpreter* handle) {
    return required(handle, "interpreter")->python;
}

}  // namespace skerry::c
