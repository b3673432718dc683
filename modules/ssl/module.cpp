// The functions and constants of `_ssl` that belong to none of its types.
#include <openssl/rand.h>

#include <optional>

#include "eval/object/binding/publication.hpp"
#include "eval/object/codecs/codecs.hpp"
#include "eval/vm/tasks/blocking.hpp"
#include "modules/ssl/certificates.hpp"
#include "modules/ssl/errors.hpp"

namespace skerry::py::tls {
namespace {

struct Constant {
    std::string_view name;
    std::uint64_t value;
};
constexpr Constant constants[] = {
    {"VERIFY_DEFAULT", 0},
    {"VERIFY_CRL_CHECK_LEAF", X509_V_FLAG_CRL_CHECK},
    {"VERIFY_CRL_CHECK_CHAIN", X509_V_FLAG_CRL_CHECK | X509_V_FLAG_CRL_CHECK_ALL},
    {"VERIFY_X509_STRICT", X509_V_FLAG_X509_STRICT},
    {"VERIFY_ALLOW_PROXY_CERTS", X509_V_FLAG_ALLOW_PROXY_CERTS},
    {"VERIFY_X509_TRUSTED_FIRST", X509_V_FLAG_TRUSTED_FIRST},
    {"VERIFY_X509_PARTIAL_CHAIN", X509_V_FLAG_PARTIAL_CHAIN},
    {"OP_NO_SSLv2", SSL_OP_NO_SSLv2},
    {"OP_NO_SSLv3", SSL_OP_NO_SSLv3},
    {"OP_NO_TLSv1", SSL_OP_NO_TLSv1},
    {"OP_NO_TLSv1_1", SSL_OP_NO_TLSv1_1},
    {"OP_NO_TLSv1_2", SSL_OP_NO_TLSv1_2},
    {"OP_NO_TLSv1_3", SSL_OP_NO_TLSv1_3},
    {"OP_CIPHER_SERVER_PREFERENCE", SSL_OP_CIPHER_SERVER_PREFERENCE},
    {"OP_SINGLE_DH_USE", SSL_OP_SINGLE_DH_USE},
    {"OP_SINGLE_ECDH_USE", SSL_OP_SINGLE_ECDH_USE},
    {"OP_NO_TICKET", SSL_OP_NO_TICKET},
    {"OP_NO_COMPRESSION", SSL_OP_NO_COMPRESSION},
    {"OP_ENABLE_MIDDLEBOX_COMPAT", SSL_OP_ENABLE_MIDDLEBOX_COMPAT},
    {"OP_NO_RENEGOTIATION", SSL_OP_NO_RENEGOTIATION},
    {"OP_IGNORE_UNEXPECTED_EOF", SSL_OP_IGNORE_UNEXPECTED_EOF},
    {"HOSTFLAG_ALWAYS_CHECK_SUBJECT", X509_CHECK_FLAG_ALWAYS_CHECK_SUBJECT},
    {"HOSTFLAG_NEVER_CHECK_SUBJECT", X509_CHECK_FLAG_NEVER_CHECK_SUBJECT},
    {"HOSTFLAG_NO_WILDCARDS", X509_CHECK_FLAG_NO_WILDCARDS},
    {"HOSTFLAG_NO_PARTIAL_WILDCARDS", X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS},
    {"HOSTFLAG_MULTI_LABEL_WILDCARDS", X509_CHECK_FLAG_MULTI_LABEL_WILDCARDS},
    {"HOSTFLAG_SINGLE_LABEL_SUBDOMAINS", X509_CHECK_FLAG_SINGLE_LABEL_SUBDOMAINS},
    {"ALERT_DESCRIPTION_CLOSE_NOTIFY", SSL_AD_CLOSE_NOTIFY},
    {"ALERT_DESCRIPTION_UNEXPECTED_MESSAGE", SSL_AD_UNEXPECTED_MESSAGE},
    {"ALERT_DESCRIPTION_BAD_RECORD_MAC", SSL_AD_BAD_RECORD_MAC},
    {"ALERT_DESCRIPTION_RECORD_OVERFLOW", SSL_AD_RECORD_OVERFLOW},
    {"ALERT_DESCRIPTION_DECOMPRESSION_FAILURE", SSL_AD_DECOMPRESSION_FAILURE},
    {"ALERT_DESCRIPTION_HANDSHAKE_FAILURE", SSL_AD_HANDSHAKE_FAILURE},
    {"ALERT_DESCRIPTION_BAD_CERTIFICATE", SSL_AD_BAD_CERTIFICATE},
    {"ALERT_DESCRIPTION_UNSUPPORTED_CERTIFICATE", SSL_AD_UNSUPPORTED_CERTIFICATE},
    {"ALERT_DESCRIPTION_CERTIFICATE_REVOKED", SSL_AD_CERTIFICATE_REVOKED},
    {"ALERT_DESCRIPTION_CERTIFICATE_EXPIRED", SSL_AD_CERTIFICATE_EXPIRED},
    {"ALERT_DESCRIPTION_CERTIFICATE_UNKNOWN", SSL_AD_CERTIFICATE_UNKNOWN},
    {"ALERT_DESCRIPTION_ILLEGAL_PARAMETER", SSL_AD_ILLEGAL_PARAMETER},
    {"ALERT_DESCRIPTION_UNKNOWN_CA", SSL_AD_UNKNOWN_CA},
    {"ALERT_DESCRIPTION_ACCESS_DENIED", SSL_AD_ACCESS_DENIED},
    {"ALERT_DESCRIPTION_DECODE_ERROR", SSL_AD_DECODE_ERROR},
    {"ALERT_DESCRIPTION_DECRYPT_ERROR", SSL_AD_DECRYPT_ERROR},
    {"ALERT_DESCRIPTION_PROTOCOL_VERSION", SSL_AD_PROTOCOL_VERSION},
    {"ALERT_DESCRIPTION_INSUFFICIENT_SECURITY", SSL_AD_INSUFFICIENT_SECURITY},
    {"ALERT_DESCRIPTION_INTERNAL_ERROR", SSL_AD_INTERNAL_ERROR},
    {"ALERT_DESCRIPTION_USER_CANCELLED", SSL_AD_USER_CANCELLED},
    {"ALERT_DESCRIPTION_NO_RENEGOTIATION", SSL_AD_NO_RENEGOTIATION},
    {"ALERT_DESCRIPTION_UNSUPPORTED_EXTENSION", SSL_AD_UNSUPPORTED_EXTENSION},
    {"ALERT_DESCRIPTION_CERTIFICATE_UNOBTAINABLE", SSL_AD_CERTIFICATE_UNOBTAINABLE},
    {"ALERT_DESCRIPTION_UNRECOGNIZED_NAME", SSL_AD_UNRECOGNIZED_NAME},
    {"ALERT_DESCRIPTION_BAD_CERTIFICATE_STATUS_RESPONSE", SSL_AD_BAD_CERTIFICATE_STATUS_RESPONSE},
    {"ALERT_DESCRIPTION_BAD_CERTIFICATE_HASH_VALUE", SSL_AD_BAD_CERTIFICATE_HASH_VALUE},
    {"ALERT_DESCRIPTION_UNKNOWN_PSK_IDENTITY", SSL_AD_UNKNOWN_PSK_IDENTITY},
};

// Random bytes are made and taken in pieces of this size, between which interrupts are answered.
constexpr Size random_piece = Size{1} << 20;

Status fill_randomly(Context& cx, char* target, Size size) {
    constexpr Size worth_freeing_gil = 8192;
    std::optional<WithoutGil> released;
    if (size >= worth_freeing_gil) released.emplace(cx);
    const bool is_filled = LIBSSL(RAND_bytes)(reinterpret_cast<unsigned char*>(target), static_cast<int>(size)) == 1;
    const ErrorCode code = take_openssl_error();
    released.reset();
    if (!is_filled) return raise_ssl_error(cx, code);
    return ok;
}

New<> random_bytes(Context& cx, int size) {
    if (size < 0) return raise<ValueError>(cx, "num must be positive");
    Ref<Bytes> bytes = TRY(allocate_bytes(cx, size));
    for (Size done = 0; done < size; done += random_piece) {
        if (done > 0) TRY(check_interrupts(cx));
        TRY(fill_randomly(cx, bytes->data + done, smaller(size - done, random_piece)));
    }
    return bytes;
}

New<> pseudo_random_bytes(Context& cx, int size) {
    TRY(warn<DeprecationWarning>(cx, "ssl.RAND_pseudo_bytes() is deprecated"));
    const Ref<> bytes = TRY(random_bytes(cx, size));
    return pack(cx, bytes, true);
}

Status add_entropy(Context& cx, Value given, double entropy) {
    Ref<> source = given;
    if (is<Str>(given)) source = TRY(encode_utf8(cx, given.as<Str>()));
    const Buffer bytes = TRY(Buffer::of(cx, source));
    for (Size done = 0; done < bytes.size(); done += random_piece) {
        if (done > 0) TRY(check_interrupts(cx));
        const auto size = static_cast<int>(smaller(bytes.size() - done, random_piece));
        LIBSSL(RAND_add)(bytes.data() + done, size, entropy);
        LIBSSL(ERR_clear_error)();
    }
    return ok;
}

// (number, short name, long name, dotted numbers)
New<> describe_identifier(Context& cx, const ASN1_OBJECT* identifier) {
    const int number = LIBSSL(OBJ_obj2nid)(identifier);
    if (number == NID_undef) return raise<ValueError>(cx, "Unknown object");
    const Ref<> short_name = TRY(text_or_none(cx, LIBSSL(OBJ_nid2sn)(number)));
    const Ref<> long_name = TRY(text_or_none(cx, LIBSSL(OBJ_nid2ln)(number)));
    const Ref<Str> dotted = TRY(identifier_to_str(cx, identifier, true));
    return pack(cx, number, short_name, long_name, dotted->length > 0 ? Value(dotted) : none);
}

New<> identifier_from_text(Context& cx, const char* text, bool allows_names) {
    const Owned<ASN1_OBJECT> identifier(LIBSSL(OBJ_txt2obj)(text, allows_names ? 0 : 1));
    LIBSSL(ERR_clear_error)();
    if (identifier == nullptr) return raise<ValueError>(cx, "unknown object '{}'", std::string_view(text));
    return describe_identifier(cx, identifier.get());
}

New<> identifier_from_number(Context& cx, int number) {
    if (number < 0) return raise<ValueError>(cx, "NID must be positive.");
    const ASN1_OBJECT* const identifier = LIBSSL(OBJ_nid2obj)(number);
    LIBSSL(ERR_clear_error)();
    if (identifier == nullptr) return raise<ValueError>(cx, "unknown NID {}", number);
    return describe_identifier(cx, identifier);
}

New<> get_default_verify_paths(Context& cx) {
    const Ref<Str> file = TRY(decode_file_name(cx, LIBSSL(X509_get_default_cert_file)()));
    const Ref<Str> folder = TRY(decode_file_name(cx, LIBSSL(X509_get_default_cert_dir)()));
    return pack(cx, LIBSSL(X509_get_default_cert_file_env)(), file, LIBSSL(X509_get_default_cert_dir_env)(), folder);
}

// The number's hexadecimal digits are MNNFFPPS: major, minor, fix, patch and status.
New<> split_version(Context& cx, unsigned long number) {
    constexpr int major_shift = 28;
    constexpr int minor_shift = 20;
    constexpr int fix_shift = 12;
    constexpr int patch_shift = 4;
    constexpr unsigned long status_mask = 0xF;
    const auto field = [&](int shift) { return static_cast<std::uint8_t>(number >> shift); };
    return pack(cx, field(major_shift), field(minor_shift), field(fix_shift), field(patch_shift), number & status_mask);
}

// What only the loaded library can tell.
Status add_library_facts(Context& cx, Module& module) {
    // Its type is defined on first use, and some of these functions ask for one.
    TRY(instantiate_builtin_module(cx, "_socket"_name));
    TRY(load_openssl(cx));
    Dict& names = module.dict();
    const unsigned long version = LIBSSL(OpenSSL_version_num)();
    TRY(set_entry(cx, names, "OPENSSL_VERSION_NUMBER"_name, version));
    TRY(set_entry(cx, names, "OPENSSL_VERSION_INFO"_name, split_version(cx, version)));
    TRY(set_entry(cx, names, "OPENSSL_VERSION"_name, LIBSSL(OpenSSL_version)(OPENSSL_VERSION)));
    TRY(set_entry(cx, names, "_OPENSSL_API_VERSION"_name, split_version(cx, OPENSSL_VERSION_NUMBER)));
    // Contexts keep the ciphers that the system's configuration gives them.
    return set_entry(cx, names, "_DEFAULT_CIPHERS"_name, LIBSSL(OSSL_default_cipher_list)());
}

void define_module(ModuleBuilder& module) {
    module.on_import(add_library_facts);
    for (const Constant& constant : constants) module.constant(constant.name, constant.value);
    for (const std::string_view feature : {"HAS_SNI", "HAS_TLS_UNIQUE", "HAS_ECDH", "HAS_ALPN", "HAS_TLSv1",
                                           "HAS_TLSv1_1", "HAS_TLSv1_2", "HAS_TLSv1_3"}) {
        module.constant(feature, true);
    }
    for (const std::string_view feature : {"HAS_NPN", "HAS_SSLv2", "HAS_SSLv3"}) module.constant(feature, false);
    module.function("RAND_bytes(n, /)", random_bytes);
    module.function("RAND_pseudo_bytes(n, /)", pseudo_random_bytes);
    module.function("RAND_add(string, entropy, /)", add_entropy);
    module.function("RAND_status()", [](Context&) { return LIBSSL(RAND_status)() == 1; });
    module.function("txt2obj(txt, name=False)", identifier_from_text);
    module.function("nid2obj(nid, /)", identifier_from_number);
    module.function("get_default_verify_paths()", get_default_verify_paths);
}

const BuiltinModule ssl_module{"_ssl", define_module};

}  // namespace
}  // namespace skerry::py::tls
