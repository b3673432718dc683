#include "eval/vm/tasks/pinning.hpp"

#include <unistd.h>

#include "eval/object/prelude.hpp"
#include "interp/scheduling/worker.hpp"

namespace skerry::py {
namespace {

struct PinnedThread {
    pid_t id = 0;
};

}  // namespace

Status pin_to_thread(Context& cx) {
    interp::Worker& worker = cx.task->worker();
    if (!worker.is_carried()) return ok;
    auto& pinned = cx.interpreter.state<PinnedThread>();
    if (!worker.pin()) return raise<RuntimeError>(cx, "can't start new thread");
    pinned.id = gettid();
    return ok;
}

pid_t pinned_thread(Context& cx) { return cx.interpreter.state<PinnedThread>().id; }

}  // namespace skerry::py
