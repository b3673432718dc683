// The values that Python keeps in classes of its library: times and paths.
#pragma once

#include "eval/object/core/result.hpp"
#include "skerry/value.hpp"

namespace skerry::detail {

py::New<> make_time(py::Context& cx, const Time& time);
py::New<> make_path(py::Context& cx, const Path& path);

}  // namespace skerry::detail
