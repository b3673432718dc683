// X.509 certificates as Python sees them: as dicts, as bytes, and as `_ssl.Certificate`.
#pragma once

#include "modules/ssl/openssl.hpp"

namespace skerry::py::tls {

// About what OpenSSL holds for one, to charge to the memory limit.
inline constexpr std::size_t certificate_footprint = 4096;

// A further owner of the same certificate.
Owned<X509> share_certificate(X509* certificate);

// The dict of `getpeercert`, or with `is_binary` the DER form.
New<> export_certificate(Context& cx, X509& certificate, bool is_binary);
New<> wrap_certificate(Context& cx, X509& certificate);

// An object identifier's long name, or its numbers if it has none or `wants_numbers`.
New<Str> identifier_to_str(Context& cx, const ASN1_OBJECT* identifier, bool wants_numbers);

}  // namespace skerry::py::tls
