// ssl.SSLError and its subclasses.
//
// OpenSSL queues errors for each thread, and a thread's tasks share that queue. So whoever makes a call that fails
// takes the error out before anything can switch tasks, and carries it on as a number.
#pragma once

#include "modules/ssl/openssl.hpp"

namespace skerry::py::tls {

// All are laid out as an OSError.
struct SslError;
struct VerificationError;
struct ZeroReturnError;
struct WantReadError;
struct WantWriteError;
struct SyscallError;
struct EofError;

// Values of `errno` that Python adds to OpenSSL's SSL_ERROR_ codes.
inline constexpr int error_eof = 8;
inline constexpr int error_no_socket = 9;
inline constexpr int error_invalid_code = 10;

// A library and a reason, packed as OpenSSL does. Zero for none.
using ErrorCode = unsigned long;

// The last error of the thread's queue, which it empties.
ErrorCode take_openssl_error();
inline bool is_error(ErrorCode code, int library, int reason) {
    return ERR_GET_LIB(code) == library && ERR_GET_REASON(code) == reason;
}

// `number` becomes `errno`. With no `text`, the message is OpenSSL's for the code.
Raised raise_ssl_error(Context& cx, Type& type, int number, ErrorCode code, std::string_view text = {});
// An SSLError for a call that was not on a connection.
Raised raise_ssl_error(Context& cx, ErrorCode code);
// The same, for the error that is in the queue.
Raised raise_queued_error(Context& cx);
// An SSLError with only a message, for what OpenSSL has no code for.
Raised raise_plain_ssl_error(Context& cx, std::string_view text);
// `verdict` is an X509_V_ERR_ code, and `host` the name that was expected, or empty.
Raised raise_verification_error(Context& cx, ErrorCode code, long verdict, Value host);

}  // namespace skerry::py::tls
