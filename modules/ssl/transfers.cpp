// The methods of a connection that move records: the handshake, reading, writing and shutting down.
//
// Each tries OpenSSL's call in the task's turn, gives the turn up, waits for the socket if it must, and tries again.
#include <cerrno>

#include "modules/socket/socket.hpp"
#include "modules/ssl/connection.hpp"

namespace skerry::py::tls {
namespace {

// Less than this is encrypted sooner than the GIL could change hands.
constexpr Size much_data = 8192;
// How often an operation tries again when another task may take the record that it waits for.
constexpr interp::Duration rivalled_wait = 10 * interp::millisecond;

enum class Kind : std::uint8_t { handshake, read, write, shutdown };

// How one call of OpenSSL ended.
struct Attempt {
    int status = SSL_ERROR_NONE;  // of SSL_get_error
    ErrorCode code = 0;
    int system_error = 0;
    long verdict = X509_V_OK;
    bool was_paused = false;
    bool is_end_of_data = false;  // a read has met the peer's notice of closing
};

class Operation {
public:
    // `data` is what to write, or where to read to.
    Operation(Connection& connection, Kind kind, char* data = nullptr, Size size = 0)
        : connection_(connection), kind_(kind), data_(data), size_(size) {}
    Operation(const Operation&) = delete;
    Operation& operator=(const Operation&) = delete;
    ~Operation() {
        if (direction_ == nullptr) return;
        direction_->holder = nullptr;
        direction_->lock.release();
    }

    // Gives the number of bytes that were read or written.
    Result<Size> run(Context& cx);

private:
    Status begin(Context& cx);
    Result<Attempt> attempt(Context& cx);
    Attempt call_openssl(SSL* native);
    int perform(SSL* native);
    [[nodiscard]] bool is_long(const SSL* native) const;
    [[nodiscard]] bool may_wait() const { return !socket_.empty() && socket_->timeout != 0; }
    Status wait(Context& cx, short events);
    Raised time_out(Context& cx) const;
    Raised fail(Context& cx, const Attempt& failure) const;
    Raised fail_in_transport(Context& cx, int system_error) const;

