#include "eval/vm/tasks/descriptor_wait.hpp"

#include <sys/stat.h>

#include <cerrno>
#include <map>
#include <tuple>
#include <vector>

#include "eval/object/binding/unreplayable.hpp"
#include "eval/object/prelude.hpp"
#include "eval/vm/tasks/blocking.hpp"
#include "eval/vm/tasks/wait_target.hpp"
#include "interp/descriptors/endpoint.hpp"
#include "interp/scheduling/worker.hpp"

namespace skerry::py {
namespace {

// Poll can say "ready" for ever of a call that would block, as for a datagram to a local socket that is full.
constexpr Size most_vain_waits = 16;
constexpr interp::Duration rest_after_vain_wait = 2 * interp::millisecond;

struct Line {
    interp::WaitQueue behind;
    bool has_first = false;
    Size members = 0;
};

struct Lines {
    // The file is part of the key, since a descriptor may be closed and used again while some still wait for it.
    using Key = std::tuple<int, short, dev_t, ino_t>;
    struct Waiters {
        int to_read = 0;
        int to_write = 0;
    };

    int& waiters_for(int descriptor, short events) {
        Waiters& both = waiters[descriptor];
        return events == POLLOUT ? both.to_write : both.to_read;
    }

    std::vector<Waiters> waiters;  // by descriptor. One that comes alone needs no line
    std::map<Key, Line> by_key;
};

int watch(const interp::Wait& wait, int descriptor, short events) {
    const pollfd wanted{descriptor, events, 0};
    return wait.task.worker().wait_for_descriptors(wait, {&wanted, 1});
}

int wait_in_line(Line& line, const interp::Wait& wait, const int& descriptor, short events) {
    const bool follows = line.has_first;
    line.has_first = true;
    if (follows) {
        const int outcome = line.behind.wait(wait);
        if (outcome != 0) return outcome;
    }
    // Looking at once lets a burst of events go down the line without a round of the poller for each.
    const bool is_served = descriptor < 0 || (follows && interp::is_ready(descriptor, events));
    const int outcome = is_served ? 0 : watch(wait, descriptor, events);
    line.has_first = line.behind.wake_one();
    return outcome;
}

int join_line(Lines& lines, const interp::Wait& wait, const int& descriptor, short events) {
    struct stat status {};
    if (fstat(descriptor, &status) != 0) return errno;
    auto place = lines.by_key.end();
    try {
        place = lines.by_key.try_emplace({descriptor, events, status.st_dev, status.st_ino}).first;
    } catch (const std::bad_alloc&) {
        return ENOMEM;
    }
    Line& line = place->second;
    ++line.members;
    const int outcome = wait_in_line(line, wait, descriptor, events);
    --line.members;
    if (line.members == 0) lines.by_key.erase(place);
    return outcome;
}

// Gives what Poller::wait does.
int wait_for_turn(Lines& lines, const interp::Wait& wait, const int& descriptor, short events) {
    const int number = descriptor;
    if (number < 0) return EBADF;
    try {
        if (number >= std::ssize(lines.waiters)) lines.waiters.resize(static_cast<std::size_t>(number) + 1);
    } catch (const std::bad_alloc&) {
        return ENOMEM;
    }
    // The count is looked up afresh after the wait, during which the vector may move.
    const bool is_alone = lines.waiters_for(number, events) == 0;
    ++lines.waiters_for(number, events);
    const int outcome = is_alone ? watch(wait, number, events) : join_line(lines, wait, descriptor, events);
    --lines.waiters_for(number, events);
    return outcome;
}

}  // namespace

void DescriptorWaiters::report_closing() {
    while (const Waiter* waiter = parked_.take_first()) waiter->task.end_wait(EBADF);
}

// The task is listed only in here: a signal's handler may wait for something else, which a close must not end.
int DescriptorWait::park(Context& cx, const interp::Wait& terms) {
    Lines& lines = cx.interpreter.state<Lines>();
    DescriptorWaiters::Waiter waiter{terms.task, {}};
    if (waiters_ != nullptr) waiters_->parked_.insert(waiter);
    int outcome = interp::timed_out;
    if (waits_ > most_vain_waits) {
        const interp::Instant end_of_rest = interp::now() + rest_after_vain_wait;
        outcome = interp::sleep({terms.task, end_of_rest, terms.accepted});
    }
    if (outcome == interp::timed_out) outcome = wait_for_turn(lines, terms, descriptor_, events_);
    if (waiters_ != nullptr) waiters_->parked_.remove(waiter);
    return outcome;
}

Result<DescriptorWait::Outcome> DescriptorWait::wait(Context& cx, interp::Instant deadline, bool has_progress) {
    // A simulation may print, however slowly that is read.
    const bool is_printing = events_ == POLLOUT && (descriptor_ == STDOUT_FILENO || descriptor_ == STDERR_FILENO);
    if (!is_printing) TRY(require_replayable(cx, "a wait for a pipe, a socket or a terminal"));
    if (interp::current_simulation() == nullptr) ++waits_;
    const pollfd wanted{descriptor_, events_, 0};
    const Waiting waiting(cx, target::Descriptors{&wanted, 1}, deadline);
    const HandlersRun* const handlers = has_progress ? &cx.state<HandlersRun>() : nullptr;
    const std::uint64_t run_before = has_progress ? handlers->count : 0;
    const auto attempt = [&](const interp::Wait& terms) {
        const bool is_cut_short = has_progress && handlers->count != run_before;
        return is_cut_short ? EINTR : park(cx, terms);
    };
    const int outcome = TRY(block(cx, deadline, interp::interrupted, attempt));
    if (outcome == EINTR) return Outcome::signalled;
    if (outcome > 0) return raise_os_error(cx, outcome);
    return outcome == 0 ? Outcome::may_be_ready : Outcome::timed_out;
}

interp::Instant deadline_in(interp::Duration patience) {
    return patience == interp::never ? interp::never : interp::now() + patience;
}

}  // namespace skerry::py
