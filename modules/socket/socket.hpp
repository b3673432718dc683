// `_socket.socket`. No call blocks in the kernel: it is tried without waiting, and then the task parks in the poller.
// The descriptor keeps the mode that the program asked for, since it may be handed to a child process.
#pragma once

#include <poll.h>
#include <unistd.h>

#include "eval/vm/blocking.hpp"
#include "modules/socket/addresses.hpp"

namespace skerry::py {

struct Socket : Object {
    static constexpr double no_timeout = -1;

    struct Waiter {
        interp::Task& task;
        interp::Links<Waiter> links;
    };

    ~Socket() { close(); }
    // A closed descriptor leaves the poller silently, so those who wait for it are told here.
    int close() {
        while (Waiter* waiter = waiters.take_first()) waiter->task.end_wait(0);
        return descriptor < 0 ? 0 : ::close(std::exchange(descriptor, -1));
    }
    [[nodiscard]] interp::Instant deadline() const {
        return timeout < 0 ? interp::never : interp::now() + static_cast<interp::Duration>(timeout * interp::second);
    }
    // As in the kernel, a blocking socket takes everything before it returns, and MSG_WAITALL fills the buffer.
    [[nodiscard]] bool sends_all(int flags) const { return timeout < 0 && (flags & MSG_DONTWAIT) == 0; }
    [[nodiscard]] bool receives_all(int flags) const {
        return (flags & (MSG_WAITALL | MSG_PEEK)) == MSG_WAITALL && kind == SOCK_STREAM && timeout < 0;
    }

    int descriptor = -1;
    int family = 0;
    int kind = 0;
    int protocol = 0;
    double timeout = no_timeout;
    interp::LinkedList<Waiter> waiters;
};

// False at the deadline.
Result<bool> wait_for(Context& cx, Socket& self, short events, interp::Instant deadline);

// Repeats `attempt()` for as long as it would block and the socket's timeout and these flags allow.
template <class Attempt>
Result<Size> perform(Context& cx, Socket& self, short events, int flags, interp::Instant deadline, Attempt attempt) {
    while (true) {
        const Size result = attempt();
        if (result >= 0) return result;
        if (errno != EAGAIN || self.timeout == 0 || (flags & MSG_DONTWAIT) != 0) return raise_os_error(cx, errno);
        if (!TRY(wait_for(cx, self, events, deadline))) return raise<TimeoutError>(cx, "timed out");
    }
}

}  // namespace skerry::py
