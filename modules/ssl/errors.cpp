#include "modules/ssl/errors.hpp"

#include <string>

namespace skerry::py::tls {
namespace {

struct LibraryName {
    int library;
    const char* name;
};
constexpr LibraryName library_names[] = {{ERR_LIB_SYS, "SYS"},       {ERR_LIB_BN, "BN"},
                                         {ERR_LIB_RSA, "RSA"},       {ERR_LIB_DH, "DH"},
                                         {ERR_LIB_EVP, "EVP"},       {ERR_LIB_BUF, "BUF"},
                                         {ERR_LIB_OBJ, "OBJ"},       {ERR_LIB_PEM, "PEM"},
                                         {ERR_LIB_DSA, "DSA"},       {ERR_LIB_X509, "X509"},
                                         {ERR_LIB_ASN1, "ASN1"},     {ERR_LIB_CONF, "CONF"},
                                         {ERR_LIB_CRYPTO, "CRYPTO"}, {ERR_LIB_EC, "EC"},
                                         {ERR_LIB_SSL, "SSL"},       {ERR_LIB_BIO, "BIO"},
                                         {ERR_LIB_PKCS7, "PKCS7"},   {ERR_LIB_X509V3, "X509V3"},
                                         {ERR_LIB_PKCS12, "PKCS12"}, {ERR_LIB_RAND, "RAND"},
                                         {ERR_LIB_ENGINE, "ENGINE"}, {ERR_LIB_OCSP, "OCSP"},
                                         {ERR_LIB_UI, "UI"},         {ERR_LIB_OSSL_STORE, "OSSL_STORE"},
                                         {ERR_LIB_PROV, "PROV"},     {ERR_LIB_OSSL_DECODER, "OSSL_DECODER"}};

const char* name_of_library(ErrorCode code) {
    for (const LibraryName& entry : library_names) {
        if (entry.library == ERR_GET_LIB(code)) return entry.name;
    }
    return nullptr;
}

// Such as "WRONG_VERSION_NUMBER". OpenSSL keeps no names, but makes its messages from them, so this goes back from the
// message. Empty for the reasons that belong to no one library.
std::string name_of_reason(ErrorCode code) {
    const char* const message = LIBSSL(ERR_reason_error_string)(code);
    if (message == nullptr || ERR_COMMON_ERROR(code)) return {};
    std::string name = message;
    // OpenSSL 3.2 reworded these messages, and kept their names.
    constexpr std::string_view reworded = "ssl/tls alert";
    if (name.starts_with(reworded)) name.replace(0, reworded.size(), "sslv3 alert");
    for (char& letter : name) {
        if (letter == ' ') letter = '_';
        if (letter >= 'a' && letter <= 'z') letter = static_cast<char>(letter - 'a' + 'A');
    }
    return name;
}

std::string_view message_of(ErrorCode code) {
    const char* const message = LIBSSL(ERR_reason_error_string)(code);
    return message != nullptr ? message : "unknown error";
}

// "[LIBRARY: REASON] text", less what is not known.
New<Str> compose_message(Context& cx, const char* library, std::string_view reason, std::string_view text) {
    if (library == nullptr) return make_str(cx, text);
    if (reason.empty()) return format_str(cx, "[{}] {}", std::string_view(library), text);
    return format_str(cx, "[{}: {}] {}", std::string_view(library), reason, text);
}

New<> make_error(Context& cx, Type& type, int number, ErrorCode code, std::string_view text) {
    const char* const library = name_of_library(code);
    const std::string reason = name_of_reason(code);
    const Ref<Str> message = TRY(compose_message(cx, library, reason, text));
    const Ref<> error_number = TRY(make_int(cx, number));
    Ref<> error = TRY(call(cx, type, error_number, message));
    const Ref<> reason_name = TRY(text_or_none(cx, reason.empty() ? nullptr : reason.c_str()));
    TRY(set_attribute(cx, error, "reason"_name, reason_name));
    const Ref<> library_name = TRY(text_or_none(cx, library));
    TRY(set_attribute(cx, error, "library"_name, library_name));
    return error;
}

New<Str> explain_verdict(Context& cx, long verdict, Value host) {
    if (verdict == X509_V_ERR_HOSTNAME_MISMATCH && !host.empty()) {
        return format_str(cx, "Hostname mismatch, certificate is not valid for '{}'.", StrOf{host});
    }
    if (verdict == X509_V_ERR_IP_ADDRESS_MISMATCH && !host.empty()) {
        return format_str(cx, "IP address mismatch, certificate is not valid for '{}'.", StrOf{host});
    }
    return make_str(cx, LIBSSL(X509_verify_cert_error_string)(verdict));
}

// Unlike other OSErrors, it does not show its number.
New<Str> error_to_str(Context& cx, Value self) {
    const auto& error = self.as<OSError>();
    if (is<Str>(error.description)) return error.description.as<Str>();
    const Ref<> arguments = error.arguments;
    return to_str(cx, arguments.empty() ? Value(empty_tuple()) : Value(arguments));
}

void define_subclass(TypeBuilder& type) { type.flags(Type::subclassable); }

void define_base(TypeBuilder& type) {
    type.flags(Type::subclassable);
    type.slots.str = error_to_str;
}

void define_module(ModuleBuilder& module) {
    module.add_types<SslError, VerificationError, ZeroReturnError, WantReadError, WantWriteError, SyscallError,
                     EofError>();
    SKERRY_CONSTANTS(module, SSL_ERROR_SSL, SSL_ERROR_WANT_READ, SSL_ERROR_WANT_WRITE, SSL_ERROR_WANT_X509_LOOKUP,
                     SSL_ERROR_SYSCALL, SSL_ERROR_ZERO_RETURN, SSL_ERROR_WANT_CONNECT);
    module.constant("SSL_ERROR_EOF", error_eof);
    module.constant("SSL_ERROR_INVALID_ERROR_CODE", error_invalid_code);
}

template <class Tag>
using ErrorType = BuiltinType<Tag, OSError>;
const ErrorType<SslError> base_type{"ssl.SSLError", type_for<OSError>, define_base};
const ErrorType<VerificationError> verification_type{"ssl.SSLCertVerificationError", type_for<SslError>,
                                                     type_for<ValueError>, define_subclass};
const ErrorType<ZeroReturnError> zero_return_type{"ssl.SSLZeroReturnError", type_for<SslError>, define_subclass};
const ErrorType<WantReadError> want_read_type{"ssl.SSLWantReadError", type_for<SslError>, define_subclass};
const ErrorType<WantWriteError> want_write_type{"ssl.SSLWantWriteError", type_for<SslError>, define_subclass};
const ErrorType<SyscallError> syscall_type{"ssl.SSLSyscallError", type_for<SslError>, define_subclass};
const ErrorType<EofError> eof_type{"ssl.SSLEOFError", type_for<SslError>, define_subclass};
const BuiltinModule ssl_module{"_ssl", define_module};

}  // namespace

ErrorCode take_openssl_error() {
    const ErrorCode code = LIBSSL(ERR_peek_last_error)();
    if (code != 0) LIBSSL(ERR_clear_error)();
    return code;
}

Raised raise_ssl_error(Context& cx, Type& type, int number, ErrorCode code, std::string_view text) {
    if (text.empty()) text = message_of(code);
    const Ref<> error = TRY(make_error(cx, type, number, code, text));
    return raise_object(cx, error);
}

Raised raise_ssl_error(Context& cx, ErrorCode code) {
    return raise_ssl_error(cx, type_for<SslError>, ERR_GET_REASON(code), code);
}

Raised raise_queued_error(Context& cx) { return raise_ssl_error(cx, take_openssl_error()); }

Raised raise_plain_ssl_error(Context& cx, std::string_view text) {
    return raise_ssl_error(cx, type_for<SslError>, 0, 0, text);
}

Raised raise_verification_error(Context& cx, ErrorCode code, long verdict, Value host) {
    const Ref<Str> explanation = TRY(explain_verdict(cx, verdict, host));
    const Ref<Str> text = TRY(format_str(cx, "{}: {}", message_of(code), *explanation));
    const Utf8 utf8 = TRY(Utf8::of(cx, *text));
    const Ref<> error = TRY(make_error(cx, type_for<VerificationError>, SSL_ERROR_SSL, code, utf8.view()));
    const Ref<> verify_code = TRY(make_int(cx, verdict));
    TRY(set_attribute(cx, error, "verify_code"_name, verify_code));
    TRY(set_attribute(cx, error, "verify_message"_name, explanation));
    return raise_object(cx, error);
}

}  // namespace skerry::py::tls
