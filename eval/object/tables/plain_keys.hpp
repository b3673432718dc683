// Hashing, comparing and looking up the commonest keys in a way that can neither raise nor run Python code. A key is
// plain if it is unboxed, an exact str, an object that is hashed by identity, or a short tuple of plain keys.
#pragma once

#include "eval/object/sequences/tuple.hpp"
#include "eval/object/tables/dict.hpp"
#include "eval/object/tables/set.hpp"

namespace skerry::py {

enum class Answer : std::uint8_t { no, yes, unsure };

// The rounds of xxHash, with the constants that make sets of tuples iterate as they do on CPython.
class TupleHasher {
public:
    void add(std::uint64_t item_hash) {
        constexpr int rotation = 31;
        const std::uint64_t sum = state_ + item_hash * second_prime;
        state_ = (sum << rotation | sum >> (64 - rotation)) * first_prime;
    }
    [[nodiscard]] std::int64_t finish(Size size) const {
        constexpr std::uint64_t size_salt = fifth_prime ^ 3527539U;
        constexpr std::int64_t in_place_of_minus_one = 1546275796;
        const auto mixed = static_cast<std::int64_t>(state_ + (size ^ size_salt));
        return mixed == -1 ? in_place_of_minus_one : mixed;
    }

private:
    static constexpr std::uint64_t first_prime = 11400714785074694791U;
    static constexpr std::uint64_t second_prime = 14029467366897019727U;
    static constexpr std::uint64_t fifth_prime = 2870177450012600261U;

    std::uint64_t state_ = fifth_prime;
};

// What plain_hash gives for a key that is not plain. No hash is this.
inline constexpr std::int64_t not_plain = -1;
std::int64_t plain_hash(Context& cx, Value key);
// `left == right`.
Answer plain_equal(Value left, Value right);
// The same as a container asks it, for which an object always equals itself.
inline Answer plain_match(Value left, Value right) { return left == right ? Answer::yes : plain_equal(left, right); }

// As Dict::find_quickly.
Size find_plain(const Dict& dict, Value key, std::int64_t hash);
// The key's entry, or else the free one where it belongs. Null if it takes more to tell.
AnySet::Entry* locate_plain(const AnySet& set, Value key, std::int64_t hash);
// Adds the key at such a free entry, if the set has more than one that was never used.
Status add_at(Context& cx, AnySet& set, AnySet::Entry& entry, Value key, std::int64_t hash);

}  // namespace skerry::py
