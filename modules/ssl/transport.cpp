#include "modules/ssl/transport.hpp"

#include <sys/socket.h>

#include <cerrno>

namespace skerry::py::tls {
namespace {

Transport& transport_of(BIO* stream) { return *static_cast<Transport*>(LIBSSL(BIO_get_data)(stream)); }

// As recv(2).
Size receive(Transport& transport, char* target, Size room) {
    if (transport.incoming == nullptr) return recv(transport.descriptor, target, room, MSG_DONTWAIT);
    const Size count = transport.incoming->take(target, room);
    if (count > 0 || transport.incoming->is_exhausted()) return count;
    errno = EAGAIN;
    return -1;
}

// As send(2).
Size transmit(Transport& transport, const char* bytes, Size size) {
    if (transport.outgoing == nullptr) return send(transport.descriptor, bytes, size, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (transport.outgoing->put(view_of(bytes, size))) return size;
    errno = ENOMEM;
    return -1;
}

// `direction` is BIO_FLAGS_READ or BIO_FLAGS_WRITE.
template <class Move>
int move_bytes(BIO* stream, int direction, Move move) {
    Transport& transport = transport_of(stream);
    LIBSSL(BIO_clear_flags)(stream, BIO_FLAGS_RWS | BIO_FLAGS_SHOULD_RETRY);
    transport.was_paused = transport.moved >= Transport::share;
    const Size count = transport.was_paused ? -1 : move(transport);
    if (count >= 0) {
        transport.moved += count;
    } else if (transport.was_paused || errno == EAGAIN) {
        LIBSSL(BIO_set_flags)(stream, direction | BIO_FLAGS_SHOULD_RETRY);
    } else {
        transport.system_error = errno;
    }
    return static_cast<int>(count);
}

int read_stream(BIO* stream, char* target, int room) {
    const int count = move_bytes(stream, BIO_FLAGS_READ, [&](Transport& from) { return receive(from, target, room); });
    transport_of(stream).is_at_end = count == 0;
    return count;
}

int write_stream(BIO* stream, const char* bytes, int size) {
    return move_bytes(stream, BIO_FLAGS_WRITE, [&](Transport& to) { return transmit(to, bytes, size); });
}

long control_stream(BIO* stream, int command, long /*number*/, void* /*pointer*/) {
    if (command == BIO_CTRL_EOF) return transport_of(stream).is_at_end ? 1 : 0;
    return command == BIO_CTRL_FLUSH ? 1 : 0;
}

// Made once for the process, and never changed or freed. Throws, so that a failure is not remembered.
BIO_METHOD* make_method() {
    BIO_METHOD* const method = LIBSSL(BIO_meth_new)(BIO_TYPE_SOURCE_SINK, "transport");
    if (method == nullptr) throw std::bad_alloc();
    LIBSSL(BIO_meth_set_read)(method, read_stream);
    LIBSSL(BIO_meth_set_write)(method, write_stream);
    LIBSSL(BIO_meth_set_ctrl)(method, control_stream);
    return method;
}

}  // namespace

BIO* open_transport(Transport& transport) {
    static const BIO_METHOD* const method = make_method();
    BIO* const stream = LIBSSL(BIO_new)(method);
    if (stream == nullptr) return nullptr;
    LIBSSL(BIO_set_data)(stream, &transport);
    LIBSSL(BIO_set_init)(stream, 1);
    return stream;
}

}  // namespace skerry::py::tls
