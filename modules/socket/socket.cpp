#include "modules/socket/socket.hpp"

#include <fcntl.h>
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
        known.length = interp::is_nonblocking(descriptor) ? 0 : interp::socket_timeout(descriptor, events_);
        known.as_of = changes;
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
    const DescriptorWait::Outcome outcome = TRY(wait_.wait(cx, deadline_, has_progress_));
    return outcome == DescriptorWait::Outcome::may_be_ready;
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

constexpr int unspecified = -1;          // as a family, a type or a protocol
constexpr double longest_timeout = 4e9;  // in seconds, so that a deadline fits in 64 bits of nanoseconds
constexpr std::size_t longest_option = 1024;

struct Defaults {
    double timeout = Socket::no_timeout;
};

int set_nonblocking(int descriptor, bool on) {
    int flag = on ? 1 : 0;
    return ioctl(descriptor, FIONBIO, &flag);
}

Result<double> parse_timeout(Context& cx, Value seconds) {
    if (seconds.is_none()) return Socket::no_timeout;
    const double timeout = TRY(to_double(cx, seconds));
    if (!(timeout >= 0)) return raise<ValueError>(cx, "Timeout value out of range");
    if (timeout > longest_timeout) return raise<OverflowError>(cx, "timeout doesn't fit into C timeval");
    return timeout;
}

New<> timeout_to_python(Context& cx, double timeout) {
    if (timeout < 0) return none;
    return make_float(cx, timeout);
}

Status set_timeout(Context& cx, Socket& self, double timeout) {
    self.timeout = timeout;
    ++cx.interpreter.state<DescriptorChanges>().count;
    return check_system_result(cx, set_nonblocking(self.descriptor, timeout >= 0));
}

New<> get_timeout(Context& cx, Socket& self) { return timeout_to_python(cx, self.timeout); }

Status set_timeout_from(Context& cx, Socket& self, Value seconds) {
    const double timeout = TRY(parse_timeout(cx, seconds));
    return set_timeout(cx, self, timeout);
}

Status set_blocking(Context& cx, Socket& self, bool blocks) {
    return set_timeout(cx, self, blocks ? Socket::no_timeout : 0);
}

New<> get_default_timeout(Context& cx) { return timeout_to_python(cx, cx.interpreter.state<Defaults>().timeout); }

Status set_default_timeout(Context& cx, Value seconds) {
    cx.interpreter.state<Defaults>().timeout = TRY(parse_timeout(cx, seconds));
    return ok;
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
    if (timeout < 0) return ok;
    return set_timeout(cx, self, timeout);
}

Result<int> get_number_option(Context& cx, int descriptor, int level, int option) {
    int number = 0;
    socklen_t size = sizeof number;
    TRY(check_system_result(cx, getsockopt(descriptor, level, option, &number, &size)));
    return number;
}

Status adopt_existing(Context& cx, Socket& self, int descriptor, int family, int kind, int protocol) {
    if (descriptor < 0) return raise<ValueError>(cx, "negative file descriptor");
    if (family == unspecified) family = TRY(get_number_option(cx, descriptor, SOL_SOCKET, SO_DOMAIN));
    // Asked in any case, so that what is not a socket is refused.
    const int actual_kind = TRY(get_number_option(cx, descriptor, SOL_SOCKET, SO_TYPE));
    if (kind == unspecified) kind = actual_kind;
    if (protocol == unspecified) protocol = TRY(get_number_option(cx, descriptor, SOL_SOCKET, SO_PROTOCOL));
    return adopt(cx, self, descriptor, family, kind, protocol);
}

Status initialize(Context& cx, Socket& self, int family, int kind, int protocol, Optional<int> existing) {
    if (existing.given) return adopt_existing(cx, self, existing.value, family, kind, protocol);
    if (family == unspecified) family = AF_INET;
    if (kind == unspecified) kind = SOCK_STREAM;
    if (protocol == unspecified) protocol = 0;
    const int descriptor = socket(family, kind | SOCK_CLOEXEC, protocol);
    TRY(check_system_result(cx, descriptor));
    return adopt(cx, self, descriptor, family, kind, protocol);
}

