// Signals belong to the process, so one interpreter takes them, in its main task.
#pragma once

#include "eval/object/core/result.hpp"

namespace skerry::py {

// Makes it the calling task. Ctrl-C then raises KeyboardInterrupt there, and SIGQUIT prints every task.
Status take_signals(Context& cx);
// Whether the program has a handler of its own, which might wake a task. From any thread.
bool has_signal_handlers();

}  // namespace skerry::py
