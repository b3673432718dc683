// A call of a C function, from Python's arguments to Python's result.
#pragma once

#include "modules/ctypes/objects.hpp"

namespace skerry::py::ctypes {

inline constexpr Size most_arguments = 1024;

// Arguments past those that the prototype declares are converted by their own types.
New<> call_foreign(Context& cx, void* function, const Prototype& prototype, Size flags, Values arguments);

// The addresses of the C functions that ctypes/__init__.py calls, such as `_cast_addr`.
void add_own_functions(ModuleBuilder& module);

}  // namespace skerry::py::ctypes
