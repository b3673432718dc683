// What OpenSSL reads and writes a connection's records through: a socket, or two queues in memory.
//
// It stands in for OpenSSL's own BIOs for three reasons. It never blocks, whatever the descriptor's mode, so that only
// the task waits. It raises no SIGPIPE. And it stops a call that has moved its share, so that a long write, or a peer
// that never ends its handshake, cannot keep interrupts out. Nothing here needs the GIL.
#pragma once

#include "modules/ssl/memory_bio.hpp"
#include "modules/ssl/openssl.hpp"

namespace skerry::py::tls {

struct Transport {
    // The most bytes that one call of OpenSSL moves, give or take a record.
    static constexpr Size share = 256 * Size{1024};

    // Before each call of OpenSSL. The descriptor is -1 if the socket is closed, or if there is none.
    void begin_call(int current_descriptor) {
        descriptor = current_descriptor;
        moved = 0;
        system_error = 0;
        was_paused = false;
    }

    MemoryBio* incoming = nullptr;  // both are null for a socket
    MemoryBio* outgoing = nullptr;
    int descriptor = -1;
    Size moved = 0;
    int system_error = 0;
    bool was_paused = false;  // OpenSSL was told to try again only because the share was used up
    bool is_at_end = false;
};

// A BIO over the transport, which must outlive it. Null if there is no memory.
BIO* open_transport(Transport& transport);

}  // namespace skerry::py::tls
