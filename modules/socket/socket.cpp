#include "modules/socket/socket.hpp"

#include <fcntl.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>

#include "eval/object/prelude.hpp"
#include "interp/descriptors/endpoint.hpp"
#include "modules/support/paths.hpp"

namespace skerry::py {

// Asking the kernel at each wait would add two system calls to every exchange.
interp::Duration SocketCall::patience(Context& cx) {
    if ((flags_ & MSG_DONTWAIT) != 0) return 0;
    if (events_ != POLLOUT && (flags_ & MSG_ERRQUEUE) != 0) return 0;
    Socket::Patience& known = events_ == POLLOUT ? socket_.to_send : socket_.to_receive;
    const std::uint64_t changes = cx.interpreter.state<DescriptorChanges>().count;
    if (known.as_of != changes) {
        const int descriptor = socket_.descriptor;
        known = {interp::is_nonblocking(descriptor) ? 0 : interp::socket_timeout(descriptor, events_), changes};
    }
    return known.length;
}

Result<bool> SocketCall::wait(Context& cx) {
    if (socket_.timeout == 0) return false;
    if (deadline_ == interp::never) {
        const interp::Duration length = patience(cx);
        if (length == 0) return false;
        deadline_ = deadline_in(length);
    }
    return TRY(wait_.wait(cx, deadline_, has_progress_)) == DescriptorWait::Outcome::may_be_ready;
}

bool SocketCall::finds_shutdown(Size result) const {
    if (result >= 0 || errno != EAGAIN || socket_.timeout >= 0 || !wait_.has_waited()) return false;
    pollfd state{socket_.descriptor, POLLRDHUP, 0};
    poll(&state, 1, 0);
    errno = EAGAIN;
    return socket_.kind == SOCK_DGRAM && (state.revents & POLLRDHUP) != 0;
}

Raised SocketCall::give_up(Context& cx, int error) const {
    if (error == EAGAIN && socket_.timeout > 0) return raise<TimeoutError>(cx, "timed out");
    return raise_os_error(cx, error);
}

namespace {

struct Defaults {
    double timeout = Socket::no_timeout;
};

Status check(Context& cx, long result) { return result >= 0 ? ok : raise_os_error(cx, errno); }

int set_nonblocking(int descriptor, bool on) {
    int flag = on ? 1 : 0;
    return ioctl(descriptor, FIONBIO, &flag);
}

Result<double> parse_timeout(Context& cx, Value seconds) {
    if (seconds.is_none()) return Socket::no_timeout;
    const double timeout = TRY(to_double(cx, seconds));
    if (!(timeout >= 0)) return raise<ValueError>(cx, "Timeout value out of range");
    if (timeout > 4e9) return raise<OverflowError>(cx, "timeout doesn't fit into C timeval");
    return timeout;
}

New<> timeout_to_python(Context& cx, double timeout) { return timeout < 0 ? New<>(none) : make_float(cx, timeout); }

Status set_timeout(Context& cx, Socket& self, double timeout) {
    self.timeout = timeout;
    ++cx.interpreter.state<DescriptorChanges>().count;
    return check(cx, set_nonblocking(self.descriptor, timeout >= 0));
}

Status adopt(Context& cx, Socket& self, int descriptor, int family, int kind, int protocol) {
    self.close();
    self.descriptor = descriptor;
    self.to_receive = {};
    self.to_send = {};
    self.family = family;
    self.kind = kind & ~(SOCK_NONBLOCK | SOCK_CLOEXEC);
    self.protocol = protocol;
    const double timeout = (kind & SOCK_NONBLOCK) != 0 ? 0 : cx.interpreter.state<Defaults>().timeout;
    return timeout < 0 ? ok : set_timeout(cx, self, timeout);
}

Result<int> get_number_option(Context& cx, int descriptor, int level, int option) {
    int number = 0;
    socklen_t size = sizeof number;
    TRY(check(cx, getsockopt(descriptor, level, option, &number, &size)));
    return number;
}

Status initialize(Context& cx, Socket& self, int family, int kind, int protocol, Optional<int> given) {
    if (given.given) {
        if (given.value < 0) return raise<ValueError>(cx, "negative file descriptor");
        if (family == -1) family = TRY(get_number_option(cx, given.value, SOL_SOCKET, SO_DOMAIN));
        if (const int actual = TRY(get_number_option(cx, given.value, SOL_SOCKET, SO_TYPE)); kind == -1) kind = actual;
        if (protocol == -1) protocol = TRY(get_number_option(cx, given.value, SOL_SOCKET, SO_PROTOCOL));
        return adopt(cx, self, given.value, family, kind, protocol);
    }
    if (family == -1) family = AF_INET;
    if (kind == -1) kind = SOCK_STREAM;
    if (protocol == -1) protocol = 0;
    const int descriptor = socket(family, kind | SOCK_CLOEXEC, protocol);
    return descriptor < 0 ? raise_os_error(cx, errno) : adopt(cx, self, descriptor, family, kind, protocol);
}

New<> accept_connection(Context& cx, Socket& self) {
    SocketAddress peer;
    SocketCall call(self, POLLIN, 0);
    const auto attempt = [&] {
        if (self.timeout >= 0) return accept4(self.descriptor, peer.generic(), &peer.size, SOCK_CLOEXEC);
        return interp::accept_without_waiting(self.descriptor, peer.generic(), &peer.size);
    };
    const Size descriptor = TRY(call.step(cx, attempt));
    return pack(cx, descriptor, address_to_python(cx, peer));
}

// Gives an errno, or zero. connect(2) has no flag for not waiting either, but nobody else uses the socket yet.
int begin_to_connect(const Socket& self, SocketAddress& peer, bool blocks) {
    if (blocks) set_nonblocking(self.descriptor, true);
    const int error = connect(self.descriptor, peer.generic(), peer.size) == 0 ? 0 : errno;
    if (blocks) set_nonblocking(self.descriptor, false);
    return error;
}

// A local socket's backlog signals nothing as it drains.
Result<int> connect_when_there_is_room(Context& cx, Socket& self, SocketAddress& peer) {
    const interp::Instant deadline = deadline_in(interp::socket_timeout(self.descriptor, POLLOUT));
    int error = EAGAIN;
    while (error == EAGAIN && interp::now() < deadline) {
        TRY(sleep_until(cx, interp::now() + interp::millisecond));
        error = begin_to_connect(self, peer, true);
    }
    return error;
}

// Gives an errno, or zero. It is ETIME at the socket's own timeout, which connect(2) never gives.
Result<int> try_connect(Context& cx, Socket& self, Value given, const char* caller) {
    SocketAddress peer = TRY(parse_address(cx, self.family, given, caller));
    const bool blocks = self.timeout < 0 && !interp::is_nonblocking(self.descriptor);
    const int error = begin_to_connect(self, peer, blocks);
    if (blocks && error == EAGAIN && self.family == AF_UNIX) return connect_when_there_is_room(cx, self, peer);
    const bool is_under_way = error == EINPROGRESS || (blocks && error == EALREADY);
    if (!is_under_way || (!blocks && self.timeout <= 0)) return error;
    SocketCall call(self, POLLOUT, 0);
    while (!interp::is_ready(self.descriptor, POLLOUT)) {
        if (!TRY(call.wait(cx))) return self.timeout > 0 ? ETIME : error;
    }
    return get_number_option(cx, self.descriptor, SOL_SOCKET, SO_ERROR);
}

Status connect_to(Context& cx, Socket& self, Value address) {
    const int error = TRY(try_connect(cx, self, address, "connect"));
    if (error == ETIME) return raise<TimeoutError>(cx, "timed out");
    return error == 0 ? ok : raise_os_error(cx, error);
}

Result<int> connect_for_errno(Context& cx, Socket& self, Value address) {
    const int error = TRY(try_connect(cx, self, address, "connect_ex"));
    return error == ETIME ? EAGAIN : error;
}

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

New<> receive_bytes(Context& cx, Socket& self, Size size, int flags, SocketAddress* peer) {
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

Status send_all(Context& cx, Socket& self, const Buffer& bytes, int flags) {
    const interp::Instant deadline = self.deadline();
    std::string_view rest = bytes.view();
    while (true) {
        rest.remove_prefix(TRY(transmit(cx, self, rest, flags, deadline)));
        if (rest.empty()) return ok;
        TRY(check_interrupts(cx));
    }
}

Result<Size> send_to(Context& cx, Socket& self, const Buffer& bytes, Value second, Value third) {
    const int flags = third.empty() ? 0 : static_cast<int>(TRY(to_int64(cx, second)));
    SocketAddress peer = TRY(parse_address(cx, self.family, third.empty() ? second : third, "sendto"));
    return transmit(cx, self, bytes.view(), flags, self.deadline(), &peer);
}

Status set_option(Context& cx, Socket& self, int level, int option, Value value, Optional<socklen_t> size) {
    if (value.is_none() && size.given)
        return check(cx, setsockopt(self.descriptor, level, option, nullptr, size.value));
    if (has_index(value)) {
        const auto number = static_cast<int>(TRY(to_int64(cx, value)));
        return check(cx, setsockopt(self.descriptor, level, option, &number, sizeof number));
    }
    const Buffer bytes = TRY(Buffer::of(cx, value));
    ++cx.interpreter.state<DescriptorChanges>().count;  // a timeout is given as bytes
    return check(cx, setsockopt(self.descriptor, level, option, bytes.data(), bytes.size()));
}

New<> get_option(Context& cx, Socket& self, int level, int option, socklen_t size) {
    if (size == 0) return make_int(cx, TRY(get_number_option(cx, self.descriptor, level, option)));
    char bytes[1024];
    if (size > sizeof bytes) return raise<OSError>(cx, "getsockopt buflen out of range");
    TRY(check(cx, getsockopt(self.descriptor, level, option, bytes, &size)));
    return make_bytes(cx, {bytes, size});
}

template <auto query>
New<> get_address(Context& cx, Socket& self) {
    SocketAddress address;
    TRY(check(cx, query(self.descriptor, address.generic(), &address.size)));
    return address_to_python(cx, address);
}

Status warn_if_open(Context& cx, Socket& self) {
    if (self.descriptor < 0) return ok;
    Status warned = [&]() -> Status {
        return warn_with(cx, type_for<ResourceWarning>, *TRY(format_str(cx, "unclosed {}", Repr{self})), 1, self);
    }();
    self.close();
    return warned;
}

void define_transfers(TypeBuilder& type) {
    type.method("recv(buffersize, flags=0, /)", [](Context& cx, Socket& self, Size size, int flags) {
        return receive_bytes(cx, self, size, flags, nullptr);
    });
    type.method("recvfrom(buffersize, flags=0, /)", [](Context& cx, Socket& self, Size size, int flags) -> New<> {
        SocketAddress peer;
        const Ref<> bytes = TRY(receive_bytes(cx, self, size, flags, &peer));
        return pack(cx, bytes, address_to_python(cx, peer));
    });
    type.method("recv_into(buffer, nbytes=0, flags=0)",
                [](Context& cx, Socket& self, const WritableBuffer& target, Size size, int flags) {
                    return receive_into(cx, self, target, size, flags, nullptr);
                });
    type.method("recvfrom_into(buffer, nbytes=0, flags=0)",
                [](Context& cx, Socket& self, const WritableBuffer& target, Size size, int flags) -> New<> {
                    SocketAddress peer;
                    const Size count = TRY(receive_into(cx, self, target, size, flags, &peer));
                    return pack(cx, count, address_to_python(cx, peer));
                });
    type.method("send(data, flags=0, /)", [](Context& cx, Socket& self, const Buffer& bytes, int flags) {
        return transmit(cx, self, bytes.view(), flags, self.deadline());
    });
    type.method("sendall(data, flags=0, /)", send_all);
    type.method("sendto(data, flags_or_address, address=<absent>, /)", send_to);
}

void define_socket(TypeBuilder& type) {
    type.flags(Type::subclassable);
    type.blank_constructor<Socket>();
    type.field("family", &Socket::family);
    type.field("type", &Socket::kind);
    type.field("proto", &Socket::protocol);
    define_transfers(type);
    type.method("_accept()", accept_connection);
    type.method("bind(address, /)", [](Context& cx, Socket& self, Value given) -> Status {
        SocketAddress address = TRY(parse_address(cx, self.family, given, "bind"));
        return check(cx, bind(self.descriptor, address.generic(), address.size));
    });
    type.method("listen(backlog=128, /)", [](Context& cx, Socket& self, int backlog) {
        return check(cx, listen(self.descriptor, backlog < 0 ? 0 : backlog));
    });
    type.method("connect(address, /)", connect_to);
    type.method("connect_ex(address, /)", connect_for_errno);
    type.method("shutdown(how, /)",
                [](Context& cx, Socket& self, int how) { return check(cx, shutdown(self.descriptor, how)); });
    type.method("close()", [](Context& cx, Socket& self) {
        return self.close() == 0 || errno == ECONNRESET ? ok : raise_os_error(cx, errno);
    });
    type.method("detach()", [](Context&, Socket& self) { return std::exchange(self.descriptor, -1); });
    type.method("fileno()", [](Context&, Socket& self) { return self.descriptor; });
    type.method("getsockname()", get_address<getsockname>);
    type.method("getpeername()", get_address<getpeername>);
    type.method("setsockopt(level, option, value, optlen=<absent>, /)", set_option);
    type.method("getsockopt(level, option, buffersize=0, /)", get_option);
    type.method("settimeout(timeout, /)", [](Context& cx, Socket& self, Value seconds) -> Status {
        return set_timeout(cx, self, TRY(parse_timeout(cx, seconds)));
    });
    type.method("setblocking(flag, /)", [](Context& cx, Socket& self, bool blocks) {
        return set_timeout(cx, self, blocks ? Socket::no_timeout : 0);
    });
    type.method("getblocking()", [](Context&, Socket& self) { return self.timeout != 0; });
    const auto get_timeout = [](Context& cx, Socket& self) { return timeout_to_python(cx, self.timeout); };
    type.method("gettimeout()", get_timeout);
    type.property("timeout", get_timeout);
    type.slots.finalize = slot<warn_if_open>;
    type.slots.repr = [](Context& cx, Value value) {
        const auto& self = value.as<Socket>();
        return format_str(cx, "<socket object, fd={}, family={}, type={}, proto={}>", self.descriptor, self.family,
                          self.kind, self.protocol);
    };
    type.method("__init__(family=-1, type=-1, proto=-1, fileno=None)", initialize);
}

New<> make_pair(Context& cx, int family, int kind, int protocol) {
    const Ref<Socket> ends[] = {TRY(make<Socket>(cx)), TRY(make<Socket>(cx))};
    int descriptors[2];
    TRY(check(cx, socketpair(family, kind | SOCK_CLOEXEC, protocol, descriptors)));
    for (const int end : {0, 1}) TRY(adopt(cx, *ends[end], descriptors[end], family, kind, protocol));
    return pack(cx, ends[0], ends[1]);
}

void define_module(ModuleBuilder& module) {
    module.add_type<Socket>();
    module.alias("SocketType", "socket");
    module.constant("error", Value(type_for<OSError>));
    module.constant("timeout", Value(type_for<TimeoutError>));
    module.constant("has_ipv6", true);
    SKERRY_CONSTANTS(module, AF_UNSPEC, AF_INET, AF_INET6, AF_UNIX, SOCK_STREAM, SOCK_DGRAM, SOCK_RAW, SOCK_SEQPACKET,
                     SOCK_CLOEXEC, SOCK_NONBLOCK, SOL_SOCKET, SOL_IP, SOL_TCP, SOMAXCONN, SO_ACCEPTCONN, SO_BROADCAST,
                     SO_DEBUG, SO_DOMAIN, SO_DONTROUTE, SO_ERROR, SO_KEEPALIVE, SO_LINGER, SO_OOBINLINE, SO_PEERCRED,
                     SO_PROTOCOL, SO_RCVBUF, SO_RCVLOWAT, SO_RCVTIMEO, SO_REUSEADDR, SO_REUSEPORT, SO_SNDBUF,
                     SO_SNDLOWAT, SO_SNDTIMEO, SO_TYPE, MSG_OOB, MSG_PEEK, MSG_DONTROUTE, MSG_DONTWAIT, MSG_EOR,
                     MSG_TRUNC, MSG_CTRUNC, MSG_WAITALL, MSG_NOSIGNAL, MSG_MORE, SHUT_RD, SHUT_WR, SHUT_RDWR,
                     IPPROTO_IP, IPPROTO_ICMP, IPPROTO_TCP, IPPROTO_UDP, IPPROTO_IPV6, IPPROTO_ICMPV6, IPPROTO_RAW,
                     IPPROTO_SCTP, IP_TOS, IP_TTL, IP_MULTICAST_IF, IP_MULTICAST_TTL, IP_MULTICAST_LOOP,
                     IP_ADD_MEMBERSHIP, IP_DROP_MEMBERSHIP, IPV6_V6ONLY, IPV6_JOIN_GROUP, IPV6_LEAVE_GROUP,
                     IPV6_MULTICAST_HOPS, IPV6_UNICAST_HOPS, TCP_NODELAY, TCP_MAXSEG, TCP_CORK, TCP_KEEPIDLE,
                     TCP_KEEPINTVL, TCP_KEEPCNT, TCP_QUICKACK, TCP_FASTOPEN, TCP_INFO, TCP_USER_TIMEOUT);
    module.function("getdefaulttimeout()",
                    [](Context& cx) { return timeout_to_python(cx, cx.interpreter.state<Defaults>().timeout); });
    module.function("setdefaulttimeout(timeout, /)", [](Context& cx, Value seconds) -> Status {
        cx.interpreter.state<Defaults>().timeout = TRY(parse_timeout(cx, seconds));
        return ok;
    });
    module.function("socketpair(family=1, type=1, proto=0, /)", make_pair);
    module.function("close(fd, /)", [](Context& cx, int descriptor) { return check(cx, close(descriptor)); });
    module.function("dup(fd, /)", [](Context& cx, int descriptor) {
        return system_call(cx, [&] { return fcntl(descriptor, F_DUPFD_CLOEXEC, 0); });
    });
}

const BuiltinType<Socket> socket_type{"_socket.socket", define_socket};
const BuiltinModule socket_module{"_socket", define_module};

}  // namespace
}  // namespace skerry::py
