// `_hashlib`, over OpenSSL, and the modules that CPython has for single algorithms.
#include <openssl/core_names.h>
#include <openssl/crypto.h>
#include <openssl/err.h>
#include <openssl/evp.h>

#include <climits>
#include <string>

#include "eval/object/tables/set.hpp"
#include "modules/hashlib/digest.hpp"
#include "modules/hashlib/key_derivation.hpp"
#include "modules/support/shared_library.hpp"

namespace skerry::py {
namespace {

// Opened on first use, since loading it would add a fifth to the time that any program takes to start.
constinit SharedLibrary libcrypto{SKERRY_SONAME, "libssl3"};
#define OPENSSL(name) SKERRY_FUNCTION_OF(libcrypto, name)

struct UnsupportedDigest;
struct ExtendableHash;

struct Algorithm {
    const char* python;
    const char* openssl;
};
constexpr Algorithm algorithms[] = {{"md5", "MD5"},
                                    {"sha1", "SHA1"},
                                    {"sha224", "SHA224"},
                                    {"sha256", "SHA256"},
                                    {"sha384", "SHA384"},
                                    {"sha512", "SHA512"},
                                    {"sha3_224", "SHA3-224"},
                                    {"sha3_256", "SHA3-256"},
                                    {"sha3_384", "SHA3-384"},
                                    {"sha3_512", "SHA3-512"},
                                    {"shake_128", "SHAKE128"},
                                    {"shake_256", "SHAKE256"},
                                    {"blake2b", "BLAKE2b512"},
                                    {"blake2s", "BLAKE2s256"},
                                    {"sha512_224", "SHA512-224"},
                                    {"sha512_256", "SHA512-256"},
                                    {"sm3", "SM3"},
                                    {"ripemd160", "RIPEMD160"}};
constexpr std::size_t algorithm_count = std::size(algorithms);
constexpr std::size_t constructor_count = 12;  // the first of them, which have an `openssl_` function

// Looking one up takes OpenSSL's global lock, so each interpreter does it once.
struct Fetched {
    ~Fetched() {
        for (std::size_t index = 0; index < algorithm_count; ++index) {
            if (for_security[index] != nullptr) OPENSSL(EVP_MD_free)(for_security[index]);
            if (for_other_uses[index] != nullptr) OPENSSL(EVP_MD_free)(for_other_uses[index]);
        }
    }
    EVP_MD* for_security[algorithm_count] = {};
    EVP_MD* for_other_uses[algorithm_count] = {};
};

struct Method {
    const Algorithm* algorithm = nullptr;
    const EVP_MD* openssl = nullptr;
};

Result<Method> fetch(Context& cx, std::size_t index, bool for_security) {
    TRY(libcrypto.open(cx));
    Fetched& fetched = cx.interpreter.state<Fetched>();
    EVP_MD*& method = for_security ? fetched.for_security[index] : fetched.for_other_uses[index];
    // "-fips" sets aside the system's demand for approved algorithms, if it makes one.
    const char* const properties = for_security ? nullptr : "-fips";
    if (method == nullptr) method = OPENSSL(EVP_MD_fetch)(nullptr, algorithms[index].openssl, properties);
    if (method != nullptr) return Method{&algorithms[index], method};
    OPENSSL(ERR_clear_error)();
    return raise<UnsupportedDigest>(cx, "unsupported hash type {}", algorithms[index].python);
}

// A str, or one of this module's constructors. Empty for anything else.
Result<std::string> algorithm_name(Context& cx, Value given) {
    constexpr std::string_view prefix = "openssl_";
    if (is<Str>(given)) {
        const Utf8 encoded = TRY(Utf8::of(cx, given.as<Str>()));
        return std::string(encoded.view());
    }
    const auto* function = cast<NativeFunction>(given);
    if (function == nullptr) return std::string();
    const std::string_view name = function->spec->name->latin1();
    if (!name.starts_with(prefix)) return std::string();
    return std::string(name.substr(prefix.size()));
}

Result<Method> find_method(Context& cx, Value given, bool for_security = true) {
    const std::string name = TRY(algorithm_name(cx, given));
    const auto is_named = [&](const char* known) {
        return name.size() == std::strlen(known) && strcasecmp(name.c_str(), known) == 0;
    };
    for (std::size_t index = 0; index < algorithm_count; ++index) {
        if (is_named(algorithms[index].python) || is_named(algorithms[index].openssl))
            return fetch(cx, index, for_security);
    }
    return raise<UnsupportedDigest>(cx, "unsupported hash type {}", StrOf{given});
}

const unsigned char* unsigned_bytes(const char* data) { return reinterpret_cast<const unsigned char*>(data); }
unsigned char* unsigned_bytes(char* data) { return reinterpret_cast<unsigned char*>(data); }

struct HashState {
    bool absorb(std::string_view bytes) {
        return OPENSSL(EVP_DigestUpdate)(context.get(), bytes.data(), bytes.size()) == 1;
    }
    bool finish(char* target, Size size) {
        if (is_extendable()) return OPENSSL(EVP_DigestFinalXOF)(context.get(), unsigned_bytes(target), size) == 1;
        return OPENSSL(EVP_DigestFinal_ex)(context.get(), unsigned_bytes(target), nullptr) == 1;
    }
    bool copy_from(const HashState& other) {
        method = other.method;
        return context != nullptr && OPENSSL(EVP_MD_CTX_copy_ex)(context.get(), other.context.get()) == 1;
    }
    [[nodiscard]] bool is_extendable() const {
        return (OPENSSL(EVP_MD_get_flags)(method.openssl) & EVP_MD_FLAG_XOF) != 0;
    }
    [[nodiscard]] Size digest_size() const { return is_extendable() ? 0 : OPENSSL(EVP_MD_get_size)(method.openssl); }
    [[nodiscard]] Size block_size() const { return OPENSSL(EVP_MD_get_block_size)(method.openssl); }
    [[nodiscard]] const char* name() const { return method.algorithm->python; }

