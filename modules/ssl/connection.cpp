// Making a connection, and what it can tell of itself.
#include "modules/ssl/connection.hpp"

#include <algorithm>

#include "eval/object/codecs/codecs.hpp"
#include "modules/socket/socket.hpp"
#include "modules/ssl/certificates.hpp"

namespace skerry::py::tls {
namespace {

// About what OpenSSL holds for one that is in use.
constexpr std::size_t connection_footprint = 32 * std::size_t{1024};

Status expect_host(Context& cx, Connection& self, Str& hostname) {
    if (!hostname.ascii) TRY(encode_ascii(cx, hostname));  // for its error
    const std::string name(hostname.latin1());
    if (name.find('\0') != std::string::npos)
        return raise<TypeError>(cx, "server_hostname must not contain null bytes");
    // To OpenSSL, the first would turn the check off, and the second would match any name under that domain.
    if (name.empty() || name.starts_with('.')) {
        return raise<ValueError>(cx, "server_hostname cannot be an empty string or start with a leading dot.");
    }
    self.server_hostname = TRY(make_str(cx, name));
    SSL* const native = self.native.get();
    const Owned<ASN1_OCTET_STRING> address(LIBSSL(a2i_IPADDRESS)(name.c_str()));
    LIBSSL(ERR_clear_error)();
    // SNI carries only names.
    if (address == nullptr) {
        void* const text = const_cast<char*>(name.c_str());
        const long is_set = LIBSSL(SSL_ctrl)(native, SSL_CTRL_SET_TLSEXT_HOSTNAME, TLSEXT_NAMETYPE_host_name, text);
        if (is_set != 1) return raise_queued_error(cx);
    }
    if (!self.context->checks_hostname) return ok;
    X509_VERIFY_PARAM* const checks = LIBSSL(SSL_get0_param)(native);
    const int is_expected = address != nullptr ? LIBSSL(X509_VERIFY_PARAM_set1_ip_asc)(checks, name.c_str())
                                               : LIBSSL(X509_VERIFY_PARAM_set1_host)(checks, name.data(), name.size());
    if (is_expected != 1) return raise_queued_error(cx);
    return ok;
}

// A client offers to show its certificate later, and a server puts off asking for it.
void allow_post_handshake_auth(Connection& self) {
    SSL* const native = self.native.get();
    const int mode = LIBSSL(SSL_get_verify_mode)(native);
    if (!self.is_server) {
        LIBSSL(SSL_set_post_handshake_auth)(native, 1);
    } else if ((mode & SSL_VERIFY_PEER) != 0) {
        LIBSSL(SSL_set_verify)(native, mode | SSL_VERIFY_POST_HANDSHAKE, nullptr);
    }
}

Status create_native(Context& cx, Connection& self) {
    std::shared_lock using_context(self.context->lock);
    self.native.reset(LIBSSL(SSL_new)(self.context->native.get()));
    using_context.unlock();
    SSL* const native = self.native.get();
    if (native == nullptr || LIBSSL(SSL_set_ex_data)(native, 0, &self) != 1) return raise_queued_error(cx);
    BIO* const stream = open_transport(self.transport);
    if (stream == nullptr) return raise_queued_error(cx);
    LIBSSL(SSL_set_bio)(native, stream, stream);
    // Not every release of OpenSSL copies these from the context.
    const X509_VERIFY_PARAM* const checks = LIBSSL(SSL_CTX_get0_param)(self.context->native.get());
    const unsigned host_flags = LIBSSL(X509_VERIFY_PARAM_get_hostflags)(checks);
    LIBSSL(X509_VERIFY_PARAM_set_hostflags)(LIBSSL(SSL_get0_param)(native), host_flags);
    if (self.is_server) {
        LIBSSL(SSL_set_accept_state)(native);
    } else {
        LIBSSL(SSL_set_connect_state)(native);
    }
    if (self.context->post_handshake_auth) allow_post_handshake_auth(self);
    follow_message_callback(self);
    return ok;
}

Status set_owner(Context& cx, Connection& self, Value owner) {
    TRY(require_value(cx, owner));
    self.owner = TRY(make_weak_reference(cx, owner));
    return ok;
}

// With no transport yet.
New<Connection> create_connection(Context& cx, TlsContext& context, bool is_server, Str* hostname, Value owner,
                                  Value session) {
    if (is_server && context.protocol == Protocol::client) {
        return raise_plain_ssl_error(cx, "Cannot create a server socket with a PROTOCOL_TLS_CLIENT context");
    }
    if (!is_server && context.protocol == Protocol::server) {
        return raise_plain_ssl_error(cx, "Cannot create a client socket with a PROTOCOL_TLS_SERVER context");
    }
    Ref<Connection> self = TRY(make<Connection>(cx));
    self->context = context;
    self->is_server = is_server;
    if (!self->charge.add(cx.heap, connection_footprint)) return raise_no_memory(cx);
    TRY(create_native(cx, *self));
    if (hostname != nullptr) TRY(expect_host(cx, *self, *hostname));
    if (!owner.is_none()) TRY(set_owner(cx, *self, owner));
    if (!session.is_none()) TRY(set_session(cx, *self, session));
    return self;
}

New<> wrap_socket(Context& cx, TlsContext& context, Socket& socket, bool is_server, Str* hostname, Value owner,
                  Value session) {
    Ref<Connection> self = TRY(create_connection(cx, context, is_server, hostname, owner, session));
    self->socket = TRY(watch_object(cx, socket));
    return self;
}

New<> wrap_queues(Context& cx, TlsContext& context, MemoryBio& incoming, MemoryBio& outgoing, bool is_server,
                  Str* hostname, Value owner, Value session) {
    Ref<Connection> self = TRY(create_connection(cx, context, is_server, hostname, owner, session));
    self->incoming = incoming;
    self->outgoing = outgoing;
    self->transport.incoming = &incoming;
    self->transport.outgoing = &outgoing;
    return self;
}

// A new context replaces the connection's keys, and OpenSSL points into those from when it has chosen one until the end
// of the handshake.
bool may_have_chosen_key(const SSL* native) {
    const OSSL_HANDSHAKE_STATE state = LIBSSL(SSL_get_state)(native);
    const bool is_greeting = state == TLS_ST_CW_CLNT_HELLO || state == TLS_ST_SR_CLNT_HELLO;
    return state != TLS_ST_BEFORE && state != TLS_ST_OK && !is_greeting;
}

Status set_context(Context& cx, Connection& self, Value value) {
    TRY(require_value(cx, value));
    auto* const context = cast<TlsContext>(value);
    if (context == nullptr) return raise<TypeError>(cx, "The value must be a SSLContext");
    Turn turn(self);
    SSL* const native = TRY(turn.take(cx));
    if (may_have_chosen_key(native)) return raise<ValueError>(cx, "Cannot set context in the middle of a handshake.");
    std::shared_lock using_context(context->lock);
    const bool is_set = LIBSSL(SSL_set_SSL_CTX)(native, context->native.get()) != nullptr;
    using_context.unlock();
    if (!is_set) return raise_queued_error(cx);
    self.context = *context;
    follow_message_callback(self);
    return ok;
}

New<> get_peer_certificate(Context& cx, Connection& self, bool is_binary) {
    Turn turn(self);
    const SSL* const native = TRY(turn.take(cx));
    if (LIBSSL(SSL_is_init_finished)(native) == 0) return raise<ValueError>(cx, "handshake not done yet");
    X509* const certificate = LIBSSL(SSL_get0_peer_certificate)(native);
    if (certificate == nullptr) return none;
    // The fields of one that was not verified are withheld, so that nobody trusts them.
    const bool is_verified = (LIBSSL(SSL_get_verify_mode)(native) & SSL_VERIFY_PEER) != 0;
    if (!is_binary && !is_verified) return make<Dict>(cx);
    return export_certificate(cx, *certificate, is_binary);
}

New<> wrap_chain(Context& cx, const std::vector<X509*>& chain) {
    Ref<List> certificates = TRY(make<List>(cx));
    for (X509* certificate : chain) {
        const Ref<> wrapped = TRY(wrap_certificate(cx, *certificate));
        TRY(certificates->append(cx, wrapped));
    }
    return certificates;
}

New<> get_unverified_chain(Context& cx, Connection& self) {
    Turn turn(self);
    const SSL* const native = TRY(turn.take(cx));
    const auto* const sent = LIBSSL(SSL_get_peer_cert_chain)(native);
    if (sent == nullptr) return none;
    std::vector<X509*> chain = items_of<X509>(sent);
    // On a server, OpenSSL leaves the client's own certificate out.
    X509* const own = LIBSSL(SSL_get0_peer_certificate)(native);
    if (self.is_server && own != nullptr) chain.insert(chain.begin(), own);
    return wrap_chain(cx, chain);
}

New<> get_verified_chain(Context& cx, Connection& self) {
    Turn turn(self);
    const SSL* const native = TRY(turn.take(cx));
    const auto* const chain = LIBSSL(SSL_get0_verified_chain)(native);
    if (chain == nullptr) return none;
    return wrap_chain(cx, items_of<X509>(chain));
}

New<> summarize_cipher(Context& cx, const SSL_CIPHER* cipher) {
    const Ref<> name = TRY(text_or_none(cx, LIBSSL(SSL_CIPHER_get_name)(cipher)));
    const Ref<> version = TRY(text_or_none(cx, LIBSSL(SSL_CIPHER_get_version)(cipher)));
    return pack(cx, name, version, LIBSSL(SSL_CIPHER_get_bits)(cipher, nullptr));
}

New<> get_cipher(Context& cx, Connection& self) {
    Turn turn(self);
    const SSL* const native = TRY(turn.take(cx));
    const SSL_CIPHER* const cipher = LIBSSL(SSL_get_current_cipher)(native);
    if (cipher == nullptr) return none;
    return summarize_cipher(cx, cipher);
}

// Only a server learns what its peer has, and only from the handshake. Otherwise these are all of its own.
New<> get_shared_ciphers(Context& cx, Connection& self) {
    Turn turn(self);
    const SSL* const native = TRY(turn.take(cx));
    const auto offered = items_of<SSL_CIPHER>(LIBSSL(SSL_get_client_ciphers)(native));
    Ref<List> shared = TRY(make<List>(cx));
    for (const SSL_CIPHER* cipher : items_of<SSL_CIPHER>(LIBSSL(SSL_get_ciphers)(native))) {
        const bool is_offered = std::find(offered.begin(), offered.end(), cipher) != offered.end();
        if (!offered.empty() && !is_offered) continue;
        const Ref<> summary = TRY(summarize_cipher(cx, cipher));
        TRY(shared->append(cx, summary));
    }
    return shared;
}

New<> get_version(Context& cx, Connection& self) {
    Turn turn(self);
    const SSL* const native = TRY(turn.take(cx));
    if (LIBSSL(SSL_is_init_finished)(native) == 0) return none;
    return text_or_none(cx, LIBSSL(SSL_get_version)(native));
}

New<> get_selected_protocol(Context& cx, Connection& self) {
    Turn turn(self);
    const SSL* const native = TRY(turn.take(cx));
    const unsigned char* name = nullptr;
    unsigned size = 0;
    LIBSSL(SSL_get0_alpn_selected)(native, &name, &size);
    if (name == nullptr) return none;
    return decode_utf8(cx, view_of(name, size));
}

New<> get_compression(Context& cx, Connection& self) {
    Turn turn(self);
    const SSL* const native = TRY(turn.take(cx));
    const COMP_METHOD* const method = LIBSSL(SSL_get_current_compression)(native);
    if (method == nullptr) return none;
    return text_or_none(cx, LIBSSL(OBJ_nid2sn)(LIBSSL(COMP_get_type)(method)));
}

// By RFC 5929, this is the first Finished message: the client's, unless the session was resumed.
New<> get_channel_binding(Context& cx, Connection& self, std::string_view kind) {
    if (kind != "tls-unique") return raise<ValueError>(cx, "'{}' channel binding type not implemented", kind);
    Turn turn(self);
    const SSL* const native = TRY(turn.take(cx));
    const bool is_resumed = LIBSSL(SSL_session_reused)(native) != 0;
    const bool is_ours = is_resumed == self.is_server;
    char message[EVP_MAX_MD_SIZE];
    const std::size_t size = is_ours ? LIBSSL(SSL_get_finished)(native, message, sizeof message)
                                     : LIBSSL(SSL_get_peer_finished)(native, message, sizeof message);
    if (size == 0) return none;
    return make_bytes(cx, {message, std::min(size, sizeof message)});
}

Result<int> count_pending(Context& cx, Connection& self) {
    Turn turn(self);
    const SSL* const native = TRY(turn.take(cx));
    return LIBSSL(SSL_pending)(native);
}

Result<bool> is_session_reused(Context& cx, Connection& self) {
    Turn turn(self);
    const SSL* const native = TRY(turn.take(cx));
    return LIBSSL(SSL_session_reused)(native) != 0;
}

Status request_client_certificate(Context& cx, Connection& self) {
    Turn turn(self);
    SSL* const native = TRY(turn.take(cx));
    if (LIBSSL(SSL_verify_client_post_handshake)(native) != 1) return raise_queued_error(cx);
    return ok;
}

void define_connection(TypeBuilder& type) {
    type.method("getpeercert(der=False, /)", get_peer_certificate);
    type.method("get_unverified_chain()", get_unverified_chain);
    type.method("get_verified_chain()", get_verified_chain);
    type.method("cipher()", get_cipher);
    type.method("shared_ciphers()", get_shared_ciphers);
    type.method("version()", get_version);
    type.method("selected_alpn_protocol()", get_selected_protocol);
    type.method("compression()", get_compression);
    type.method("get_channel_binding(cb_type='tls-unique')", get_channel_binding);
    type.method("pending()", count_pending);
    type.method("verify_client_post_handshake()", request_client_certificate);
    type.field("server_side", &Connection::is_server);
    type.field("server_hostname", &Connection::server_hostname);
    type.property("session", get_session, set_session);
    type.property("session_reused", is_session_reused);
    type.property(
        "context", [](Context&, Connection& self) { return self.context; }, set_context);
    type.property(
        "owner", [](Context&, Connection& self) { return referent_of(self.owner); }, set_owner);
}

void define_wrapping(TypeBuilder& type) {
    type.method("_wrap_socket(sock, server_side, server_hostname=None, *, owner=None, session=None)", wrap_socket);
    type.method("_wrap_bio(incoming, outgoing, server_side, server_hostname=None, *, owner=None, session=None)",
                wrap_queues);
}

const BuiltinType<Connection> connection_type{"_ssl._SSLSocket", define_connection};
const BuiltinMethods<TlsContext> wrapping{define_wrapping};
const BuiltinModule ssl_module{"_ssl", [](ModuleBuilder& module) { module.add_type<Connection>(); }};

}  // namespace

Result<SSL*> Turn::take(Context& cx) {
    if (connection_.turn_holder != &cx) {
        TRY(connection_.turn.acquire(cx));
        connection_.turn_holder = &cx;
        is_outermost_ = true;
    }
    return connection_.native.get();
}

Turn::~Turn() {
    if (!is_outermost_) return;
    connection_.turn_holder = nullptr;
    connection_.turn.release();
}

}  // namespace skerry::py::tls
