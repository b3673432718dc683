// Where foreign code runs, and how its callbacks find their way back.
//
// A task that has its thread to itself makes the call there, without the GIL. Any other would stall the thread's tasks,
// and may have only a fiber's stack, so it hands the call to a companion thread and parks if that takes long. A
// callback from either place runs in the task that made the call.
#pragma once

#include <optional>

#include "eval/vm/tasks/blocking.hpp"

namespace skerry::py::ctypes {

// Work that another thread may be given.
struct Errand {
    template <class Work>
    static Errand of(Work& work) {
        return {[](void* erased) { (*static_cast<Work*>(erased))(); }, &work};
    }
    void operator()() const { run(argument); }

    void (*run)(void*) = nullptr;
    void* argument = nullptr;
};

class Companion;

class ForeignCall {
public:
    enum class Pace : std::uint8_t {
        with_gil,  // on the task's own stack
        brief,     // likewise, but without the GIL, for what is known not to wait
        unknown,
    };

    explicit ForeignCall(Context& context) : cx(context) {}
    ForeignCall(const ForeignCall&) = delete;
    ForeignCall& operator=(const ForeignCall&) = delete;

    // Fails with the error that was kept, if any.
    Status perform(Pace pace, Errand foreign_work);

    // The call whose foreign code this thread is running. Null in Python code, and so in a callback.
    static constinit thread_local ForeignCall* current;
    // For that thread: has the work done in the calling task, with the GIL.
    void call_back(Errand python_work);
    [[nodiscard]] bool holds_gil() const { return companion_ == nullptr && !released_; }
    // With the GIL: takes the pending exception, to raise it once the foreign code has returned.
    void keep_error() { failure_ = take_error(cx); }

    Context& cx;

private:
    Status perform_aside(Errand work);

    Companion* companion_ = nullptr;
    std::optional<WithoutGil> released_;
    Ref<> failure_;
};

// What `get_errno` and `set_errno` see, for one task.
struct SavedErrno {
    int number = 0;
};

}  // namespace skerry::py::ctypes
