// What a task waits for. Whoever is about to wait declares that with a Waiting, which costs a few stores. Dumps,
// deadlock reports and traces name the wait by it, and csp.stuck() works out from it who could end the wait.
#pragma once

#include <span>
#include <variant>

#include "eval/vm/tasks/tasks.hpp"
#include "interp/origin.hpp"

struct pollfd;

namespace skerry::channels {
class Channel;
struct Case;
struct Message;
}  // namespace skerry::channels

namespace skerry::py {

class TaskLock;

// All that these point to must outlast the Waiting.
namespace target {

struct Send {
    const channels::Channel* channel;
    const channels::Message* message;
};
struct Receive {
    const channels::Channel* channel;
};
struct Select {
    const channels::Case* cases;
    std::size_t count;
};
struct Join {
    const PythonTask* job;
    bool ends_group = false;
};
// Whoever can reach the object can end the wait, unless the lock has an owner.
struct Lock {
    Object* object;
    const TaskLock* lock;
    const interp::Origin* origin;
    const std::uint64_t* owner = nullptr;  // the identity of the only task that may release it, or zero
};
struct Queue {
    Object* object;
};
struct Timer {};
struct Descriptors {
    const pollfd* wanted;
    std::size_t count;
};
struct Import {
    const std::string* module;
};
// Something of the runtime's own, which may end the wait at any time.
struct Other {
    const char* words;  // a literal, such as "for a job"
};

}  // namespace target

using WaitTarget = std::variant<target::Send, target::Receive, target::Select, target::Join, target::Lock,
                                target::Queue, target::Timer, target::Descriptors, target::Import, target::Other>;

// Declares the target of the task's waits while it lives. Others may look at it with the interpreter's GIL.
class Waiting {
public:
    template <class Target>
    Waiting(Context& cx, const Target& own_target, interp::Instant own_deadline = interp::never)
        : target(own_target),
          deadline(own_deadline),
          task_(PythonTask::of(cx)),
          frame_(cx.frame),
          outer_(std::exchange(task_.waiting, this)) {}
    Waiting(const Waiting&) = delete;
    Waiting& operator=(const Waiting&) = delete;
    ~Waiting() { task_.waiting = outer_; }

    // Null if there is none. That is so too while Python code, such as a signal's handler, runs amid a wait.
    static const Waiting* of(const PythonTask& task) {
        const Waiting* const waiting = task.waiting;
        return waiting != nullptr && waiting->frame_ == task.context->frame ? waiting : nullptr;
    }

    const WaitTarget target;
    const interp::Instant deadline;
    // These are for the search for stuck tasks.
    mutable std::uint32_t serial = 0;  // tells it from the task's later waits
    mutable bool is_stuck = false;
    // A trace has recorded that the task stopped for it, and so has just read the clock when the wait ends.
    mutable bool is_paused_in_trace = false;

private:
    PythonTask& task_;
    const Frame* const frame_;
    const Waiting* const outer_;
};

// The next number, and the line of the program's own that is running.
interp::Origin origin_here(Context& cx);

// "channel 'name'", "channel #2 (made at app.py, line 7)", or the heading of the job that closes it.
std::string describe_channel(const channels::Channel& channel);
// The likes of "to send on channel 'a'".
std::string describe_wait(const PythonTask& task);
// The innermost line that is the program's own. Empty if the task has no Python frame.
std::string describe_place(const PythonTask& task);

// The same texts, for a trace.
std::uint32_t label_channel(interp::Lane& lane, const channels::Channel& channel);
std::uint32_t label_place(interp::Lane& lane, const PythonTask& task);

}  // namespace skerry::py