    Method method;
    std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> context{OPENSSL(EVP_MD_CTX_new)(), OPENSSL(EVP_MD_CTX_free)};
};
using Hash = Digest<HashState>;

struct MacState {
    bool absorb(std::string_view bytes) {
        return OPENSSL(EVP_MAC_update)(context.get(), unsigned_bytes(bytes.data()), bytes.size()) == 1;
    }
    bool finish(char* target, Size size) {
        std::size_t written = 0;
        return OPENSSL(EVP_MAC_final)(context.get(), unsigned_bytes(target), &written, size) == 1;
    }
    bool copy_from(const MacState& other) {
        method = other.method;
        context.reset(OPENSSL(EVP_MAC_CTX_dup)(other.context.get()));
        return context != nullptr;
    }
    [[nodiscard]] Size digest_size() const { return OPENSSL(EVP_MD_get_size)(method.openssl); }
    [[nodiscard]] Size block_size() const { return OPENSSL(EVP_MD_get_block_size)(method.openssl); }
    [[nodiscard]] std::string name() const { return std::string("hmac-") + method.algorithm->python; }

    Method method;
    std::unique_ptr<EVP_MAC_CTX, void (*)(EVP_MAC_CTX*)> context{nullptr, OPENSSL(EVP_MAC_CTX_free)};
};
using Mac = Digest<MacState>;

Raised raise_openssl_error(Context& cx) {
    const char* reason = OPENSSL(ERR_reason_error_string)(OPENSSL(ERR_peek_last_error)());
    OPENSSL(ERR_clear_error)();
    return raise<ValueError>(cx, "{}", reason != nullptr ? reason : "OpenSSL failed");
}

New<> start_hash(Context& cx, Method method, Value data) {
    const bool extendable = (OPENSSL(EVP_MD_get_flags)(method.openssl) & EVP_MD_FLAG_XOF) != 0;
    Ref<Hash> hash = TRY(make_as<Hash>(cx, extendable ? type_for<ExtendableHash> : type_for<Hash>));
    hash->state.method = method;
    if (hash->state.context == nullptr) return raise_no_memory(cx);
    if (OPENSSL(EVP_DigestInit_ex)(hash->state.context.get(), method.openssl, nullptr) != 1)
        return raise_openssl_error(cx);
    if (!data.empty()) TRY(Hash::update(cx, *hash, data));
    return hash;
}

New<> start_named(Context& cx, Str& name, Value data, bool for_security) {
    const Method method = TRY(find_method(cx, name, for_security));
    return start_hash(cx, method, data);
}

// Only `_hashlib` follows the system's policy. In CPython, the modules for single algorithms do not use OpenSSL.
enum class Policy : std::uint8_t { followed, ignored };

template <std::size_t index, Policy policy>
New<> start_fixed(Context& cx, Value data, bool for_security) {
    const Method method = TRY(fetch(cx, index, for_security && policy == Policy::followed));
    return start_hash(cx, method, data);
}

// Adds the constructors of algorithms[first] and those after it.
template <std::size_t first, std::size_t count, Policy policy = Policy::ignored>
void add_constructors(ModuleBuilder& module, std::string_view prefix = {}) {
    std::string text(prefix);
    text.append(algorithms[first].python).append("(string=<absent>, *, usedforsecurity=True)");
    module.function(module.keep(text), start_fixed<first, policy>);
    if constexpr (count > 1) add_constructors<first + 1, count - 1, policy>(module, prefix);
}

New<Mac> start_mac(Context& cx, const Buffer& key, Value message, Value digest) {
    if (digest.is_none()) return raise<TypeError>(cx, "Missing required parameter 'digestmod'.");
    Ref<Mac> mac = TRY(make<Mac>(cx));
    mac->state.method = TRY(find_method(cx, digest));
    EVP_MAC* kind = OPENSSL(EVP_MAC_fetch)(nullptr, "HMAC", nullptr);
    mac->state.context.reset(kind != nullptr ? OPENSSL(EVP_MAC_CTX_new)(kind) : nullptr);
    OPENSSL(EVP_MAC_free)(kind);
    const OSSL_PARAM parameters[] = {
        OPENSSL(OSSL_PARAM_construct_utf8_string)(OSSL_MAC_PARAM_DIGEST,
                                                  const_cast<char*>(mac->state.method.algorithm->openssl), 0),
        OPENSSL(OSSL_PARAM_construct_end)()};
    const char* const key_bytes = key.size() > 0 ? key.data() : "";  // null would mean that no key is set
    if (mac->state.context == nullptr ||
        OPENSSL(EVP_MAC_init)(mac->state.context.get(), unsigned_bytes(key_bytes), key.size(), parameters) != 1)
        return raise_openssl_error(cx);
    if (!message.is_none()) TRY(Mac::update(cx, *mac, message));
    return mac;
}

New<> mac_digest(Context& cx, const Buffer& key, Value message, Value digest) {
    const Ref<Mac> mac = TRY(start_mac(cx, key, message, digest));
    return Mac::sized_digest(cx, *mac, mac->state.digest_size());
}

class PasswordHash final : public KeyedHash {
public:
    explicit PasswordHash(MacState& state) : state_(state), size_(state.digest_size()) {}

