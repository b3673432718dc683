// `_ssl._SSLSocket`: one TLS connection, over a socket or over two MemoryBIOs.
//
// OpenSSL allows one call at a time on a connection, and calls may run without the GIL. So every use of the SSL object
// needs a Turn. No task waits for the network in its turn, which is why one can write while another waits to read.
#pragma once

#include <optional>

#include "eval/object/classes/weak_reference.hpp"
#include "eval/vm/tasks/blocking.hpp"
#include "modules/ssl/errors.hpp"
#include "modules/ssl/tls_context.hpp"
#include "modules/ssl/transport.hpp"

namespace skerry::py::tls {

class NativeCall;

// Reading or writing, which one task does at a time.
struct Direction {
    TaskLock lock;
    Context* holder = nullptr;
};

struct Connection : Object {
    // The collector breaks a cycle through the context at its callbacks or its attributes, so `context` is never null.
    void visit(Visitor& visit) {
        visit.trace(context);
        visit.trace(socket);
        visit.trace(owner);
    }

    // Both are weak, since they hold the connection. `socket` is empty for a connection in memory.
    Ref<WeakReference> socket;
    Ref<WeakReference> owner;  // the SSLSocket or SSLObject, which callbacks are given
    Ref<MemoryBio> incoming;
    Ref<MemoryBio> outgoing;
    Ref<Str> server_hostname;
    bool is_server = false;
    bool is_receiving_much = false;  // the last read was long, so the next is likely to be
    interp::Charge charge;

    // Each is held for a whole read or write, waits included. OpenSSL must be given the same data until a write is
    // done, and a second reader would not learn that the first had left part of a record.
    Direction reading;
    Direction writing;

    TaskLock turn;
    Context* turn_holder = nullptr;
    // Only the holder of the turn may change these, and it may use them without the GIL.
    Ref<TlsContext> context;
    NativeCall* call = nullptr;  // the one that is under way
    Transport transport;
    Owned<SSL> native;
};

// A task's sole use of a connection's SSL object. A callback runs within its task's turn, and may take it again.
class Turn {
public:
    explicit Turn(Connection& connection) : connection_(connection) {}
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn();

    Result<SSL*> take(Context& cx);

private:
    Connection& connection_;
    bool is_outermost_ = false;
};

// Goes round a call of OpenSSL that may move records, and so may call back. It needs the turn.
class NativeCall {
public:
    // What a callback raises goes to `raised`, which outlives this since it may be released only with the GIL.
    NativeCall(Context& cx, Connection& connection, bool frees_gil, Ref<>& raised);
    NativeCall(const NativeCall&) = delete;
    NativeCall& operator=(const NativeCall&) = delete;
    ~NativeCall();

    // For OpenSSL's callbacks: runs `action` with the GIL, and keeps what it raises for the end of the call. False if
    // it raised, or was not run because an earlier one had.
    template <class Action>
    bool call_back(Action action) {
        const ErrorCode queued = pause();
        if (raised_.empty() && action(cx_).failed()) raised_ = take_error(cx_);
        const bool succeeded = raised_.empty();
        resume(queued);
        return succeeded;
    }

private:
    void enter();
    void leave();
    ErrorCode pause();
    void resume(ErrorCode queued);

    Context& cx_;
    Connection& connection_;
    bool frees_gil_;
    Ref<>& raised_;
    std::optional<WithoutGil> released_;
};

// Borrowed; empty if there is no reference, or its object has died.
inline Value referent_of(const Ref<WeakReference>& reference) { return reference.empty() ? Value() : reference->get(); }

// Makes the connection report its messages if its context has a callback for them. Needs the turn.
void follow_message_callback(Connection& connection);

// The `session` property.
New<> get_session(Context& cx, Connection& self);
Status set_session(Context& cx, Connection& self, Value value);

}  // namespace skerry::py::tls
