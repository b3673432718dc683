// What the blocking calls of `csp` share.
#pragma once

#include "eval/object/binding/convert.hpp"
#include "eval/vm/tasks/blocking.hpp"
#include "eval/vm/tasks/wait_target.hpp"
#include "modules/csp/transfer.hpp"

namespace skerry::py {

// A Waiting that is a sign of a deadlock, if everything else is waiting too.
class InCspCall {
public:
    template <class Target>
    InCspCall(Context& cx, const Target& target, interp::Instant deadline)
        : waiting(cx, target, deadline),
          flag_(PythonTask::of(cx).in_csp_call),
          was_set_(flag_.load(std::memory_order_relaxed)) {
        flag_.store(true, std::memory_order_relaxed);
    }
    InCspCall(const InCspCall&) = delete;
    InCspCall& operator=(const InCspCall&) = delete;
    ~InCspCall() { flag_.store(was_set_, std::memory_order_relaxed); }

    const Waiting waiting;

private:
    std::atomic<bool>& flag_;
    const bool was_set_;
};

// The channel that is closed when a handle's task or interpreter has finished; null if the value is no handle.
channels::Channel* completion_of(Value handle);

}  // namespace skerry::py
