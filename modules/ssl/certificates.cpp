#include "modules/ssl/certificates.hpp"

#include <netinet/in.h>
#include <openssl/pem.h>

#include <string>

#include "eval/object/codecs/codecs.hpp"
#include "interp/memory/charge.hpp"
#include "modules/ssl/errors.hpp"
#include "modules/support/paths.hpp"

namespace skerry::py::tls {
namespace {

struct Certificate : Object {
    Owned<X509> native;
    interp::Charge charge;
};

// What `bool write(BIO*)` puts out.
template <class Write>
New<Bytes> capture(Context& cx, Write write) {
    const Owned<BIO> stream(LIBSSL(BIO_new)(LIBSSL(BIO_s_mem)()));
    if (stream == nullptr || !write(stream.get())) return raise_queued_error(cx);
    char* start = nullptr;
    const long size = LIBSSL(BIO_ctrl)(stream.get(), BIO_CTRL_INFO, 0, &start);
    return make_bytes(cx, size > 0 ? view_of(start, size) : "");
}

template <class Write>
New<Str> capture_text(Context& cx, Write write) {
    const Ref<Bytes> bytes = TRY(capture(cx, write));
    return decode_utf8(cx, bytes->view());
}

// With its length, so that a zero inside a name cannot pass for the name's end.
std::string_view contents_of(const ASN1_STRING* string) {
    return view_of(LIBSSL(ASN1_STRING_get0_data)(string), LIBSSL(ASN1_STRING_length)(string));
}

New<Str> time_to_str(Context& cx, const ASN1_TIME* time) {
    return capture_text(cx, [&](BIO* stream) { return LIBSSL(ASN1_TIME_print)(stream, time) == 1; });
}

New<Str> serial_number_of(Context& cx, const X509& certificate) {
    const ASN1_INTEGER* const number = LIBSSL(X509_get0_serialNumber)(&certificate);
    return capture_text(cx, [&](BIO* stream) { return LIBSSL(i2a_ASN1_INTEGER)(stream, number) >= 0; });
}

New<Tuple> decode_name_entry(Context& cx, const X509_NAME_ENTRY* entry) {
    unsigned char* text = nullptr;
    const int size = LIBSSL(ASN1_STRING_to_UTF8)(&text, LIBSSL(X509_NAME_ENTRY_get_data)(entry));
    if (size < 0) return raise_queued_error(cx);
    const Owned<unsigned char> owner(text);
    const Ref<Str> value = TRY(decode_utf8(cx, view_of(text, size)));
    const Ref<Str> key = TRY(identifier_to_str(cx, LIBSSL(X509_NAME_ENTRY_get_object)(entry), false));
    return tuple_of(cx, key, value);
}

// A tuple of relative names, each of which is a tuple of (key, value) pairs, and nearly always of one.
New<Tuple> decode_name(Context& cx, const X509_NAME* name) {
    const auto entry_at = [&](int index) { return LIBSSL(X509_NAME_get_entry)(name, index); };
    const auto set_at = [&](int index) { return LIBSSL(X509_NAME_ENTRY_set)(entry_at(index)); };
    const int count = LIBSSL(X509_NAME_entry_count)(name);
    Vector<Ref<>> relative_names;
    Vector<Ref<>> pairs;
    for (int index = 0; index < count; ++index) {
        const Ref<Tuple> pair = TRY(decode_name_entry(cx, entry_at(index)));
        TRY(pairs.push(cx, pair));
        const bool set_goes_on = index + 1 < count && set_at(index + 1) == set_at(index);
        if (set_goes_on) continue;
        const Ref<Tuple> relative_name = TRY(tuple_from(cx, pairs.values()));
        TRY(relative_names.push(cx, relative_name));
        pairs.clear();
    }
    return tuple_from(cx, relative_names.values());
}

// An IPv6 address has all eight groups, in upper case.
std::string address_to_text(std::string_view address) {
    const auto byte = [&](std::size_t index) { return static_cast<unsigned char>(address[index]); };
    std::string text;
    if (address.size() == sizeof(in_addr)) {
        for (std::size_t index = 0; index < address.size(); ++index) text += std::to_string(byte(index)) + '.';
    } else if (address.size() == sizeof(in6_addr)) {
        for (std::size_t index = 0; index < address.size(); index += 2) {
            char group[sizeof "FFFF:"];
            std::snprintf(group, sizeof group, "%X:", static_cast<std::uint16_t>(byte(index) << 8 | byte(index + 1)));
            text += group;
        }
    } else {
        return "<invalid>";
    }
    text.pop_back();
    return text;
}

// OpenSSL prints these as "kind:value".
New<Tuple> decode_rare_name(Context& cx, GENERAL_NAME& name) {
    const auto print = [&](BIO* stream) { return LIBSSL(GENERAL_NAME_print)(stream, &name) == 1; };
    const Ref<Bytes> printed = TRY(capture(cx, print));
    const std::string_view text = printed->view();
    const std::size_t colon = text.find(':');
    if (colon == std::string_view::npos) return raise<ValueError>(cx, "Invalid value {}", Repr{printed});
    const Ref<Str> kind = TRY(decode_utf8(cx, text.substr(0, colon)));
    return pack(cx, kind, decode_utf8(cx, text.substr(colon + 1)));
}

New<Tuple> decode_general_name(Context& cx, GENERAL_NAME& name) {
    switch (name.type) {
        case GEN_DNS: return pack(cx, "DNS", decode_utf8(cx, contents_of(name.d.dNSName)));
        case GEN_EMAIL: return pack(cx, "email", decode_utf8(cx, contents_of(name.d.rfc822Name)));
        case GEN_URI: return pack(cx, "URI", decode_utf8(cx, contents_of(name.d.uniformResourceIdentifier)));
        case GEN_IPADD: return pack(cx, "IP Address", address_to_text(contents_of(name.d.iPAddress)));
        case GEN_DIRNAME: return pack(cx, "DirName", decode_name(cx, name.d.directoryName));
        case GEN_RID: return pack(cx, "Registered ID", identifier_to_str(cx, name.d.registeredID, false));
        default: return decode_rare_name(cx, name);
    }
}

// Null if it is absent, repeated or malformed.
template <class Extension>
Owned<Extension> find_extension(const X509& certificate, int identifier) {
    void* const found = LIBSSL(X509_get_ext_d2i)(&certificate, identifier, nullptr, nullptr);
    LIBSSL(ERR_clear_error)();
    return Owned<Extension>(static_cast<Extension*>(found));
}

Status add_alternative_names(Context& cx, Dict& fields, const X509& certificate) {
    const auto names = find_extension<GENERAL_NAMES>(certificate, NID_subject_alt_name);
    if (names == nullptr) return ok;
    Vector<Ref<>> decoded;
    for (GENERAL_NAME* name : items_of<GENERAL_NAME>(names.get())) {
        const Ref<Tuple> pair = TRY(decode_general_name(cx, *name));
        TRY(decoded.push(cx, pair));
    }
    return set_entry(cx, fields, "subjectAltName"_name, tuple_from(cx, decoded.values()));
}

// Adds those of the names that are URIs, if any is.
Status add_uris(Context& cx, Dict& fields, Str& key, const std::vector<GENERAL_NAME*>& names) {
    Vector<Ref<>> uris;
    for (const GENERAL_NAME* name : names) {
        if (name->type != GEN_URI) continue;
        const Ref<Str> uri = TRY(decode_utf8(cx, contents_of(name->d.uniformResourceIdentifier)));
        TRY(uris.push(cx, uri));
    }
    if (uris.empty()) return ok;
    return set_entry(cx, fields, key, tuple_from(cx, uris.values()));
}

Status add_authority_uris(Context& cx, Dict& fields, Str& key, const X509& certificate, int method) {
    const auto descriptions = find_extension<AUTHORITY_INFO_ACCESS>(certificate, NID_info_access);
    std::vector<GENERAL_NAME*> locations;
    for (const ACCESS_DESCRIPTION* description : items_of<ACCESS_DESCRIPTION>(descriptions.get())) {
        if (LIBSSL(OBJ_obj2nid)(description->method) == method) locations.push_back(description->location);
    }
    return add_uris(cx, fields, key, locations);
}

Status add_distribution_points(Context& cx, Dict& fields, const X509& certificate) {
    constexpr int has_full_name = 0;  // the other type has a name that is relative to the issuer's
    const auto points = find_extension<CRL_DIST_POINTS>(certificate, NID_crl_distribution_points);
    std::vector<GENERAL_NAME*> locations;
    for (const DIST_POINT* point : items_of<DIST_POINT>(points.get())) {
        if (point->distpoint == nullptr || point->distpoint->type != has_full_name) continue;
        for (GENERAL_NAME* name : items_of<GENERAL_NAME>(point->distpoint->name.fullname)) locations.push_back(name);
    }
    return add_uris(cx, fields, "crlDistributionPoints"_name, locations);
}

New<> decode_certificate(Context& cx, const X509& certificate) {
    Ref<Dict> fields = TRY(make<Dict>(cx));
    TRY(set_entry(cx, *fields, "subject"_name, decode_name(cx, LIBSSL(X509_get_subject_name)(&certificate))));
    TRY(set_entry(cx, *fields, "issuer"_name, decode_name(cx, LIBSSL(X509_get_issuer_name)(&certificate))));
    // Version 1 is stored as zero. The sum is unsigned, since a certificate may hold any number.
    const auto version = static_cast<unsigned long>(LIBSSL(X509_get_version)(&certificate)) + 1;
    TRY(set_entry(cx, *fields, "version"_name, version));
    TRY(set_entry(cx, *fields, "serialNumber"_name, serial_number_of(cx, certificate)));
    TRY(set_entry(cx, *fields, "notBefore"_name, time_to_str(cx, LIBSSL(X509_get0_notBefore)(&certificate))));
    TRY(set_entry(cx, *fields, "notAfter"_name, time_to_str(cx, LIBSSL(X509_get0_notAfter)(&certificate))));
    TRY(add_alternative_names(cx, *fields, certificate));
    TRY(add_authority_uris(cx, *fields, "OCSP"_name, certificate, NID_ad_OCSP));
    TRY(add_authority_uris(cx, *fields, "caIssuers"_name, certificate, NID_ad_ca_issuers));
    TRY(add_distribution_points(cx, *fields, certificate));
    return fields;
}

New<> decode_file(Context& cx, const Path& path) {
    const Owned<BIO> file(LIBSSL(BIO_new_file)(path.c_str(), "rb"));
    if (file == nullptr) {
        LIBSSL(ERR_clear_error)();
        return raise<SslError>(cx, "Can't open file");
    }
    const Owned<X509> certificate(LIBSSL(PEM_read_bio_X509)(file.get(), nullptr, nullptr, nullptr));
    LIBSSL(ERR_clear_error)();
    if (certificate == nullptr) return raise<SslError>(cx, "Error decoding PEM-encoded file");
    return decode_certificate(cx, *certificate);
}

New<> public_bytes(Context& cx, Certificate& self, int format) {
    if (format == X509_FILETYPE_ASN1) return export_certificate(cx, *self.native, true);
    if (format != X509_FILETYPE_PEM) return raise<ValueError>(cx, "Unsupported format");
    return capture_text(cx, [&](BIO* stream) { return LIBSSL(PEM_write_bio_X509)(stream, self.native.get()) == 1; });
}

New<Str> certificate_repr(Context& cx, Value self) {
    const X509_NAME* const name = LIBSSL(X509_get_subject_name)(self.as<Certificate>().native.get());
    const auto print = [&](BIO* stream) { return LIBSSL(X509_NAME_print_ex)(stream, name, 0, XN_FLAG_RFC2253) >= 0; };
    const Ref<Str> subject = TRY(capture_text(cx, print));
    return format_str(cx, "<{} {}>", type_name(self), Repr{subject});
}

Result<std::int64_t> hash_certificate(Context& cx, Value self) {
    const Ref<> bytes = TRY(export_certificate(cx, *self.as<Certificate>().native, true));
    return hash_of(cx, bytes);
}

New<> compare_certificates(Context&, Value self, Value other, CompareOp op) {
    if (!is_equality(op) || !is<Certificate>(other)) return not_implemented;
    const int order = LIBSSL(X509_cmp)(self.as<Certificate>().native.get(), other.as<Certificate>().native.get());
    return equality_answer(op, order == 0);
}

void define_certificate(TypeBuilder& type) {
    type.method("public_bytes(format=1)", public_bytes);
    type.method("get_info()", [](Context& cx, Certificate& self) { return decode_certificate(cx, *self.native); });
    type.slots.repr = certificate_repr;
    type.slots.hash = hash_certificate;
    type.slots.compare = compare_certificates;
}

void define_module(ModuleBuilder& module) {
    module.add_type<Certificate>();
    module.constant("ENCODING_PEM", X509_FILETYPE_PEM);
    module.constant("ENCODING_DER", X509_FILETYPE_ASN1);
    module.function("_test_decode_cert(path, /)", decode_file);
}

const BuiltinType<Certificate> certificate_type{"_ssl.Certificate", define_certificate};
const BuiltinModule ssl_module{"_ssl", define_module};

}  // namespace

Owned<X509> share_certificate(X509* certificate) {
    LIBSSL(X509_up_ref)(certificate);
    return Owned<X509>(certificate);
}

New<> export_certificate(Context& cx, X509& certificate, bool is_binary) {
    if (!is_binary) return decode_certificate(cx, certificate);
    return capture(cx, [&](BIO* stream) { return LIBSSL(i2d_X509_bio)(stream, &certificate) == 1; });
}

New<> wrap_certificate(Context& cx, X509& certificate) {
    Ref<Certificate> wrapped = TRY(make<Certificate>(cx));
    if (!wrapped->charge.add(cx.heap, certificate_footprint)) return raise_no_memory(cx);
    wrapped->native = share_certificate(&certificate);
    return wrapped;
}

New<Str> identifier_to_str(Context& cx, const ASN1_OBJECT* identifier, bool wants_numbers) {
    const int size = LIBSSL(OBJ_obj2txt)(nullptr, 0, identifier, wants_numbers);
    if (size < 0) return raise_queued_error(cx);
    std::string text(size, '\0');
    LIBSSL(OBJ_obj2txt)(text.data(), size + 1, identifier, wants_numbers);
    return make_str(cx, text);
}

}  // namespace skerry::py::tls
