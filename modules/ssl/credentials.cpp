// The methods of a context that load keys and certificates, and that list the trusted ones.
#include <openssl/pem.h>

#include <cerrno>
#include <climits>
#include <optional>
#include <string>

#include "eval/object/bytes/byte_array.hpp"
#include "eval/vm/tasks/blocking.hpp"
#include "modules/ssl/certificates.hpp"
#include "modules/ssl/errors.hpp"
#include "modules/ssl/tls_context.hpp"
#include "modules/support/paths.hpp"

namespace skerry::py::tls {
namespace {

struct Loaded {
    bool succeeded = false;
    int system_error = 0;
    ErrorCode code = 0;
};

// Runs `bool load(SSL_CTX*)` without the GIL, while the thread's other tasks go on: the system's certificates take tens
// of milliseconds to parse. That may be on another thread, so the errors are collected there.
template <class Load>
Result<Loaded> load_aside(Context& cx, TlsContext& self, Load load) {
    TRY(require_stack(cx));
    Loaded outcome;
    run_aside(cx, [&] {
        const std::unique_lock changing(self.lock);
        LIBSSL(ERR_clear_error)();
        errno = 0;
        outcome.succeeded = load(self.native.get());
        outcome.system_error = errno;
        outcome.code = take_openssl_error();
    });
    return outcome;
}

Status check_loaded(Context& cx, const Loaded& outcome, Value filename = {}) {
    if (outcome.succeeded) return ok;
    if (outcome.system_error != 0) return raise_os_error(cx, outcome.system_error, filename);
    return raise_ssl_error(cx, outcome.code);
}

// Empty for None.
New<Bytes> optional_path(Context& cx, Value given, std::string_view parameter) {
    if (given.is_none()) return Ref<Bytes>();
    New<Bytes> path = path_as_bytes(cx, given);
    if (path.failed() && catch_error<TypeError>(cx)) {
        return raise<TypeError>(cx, "{} should be a valid filesystem path", parameter);
    }
    return path;
}

struct Password {
    std::optional<std::string> text;
    bool was_wanted = false;
    int room = 0;  // the most bytes that OpenSSL would take
};

int supply_password(char* target, int room, int /*is_for_writing*/, void* argument) {
    auto& password = *static_cast<Password*>(argument);
    password.was_wanted = true;
    password.room = room;
    if (!password.text || std::ssize(*password.text) > room) return -1;
    return static_cast<int>(password.text->copy(target, room));
}

Result<std::string> password_text(Context& cx, Value given, std::string_view complaint) {
    if (is<Str>(given)) {
        const Utf8 text = TRY(Utf8::of(cx, given.as<Str>()));
        return std::string(text.view());
    }
    if (!is<Bytes>(given) && !is<ByteArray>(given)) return raise<TypeError>(cx, "{}", complaint);
    const Buffer bytes = TRY(Buffer::of(cx, given));
    return std::string(bytes.view());
}

// With a null password, OpenSSL asks for one on the terminal.
Result<Loaded> try_chain_and_key(Context& cx, TlsContext& self, const Bytes& chain, const Bytes& key,
                                 Password* password) {
    return load_aside(cx, self, [&](SSL_CTX* native) {
        if (password != nullptr) LIBSSL(SSL_CTX_set_default_passwd_cb)(native, supply_password);
        LIBSSL(SSL_CTX_set_default_passwd_cb_userdata)(native, password);
        const bool is_loaded = LIBSSL(SSL_CTX_use_certificate_chain_file)(native, chain.data) == 1 &&
                               LIBSSL(SSL_CTX_use_PrivateKey_file)(native, key.data, SSL_FILETYPE_PEM) == 1 &&
                               LIBSSL(SSL_CTX_check_private_key)(native) == 1;
        LIBSSL(SSL_CTX_set_default_passwd_cb)(native, nullptr);
        LIBSSL(SSL_CTX_set_default_passwd_cb_userdata)(native, nullptr);
        return is_loaded;
    });
}

Status load_chain(Context& cx, TlsContext& self, Value chain_file, Value key_file, Value given_password) {
    const Ref<Bytes> chain = TRY(optional_path(cx, chain_file, "certfile"));
    if (chain.empty()) return raise<TypeError>(cx, "certfile should be a valid filesystem path");
    Ref<Bytes> key = TRY(optional_path(cx, key_file, "keyfile"));
    if (key.empty()) key = chain;
    if (given_password.is_none()) {
        const Loaded outcome = TRY(try_chain_and_key(cx, self, *chain, *key, nullptr));
        return check_loaded(cx, outcome);
    }

    Password password;
    if (!is_callable(given_password)) {
        password.text = TRY(password_text(cx, given_password, "password should be a string or callable"));
    }
    Loaded outcome = TRY(try_chain_and_key(cx, self, *chain, *key, &password));
    // No Python code may run under the context's lock. So the first try only learns that the function must be called.
    if (password.was_wanted && !password.text) {
        const Ref<> answer = TRY(call(cx, given_password));
        password.text = TRY(password_text(cx, answer, "password callback must return a string"));
        outcome = TRY(try_chain_and_key(cx, self, *chain, *key, &password));
    }
    if (password.was_wanted && std::ssize(*password.text) > password.room) {
        return raise<ValueError>(cx, "password cannot be longer than {} bytes", password.room);
    }
    return check_loaded(cx, outcome);
}

Status load_dh_parameters(Context& cx, TlsContext& self, const Path& path) {
    const auto load = [&](SSL_CTX* native) {
        const Owned<BIO> file(LIBSSL(BIO_new_file)(path.c_str(), "rb"));
        if (file == nullptr) return false;
        // Read in two steps, so that a file with no parameters is reported as that, and not by a decoder.
        unsigned char* bytes = nullptr;
        long size = 0;
        const int found =
            LIBSSL(PEM_bytes_read_bio)(&bytes, &size, nullptr, PEM_STRING_DHPARAMS, file.get(), nullptr, nullptr);
        if (found != 1) return false;
        const Owned<unsigned char> owner(bytes);
        const unsigned char* cursor = bytes;
        EVP_PKEY* const parameters = LIBSSL(d2i_KeyParams)(EVP_PKEY_DH, nullptr, &cursor, size);
        if (parameters == nullptr) return false;
        const bool is_adopted = LIBSSL(SSL_CTX_set0_tmp_dh_pkey)(native, parameters) == 1;
        if (!is_adopted) LIBSSL(EVP_PKEY_free)(parameters);
        return is_adopted;
    };
    const Loaded outcome = TRY(load_aside(cx, self, load));
    return check_loaded(cx, outcome, path.given);
}

struct StoreContents {
    std::vector<Owned<X509>> authorities;
    Size certificates = 0;
    Size revocation_lists = 0;
};

// A handshake adds to the store what it finds in a folder of certificates, so even reading needs the lock alone.
StoreContents list_store(TlsContext& self) {
    const std::unique_lock reading(self.lock);
    X509_STORE* const store = LIBSSL(SSL_CTX_get_cert_store)(self.native.get());
    StoreContents contents;
    for (const X509_OBJECT* object : items_of<X509_OBJECT>(LIBSSL(X509_STORE_get0_objects)(store))) {
        const X509_LOOKUP_TYPE type = LIBSSL(X509_OBJECT_get_type)(object);
        if (type == X509_LU_CRL) ++contents.revocation_lists;
        if (type != X509_LU_X509) continue;
        ++contents.certificates;
        X509* const certificate = LIBSSL(X509_OBJECT_get0_X509)(object);
        if (LIBSSL(X509_check_ca)(certificate) != 0) contents.authorities.push_back(share_certificate(certificate));
    }
    LIBSSL(ERR_clear_error)();
    return contents;
}

Status charge_for_store(Context& cx, TlsContext& self) {
    std::unique_lock reading(self.lock);
    X509_STORE* const store = LIBSSL(SSL_CTX_get_cert_store)(self.native.get());
    const std::size_t count = items_of<X509_OBJECT>(LIBSSL(X509_STORE_get0_objects)(store)).size();
    reading.unlock();
    const std::size_t size = count * certificate_footprint;
    self.store_charge.clear();
    if (self.store_charge.add(cx.heap, size)) return ok;
    self.store_charge.overdraw_to(cx.heap, size);
    return raise_no_memory(cx);
}

// Counts those that it adds. True if it stopped at the end of the data.
bool add_certificates(SSL_CTX* native, std::string_view data, bool is_text, Size& count) {
    const Owned<BIO> source(LIBSSL(BIO_new_mem_buf)(data.data(), static_cast<int>(data.size())));
    if (source == nullptr) return false;
    Password no_password;
    while (is_text || LIBSSL(BIO_ctrl)(source.get(), BIO_CTRL_EOF, 0, nullptr) == 0) {
        const Owned<X509> certificate(
            is_text ? LIBSSL(PEM_read_bio_X509)(source.get(), nullptr, supply_password, &no_password)
                    : LIBSSL(d2i_X509_bio)(source.get(), nullptr));
        if (certificate == nullptr) return is_error(LIBSSL(ERR_peek_last_error)(), ERR_LIB_PEM, PEM_R_NO_START_LINE);
        if (LIBSSL(X509_STORE_add_cert)(LIBSSL(SSL_CTX_get_cert_store)(native), certificate.get()) != 1) return false;
        ++count;
    }
    return true;
}

// A str holds PEM, and bytes hold DER.
Status trust_data(Context& cx, TlsContext& self, Value given) {
    const bool is_text = is<Str>(given);
    const bool is_acceptable = is_text ? given.as<Str>().ascii : has_buffer(given);
    if (!is_acceptable) return raise<TypeError>(cx, "cadata should be an ASCII string or a bytes-like object");
    Buffer bytes;
    if (!is_text) bytes = TRY(Buffer::of(cx, given));
    const std::string_view data = is_text ? given.as<Str>().latin1() : bytes.view();
    if (data.empty()) return raise<ValueError>(cx, "Empty certificate data");
    if (data.size() > INT_MAX) return raise<OverflowError>(cx, "Certificate data is too long.");

    Size count = 0;
    const auto load = [&](SSL_CTX* native) { return add_certificates(native, data, is_text, count); };
    const Loaded outcome = TRY(load_aside(cx, self, load));
    if (count == 0 && is_text) return raise_plain_ssl_error(cx, "no start line: cadata does not contain a certificate");
    if (count == 0) return raise_plain_ssl_error(cx, "not enough data: cadata does not contain a certificate");
    if (!outcome.succeeded) return raise_ssl_error(cx, outcome.code);
    return ok;
}

Status trust_locations(Context& cx, TlsContext& self, Value given_file, Value given_folder, Value data) {
    const Ref<Bytes> file = TRY(optional_path(cx, given_file, "cafile"));
    const Ref<Bytes> folder = TRY(optional_path(cx, given_folder, "capath"));
    const bool has_location = !file.empty() || !folder.empty();
    if (!has_location && data.is_none()) return raise<TypeError>(cx, "cafile, capath and cadata cannot be all omitted");
    if (!data.is_none()) TRY(trust_data(cx, self, data));
    if (has_location) {
        const char* const file_name = file.empty() ? nullptr : file->data;
        const char* const folder_name = folder.empty() ? nullptr : folder->data;
        const auto load = [&](SSL_CTX* native) {
            return LIBSSL(SSL_CTX_load_verify_locations)(native, file_name, folder_name) == 1;
        };
        const Loaded outcome = TRY(load_aside(cx, self, load));
        TRY(check_loaded(cx, outcome));
    }
    return charge_for_store(cx, self);
}

Status trust_default_locations(Context& cx, TlsContext& self) {
    const auto load = [](SSL_CTX* native) { return LIBSSL(SSL_CTX_set_default_verify_paths)(native) == 1; };
    const Loaded outcome = TRY(load_aside(cx, self, load));
    TRY(check_loaded(cx, outcome));
    return charge_for_store(cx, self);
}

New<> get_store_statistics(Context& cx, TlsContext& self) {
    const StoreContents contents = list_store(self);
    Ref<Dict> statistics = TRY(make<Dict>(cx));
    TRY(set_entry(cx, *statistics, "x509"_name, contents.certificates));
    TRY(set_entry(cx, *statistics, "crl"_name, contents.revocation_lists));
    TRY(set_entry(cx, *statistics, "x509_ca"_name, contents.authorities.size()));
    return statistics;
}

New<> get_authorities(Context& cx, TlsContext& self, bool is_binary) {
    const StoreContents contents = list_store(self);
    Ref<List> authorities = TRY(make<List>(cx));
    for (const Owned<X509>& certificate : contents.authorities) {
        const Ref<> exported = TRY(export_certificate(cx, *certificate, is_binary));
        TRY(authorities->append(cx, exported));
    }
    return authorities;
}

void define_credentials(TypeBuilder& type) {
    type.method("load_cert_chain(certfile, keyfile=None, password=None)", load_chain);
    type.method("load_dh_params(path, /)", load_dh_parameters);
    type.method("load_verify_locations(cafile=None, capath=None, cadata=None)", trust_locations);
    type.method("set_default_verify_paths()", trust_default_locations);
    type.method("cert_store_stats()", get_store_statistics);
    type.method("get_ca_certs(binary_form=False)", get_authorities);
}

const BuiltinMethods<TlsContext> credentials{define_credentials};

}  // namespace
}  // namespace skerry::py::tls
