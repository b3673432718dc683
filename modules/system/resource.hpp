// `resource`: what the process has used, and its limits.
#pragma once

#include <sys/resource.h>

#include "eval/object/core/errors.hpp"

namespace skerry::py {

// A `resource.struct_rusage`.
New<> describe_usage(Context& cx, const rusage& used);

}  // namespace skerry::py
