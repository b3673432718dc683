// What a task does when its eval breaker is set: at a safe point, in a long native loop, or at a wait.
#pragma once

#include "eval/object/errors.hpp"

namespace skerry::py {

// csp.Cancelled and csp.Deadlock.
struct Deadlock;
struct Cancelled;

// May switch threads or tasks, collect, and raise.
[[gnu::cold]] Status at_safe_point(Context& cx);
// After a wait was interrupted. If this succeeds, the wait should be tried again.
Status answer_interrupts_at_wait(Context& cx);

// Set by the module that handles signals, for the interpreter whose task receives them.
struct SignalHook {
    Status (*run_handlers)(Context&) = nullptr;
};

}  // namespace skerry::py
