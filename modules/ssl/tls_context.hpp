// `_ssl._SSLContext`: the settings, keys and trusted certificates that connections share.
#pragma once

#include <unistd.h>

#include <mutex>
#include <shared_mutex>

#include "interp/memory/charge.hpp"
#include "modules/ssl/openssl.hpp"

namespace skerry::py::tls {

// The values of the PROTOCOL_ constants.
enum class Protocol : int { any = 2, tls_1_0 = 3, tls_1_1 = 4, tls_1_2 = 5, client = 16, server = 17 };

struct TlsContext : Object {
    ~TlsContext() {
        if (keylog_descriptor >= 0) close(keylog_descriptor);
    }
    void visit(Visitor& visit) {
        visit(sni_callback);
        visit(message_callback);
        visit(keylog_filename);
    }

    // For the settings that OpenSSL's headers reach through macros.
    long control(int command, long argument = 0, void* pointer = nullptr) const {
        return LIBSSL(SSL_CTX_ctrl)(native.get(), command, argument, pointer);
    }

    // Handshakes and the loading of files run without the GIL, and OpenSSL lets nobody change a context that is in use.
    // So a connection shares this lock for each call of OpenSSL, and whatever changes what such a call reads holds it
    // alone. Its holder never takes the GIL, parks or runs Python code, so it may be waited for with the GIL held.
    std::shared_mutex lock;
    Owned<SSL_CTX> native;
    Vector<unsigned char> alpn_protocols;  // each follows its length
    int keylog_descriptor = -1;

    // The GIL guards the rest.
    Protocol protocol = Protocol::any;
    bool checks_hostname = false;
    bool post_handshake_auth = false;
    Ref<> sni_callback;
    Ref<> message_callback;
    Ref<> keylog_filename;
    interp::Charge charge;
    interp::Charge store_charge;  // for the trusted certificates
};

}  // namespace skerry::py::tls
