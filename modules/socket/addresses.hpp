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

// The bytes to look a host up by: a str is encoded as IDNA.
New<Bytes> host_name_bytes(Context& cx, Value host);
// The first address of the host. An empty name stands for every interface.
Result<SocketAddress> resolve_host(Context& cx, int family, Value host);
// The host of an IPv4 or IPv6 address, in digits.
New<Str> numeric_host(Context& cx, SocketAddress& address);

// May look a name up. `caller` is for messages.
Result<SocketAddress> parse_address(Context& cx, int family, int protocol, Value given, const char* caller);
New<> address_to_python(Context& cx, SocketAddress& address, int protocol = 0);
// The same for the families other than IP and local sockets.
Result<SocketAddress> parse_linux_address(Context& cx, int family, int protocol, Value given, const char* caller);
New<> linux_address_to_python(Context& cx, SocketAddress& address, int protocol);

}  // namespace skerry::py
