#include "eval/object/protocols/hash.hpp"

#include <sys/auxv.h>

#include <cstdlib>
#include <cstring>

namespace skerry::py {
namespace {

struct Seed {
    std::uint64_t first;
    std::uint64_t second;
};

// Both halves of the whole product, so that each bit of either factor bears on high and low bits alike.
std::uint64_t fold(std::uint64_t left, std::uint64_t right) {
    const unsigned __int128 product = static_cast<unsigned __int128>(left) * right;
    return static_cast<std::uint64_t>(product) ^ static_cast<std::uint64_t>(product >> 64);
}

template <class Word>
std::uint64_t load(const unsigned char* bytes) {
    Word word;
    std::memcpy(&word, bytes, sizeof word);
    return word;
}

Seed choose_seed() {
    constexpr std::uint64_t golden = 0x9e3779b97f4a7c15;
    constexpr std::uint64_t root_two = 0x6a09e667f3bcc909;
    const char* chosen = std::getenv("PYTHONHASHSEED");
    std::uint64_t entropy = 0;
    if (chosen != nullptr && *chosen >= '0' && *chosen <= '9') {
        entropy = std::strtoull(chosen, nullptr, 10);
    } else {
        // The kernel gives each process 16 random bytes. The C library uses them too, so they are mixed, not copied.
        const auto* random = reinterpret_cast<const unsigned char*>(getauxval(AT_RANDOM));
        entropy = fold(load<std::uint64_t>(random) | 1, load<std::uint64_t>(random + 8) | 1);
    }
    return {fold(entropy ^ root_two, golden), fold(entropy ^ golden, root_two + 2)};
}

const Seed seed = choose_seed();

}  // namespace

// Each step folds 16 bytes into the state with one multiplication. Both factors are masked by the seed or the state, so
// that no input can be chosen beforehand to make one of them zero. The last step mixes in the size, which tells apart
// inputs whose overlapping words are the same.
std::int64_t hash_bytes(const void* data, std::size_t size) {
    if (size == 0) return 0;
    const auto* bytes = static_cast<const unsigned char*>(data);
    std::uint64_t state = seed.second;
    std::size_t left = size;
    for (; left > 16; left -= 16, bytes += 16) {
        state = fold(load<std::uint64_t>(bytes) ^ seed.first, load<std::uint64_t>(bytes + 8) ^ state);
    }
    // The last 1 to 16 bytes, as two words that may overlap.
    std::uint64_t head = 0;
    std::uint64_t tail = 0;
    if (left >= 8) {
        head = load<std::uint64_t>(bytes);
        tail = load<std::uint64_t>(bytes + left - 8);
    } else if (left >= 4) {
        head = load<std::uint32_t>(bytes);
        tail = load<std::uint32_t>(bytes + left - 4);
    } else {
        head = bytes[0] | bytes[left / 2] << 8 | bytes[left - 1] << 16;
    }
    state = fold(head ^ seed.first, tail ^ state);
    return valid_hash(static_cast<std::int64_t>(fold(state ^ size, seed.second | 1)));
}

}  // namespace skerry::py
