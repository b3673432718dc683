// Socket addresses, between Python's tuples and the system's structs.
#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include "eval/object/core/errors.hpp"

namespace skerry::py {

struct SocketAddress {
    sockaddr* generic() { return reinterpret_cast<sockaddr*>(&storage); }
    template <class Specific>
    Specific& as() {
        return reinterpret_cast<Specific&>(storage);
    }

    sockaddr_storage storage{};
    socklen_t size = sizeof storage;
};

// May look a name up. `caller` is for messages.
Result<SocketAddress> parse_address(Context& cx, int family, Value given, const char* caller);
New<> address_to_python(Context& cx, SocketAddress& address);

}  // namespace skerry::py
