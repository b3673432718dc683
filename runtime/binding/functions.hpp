// The host's functions as Python objects.
#pragma once

#include "eval/object/core/errors.hpp"
#include "runtime/binding/description.hpp"

namespace skerry::detail {

// A method or constructor binds to an instance. A null one gives None.
py::New<> wrap_function(py::Context& cx, SharedFunction function);
// A `__reduce__` method, from one that gives the arguments for the class.
py::New<> wrap_rebuilder(py::Context& cx, SharedFunction arguments_of);
bool is_host_method(py::Value value);

// The stack that the host's code has to itself, beyond the margin that all native code has.
inline py::Status require_host_stack(py::Context& cx) {
    constexpr std::ptrdiff_t host_stack = 128 << 10;
    const std::ptrdiff_t left = static_cast<char*>(__builtin_dwarf_cfa()) - static_cast<const char*>(cx.stack_limit);
    if (left < host_stack) return py::RecursionGuard::raise_too_deep(cx, " while calling the host");
    return py::ok;
}

}  // namespace skerry::detail
