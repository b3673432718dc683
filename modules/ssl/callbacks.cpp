// What OpenSSL calls during a handshake, and the settings of a context that ask for it: SNI, ALPN, the key log, and the
// report of each message. These are called within a NativeCall, so with the context's lock and perhaps without the GIL.
#include <fcntl.h>
#include <sys/uio.h>

#include <climits>

#include "eval/object/codecs/codecs.hpp"
#include "modules/ssl/connection.hpp"
#include "modules/support/file_calls.hpp"

namespace skerry::py::tls {
namespace {

Connection& connection_of(const SSL* native) { return *static_cast<Connection*>(LIBSSL(SSL_get_ex_data)(native, 0)); }

// The object that the program knows the connection by.
Ref<> public_face(Connection& connection) {
    const Value owner = referent_of(connection.owner);
    if (!owner.empty()) return owner;
    const Value socket = referent_of(connection.socket);
    return socket.empty() ? Value(connection) : socket;
}

// Empty for None.
New<> parse_callback(Context& cx, Value value) {
    TRY(require_value(cx, value));
    if (value.is_none()) return Value();
    if (!is_callable(value)) return raise<TypeError>(cx, "not a callable object");
    return value;
}

// Gives the alert with which to refuse the client, if any. Should it raise, `alert_on_error` says which to send.
Result<std::optional<int>> ask_about_name(Context& cx, Connection& connection, TlsContext& context, Value callback,
                                          int& alert_on_error) {
    alert_on_error = SSL_AD_INTERNAL_ERROR;
    const char* const sent = LIBSSL(SSL_get_servername)(connection.native.get(), TLSEXT_NAMETYPE_host_name);
    Ref<> name = none;
    if (sent != nullptr) name = TRY(decode_ascii(cx, sent));
    alert_on_error = SSL_AD_HANDSHAKE_FAILURE;
    const Ref<> answer = TRY(call(cx, callback, public_face(connection), name, context));
    if (answer.is_none()) return std::optional<int>();
    alert_on_error = SSL_AD_INTERNAL_ERROR;
    return std::optional<int>(TRY(required_int(cx, answer)));
}

// An error in the callback refuses the client, and is reported as unraisable. A cancel, Ctrl-C or kill goes on up.
Status run_sni_callback(Context& cx, Connection& connection, std::optional<int>& refusal) {
    const Ref<TlsContext> context = connection.context;
    const Ref<> callback = context->sni_callback;
    if (callback.empty()) return ok;
    int alert_on_error = 0;
    Result<std::optional<int>> answer = ask_about_name(cx, connection, *context, callback, alert_on_error);
    if (!answer.failed()) {
        refusal = answer.take();
        return ok;
    }
    if (!error_matches(cx, type_for<Exception>)) return Raised{};
    report_unraisable(cx, callback);
    refusal = alert_on_error;
    return ok;
}

int on_server_name(SSL* native, int* alert, void* /*argument*/) {
    Connection& connection = connection_of(native);
    std::optional<int> refusal;
    const bool has_run =
        connection.call->call_back([&](Context& cx) { return run_sni_callback(cx, connection, refusal); });
    if (!has_run) refusal = SSL_AD_INTERNAL_ERROR;
    if (!refusal) return SSL_TLSEXT_ERR_OK;
    *alert = *refusal;
    return SSL_TLSEXT_ERR_ALERT_FATAL;
}

// OpenSSL's hook stays once it is set, since a connection that has left this context reads it without the lock.
Status set_sni_callback(Context& cx, TlsContext& self, Value value) {
    if (self.protocol == Protocol::client)
        return raise<ValueError>(cx, "sni_callback cannot be set on TLS_CLIENT context");
    self.sni_callback = TRY(parse_callback(cx, value));
    if (value.is_none()) return ok;
    const std::unique_lock changing(self.lock);
    const auto hook = reinterpret_cast<void (*)()>(on_server_name);
    LIBSSL(SSL_CTX_callback_ctrl)(self.native.get(), SSL_CTRL_SET_TLSEXT_SERVERNAME_CB, hook);
    return ok;
}

// Takes the first of the server's protocols that the client has too. If there is none, the handshake goes on without.
int on_protocols_offered(SSL* native, const unsigned char** chosen, unsigned char* chosen_size,
                         const unsigned char* offered, unsigned offered_size, void* /*argument*/) {
    const Vector<unsigned char>& own = connection_of(native).context->alpn_protocols;
    if (own.empty() || offered_size == 0) return SSL_TLSEXT_ERR_NOACK;
    const int outcome = LIBSSL(SSL_select_next_proto)(const_cast<unsigned char**>(chosen), chosen_size, own.data(),
                                                      own.size(), offered, offered_size);
    return outcome == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_NOACK;
}

Status set_alpn_protocols(Context& cx, TlsContext& self, const Buffer& list) {
    if (list.size() > USHRT_MAX) return raise<OverflowError>(cx, "protocols longer than {} bytes", USHRT_MAX);
    Vector<unsigned char> protocols;
    TRY(protocols.append(cx, reinterpret_cast<const unsigned char*>(list.data()), list.size()));
    const std::unique_lock changing(self.lock);
    // OpenSSL checks the form of the list. Unlike its other functions, this gives zero for success.
    if (LIBSSL(SSL_CTX_set_alpn_protos)(self.native.get(), protocols.data(), protocols.size()) != 0) {
        LIBSSL(ERR_clear_error)();
        return raise<ValueError>(cx, "malformed list of ALPN protocols");
    }
    self.alpn_protocols.swap(protocols);
    LIBSSL(SSL_CTX_set_alpn_select_cb)(self.native.get(), on_protocols_offered, nullptr);
    return ok;
}

// One write for a line, so that the lines of several threads or processes do not mix. A full disk fails no handshake.
void append_line(int descriptor, std::string_view line) {
    char newline = '\n';
    const iovec pieces[] = {{const_cast<char*>(line.data()), line.size()}, {&newline, 1}};
    [[maybe_unused]] const ssize_t written = writev(descriptor, pieces, std::size(pieces));
}

void on_secret(const SSL* native, const char* line) {
    const int descriptor = connection_of(native).context->keylog_descriptor;
    if (descriptor >= 0) append_line(descriptor, line);
}

Result<int> open_keylog(Context& cx, Value filename) {
    constexpr int owner_only = 0600;
    const Ref<Bytes> path = TRY(path_as_bytes(cx, filename));
    const int flags = O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC;
    const auto descriptor = static_cast<int>(TRY(open_path(cx, AT_FDCWD, path->data, flags, owner_only, filename)));
    const bool is_new = lseek(descriptor, 0, SEEK_END) == 0;
    if (is_new) append_line(descriptor, "# The secrets of TLS connections, in the NSS key log format");
    return descriptor;
}

Status set_keylog_filename(Context& cx, TlsContext& self, Value filename) {
    TRY(require_value(cx, filename));
    int descriptor = -1;
    if (!filename.is_none()) descriptor = TRY(open_keylog(cx, filename));
    std::unique_lock changing(self.lock);
    const int previous = std::exchange(self.keylog_descriptor, descriptor);
    LIBSSL(SSL_CTX_set_keylog_callback)(self.native.get(), descriptor >= 0 ? on_secret : nullptr);
    changing.unlock();
    if (previous >= 0) close(previous);
    self.keylog_filename = filename;
    return ok;
}

struct Message {
    bool is_sent;
    int version;
    int content_type;
    std::string_view bytes;

