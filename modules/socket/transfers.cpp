// The methods of a socket that receive and send plain bytes.
#include "eval/object/bytes/bytes.hpp"
#include "eval/object/prelude.hpp"
#include "interp/descriptors/endpoint.hpp"
#include "modules/socket/socket.hpp"

namespace skerry::py {
namespace {

// For MSG_PEEK with MSG_WAITALL. What has been peeked at keeps the socket readable, so poll cannot tell when more
// comes.
Result<Size> peek_at_all(Context& cx, Socket& self, char* target, Size size, Size count) {
    const interp::Instant deadline = deadline_in(interp::socket_timeout(self.descriptor, POLLIN));
    bool has_ended = count == 0 || interp::is_nonblocking(self.descriptor);
    while (count < size && !has_ended) {
        TRY(sleep_until(cx, interp::now() + interp::millisecond));
        has_ended = self.descriptor < 0 || interp::is_ready(self.descriptor, POLLRDHUP) || interp::now() >= deadline;
        count = larger(count, recv(self.descriptor, target, size, MSG_PEEK | MSG_DONTWAIT));
    }
    return count;
}

Result<Size> receive(Context& cx, Socket& self, char* target, Size size, int flags, SocketAddress* peer = nullptr) {
    if (size == 0 && peer == nullptr) return 0;
    sockaddr* const address = peer != nullptr ? peer->generic() : nullptr;
    socklen_t* const address_size = peer != nullptr ? &peer->size : nullptr;
    SocketCall call(self, events_to_receive(flags), flags);
    Size total = 0;
    const auto attempt = [&]() -> Size {
        const Size result =
            recvfrom(self.descriptor, target + total, size - total, flags | MSG_DONTWAIT, address, address_size);
        if (!call.finds_shutdown(result)) return result;
        if (peer != nullptr) peer->size = 0;
        return 0;
    };
    Size count = 0;
    do {
        count = TRY(call.step(cx, attempt));
        total += count;
    } while (self.receives_all(flags) && count > 0 && total < size);
    // A local socket does not wait for more to peek at.
    const bool peeks_at_all = flags == (MSG_PEEK | MSG_WAITALL) && self.family != AF_UNIX;
    if (peeks_at_all && self.receives_all(MSG_WAITALL)) return peek_at_all(cx, self, target, size, total);
    return total;
}

New<> receive_new(Context& cx, Socket& self, Size size, int flags, SocketAddress* peer) {
    if (size < 0) return raise<ValueError>(cx, "negative buffersize in recv");
    Ref<Bytes> bytes = TRY(allocate_bytes(cx, size));
    const Size count = TRY(receive(cx, self, bytes->data, size, flags, peer));
    return truncate_bytes(cx, std::move(bytes), smaller(count, size));
}

Result<Size> receive_into(Context& cx, Socket& self, const Buffer& target, Size size, int flags, SocketAddress* peer) {
    if (size < 0) return raise<ValueError>(cx, "negative buffersize in recv_into");
    if (size > target.size()) return raise<ValueError>(cx, "buffer too small for requested bytes");
    return receive(cx, self, target.data(), size == 0 ? target.size() : size, flags, peer);
}

New<> receive_bytes(Context& cx, Socket& self, Size size, int flags) {
    return receive_new(cx, self, size, flags, nullptr);
}

New<> receive_bytes_and_peer(Context& cx, Socket& self, Size size, int flags) {
    SocketAddress peer;
    const Ref<> bytes = TRY(receive_new(cx, self, size, flags, &peer));
    return pack(cx, bytes, address_to_python(cx, peer, self.protocol));
}

Result<Size> receive_count(Context& cx, Socket& self, const WritableBuffer& target, Size size, int flags) {
    return receive_into(cx, self, target, size, flags, nullptr);
}

New<> receive_count_and_peer(Context& cx, Socket& self, const WritableBuffer& target, Size size, int flags) {
    SocketAddress peer;
    const Size count = TRY(receive_into(cx, self, target, size, flags, &peer));
    return pack(cx, count, address_to_python(cx, peer, self.protocol));
}

// As one send(2).
Result<Size> transmit(Context& cx, Socket& self, std::string_view bytes, int flags, interp::Instant deadline,
                      SocketAddress* peer = nullptr) {
    const sockaddr* const address = peer != nullptr ? peer->generic() : nullptr;
    const socklen_t address_size = peer != nullptr ? peer->size : 0;
    SocketCall call(self, POLLOUT, flags, deadline);
    std::string_view rest = bytes;
    const auto attempt = [&] {
        return sendto(self.descriptor, rest.data(), rest.size(), flags | MSG_DONTWAIT | MSG_NOSIGNAL, address,
                      address_size);
    };
    Size count = 0;
    do {
        count = TRY(call.step(cx, attempt));
        rest.remove_prefix(count);
    } while (self.sends_all(flags) && count > 0 && !rest.empty());
    return std::ssize(bytes) - std::ssize(rest);
}

Result<Size> send_some(Context& cx, Socket& self, const Buffer& bytes, int flags) {
    return transmit(cx, self, bytes.view(), flags, self.deadline());
}

// The socket's timeout is for the whole, and not for each piece.
Status send_all(Context& cx, Socket& self, const Buffer& bytes, int flags) {
    const interp::Instant deadline = self.deadline();
    std::string_view rest = bytes.view();
    while (true) {
        const Size count = TRY(transmit(cx, self, rest, flags, deadline));
        rest.remove_prefix(count);
        if (rest.empty()) return ok;
        TRY(check_interrupts(cx));
    }
}

// The address comes last, with or without flags before it.
Result<Size> send_to(Context& cx, Socket& self, Values given) {
    if (given.size() != 2 && given.size() != 3)
        return raise<TypeError>(cx, "sendto() takes 2 or 3 arguments ({} given)", given.size());
    const Buffer bytes = TRY(Buffer::of(cx, given[0]));
    const bool has_flags = given.size() == 3;
    const int flags = has_flags ? static_cast<int>(TRY(to_int64(cx, given[1]))) : 0;
    const Value address = given[given.size() - 1];
    SocketAddress peer = TRY(parse_address(cx, self.family, self.protocol, address, "sendto"));
    return transmit(cx, self, bytes.view(), flags, self.deadline(), &peer);
}

void define_transfers(TypeBuilder& type) {
    type.method("recv(buffersize, flags=0, /)", receive_bytes);
    type.method("recvfrom(buffersize, flags=0, /)", receive_bytes_and_peer);
    type.method("recv_into(buffer, nbytes=0, flags=0)", receive_count);
    type.method("recvfrom_into(buffer, nbytes=0, flags=0)", receive_count_and_peer);
    type.method("send(data, flags=0, /)", send_some);
    type.method("sendall(data, flags=0, /)", send_all);
    type.method("sendto(*args)", send_to);
}

const BuiltinMethods<Socket> transfers{define_transfers};

}  // namespace
}  // namespace skerry::py
