// What a task does when its eval breaker is set: at a safe point, in native code, or at a wait.
//
// Programs count on a native call being one step: no other thread runs inside `list(d.items())`, and no cancel lands
// between `x = channel.recv()` and `d[x] = 1`. But a native call can be endless. So it stays one step only until it has
// kept a request waiting for a certain time, and from then on its checks are safe points. The time is the thread's CPU
// time, which a busy machine does not stretch.
//
//     NativePlace       kill, Ctrl-C       other tasks and threads, cancel
//     endless_source    at once            after 0.5 ms, since nothing is half done before such a draw
//     loop              at once            after 0.5 s
//     operation         after 10 ms        after 0.5 s
//
// A WholeStep adds to the half second.
#pragma once

#include "eval/object/core/errors.hpp"

namespace skerry::py {

// csp.Cancelled and csp.Deadlock.
struct Deadlock;
struct Cancelled;

// May switch threads or tasks, collect, and raise.
[[gnu::cold]] Status at_safe_point(Context& cx);
// After a native call has returned to Python code: lets a kill or Ctrl-C in.
Status handle_interrupts(Context& cx);
// After a wait was interrupted. If this succeeds, the wait should be tried again.
Status answer_interrupts_at_wait(Context& cx);

// Set by the module that handles signals, for the interpreter whose task receives them.
struct SignalHook {
    Status (*run_handlers)(Context&) = nullptr;
};

}  // namespace skerry::py
