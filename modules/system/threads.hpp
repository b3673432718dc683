// From what `threading.get_ident` gives, which names a task, to the system's thread.
#pragma once

#include <pthread.h>

#include "eval/vm/tasks/tasks.hpp"
#include "interp/scheduling/thread_bound.hpp"
#include "interp/scheduling/worker.hpp"

namespace skerry::py {

// Gives the errno of `action(pthread_t)`, during which the thread cannot end. ESRCH if the identity is not that of a
// live task of this interpreter, or is that of a host's thread other than the caller. The caller must be pinned.
template <class Action>
int with_thread_of(Context& cx, std::uint64_t identity, Action action) {
    if (identity == PythonTask::of(cx).identity) return action(interp::calling_thread());
    int error = ESRCH;
    PythonInterpreter::of(cx).for_each_task([&](interp::Task& task) {
        const auto& candidate = static_cast<PythonTask&>(task);
        if (candidate.identity != identity || candidate.ended) return;
        // One that a host's call has started has no thread until it runs.
        if (candidate.kind == PythonTask::Kind::task && candidate.context == nullptr) return;
        if (const pthread_t* thread = task.worker().own_thread()) error = action(*thread);
    });
    return error;
}

}  // namespace skerry::py
