// Reading and writing a descriptor without waiting, whatever its mode. The mode is shared with other processes, so it
// is left alone: each kind of descriptor has another way.
#pragma once

#include <sys/socket.h>
#include <sys/uio.h>

#include <span>
#include <string_view>

#include "interp/clock.hpp"

namespace skerry::interp {

// Whether poll reports one of these events now, or an error or hang-up.
bool is_ready(int descriptor, short events);
bool is_nonblocking(int descriptor);
// As accept4(2) with SOCK_CLOEXEC, but it fails with EAGAIN where that would wait.
int accept_without_waiting(int listener, sockaddr* peer, socklen_t* peer_size);
// SO_SNDTIMEO for POLLOUT, and otherwise SO_RCVTIMEO. `never` if it is not set.
Duration socket_timeout(int descriptor, short events);

class Endpoint {
public:
    // A descriptor that is not open passes for a file, so that the transfer itself reports that.
    enum class Kind : unsigned char { file, socket, pipe, device };

    explicit Endpoint(int own_descriptor);

    // As readv(2) and write(2), but they fail with EAGAIN where those would wait for another party.
    [[nodiscard]] ssize_t read(std::span<iovec> targets) const;
    [[nodiscard]] ssize_t write(std::string_view bytes) const;
    // How long a blocking call would wait for POLLIN or POLLOUT: zero, `never`, or a timeout of the descriptor's.
    [[nodiscard]] Duration patience(short events) const;

    const int descriptor;
    const Kind kind;
};

}  // namespace skerry::interp
