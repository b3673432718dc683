// Making a context, and its settings.
#include "modules/ssl/tls_context.hpp"

#include "modules/ssl/errors.hpp"
#include "modules/support/paths.hpp"

namespace skerry::py::tls {
namespace {

// About what OpenSSL holds for a new context.
constexpr std::size_t context_footprint = 16 * std::size_t{1024};

enum VerifyMode : int { cert_none, cert_optional, cert_required };

// In place of a version of the protocol.
constexpr int lowest_supported = -2;
constexpr int highest_supported = -1;

// Empty fragments defend TLS 1.0 against a known attack, so that one workaround is left out.
constexpr std::uint64_t all_workarounds = SSL_OP_ALL & ~SSL_OP_DONT_INSERT_EMPTY_FRAGMENTS;
constexpr std::uint64_t default_options = all_workarounds | SSL_OP_NO_SSLv3 | SSL_OP_NO_COMPRESSION |
                                          SSL_OP_CIPHER_SERVER_PREFERENCE | SSL_OP_IGNORE_UNEXPECTED_EOF;
constexpr std::uint64_t version_options =
    SSL_OP_NO_SSLv3 | SSL_OP_NO_TLSv1 | SSL_OP_NO_TLSv1_1 | SSL_OP_NO_TLSv1_2 | SSL_OP_NO_TLSv1_3;

struct ProtocolEntry {
    Protocol protocol;
    std::string_view name;
    const char* method;  // the function of OpenSSL's that gives it, looked up by name since some are deprecated
};
constexpr ProtocolEntry protocols[] = {{Protocol::any, "PROTOCOL_TLS", "TLS_method"},
                                       {Protocol::client, "PROTOCOL_TLS_CLIENT", "TLS_client_method"},
                                       {Protocol::server, "PROTOCOL_TLS_SERVER", "TLS_server_method"},
                                       {Protocol::tls_1_0, "PROTOCOL_TLSv1", "TLSv1_method"},
                                       {Protocol::tls_1_1, "PROTOCOL_TLSv1_1", "TLSv1_1_method"},
                                       {Protocol::tls_1_2, "PROTOCOL_TLSv1_2", "TLSv1_2_method"}};

struct VersionEntry {
    int version;
    std::string_view name;
};
constexpr VersionEntry versions[] = {{SSL3_VERSION, "SSLv3"},
                                     {TLS1_VERSION, "TLSv1"},
                                     {TLS1_1_VERSION, "TLSv1_1"},
                                     {TLS1_2_VERSION, "TLSv1_2"},
                                     {TLS1_3_VERSION, "TLSv1_3"}};

// The `ssl` module stands between the program and this one, so the warning is about its caller.
Status warn_deprecated(Context& cx, std::string_view prefix, std::string_view name) {
    const Ref<Str> message = TRY(format_str(cx, "{}{} is deprecated", prefix, name));
    return warn_with(cx, type_for<DeprecationWarning>, *message, 2);
}

Result<const SSL_METHOD*> find_method(Context& cx, Protocol protocol) {
    for (const ProtocolEntry& entry : protocols) {
        if (entry.protocol != protocol) continue;
        auto* const get_method = reinterpret_cast<decltype(TLS_method)*>(libssl.find(entry.method));
        if (get_method == nullptr) break;
        const bool names_its_side = protocol == Protocol::client || protocol == Protocol::server;
        if (!names_its_side) TRY(warn_deprecated(cx, "ssl.", entry.name));
        return get_method();
    }
    return raise<ValueError>(cx, "invalid or unsupported protocol version {}", static_cast<int>(protocol));
}

X509_VERIFY_PARAM* verification_of(const TlsContext& self) { return LIBSSL(SSL_CTX_get0_param)(self.native.get()); }

int get_verify_mode(Context&, TlsContext& self) {
    const int mode = LIBSSL(SSL_CTX_get_verify_mode)(self.native.get());
    if ((mode & SSL_VERIFY_PEER) == 0) return cert_none;
    return (mode & SSL_VERIFY_FAIL_IF_NO_PEER_CERT) != 0 ? cert_required : cert_optional;
}

void apply_verify_mode(TlsContext& self, int mode) {
    int bits = SSL_VERIFY_NONE;
    if (mode != cert_none) bits |= SSL_VERIFY_PEER;
    if (mode == cert_required) bits |= SSL_VERIFY_FAIL_IF_NO_PEER_CERT;
    LIBSSL(SSL_CTX_set_verify)(self.native.get(), bits, nullptr);
}

Status set_verify_mode(Context& cx, TlsContext& self, Value value) {
    const int mode = TRY(required_int(cx, value));
    if (mode == cert_none && self.checks_hostname) {
        return raise<ValueError>(cx, "Cannot set verify_mode to CERT_NONE when check_hostname is enabled.");
    }
    if (mode < cert_none || mode > cert_required) return raise<ValueError>(cx, "invalid value for verify_mode");
    apply_verify_mode(self, mode);
    return ok;
}

// A name proves nothing unless its certificate is verified.
Status set_check_hostname(Context& cx, TlsContext& self, Value value) {
    TRY(require_value(cx, value));
    self.checks_hostname = TRY(is_true(cx, value));
    if (self.checks_hostname && get_verify_mode(cx, self) == cert_none) apply_verify_mode(self, cert_required);
    return ok;
}

New<> create_context(Context& cx, Type& type, int protocol_number) {
    TRY(load_openssl(cx));
    const auto protocol = static_cast<Protocol>(protocol_number);
    const SSL_METHOD* const method = TRY(find_method(cx, protocol));
    Owned<SSL_CTX> native(LIBSSL(SSL_CTX_new)(method));
    if (native == nullptr) return raise_queued_error(cx);
    // The object has its SSL_CTX before anything else can fail, since a subclass's `__del__` would see it.
    Ref<TlsContext> self = TRY(make_as<TlsContext>(cx, type));
    self->native = std::move(native);
    self->protocol = protocol;
    if (!self->charge.add(cx.heap, context_footprint)) return raise_no_memory(cx);
    self->checks_hostname = protocol == Protocol::client;
    apply_verify_mode(*self, self->checks_hostname ? cert_required : cert_none);
    LIBSSL(SSL_CTX_set_options)(self->native.get(), default_options);
    LIBSSL(X509_VERIFY_PARAM_set_flags)(verification_of(*self), X509_V_FLAG_TRUSTED_FIRST);
    LIBSSL(X509_VERIFY_PARAM_set_hostflags)(verification_of(*self), X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    // An idle connection gives its buffers back. A write that is tried again may be given a copy of its data.
    self->control(SSL_CTRL_MODE, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER | SSL_MODE_AUTO_RETRY);
    // Without a label, a server that verifies its clients refuses to resume their sessions.
    constexpr unsigned char session_label[] = "Skerry";
    LIBSSL(SSL_CTX_set_session_id_context)(self->native.get(), session_label, sizeof session_label);
    return self;
}

std::uint64_t get_options(Context&, TlsContext& self) { return LIBSSL(SSL_CTX_get_options)(self.native.get()); }

Status set_options(Context& cx, TlsContext& self, Value value) {
    TRY(require_value(cx, value));
    const std::uint64_t options = TRY(to_uint64(cx, value));
    const std::uint64_t added = options & ~get_options(cx, self);
    if ((added & version_options) != 0) {
        const Ref<Str> message = TRY(make_str(cx, "ssl.OP_NO_SSL*/ssl.OP_NO_TLS* options are deprecated"));
        TRY(warn_with(cx, type_for<DeprecationWarning>, *message, 2));
    }
    LIBSSL(SSL_CTX_clear_options)(self.native.get(), ~options);
    LIBSSL(SSL_CTX_set_options)(self.native.get(), options);
    return ok;
}

unsigned long get_verify_flags(Context&, TlsContext& self) {
    return LIBSSL(X509_VERIFY_PARAM_get_flags)(verification_of(self));
}

Status set_verify_flags(Context& cx, TlsContext& self, Value value) {
    const auto flags = static_cast<unsigned>(TRY(required_int(cx, value)));
    LIBSSL(X509_VERIFY_PARAM_clear_flags)(verification_of(self), ~0UL);
    LIBSSL(X509_VERIFY_PARAM_set_flags)(verification_of(self), flags);
    return ok;
}

unsigned get_host_flags(Context&, TlsContext& self) {
    return LIBSSL(X509_VERIFY_PARAM_get_hostflags)(verification_of(self));
}

Status set_host_flags(Context& cx, TlsContext& self, Value value) {
    const int flags = TRY(required_int(cx, value));
    LIBSSL(X509_VERIFY_PARAM_set_hostflags)(verification_of(self), flags);
    return ok;
}

// One of `versions`, `lowest_supported` or `highest_supported`.
Result<int> parse_version(Context& cx, const TlsContext& self, Value value) {
    const int version = TRY(required_int(cx, value));
    if (self.protocol != Protocol::any && self.protocol != Protocol::client && self.protocol != Protocol::server) {
        return raise<ValueError>(cx,
                                 "The context's protocol doesn't support modification of highest and lowest version.");
    }
    if (version == lowest_supported || version == highest_supported) return version;
    for (const VersionEntry& entry : versions) {
        if (entry.version != version) continue;
        if (version < TLS1_2_VERSION) TRY(warn_deprecated(cx, "ssl.TLSVersion.", entry.name));
        return version;
    }
    return raise<ValueError>(cx, "Unsupported TLS/SSL version 0x{:x}", version);
}

// To OpenSSL, zero is no bound.
Status set_version_bound(Context& cx, TlsContext& self, int command, int version) {
    if (self.control(command, version) == 1) return ok;
    LIBSSL(ERR_clear_error)();
    return raise<ValueError>(cx, "Unsupported protocol version 0x{:x}", version);
}

long get_minimum_version(Context&, TlsContext& self) {
    const long version = self.control(SSL_CTRL_GET_MIN_PROTO_VERSION);
    return version != 0 ? version : lowest_supported;
}

Status set_minimum_version(Context& cx, TlsContext& self, Value value) {
    int version = TRY(parse_version(cx, self, value));
    if (version == lowest_supported) version = 0;
    if (version == highest_supported) version = TLS1_3_VERSION;
    return set_version_bound(cx, self, SSL_CTRL_SET_MIN_PROTO_VERSION, version);
}

long get_maximum_version(Context&, TlsContext& self) {
    const long version = self.control(SSL_CTRL_GET_MAX_PROTO_VERSION);
    return version != 0 ? version : highest_supported;
}

Status set_maximum_version(Context& cx, TlsContext& self, Value value) {
    int version = TRY(parse_version(cx, self, value));
    if (version == highest_supported) version = 0;
    if (version == lowest_supported) version = TLS1_VERSION;
    return set_version_bound(cx, self, SSL_CTRL_SET_MAX_PROTO_VERSION, version);
}

std::size_t get_ticket_count(Context&, TlsContext& self) { return LIBSSL(SSL_CTX_get_num_tickets)(self.native.get()); }

Status set_ticket_count(Context& cx, TlsContext& self, Value value) {
    const int count = TRY(required_int(cx, value));
    if (count < 0) return raise<ValueError>(cx, "value must be non-negative");
    if (self.protocol != Protocol::server) return raise<ValueError>(cx, "SSLContext is not a server context.");
    LIBSSL(SSL_CTX_set_num_tickets)(self.native.get(), count);
    return ok;
}

Status set_post_handshake_auth(Context& cx, TlsContext& self, Value value) {
    TRY(require_value(cx, value));
    self.post_handshake_auth = TRY(is_true(cx, value));
    return ok;
}

Status set_ciphers(Context& cx, TlsContext& self, const char* list) {
    std::unique_lock changing(self.lock);
    const bool is_set = LIBSSL(SSL_CTX_set_cipher_list)(self.native.get(), list) == 1;
    changing.unlock();
    LIBSSL(ERR_clear_error)();
    if (!is_set) return raise<SslError>(cx, "No cipher can be selected.");
    return ok;
}

New<> long_name_or_none(Context& cx, int identifier) {
    if (identifier == NID_undef) return none;
    return text_or_none(cx, LIBSSL(OBJ_nid2ln)(identifier));
}

New<> describe_cipher(Context& cx, const SSL_CIPHER* cipher) {
    char line[512] = {};
    LIBSSL(SSL_CIPHER_description)(cipher, line, sizeof line);
    std::string_view description = line;
    if (description.ends_with('\n')) description.remove_suffix(1);
    int algorithm_bits = 0;
    const int strength_bits = LIBSSL(SSL_CIPHER_get_bits)(cipher, &algorithm_bits);

    Ref<Dict> fields = TRY(make<Dict>(cx));
    TRY(set_entry(cx, *fields, "id"_name, LIBSSL(SSL_CIPHER_get_id)(cipher)));
    TRY(set_entry(cx, *fields, "name"_name, text_or_none(cx, LIBSSL(SSL_CIPHER_get_name)(cipher))));
    TRY(set_entry(cx, *fields, "protocol"_name, text_or_none(cx, LIBSSL(SSL_CIPHER_get_version)(cipher))));
    TRY(set_entry(cx, *fields, "description"_name, description));
    TRY(set_entry(cx, *fields, "strength_bits"_name, strength_bits));
    TRY(set_entry(cx, *fields, "alg_bits"_name, algorithm_bits));
    TRY(set_entry(cx, *fields, "aead"_name, LIBSSL(SSL_CIPHER_is_aead)(cipher) != 0));
    TRY(set_entry(cx, *fields, "symmetric"_name, long_name_or_none(cx, LIBSSL(SSL_CIPHER_get_cipher_nid)(cipher))));
    TRY(set_entry(cx, *fields, "digest"_name, long_name_or_none(cx, LIBSSL(SSL_CIPHER_get_digest_nid)(cipher))));
    TRY(set_entry(cx, *fields, "kea"_name, long_name_or_none(cx, LIBSSL(SSL_CIPHER_get_kx_nid)(cipher))));
    TRY(set_entry(cx, *fields, "auth"_name, long_name_or_none(cx, LIBSSL(SSL_CIPHER_get_auth_nid)(cipher))));
    return fields;
}

New<> get_ciphers(Context& cx, TlsContext& self) {
    Ref<List> descriptions = TRY(make<List>(cx));
    for (const SSL_CIPHER* cipher : items_of<SSL_CIPHER>(LIBSSL(SSL_CTX_get_ciphers)(self.native.get()))) {
        const Ref<> description = TRY(describe_cipher(cx, cipher));
        TRY(descriptions->append(cx, description));
    }
    return descriptions;
}

Status set_curve(Context& cx, TlsContext& self, const Path& name) {
    int curve = LIBSSL(OBJ_sn2nid)(name.c_str());
    if (curve == NID_undef) return raise<ValueError>(cx, "unknown elliptic curve name {}", Repr{name.given});
    std::unique_lock changing(self.lock);
    const bool is_set = self.control(SSL_CTRL_SET_GROUPS, 1, &curve) == 1;
    changing.unlock();
    if (!is_set) return raise_queued_error(cx);
    return ok;
}

New<> get_session_statistics(Context& cx, TlsContext& self) {
    struct Counter {
        std::string_view name;
        int command;
    };
    static constexpr Counter counters[] = {{"number", SSL_CTRL_SESS_NUMBER},
                                           {"connect", SSL_CTRL_SESS_CONNECT},
                                           {"connect_good", SSL_CTRL_SESS_CONNECT_GOOD},
                                           {"connect_renegotiate", SSL_CTRL_SESS_CONNECT_RENEGOTIATE},
                                           {"accept", SSL_CTRL_SESS_ACCEPT},
                                           {"accept_good", SSL_CTRL_SESS_ACCEPT_GOOD},
                                           {"accept_renegotiate", SSL_CTRL_SESS_ACCEPT_RENEGOTIATE},
                                           {"hits", SSL_CTRL_SESS_HIT},
                                           {"misses", SSL_CTRL_SESS_MISSES},
                                           {"timeouts", SSL_CTRL_SESS_TIMEOUTS},
                                           {"cache_full", SSL_CTRL_SESS_CACHE_FULL}};
    Ref<Dict> statistics = TRY(make<Dict>(cx));
    for (const Counter& counter : counters) {
        const Ref<Str> key = TRY(make_str(cx, counter.name));
        TRY(set_entry(cx, *statistics, *key, self.control(counter.command)));
    }
    return statistics;
}

int get_security_level(Context&, TlsContext& self) { return LIBSSL(SSL_CTX_get_security_level)(self.native.get()); }

void define_context(TypeBuilder& type) {
    type.flags(Type::subclassable);
    type.constructor("(protocol, /)", create_context);
    type.method("set_ciphers(cipherlist, /)", set_ciphers);
    type.method("get_ciphers()", get_ciphers);
    type.method("set_ecdh_curve(name, /)", set_curve);
    type.method("session_stats()", get_session_statistics);
    type.property("protocol", [](Context&, TlsContext& self) { return self.protocol; });
    type.property("security_level", get_security_level);
    type.property("options", get_options, set_options);
    type.property("verify_mode", get_verify_mode, set_verify_mode);
    type.property("verify_flags", get_verify_flags, set_verify_flags);
    type.property("_host_flags", get_host_flags, set_host_flags);
    type.property("minimum_version", get_minimum_version, set_minimum_version);
    type.property("maximum_version", get_maximum_version, set_maximum_version);
    type.property("num_tickets", get_ticket_count, set_ticket_count);
    type.property(
        "check_hostname", [](Context&, TlsContext& self) { return self.checks_hostname; }, set_check_hostname);
    type.property(
        "post_handshake_auth", [](Context&, TlsContext& self) { return self.post_handshake_auth; },
        set_post_handshake_auth);
}

void define_module(ModuleBuilder& module) {
    module.add_type<TlsContext>();
    for (const ProtocolEntry& entry : protocols) module.constant(entry.name, entry.protocol);
    module.alias("PROTOCOL_SSLv23", "PROTOCOL_TLS");
    for (const VersionEntry& entry : versions) {
        module.constant(module.keep(std::string("PROTO_").append(entry.name)), entry.version);
    }
    module.constant("PROTO_MINIMUM_SUPPORTED", lowest_supported);
    module.constant("PROTO_MAXIMUM_SUPPORTED", highest_supported);
    module.constant("CERT_NONE", cert_none);
    module.constant("CERT_OPTIONAL", cert_optional);
    module.constant("CERT_REQUIRED", cert_required);
    module.constant("OP_ALL", all_workarounds);
}

const BuiltinType<TlsContext> context_type{"_ssl._SSLContext", define_context};
const BuiltinModule ssl_module{"_ssl", define_module};

}  // namespace
}  // namespace skerry::py::tls
