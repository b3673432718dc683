// Hashes that several types must agree on.
#pragma once

#include "eval/object/core/value.hpp"

namespace skerry::py {

// Numbers hash to their value modulo this prime, so that equal ints, floats and fractions hash alike.
inline constexpr std::uint64_t hash_modulus = (std::uint64_t{1} << 61) - 1;

// Python keeps -1 out of hashes.
constexpr std::int64_t valid_hash(std::int64_t hash) { return hash == -1 ? -2 : hash; }

// The low bits of an address hardly vary, so they are rotated to the top, away from where a table looks first.
inline std::int64_t hash_identity(Value value) {
    constexpr int alignment_bits = 4;
    const std::uint64_t rotated = value.bits() >> alignment_bits | value.bits() << (64 - alignment_bits);
    return valid_hash(static_cast<std::int64_t>(rotated));
}

// For str and bytes. Keyed by one seed for the whole process, so that hashes can cross between interpreters.
std::int64_t hash_bytes(const void* data, std::size_t size);

}  // namespace skerry::py
