// Lets objects die while no Python code may run. One that has a finalizer or a weak reference is kept alive here
// instead, until whoever is holding has brought the frames up to date. It is an attachment of the interpreter.
// While it is holding, native code answers no interrupt either.
#pragma once

#include <vector>

#include "eval/object/core/value.hpp"

namespace skerry::py {

struct HeldFinalizers {
    // Lets them die, in the order in which they would have. May run Python code.
    void release();

    bool is_holding = false;
    bool has_any = false;
    std::vector<Object*> objects;  // owned
};

}  // namespace skerry::py
