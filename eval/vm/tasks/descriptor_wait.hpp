// The waits of one call that takes something from a descriptor: data, room or a connection.
//
// An event serves only one such call, so an interpreter's tasks and threads that want the same stand in a line, and
// only the first watches. Whatever ends its wait, it hands that place to the next, so a cancel or a timeout loses no
// event. One that finds nobody waiting watches without a line, which keeps the common case cheap. So at most two watch.
#pragma once

#include "eval/object/core/errors.hpp"
#include "interp/scheduling/task.hpp"

namespace skerry::py {

// For the owner of a descriptor. A closed one leaves the poller silently, so those who wait for it must be told.
class DescriptorWaiters {
public:
    // They raise OSError with EBADF.
    void report_closing();

private:
    friend class DescriptorWait;
    struct Waiter {
        interp::Task& task;
        interp::Links<Waiter> links;
    };
    interp::LinkedList<Waiter> parked_;
};

class DescriptorWait {
public:
    enum class Outcome : std::uint8_t { may_be_ready, timed_out, signalled };

    // The owner of the descriptor may set it to -1 meanwhile. `events` are poll's.
    DescriptorWait(const int& descriptor, short events, DescriptorWaiters* waiters = nullptr)
        : descriptor_(descriptor), events_(events), waiters_(waiters) {}

    // To be called each time that the call would block. As in the kernel, one that `has_progress` ends once a signal's
    // handler has run.
    Result<Outcome> wait(Context& cx, interp::Instant deadline, bool has_progress = false);
    [[nodiscard]] bool has_waited() const { return waits_ > 0; }
    void note_progress() { waits_ = 0; }

private:
    int park(Context& cx, const interp::Wait& terms);

    const int& descriptor_;
    short events_;
    DescriptorWaiters* waiters_;
    Size waits_ = 0;  // since the last progress
};

// The instant that is this long from now. `never` stays that.
interp::Instant deadline_in(interp::Duration patience);

// Counts the signal handlers that a task has run. An interrupt alone proves nothing: it may come after its handler.
struct HandlersRun {
    std::uint64_t count = 0;
};

// Counts the calls that may have changed a descriptor's mode or timeouts, so that those can be cached.
struct DescriptorChanges {
    std::uint64_t count = 1;
};

}  // namespace skerry::py
