// OpenSSL, as `_ssl` reaches it. Every function is looked up at run time, so OpenSSL's macros that stand for a call
// cannot be used: the code calls what they expand to, such as SSL_CTX_ctrl.
#pragma once

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <memory>
#include <vector>

#include "modules/support/shared_library.hpp"

namespace skerry::py::tls {

// The functions of libcrypto are found through it too.
extern SharedLibrary libssl;
#define LIBSSL(name) SKERRY_FUNCTION_OF(libssl, name)

// Must have succeeded before any LIBSSL.
Status load_openssl(Context& cx);

// Before a handshake or the parsing of keys, which may need more stack than is kept in reserve for a native function.
Status require_stack(Context& cx);

struct Release {
    void operator()(ASN1_OBJECT* object) const;
    void operator()(ASN1_OCTET_STRING* string) const;
    void operator()(AUTHORITY_INFO_ACCESS* descriptions) const;
    void operator()(BIO* stream) const;
    void operator()(CRL_DIST_POINTS* points) const;
    void operator()(GENERAL_NAMES* names) const;
    void operator()(SSL* connection) const;
    void operator()(SSL_CTX* context) const;
    void operator()(SSL_SESSION* session) const;
    void operator()(X509* certificate) const;
    void operator()(unsigned char* block) const;
};
template <class T>
using Owned = std::unique_ptr<T, Release>;

// The items of a STACK_OF(T), which may be null. They are borrowed.
template <class T>
std::vector<T*> items_of(const void* stack) {
    const auto* const untyped = static_cast<const OPENSSL_STACK*>(stack);
    const int count = LIBSSL(OPENSSL_sk_num)(untyped);
    std::vector<T*> items;
    for (int index = 0; index < count; ++index) {
        items.push_back(static_cast<T*>(LIBSSL(OPENSSL_sk_value)(untyped, index)));
    }
    return items;
}

inline std::string_view view_of(const void* bytes, std::size_t size) { return {static_cast<const char*>(bytes), size}; }

// None for null.
New<> text_or_none(Context& cx, const char* text);

// Sets an item to a C++ value, converted as a return value is.
template <class T>
Status set_entry(Context& cx, Dict& dict, Str& key, T&& value) {
    const Ref<> converted = TRY(to_python(cx, std::forward<T>(value)));
    return dict.set(cx, key, converted);
}

// For a property's setter: refuses to delete.
Status require_value(Context& cx, Value value);
// The same, for an int.
Result<int> required_int(Context& cx, Value value);

}  // namespace skerry::py::tls
