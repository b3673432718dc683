// PBKDF2 (RFC 8018) and scrypt (RFC 7914). OpenSSL has both, but as single calls whose length the caller's counts
// decide. These work in slices without the GIL, and answer interrupts in between.
#pragma once

#include <span>

#include "eval/object/prelude.hpp"

namespace skerry::py {

// An HMAC whose key is the password. It is used without the GIL.
class KeyedHash {
public:
    static constexpr Size largest_size = 64;

    [[nodiscard]] virtual Size size() const = 0;
    // Signs the two parts as one message. `target` may overlap them. False if it fails.
    virtual bool sign(std::string_view first, std::string_view second, char* target) = 0;

protected:
    ~KeyedHash() = default;
};

Status derive_by_pbkdf2(Context& cx, KeyedHash& hash, std::string_view salt, Size rounds, std::span<char> key);

// The RFC's N, r and p, which the caller has checked.
struct ScryptCosts {
    Size table_rows;
    Size block_factor;
    Size lanes;
};
// `hash` is over SHA-256.
Status derive_by_scrypt(Context& cx, KeyedHash& hash, std::string_view salt, ScryptCosts costs, std::span<char> key);

}  // namespace skerry::py
