// Signals belong to the process, so one interpreter takes them, in its main task.
#pragma once

#include "eval/object/core/result.hpp"

namespace skerry::py {

// Makes it the calling task. Ctrl-C then raises KeyboardInterrupt there, and SIGQUIT prints every task.
Status take_signals(Context& cx);
// Whether the program has a handler of its own, which might wake a task. From any thread.
bool has_signal_handlers();
// As the program ends, drops the signals that it has blocked and never taken. The host's thread would get them.
void discard_blocked_signals();

// Runs the handlers of the signals that have arrived, if the calling task is the one that takes them.
Status run_signal_handlers(Context& cx);
// As kill(2), and then runs the handler if the signal was for this process.
Status signal_process(Context& cx, int process_id, int number);

}  // namespace skerry::py
