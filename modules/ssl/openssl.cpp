#include "modules/ssl/openssl.hpp"

namespace skerry::py::tls {

constinit SharedLibrary libssl{SKERRY_SONAME, "libssl3"};

Status require_stack(Context& cx) {
    constexpr std::ptrdiff_t needed = 64 * std::ptrdiff_t{1024};
    const char* const deepest = static_cast<const char*>(__builtin_frame_address(0)) - needed;
    if (deepest < cx.stack_limit) return RecursionGuard::raise_too_deep(cx, " in a call of OpenSSL");
    return ok;
}

Status load_openssl(Context& cx) {
    TRY(require_stack(cx));
    TRY(libssl.open<ImportError>(cx));
    // A host may end its Runtime from a static destructor, when OpenSSL's own clean-up at exit would have run.
    constexpr auto options = OPENSSL_INIT_LOAD_SSL_STRINGS | OPENSSL_INIT_LOAD_CRYPTO_STRINGS | OPENSSL_INIT_NO_ATEXIT;
    if (LIBSSL(OPENSSL_init_ssl)(options, nullptr) == 1) return ok;
    LIBSSL(ERR_clear_error)();
    return raise<ImportError>(cx, "OpenSSL could not be initialized");
}

void Release::operator()(ASN1_OBJECT* object) const { LIBSSL(ASN1_OBJECT_free)(object); }
void Release::operator()(ASN1_OCTET_STRING* string) const { LIBSSL(ASN1_OCTET_STRING_free)(string); }
void Release::operator()(AUTHORITY_INFO_ACCESS* descriptions) const {
    LIBSSL(AUTHORITY_INFO_ACCESS_free)(descriptions);
}
void Release::operator()(BIO* stream) const { LIBSSL(BIO_free)(stream); }
void Release::operator()(CRL_DIST_POINTS* points) const { LIBSSL(CRL_DIST_POINTS_free)(points); }
void Release::operator()(GENERAL_NAMES* names) const { LIBSSL(GENERAL_NAMES_free)(names); }
void Release::operator()(SSL* connection) const { LIBSSL(SSL_free)(connection); }
void Release::operator()(SSL_CTX* context) const { LIBSSL(SSL_CTX_free)(context); }
void Release::operator()(SSL_SESSION* session) const { LIBSSL(SSL_SESSION_free)(session); }
void Release::operator()(X509* certificate) const { LIBSSL(X509_free)(certificate); }
void Release::operator()(unsigned char* block) const { LIBSSL(CRYPTO_free)(block, "", 0); }

New<> text_or_none(Context& cx, const char* text) {
    if (text == nullptr) return none;
    return make_str(cx, text);
}

Status require_value(Context& cx, Value value) {
    if (value.empty()) return raise<AttributeError>(cx, "cannot delete attribute");
    return ok;
}

Result<int> required_int(Context& cx, Value value) {
    TRY(require_value(cx, value));
    const std::int64_t number = TRY(to_int64(cx, value));
    if (!std::in_range<int>(number)) return raise_integer_out_of_range(cx, number, true);
    return static_cast<int>(number);
}

}  // namespace skerry::py::tls