    Connection& connection_;
    Kind kind_;
    char* data_;
    Size size_;
    std::size_t count_ = 0;
    Ref<Socket> socket_;
    interp::Instant deadline_ = interp::never;  // the socket's timeout is for the whole operation
    Direction* direction_ = nullptr;            // `reading` or `writing`, once it is held
};

Result<Size> Operation::run(Context& cx) {
    TRY(begin(cx));
    while (true) {
        const Attempt outcome = TRY(attempt(cx));
        if (outcome.status == SSL_ERROR_NONE || outcome.is_end_of_data) return static_cast<Size>(count_);
        const bool would_block = outcome.status == SSL_ERROR_WANT_READ || outcome.status == SSL_ERROR_WANT_WRITE;
        if (would_block && outcome.was_paused) {
            TRY(check_interrupts(cx));
            if (deadline_ != interp::never && interp::now() >= deadline_) return time_out(cx);
        } else if (would_block && may_wait()) {
            TRY(wait(cx, outcome.status == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT));
        } else {
            return fail(cx, outcome);
        }
    }
}

Status Operation::begin(Context& cx) {
    TRY(require_stack(cx));
    if (connection_.turn_holder == &cx) {
        return raise<RuntimeError>(cx, "a TLS connection cannot be read or written from its own callback");
    }
    if (!connection_.socket.empty()) {
        socket_ = Ref<Socket>::from(connection_.socket->get());
        if (socket_.empty()) {
            return raise_ssl_error(cx, type_for<SslError>, error_no_socket, 0, "Underlying socket connection gone");
        }
        if (socket_->timeout > 0) deadline_ = socket_->deadline();
    }
    if (kind_ == Kind::handshake) return ok;
    // The notice of closing must not cut into a write.
    Direction& direction = kind_ == Kind::read ? connection_.reading : connection_.writing;
    // A signal's handler has interrupted this task's own wait. It may read, but its data cannot go inside a write's.
    if (direction.holder == &cx) {
        if (kind_ == Kind::read) return ok;
        return raise<RuntimeError>(cx, "reentrant write on a TLS connection");
    }
    const bool is_acquired = TRY(direction.lock.acquire(cx, deadline_));
    if (!is_acquired) return time_out(cx);
    direction.holder = &cx;
    direction_ = &direction;
    return ok;
}

bool Operation::is_long(const SSL* native) const {
    if (LIBSSL(SSL_is_init_finished)(native) == 0) return true;
    return size_ >= much_data && (kind_ == Kind::write || connection_.is_receiving_much);
}

Result<Attempt> Operation::attempt(Context& cx) {
    Turn turn(connection_);
    SSL* const native = TRY(turn.take(cx));
    MemoryBio* const outgoing = connection_.outgoing.get();
    if (outgoing != nullptr && kind_ == Kind::write) TRY(outgoing->reserve(cx, smaller(size_, Transport::share)));
    connection_.transport.begin_call(socket_.empty() ? -1 : socket_->descriptor);
    Ref<> raised;
    Attempt outcome;
    {
        const NativeCall call(cx, connection_, is_long(native), raised);
        outcome = call_openssl(native);
    }
    if (outgoing != nullptr) {
        outgoing->settle(cx);
        connection_.incoming->settle(cx);
    }
    if (!raised.empty()) return restore_error(cx, std::move(raised));
    return outcome;
}

// May run without the GIL.
Attempt Operation::call_openssl(SSL* native) {
    // An error that a host or another library left in the queue would be taken for this call's.
    if (LIBSSL(ERR_peek_error)() != 0) LIBSSL(ERR_clear_error)();
    const int result = perform(native);
    Attempt outcome;
    if (result > 0) return outcome;
    outcome.status = LIBSSL(SSL_get_error)(native, result);
    outcome.code = take_openssl_error();
    outcome.system_error = connection_.transport.system_error;
    outcome.was_paused = connection_.transport.was_paused;
    outcome.verdict = LIBSSL(SSL_get_verify_result)(native);
    // Once this side has closed too, reading on is an error.
    const bool only_peer_has_closed = LIBSSL(SSL_get_shutdown)(native) == SSL_RECEIVED_SHUTDOWN;
    outcome.is_end_of_data = kind_ == Kind::read && outcome.status == SSL_ERROR_ZERO_RETURN && only_peer_has_closed;
    if (outcome.is_end_of_data) count_ = 0;
    return outcome;
}

// Positive for success.
int Operation::perform(SSL* native) {
    if (kind_ == Kind::read) return LIBSSL(SSL_read_ex)(native, data_, size_, &count_);
    if (kind_ == Kind::write) return LIBSSL(SSL_write_ex)(native, data_, size_, &count_);
    if (kind_ == Kind::handshake) return LIBSSL(SSL_do_handshake)(native);
    // Zero means that our notice is sent. The second call looks for the peer's.
    int result = LIBSSL(SSL_shutdown)(native);
    if (result == 0) result = LIBSSL(SSL_shutdown)(native);
    return result < 0 ? result : 1;
}

Status Operation::wait(Context& cx, short events) {
    // A reader may take the very record that another operation needs, and the socket would then never wake that one.
    const bool has_rival = kind_ == Kind::write || (kind_ != Kind::read && connection_.reading.lock.held());
    interp::Instant until = deadline_;
    if (events == POLLIN && has_rival) until = std::min(until, deadline_in(rivalled_wait));
    DescriptorWait readiness(socket_->descriptor, events, &socket_->waiters);
    const DescriptorWait::Outcome outcome = TRY(readiness.wait(cx, until));
    if (outcome == DescriptorWait::Outcome::timed_out && until == deadline_) return time_out(cx);
    return ok;
}

Raised Operation::time_out(Context& cx) const {
    if (kind_ == Kind::handshake) return raise<TimeoutError>(cx, "The handshake operation timed out");
    if (kind_ == Kind::write) return raise<TimeoutError>(cx, "The write operation timed out");
    return raise<TimeoutError>(cx, "The read operation timed out");
}

// As in Python 3.11, a read or a write takes a reset for an end that the protocol did not announce.
Raised Operation::fail_in_transport(Context& cx, int system_error) const {
    if (system_error == ENOMEM) return raise_no_memory(cx);
    const bool moves_data = kind_ == Kind::read || kind_ == Kind::write;
    const bool is_reset = system_error == ECONNRESET || system_error == EPIPE;
    if (system_error != 0 && !(moves_data && is_reset)) return raise_os_error(cx, system_error);
    return raise_ssl_error(cx, type_for<EofError>, error_eof, 0, "EOF occurred in violation of protocol");
}

Raised Operation::fail(Context& cx, const Attempt& failure) const {
    const int status = failure.status;
    const ErrorCode code = failure.code;
    if (status == SSL_ERROR_WANT_READ) {
        return raise_ssl_error(cx, type_for<WantReadError>, status, 0, "The operation did not complete (read)");
    }
    if (status == SSL_ERROR_WANT_WRITE) {
        return raise_ssl_error(cx, type_for<WantWriteError>, status, 0, "The operation did not complete (write)");
    }
    if (status == SSL_ERROR_ZERO_RETURN) {
        return raise_ssl_error(cx, type_for<ZeroReturnError>, status, 0, "TLS/SSL connection has been closed (EOF)");
    }
    if (status == SSL_ERROR_SYSCALL && code == 0) return fail_in_transport(cx, failure.system_error);
    if (status == SSL_ERROR_SYSCALL) return raise_ssl_error(cx, type_for<SyscallError>, status, code);
    if (is_error(code, ERR_LIB_SSL, SSL_R_UNEXPECTED_EOF_WHILE_READING)) {
        return raise_ssl_error(cx, type_for<EofError>, error_eof, code, "EOF occurred in violation of protocol");
    }
    if (is_error(code, ERR_LIB_SSL, SSL_R_CERTIFICATE_VERIFY_FAILED)) {
        return raise_verification_error(cx, code, failure.verdict, connection_.server_hostname);
    }
    return raise_ssl_error(cx, type_for<SslError>, status, code);
}

Status shake_hands(Context& cx, Connection& self) {
    TRY(Operation(self, Kind::handshake).run(cx));
    return ok;
}

Result<Size> write_data(Context& cx, Connection& self, const Buffer& bytes) {
    return Operation(self, Kind::write, bytes.data(), bytes.size()).run(cx);
}

Result<Size> read_into(Context& cx, Connection& self, char* target, Size room) {
    if (room == 0) return 0;
    const Size count = TRY(Operation(self, Kind::read, target, room).run(cx));
    self.is_receiving_much = count >= much_data;
    return count;
}

// Gives bytes, or with a buffer their number.
New<> read_data(Context& cx, Connection& self, Size size, Value buffer) {
    if (!buffer.empty()) {
        if (!has_buffer(buffer)) return raise<TypeError>(cx, "read() argument 2 must be read-write bytes-like object");
        const Buffer target = TRY(Buffer::writable(cx, buffer));
        const Size room = size > 0 ? smaller(size, target.size()) : target.size();
        return to_python(cx, read_into(cx, self, target.data(), room));
    }
    if (size < 0) return raise<ValueError>(cx, "size should not be negative");
    // One read gives no more than one record.
    const Size room = smaller(size, Size{SSL3_RT_MAX_PLAIN_LENGTH});
    Ref<Bytes> bytes = TRY(allocate_bytes(cx, room));
    const Size count = TRY(read_into(cx, self, bytes->data, room));
    return truncate_bytes(cx, std::move(bytes), count);
}

// Gives the socket, which can then carry plain data.
New<> shut_down(Context& cx, Connection& self) {
    TRY(Operation(self, Kind::shutdown).run(cx));
    return to_python(cx, referent_of(self.socket));
}

void define_transfers(TypeBuilder& type) {
    type.method("do_handshake()", shake_hands);
    type.method("read(size, buffer=<absent>, /)", read_data);
    type.method("write(b, /)", write_data);
    type.method("shutdown()", shut_down);
}

const BuiltinMethods<Connection> transfers{define_transfers};

}  // namespace

NativeCall::NativeCall(Context& cx, Connection& connection, bool frees_gil, Ref<>& raised)
    : cx_(cx), connection_(connection), frees_gil_(frees_gil), raised_(raised) {
    connection_.call = this;
    enter();
}

NativeCall::~NativeCall() {
    leave();
    connection_.call = nullptr;
}

void NativeCall::enter() {
    if (frees_gil_) released_.emplace(cx_);
    connection_.context->lock.lock_shared();
}

// The lock goes first, since a thread that has the GIL may be waiting for it.
void NativeCall::leave() {
    connection_.context->lock.unlock_shared();
    released_.reset();
}

// OpenSSL may call back after it has queued an error, as when it sends an alert. Other tasks can run during a callback,
// so the error is taken out of the thread's queue for that time.
ErrorCode NativeCall::pause() {
    const ErrorCode queued = take_openssl_error();
    leave();
    return queued;
}

void NativeCall::resume(ErrorCode queued) {
    enter();
    LIBSSL(ERR_clear_error)();
    if (queued == 0) return;
    LIBSSL(ERR_new)();
    LIBSSL(ERR_set_error)(ERR_GET_LIB(queued), ERR_GET_REASON(queued), nullptr);
}

}  // namespace skerry::py::tls
