// Calling a host's function in general: keywords, defaults, overloads, every kind of parameter, and the errors.
#pragma once

#include "eval/object/prelude.hpp"
#include "runtime/binding/instances.hpp"

namespace skerry::detail {

// For a constructor, `constructed` is the wrapper that gets the object, and is not among the arguments.
py::New<> invoke(py::Context& cx, const Function& function, const py::Args& args, HostObject* constructed = nullptr);

// For a result that is not passed as a Value.
SKERRY_INLINE py::New<> scalar_result(py::Context& cx, Passing passing, const Slot& result) {
    if (passing == Passing::integer) return py::make_int(cx, result.integer);
    if (passing == Passing::nothing) return py::none;
    if (passing == Passing::real) return py::make_float(cx, result.real);
    return py::Value::boolean(result.truth);
}

// One that is. It may be the last owner of the host's objects.
struct HostResult {
    explicit HostResult(py::Context& own_cx) : cx(own_cx) {}
    HostResult(const HostResult&) = delete;
    HostResult& operator=(const HostResult&) = delete;
    ~HostResult() { release_in(cx.interpreter, value); }

    py::Context& cx;
    Value value;
};

}  // namespace skerry::detail
