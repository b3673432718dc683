// `_socket.socket`. No call blocks in the kernel: it is tried without waiting, and then the task parks in the poller.
// The descriptor keeps the mode that the program asked for, since it may be handed to a child process.
#pragma once

#include <poll.h>
#include <unistd.h>

#include <cerrno>

#include "eval/object/core/running_program.hpp"
#include "eval/vm/tasks/blocking.hpp"
#include "eval/vm/tasks/descriptor_wait.hpp"
#include "modules/socket/addresses.hpp"

namespace skerry::py {

struct Socket : Object {
    static constexpr double no_timeout = -1;

    // How long the kernel would let a call wait, as it was at a count of DescriptorChanges.
    struct Patience {
        interp::Duration length = interp::never;
        std::uint64_t as_of = 0;
    };

    ~Socket() { close(); }
    int close() {
        waiters.report_closing();
        if (descriptor < 0) return 0;
        return ::close(std::exchange(descriptor, -1));
    }
    [[nodiscard]] interp::Instant deadline() const {
        if (timeout < 0) return interp::never;
        return interp::now() + static_cast<interp::Duration>(timeout * interp::second);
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
    Patience to_receive;
    Patience to_send;
    DescriptorWaiters waiters;
};

// One call on a socket. It waits until the socket's timeout, or if there is none, for as long as the kernel would have:
// that depends on the call's flags, on O_NONBLOCK, and on SO_RCVTIMEO or SO_SNDTIMEO.
class SocketCall {
public:
    SocketCall(Socket& socket, short events, int flags, interp::Instant deadline)
        : socket_(socket),
          events_(events),
          flags_(flags),
          deadline_(deadline),
          wait_(socket.descriptor, events, &socket.waiters) {}
    SocketCall(Socket& socket, short events, int flags) : SocketCall(socket, events, flags, socket.deadline()) {}

    // Repeats `attempt()` for as long as it would block. Once an earlier step has moved something, whatever ends the
    // call gives zero, so that the count is not lost.
    template <class Attempt>
    Result<Size> step(Context& cx, Attempt attempt) {
        wait_.note_progress();
        if (has_progress_) TRY(check_interrupts(cx));
        while (true) {
            const Size result = attempt();
            has_progress_ = has_progress_ || result > 0;
            if (result >= 0) return result;
            const int error = errno;
            if (error == EAGAIN && TRY(wait(cx))) continue;
            if (has_progress_) return 0;
            return give_up(cx, error);
        }
    }
    // False if the call is to end.
    Result<bool> wait(Context& cx);
    // After a receive: whether its EAGAIN stands for the end that a blocking call sees on a datagram socket that has
    // been shut down. Keeps errno.
    [[nodiscard]] bool finds_shutdown(Size result) const;

private:
    interp::Duration patience(Context& cx);
    Raised give_up(Context& cx, int error) const;

    Socket& socket_;
    short events_;
    int flags_;
    interp::Instant deadline_;
    DescriptorWait wait_;
    bool has_progress_ = false;
};

inline short events_to_receive(int flags) { return (flags & MSG_OOB) != 0 ? POLLPRI : POLLIN; }

}  // namespace skerry::py
