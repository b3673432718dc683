// Warnings about a place in a source file. Others are given by `warn`, in object/core/running_program.hpp.
#pragma once

#include "eval/object/core/errors.hpp"

namespace skerry::py {

// Fails if the filters make the warning an error.
Status warn_at(Context& cx, Type& category, Str& message, Str& filename, int line);

}  // namespace skerry::py
