// Python callables as C functions.
#pragma once

#include "modules/ctypes/objects.hpp"

namespace skerry::py::ctypes {

// Makes the pointer lead to the callable, with the prototype of its class.
Status point_at_callable(Context& cx, FunctionPointer& pointer, Value callable);

// Keeps what a callback gives to C, which has no way to say when it is done with it.
Status hand_out(Context& cx, Value value);
// For a `py_object` that a call has returned: if it was the last to be handed out, it is now Python's again.
void take_back(Context& cx, Value value);

}  // namespace skerry::py::ctypes
