#include "interp/descriptors/endpoint.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <mutex>

#include "interp/descriptors/nudge.hpp"

namespace skerry::interp {
namespace {

constexpr off_t current_position = -1;

// Held while a listener's mode is not its own, and to read a mode.
constinit std::mutex borrowed_mode;

Endpoint::Kind kind_of(int descriptor) {
    struct stat status {};
    if (fstat(descriptor, &status) != 0) return Endpoint::Kind::file;
    switch (status.st_mode & S_IFMT) {
        case S_IFREG:
        case S_IFDIR:
        case S_IFBLK: return Endpoint::Kind::file;
        case S_IFSOCK: return Endpoint::Kind::socket;
        case S_IFIFO: return Endpoint::Kind::pipe;
        default: return Endpoint::Kind::device;
    }
}

// For a descriptor that is not ready. A call that is bound to fail does not wait.
bool would_wait(int descriptor, int wrong_access) {
    const int flags = fcntl(descriptor, F_GETFL);
    return flags >= 0 && (flags & O_NONBLOCK) == 0 && (flags & O_ACCMODE) != wrong_access;
}

bool is_listening(int descriptor) {
    int listens = 0;
    socklen_t size = sizeof listens;
    getsockopt(descriptor, SOL_SOCKET, SO_ACCEPTCONN, &listens, &size);
    return listens != 0;
}

int fail_with(int error) {
    errno = error;
    return -1;
}

// The last resort, since another process that shares the listener may see the mode.
int accept_in_borrowed_mode(int listener, sockaddr* peer, socklen_t* peer_size) {
    const std::lock_guard lock(borrowed_mode);
    const int flags = fcntl(listener, F_GETFL);
    fcntl(listener, F_SETFL, flags | O_NONBLOCK);
    const int accepted = accept4(listener, peer, peer_size, SOCK_CLOEXEC);
    const int error = errno;
    fcntl(listener, F_SETFL, flags);
    return accepted < 0 ? fail_with(error) : accepted;
}

// Whether a call with RWF_NOWAIT was turned down for the flag, which named pipes and terminals do not take.
bool lacks_flag(ssize_t result) { return result < 0 && (errno == EOPNOTSUPP || errno == ENOSYS); }

// A terminal in raw mode with a VMIN of zero ends a read after VTIME. The master side reports its slave's settings, but
// does not follow them.
Duration terminal_timeout(int descriptor) {
    constexpr Duration unit = second / 10;
    termios settings{};
    if (tcgetattr(descriptor, &settings) != 0) return never;
    if ((settings.c_lflag & ICANON) != 0 || settings.c_cc[VMIN] != 0) return never;
    unsigned number = 0;
    const bool is_master = ioctl(descriptor, TIOCGPTN, &number) == 0;
    return is_master ? never : settings.c_cc[VTIME] * unit + 1;  // zero would mean a non-blocking descriptor
}

}  // namespace

bool is_ready(int descriptor, short events) {
    pollfd wanted{descriptor, events, 0};
    return poll(&wanted, 1, 0) > 0;
}

bool is_nonblocking(int descriptor) {
    const std::lock_guard lock(borrowed_mode);
    return (fcntl(descriptor, F_GETFL) & O_NONBLOCK) != 0;
}

// There is no flag for not waiting, and another interpreter or process may take the connection that poll saw.
int accept_without_waiting(int listener, sockaddr* peer, socklen_t* peer_size) {
    if (!is_ready(listener, POLLIN) && is_listening(listener)) return fail_with(EAGAIN);
    const CallLimit limit;
    if (limit.holds()) {
        const int accepted = accept4(listener, peer, peer_size, SOCK_CLOEXEC);
        return accepted < 0 && errno == EINTR ? fail_with(EAGAIN) : accepted;
    }
    return accept_in_borrowed_mode(listener, peer, peer_size);
}

Duration socket_timeout(int descriptor, short events) {
    constexpr time_t as_good_as_never = never / second / 2;
    timeval timeout{};
    socklen_t size = sizeof timeout;
    const int option = events == POLLOUT ? SO_SNDTIMEO : SO_RCVTIMEO;
    getsockopt(descriptor, SOL_SOCKET, option, &timeout, &size);
    if (timeout.tv_sec >= as_good_as_never) return never;
    const Duration length = timeout.tv_sec * second + timeout.tv_usec * microsecond;
    return length == 0 ? never : length;
}

Endpoint::Endpoint(int own_descriptor) : descriptor(own_descriptor), kind(kind_of(own_descriptor)) {}

ssize_t Endpoint::read(std::span<iovec> targets) const {
    const int count = targets.size() > INT_MAX ? INT_MAX : static_cast<int>(targets.size());
    if (kind == Kind::file || count > IOV_MAX) return readv(descriptor, targets.data(), count);
    if (kind == Kind::socket) {
        msghdr message{};
        message.msg_iov = targets.data();
        message.msg_iovlen = targets.size();
        return recvmsg(descriptor, &message, MSG_DONTWAIT);
    }
    // Polling comes first, since a named pipe that has had no writer yet would read as ended.
    if (!is_ready(descriptor, POLLIN) && would_wait(descriptor, O_WRONLY)) return fail_with(EAGAIN);
    if (kind == Kind::pipe) {
        const ssize_t result = preadv2(descriptor, targets.data(), count, current_position, RWF_NOWAIT);
        if (!lacks_flag(result)) return result;
    }
    const CallLimit limit;  // another reader may have come first
    return readv(descriptor, targets.data(), count);
}

ssize_t Endpoint::write(std::string_view bytes) const {
    if (kind == Kind::file) return ::write(descriptor, bytes.data(), bytes.size());
    if (kind == Kind::socket) return send(descriptor, bytes.data(), bytes.size(), MSG_DONTWAIT);
    const iovec whole{const_cast<char*>(bytes.data()), bytes.size()};
    const ssize_t result = pwritev2(descriptor, &whole, 1, current_position, RWF_NOWAIT);
    if (!lacks_flag(result)) return result;
    if (bytes.empty() || !would_wait(descriptor, O_RDONLY)) return ::write(descriptor, bytes.data(), bytes.size());
    if (!is_ready(descriptor, POLLOUT)) return fail_with(EAGAIN);
    // A pipe that is ready takes PIPE_BUF bytes, unless another writer comes first. A terminal promises nothing.
    const CallLimit limit;
    const bool goes_in_pieces = kind == Kind::pipe || (bytes.size() > PIPE_BUF && isatty(descriptor) != 0);
    if (goes_in_pieces) bytes = bytes.substr(0, PIPE_BUF);
    return ::write(descriptor, bytes.data(), bytes.size());
}

Duration Endpoint::patience(short events) const {
    if (is_nonblocking(descriptor)) return 0;
    if (kind == Kind::socket) return socket_timeout(descriptor, events);
    return kind == Kind::device && events == POLLIN ? terminal_timeout(descriptor) : never;
}

}  // namespace skerry::interp
