// What the blocking calls of `csp` share.
#pragma once

#include "eval/object/binding/convert.hpp"
#include "eval/vm/tasks/blocking.hpp"
#include "eval/vm/tasks/tasks.hpp"
#include "modules/csp/transfer.hpp"

namespace skerry::py {

// Tells deadlock reports what the task is about to wait for. `describe()` gives the likes of "to send on channel 'a'".
template <class Describe>
class InCspCall final : public PythonTask::Activity {
public:
    InCspCall(Context& cx, Describe describer)
        : task_(PythonTask::of(cx)), outer_(std::exchange(task_.activity, this)), describe_(describer) {
        task_.in_csp_call.store(true, std::memory_order_relaxed);
    }
    InCspCall(const InCspCall&) = delete;
    InCspCall& operator=(const InCspCall&) = delete;
    ~InCspCall() {
        task_.activity = outer_;
        task_.in_csp_call.store(outer_ != nullptr, std::memory_order_relaxed);
    }

private:
    [[nodiscard]] std::string describe() const override { return describe_(); }

    PythonTask& task_;
    const Activity* outer_;
    Describe describe_;
};

// The channel that is closed when a handle's task or interpreter has finished; null if the value is no handle.
channels::Channel* completion_of(Value handle);
// "task 'name'" or "interpreter 'name'"
std::string describe_handle(Value handle);

}  // namespace skerry::py
