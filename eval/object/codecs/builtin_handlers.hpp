// The error handlers that Python has from the start: "strict", "ignore", "replace" and the rest. Each takes a
// UnicodeError, and raises it or gives a replacement and the position at which to go on.
#pragma once

#include "eval/object/text/str.hpp"

namespace skerry::py {

// Empty if there is none of that name.
Value find_builtin_handler(Str& name);

}  // namespace skerry::py