New<> accept_connection(Context& cx, Socket& self) {
    SocketAddress peer;
    SocketCall call(self, POLLIN, 0);
    const auto attempt = [&] {
        // A cipher has no peer to name, and is never waited for.
        if (self.family == AF_ALG) {
            peer.size = 0;
            return accept4(self.descriptor, nullptr, nullptr, SOCK_CLOEXEC);
        }
        if (self.timeout >= 0) return accept4(self.descriptor, peer.generic(), &peer.size, SOCK_CLOEXEC);
        return interp::accept_without_waiting(self.descriptor, peer.generic(), &peer.size);
    };
    const Size descriptor = TRY(call.step(cx, attempt));
    return pack(cx, descriptor, address_to_python(cx, peer, self.protocol));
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
    SocketAddress peer = TRY(parse_address(cx, self.family, self.protocol, given, caller));
    const bool blocks = self.timeout < 0 && !interp::is_nonblocking(self.descriptor);
    const int error = begin_to_connect(self, peer, blocks);
    if (blocks && error == EAGAIN && self.family == AF_UNIX) return connect_when_there_is_room(cx, self, peer);
    const bool is_under_way = error == EINPROGRESS || (blocks && error == EALREADY);
    if (!is_under_way || (!blocks && self.timeout <= 0)) return error;
    SocketCall call(self, POLLOUT, 0);
    while (!interp::is_ready(self.descriptor, POLLOUT)) {
        const bool may_be_ready = TRY(call.wait(cx));
        if (!may_be_ready) return self.timeout > 0 ? ETIME : error;
    }
    return get_number_option(cx, self.descriptor, SOL_SOCKET, SO_ERROR);
}

Status connect_to(Context& cx, Socket& self, Value address) {
    const int error = TRY(try_connect(cx, self, address, "connect"));
    if (error == ETIME) return raise<TimeoutError>(cx, "timed out");
    if (error != 0) return raise_os_error(cx, error);
    return ok;
}

Result<int> connect_for_errno(Context& cx, Socket& self, Value address) {
    const int error = TRY(try_connect(cx, self, address, "connect_ex"));
    return error == ETIME ? EAGAIN : error;
}

Status bind_to(Context& cx, Socket& self, Value given) {
    SocketAddress address = TRY(parse_address(cx, self.family, self.protocol, given, "bind"));
    return check_system_result(cx, bind(self.descriptor, address.generic(), address.size));
}

Status listen_for_connections(Context& cx, Socket& self, int backlog) {
    return check_system_result(cx, listen(self.descriptor, std::max(backlog, 0)));
}

Status shut_down(Context& cx, Socket& self, int how) { return check_system_result(cx, shutdown(self.descriptor, how)); }

// That the peer has reset the connection is of no interest to one who closes it.
Status close_socket(Context& cx, Socket& self) {
    if (self.close() != 0 && errno != ECONNRESET) return raise_os_error(cx, errno);
    return ok;
}

Status set_option(Context& cx, Socket& self, int level, int option, Value value, Optional<socklen_t> size) {
    if (value.is_none() && size.given)
        return check_system_result(cx, setsockopt(self.descriptor, level, option, nullptr, size.value));
    if (has_index(value)) {
        const Size wide = TRY(to_int64(cx, value));
        // The sizes of a virtual machine's buffers take 64 bits.
        if (self.family == AF_VSOCK && level == AF_VSOCK)
            return check_system_result(cx, setsockopt(self.descriptor, level, option, &wide, sizeof wide));
        const auto number = static_cast<int>(wide);
        return check_system_result(cx, setsockopt(self.descriptor, level, option, &number, sizeof number));
    }
    const Buffer bytes = TRY(Buffer::of(cx, value));
    ++cx.interpreter.state<DescriptorChanges>().count;  // a timeout is given as bytes
    return check_system_result(cx, setsockopt(self.descriptor, level, option, bytes.data(), bytes.size()));
}

New<> get_option(Context& cx, Socket& self, int level, int option, socklen_t size) {
    if (size == 0 && self.family == AF_VSOCK && level == AF_VSOCK) {
        std::uint64_t wide = 0;
        size = sizeof wide;
        TRY(check_system_result(cx, getsockopt(self.descriptor, level, option, &wide, &size)));
        return make_int(cx, wide);
    }
    if (size == 0) {
        const int number = TRY(get_number_option(cx, self.descriptor, level, option));
        return make_int(cx, number);
    }
    char bytes[longest_option];
    if (size > sizeof bytes) return raise<OSError>(cx, "getsockopt buflen out of range");
    TRY(check_system_result(cx, getsockopt(self.descriptor, level, option, bytes, &size)));
    return make_bytes(cx, {bytes, size});
}

