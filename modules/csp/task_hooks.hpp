// The hooks that `threading` keeps for threads, applied to tasks. None of this imports it: until a program has, it can
// have set no hook.
#pragma once

#include "eval/vm/tasks/tasks.hpp"

namespace skerry::py {

// For a task that is starting: takes on the functions given to `threading.settrace` and `threading.setprofile`.
void adopt_thread_tracers(Context& cx);

// Hands the failure of a task that has ended to `threading.excepthook`. False if the program has not replaced that.
Result<bool> offer_to_thread_hook(Context& cx, const PythonTask& task, Value error);

}  // namespace skerry::py
