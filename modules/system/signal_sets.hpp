// Sets of signals, between Python's form and the system's.
#pragma once

#include <csignal>

#include "eval/object/core/errors.hpp"

namespace skerry::py {

// From an iterable of numbers.
Result<sigset_t> to_signal_set(Context& cx, Value numbers);

}  // namespace skerry::py
