// `_ssl.SSLSession`: what a client keeps of one connection to make the handshake of the next shorter.
#include "modules/ssl/connection.hpp"

namespace skerry::py::tls {
namespace {

// About what OpenSSL holds for one, with its ticket.
constexpr std::size_t session_footprint = 2048;

// It holds a copy that no connection uses. OpenSSL changes a connection's own session, and spoils it if the connection
// is dropped without a shutdown.
struct Session : Object {
    void visit(Visitor& visit) { visit(context); }

    Owned<SSL_SESSION> native;
    Ref<TlsContext> context;
    interp::Charge charge;
};

std::string_view identifier_of(const Session& self) {
    unsigned size = 0;
    const unsigned char* const bytes = LIBSSL(SSL_SESSION_get_id)(self.native.get(), &size);
    return view_of(bytes, size);
}

New<> compare_sessions(Context&, Value self, Value other, CompareOp op) {
    if (!is_equality(op) || !is<Session>(other)) return not_implemented;
    return equality_answer(op, identifier_of(self.as<Session>()) == identifier_of(other.as<Session>()));
}

long get_time(Context&, Session& self) { return LIBSSL(SSL_SESSION_get_time)(self.native.get()); }
long get_timeout(Context&, Session& self) { return LIBSSL(SSL_SESSION_get_timeout)(self.native.get()); }
bool has_ticket(Context&, Session& self) { return LIBSSL(SSL_SESSION_has_ticket)(self.native.get()) != 0; }

unsigned long get_lifetime_hint(Context&, Session& self) {
    return LIBSSL(SSL_SESSION_get_ticket_lifetime_hint)(self.native.get());
}

void define_session(TypeBuilder& type) {
    type.property("id", [](Context& cx, Session& self) { return make_bytes(cx, identifier_of(self)); });
    type.property("time", get_time);
    type.property("timeout", get_timeout);
    type.property("has_ticket", has_ticket);
    type.property("ticket_lifetime_hint", get_lifetime_hint);
    type.slots.compare = compare_sessions;
    type.slots.hash = unhashable;
}

const BuiltinType<Session> session_type{"_ssl.SSLSession", define_session};
const BuiltinModule ssl_module{"_ssl", [](ModuleBuilder& module) { module.add_type<Session>(); }};

}  // namespace

New<> get_session(Context& cx, Connection& self) {
    Turn turn(self);
    const SSL* const native = TRY(turn.take(cx));
    const SSL_SESSION* const current = LIBSSL(SSL_get_session)(native);
    if (current == nullptr) return none;
    Ref<Session> session = TRY(make<Session>(cx));
    if (!session->charge.add(cx.heap, session_footprint)) return raise_no_memory(cx);
    session->native.reset(LIBSSL(SSL_SESSION_dup)(current));
    if (session->native == nullptr) return raise_queued_error(cx);
    session->context = self.context;
    return session;
}

Status set_session(Context& cx, Connection& self, Value value) {
    TRY(require_value(cx, value));
    const auto* const session = cast<Session>(value);
    if (session == nullptr) return raise<TypeError>(cx, "Value is not a SSLSession.");
    Turn turn(self);
    SSL* const native = TRY(turn.take(cx));
    if (session->context != self.context) return raise<ValueError>(cx, "Session refers to a different SSLContext.");
    if (self.is_server) return raise<ValueError>(cx, "Cannot set session for server-side SSLSocket.");
    // A handshake that is under way counts on the session that it began with.
    const bool has_begun = self.call != nullptr || LIBSSL(SSL_in_before)(native) == 0;
    if (has_begun) return raise<ValueError>(cx, "Cannot set session after handshake.");
    const Owned<SSL_SESSION> copy(LIBSSL(SSL_SESSION_dup)(session->native.get()));
    if (copy == nullptr || LIBSSL(SSL_set_session)(native, copy.get()) != 1) return raise_queued_error(cx);
    return ok;
}

}  // namespace skerry::py::tls