    // -1 past the end.
    [[nodiscard]] int byte(std::size_t index) const {
        return index < bytes.size() ? static_cast<unsigned char>(bytes[index]) : -1;
    }
    [[nodiscard]] int message_type() const {
        switch (content_type) {
            case SSL3_RT_CHANGE_CIPHER_SPEC: return SSL3_MT_CHANGE_CIPHER_SPEC;
            case SSL3_RT_ALERT: return byte(1);  // after its level
            case SSL3_RT_HANDSHAKE:
            case SSL3_RT_HEADER:
            case SSL3_RT_INNER_CONTENT_TYPE: return byte(0);
            default: return -1;
        }
    }
};

Status report_message(Context& cx, Connection& connection, const Message& message) {
    const Ref<> callback = connection.context->message_callback;
    if (callback.empty()) return ok;
    // A record's header names a version of its own.
    const bool is_header = message.content_type == SSL3_RT_HEADER && message.bytes.size() >= SSL3_RT_HEADER_LENGTH;
    const int version = is_header ? message.byte(1) << 8 | message.byte(2) : message.version;
    Str& direction = message.is_sent ? "write"_name : "read"_name;
    const Ref<Tuple> arguments = TRY(pack(cx, public_face(connection), direction, version, message.content_type,
                                          message.message_type(), make_bytes(cx, message.bytes)));
    TRY(call_unpacked(cx, callback, arguments->values(), nullptr));
    return ok;
}

void on_message(int is_sent, int version, int content_type, const void* bytes, std::size_t size, SSL* native,
                void* /*argument*/) {
    Connection& connection = connection_of(native);
    if (connection.call == nullptr) return;
    const Message message{is_sent != 0, version, content_type, view_of(bytes, size)};
    connection.call->call_back([&](Context& cx) { return report_message(cx, connection, message); });
}

Status set_message_callback(Context& cx, TlsContext& self, Value value) {
    self.message_callback = TRY(parse_callback(cx, value));
    return ok;
}

void define_callbacks(TypeBuilder& type) {
    type.method("_set_alpn_protocols(protos, /)", set_alpn_protocols);
    type.property(
        "sni_callback", [](Context&, TlsContext& self) { return self.sni_callback; }, set_sni_callback);
    type.property(
        "_msg_callback", [](Context&, TlsContext& self) { return self.message_callback; }, set_message_callback);
    type.property(
        "keylog_filename", [](Context&, TlsContext& self) { return self.keylog_filename; }, set_keylog_filename);
}

const BuiltinMethods<TlsContext> callbacks{define_callbacks};

}  // namespace

void follow_message_callback(Connection& connection) {
    const bool is_wanted = !connection.context->message_callback.empty();
    LIBSSL(SSL_set_msg_callback)(connection.native.get(), is_wanted ? on_message : nullptr);
}

}  // namespace skerry::py::tls