template <auto query>
New<> get_address(Context& cx, Socket& self) {
    SocketAddress address;
    TRY(check_system_result(cx, query(self.descriptor, address.generic(), &address.size)));
    return address_to_python(cx, address, self.protocol);
}

Status warn_of_unclosed(Context& cx, Socket& self) {
    const Ref<Str> message = TRY(format_str(cx, "unclosed {}", Repr{self}));
    return warn_with(cx, type_for<ResourceWarning>, *message, 1, self);
}

Status warn_if_open(Context& cx, Socket& self) {
    if (self.descriptor < 0) return ok;
    const Status warned = warn_of_unclosed(cx, self);
    self.close();
    return warned;
}

New<Str> socket_repr(Context& cx, Value value) {
    const auto& self = value.as<Socket>();
    return format_str(cx, "<socket object, fd={}, family={}, type={}, proto={}>", self.descriptor, self.family,
                      self.kind, self.protocol);
}

void define_socket(TypeBuilder& type) {
    type.flags(Type::subclassable);
    type.blank_constructor<Socket>();
    type.field("family", &Socket::family);
    type.field("type", &Socket::kind);
    type.field("proto", &Socket::protocol);
    type.method("_accept()", accept_connection);
    type.method("bind(address, /)", bind_to);
    type.method("listen(backlog=128, /)", listen_for_connections);
    type.method("connect(address, /)", connect_to);
    type.method("connect_ex(address, /)", connect_for_errno);
    type.method("shutdown(how, /)", shut_down);
    type.method("close()", close_socket);
    type.method("detach()", [](Context&, Socket& self) { return std::exchange(self.descriptor, -1); });
    type.method("fileno()", [](Context&, Socket& self) { return self.descriptor; });
    type.method("getsockname()", get_address<getsockname>);
    type.method("getpeername()", get_address<getpeername>);
    type.method("setsockopt(level, option, value, optlen=<absent>, /)", set_option);
    type.method("getsockopt(level, option, buffersize=0, /)", get_option);
    type.method("settimeout(timeout, /)", set_timeout_from);
    type.method("setblocking(flag, /)", set_blocking);
    type.method("getblocking()", [](Context&, Socket& self) { return self.timeout != 0; });
    type.method("gettimeout()", get_timeout);
    type.property("timeout", get_timeout);
    type.slots.finalize = slot<warn_if_open>;
    type.slots.repr = socket_repr;
    type.method("__init__(family=-1, type=-1, proto=-1, fileno=None)", initialize);
}

New<> make_pair(Context& cx, int family, int kind, int protocol) {
    const Ref<Socket> first = TRY(make<Socket>(cx));
    const Ref<Socket> second = TRY(make<Socket>(cx));
    int descriptors[2];
    TRY(check_system_result(cx, socketpair(family, kind | SOCK_CLOEXEC, protocol, descriptors)));
    TRY(adopt(cx, *first, descriptors[0], family, kind, protocol));
    TRY(adopt(cx, *second, descriptors[1], family, kind, protocol));
    return pack(cx, first, second);
}

Status close_descriptor(Context& cx, int descriptor) { return check_system_result(cx, close(descriptor)); }

Result<Size> duplicate(Context& cx, int descriptor) { return number_from<fcntl>(cx, descriptor, F_DUPFD_CLOEXEC, 0); }

void define_module(ModuleBuilder& module) {
    module.add_type<Socket>();
    module.alias("SocketType", "socket");
    module.constant("error", Value(type_for<OSError>));
    module.constant("timeout", Value(type_for<TimeoutError>));
    module.constant("has_ipv6", true);
    module.function("getdefaulttimeout()", get_default_timeout);
    module.function("setdefaulttimeout(timeout, /)", set_default_timeout);
    module.function("socketpair(family=1, type=1, proto=0, /)", make_pair);
    module.function("close(fd, /)", close_descriptor);
    module.function("dup(fd, /)", duplicate);
}

const BuiltinType<Socket> socket_type{"_socket.socket", define_socket};
const BuiltinModule socket_module{"_socket", define_module};

}  // namespace
}  // namespace skerry::py