    [[nodiscard]] Size size() const override { return size_; }
    bool sign(std::string_view first, std::string_view second, char* target) override {
        // With no key, this starts again with the one that it has.
        if (OPENSSL(EVP_MAC_init)(state_.context.get(), nullptr, 0, nullptr) != 1) return false;
        return state_.absorb(first) && (second.empty() || state_.absorb(second)) && state_.finish(target, size_);
    }

private:
    static_assert(largest_size >= EVP_MAX_MD_SIZE);

    MacState& state_;
    Size size_;
};

New<> derive_pbkdf2(Context& cx, Str& name, const Buffer& password, const Buffer& salt, int rounds,
                    Optional<int> length) {
    if (password.size() > INT_MAX || salt.size() > INT_MAX)
        return raise<OverflowError>(cx, "password or salt is too long");
    const Ref<Mac> mac = TRY(start_mac(cx, password, none, name));
    PasswordHash hash(mac->state);
    if (hash.size() < 1) return raise<ValueError>(cx, "{} has no fixed digest size", name);
    const int size = length.value_or(static_cast<int>(hash.size()));
    if (rounds < 1) return raise<ValueError>(cx, "iteration value must be greater than 0.");
    if (size < 1) return raise<ValueError>(cx, "key length must be greater than 0.");
    Ref<Bytes> key = TRY(allocate_bytes(cx, size));
    TRY(derive_by_pbkdf2(cx, hash, salt.view(), rounds, {key->data, key->data + size}));
    return key;
}

New<> derive_scrypt(Context& cx, const Buffer& password, const Buffer& salt, Size cost, Size block, Size lanes,
                    Size memory, Size size) {
    if (cost < 2 || (cost & (cost - 1)) != 0) return raise<ValueError>(cx, "n must be a power of 2.");
    if (block < 0 || lanes < 0) return raise<TypeError>(cx, "r and p must be unsigned ints");
    if (memory < 0 || memory > INT_MAX)
        return raise<ValueError>(cx, "maxmem must be positive and smaller than {}", INT_MAX);
    if (size <= 0 || size > INT_MAX)
        return raise<ValueError>(cx, "dklen must be greater than 0 and smaller than {}", INT_MAX);
    // With no room for a key, OpenSSL only checks the costs.
    if (OPENSSL(EVP_PBE_scrypt)(nullptr, 0, nullptr, 0, cost, block, lanes, memory, nullptr, 0) != 1) {
        OPENSSL(ERR_clear_error)();
        return raise<ValueError>(cx, "Invalid parameter combination for n, r, p, maxmem.");
    }
    const Ref<Mac> mac = TRY(start_mac(cx, password, none, "sha256"_name));
    PasswordHash hash(mac->state);
    Ref<Bytes> key = TRY(allocate_bytes(cx, size));
    TRY(derive_by_scrypt(cx, hash, salt.view(), {cost, block, lanes}, {key->data, key->data + size}));
    return key;
}

// The time taken depends only on the size of `second`: where the sizes differ, that is compared with itself.
bool same_in_constant_time(std::string_view first, std::string_view second) {
    const bool same_size = first.size() == second.size();
    const std::string_view compared = same_size ? first : second;
    const bool same_bytes = OPENSSL(CRYPTO_memcmp)(compared.data(), second.data(), second.size()) == 0;
    return same_bytes && same_size;
}

Result<bool> compare_digests(Context& cx, Value left, Value right) {
    TRY(libcrypto.open(cx));
    if (is<Str>(left) && is<Str>(right)) {
        if (!left.as<Str>().ascii || !right.as<Str>().ascii)
            return raise<TypeError>(cx, "comparing strings with non-ASCII characters is not supported");
        return same_in_constant_time(left.as<Str>().latin1(), right.as<Str>().latin1());
    }
    const Buffer first = TRY(Buffer::of(cx, left));
    const Buffer second = TRY(Buffer::of(cx, right));
    return same_in_constant_time(first.view(), second.view());
}

Status add_names(Context& cx, Module& module) {
    TRY(libcrypto.open(cx));
    const Ref<FrozenSet> names = TRY(make<FrozenSet>(cx));
    for (const Algorithm& algorithm : algorithms) {
        const Ref<Str> name = TRY(make_str(cx, algorithm.python));
        TRY(names->add(cx, name));
    }
    return module.dict().set(cx, "openssl_md_meth_names"_name, names);
}

New<Str> represent_hash(Context& cx, Value self) {
    return format_str(cx, "<{} {} object @ 0x{:x}>", self.as<Hash>().state.name(), type_name(self), identity_of(self));
}

void define_hash(TypeBuilder& type) {
    Hash::define(type);
    type.slots.repr = represent_hash;
}

void define_extendable(TypeBuilder& type) {
    type.method("digest(length)", Hash::sized_digest);
    type.method("hexdigest(length)", Hash::sized_hex_digest);
}

void define_module(ModuleBuilder& module) {
    module.add_types<Hash, ExtendableHash, Mac, UnsupportedDigest>();
    module.on_import(add_names);
    add_constructors<0, constructor_count, Policy::followed>(module, "openssl_");
    module.function("new(name, string=<absent>, *, usedforsecurity=True)", start_named);
    module.function("hmac_new(key, msg=None, digestmod=None)", start_mac);
    module.function("hmac_digest(key, msg, digest)", mac_digest);
    module.function("pbkdf2_hmac(hash_name, password, salt, iterations, dklen=None)", derive_pbkdf2);
    module.function("scrypt(password, *, salt, n, r, p, maxmem=0, dklen=64)", derive_scrypt);
    module.function("compare_digest(a, b, /)", compare_digests);
    module.function("get_fips_mode()",
                    [](Context&) { return OPENSSL(EVP_default_properties_is_fips_enabled)(nullptr); });
}

void define_mac(TypeBuilder& type) {
    Mac::define(type);
    type.method("update(msg)", Mac::update);  // unlike a hash's, it takes a keyword
}

const BuiltinError<UnsupportedDigest> error_type{"_hashlib.UnsupportedDigestmodError", type_for<ValueError>};
const BuiltinType<Hash> hash_type{"_hashlib.HASH", define_hash};
const BuiltinType<ExtendableHash, Hash> extendable_type{"_hashlib.HASHXOF", type_for<Hash>, define_extendable};
const BuiltinType<Mac> mac_type{"_hashlib.HMAC", define_mac};
const BuiltinModule hashlib_module{"_hashlib", define_module};
const BuiltinModule operator_module{
    "_operator", [](ModuleBuilder& module) { module.function("_compare_digest(a, b, /)", compare_digests); }};
const BuiltinModule md5_module{"_md5", [](ModuleBuilder& module) { add_constructors<0, 1>(module); }};
const BuiltinModule sha1_module{"_sha1", [](ModuleBuilder& module) { add_constructors<1, 1>(module); }};
const BuiltinModule sha256_module{"_sha256", [](ModuleBuilder& module) { add_constructors<2, 2>(module); }};
const BuiltinModule sha512_module{"_sha512", [](ModuleBuilder& module) { add_constructors<4, 2>(module); }};
const BuiltinModule sha3_module{"_sha3", [](ModuleBuilder& module) { add_constructors<6, 6>(module); }};

}  // namespace
}  // namespace skerry::py
