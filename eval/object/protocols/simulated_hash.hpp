// Hashes in a simulation. Real ones depend on addresses and on the process's secret, and tables keep using them, since
// built-in strings have theirs already. But a program sees an alias that follows from the seed: as the result of
// `hash`, and in where a set puts the key. Each real hash has one alias, so equal values still hash alike.
#pragma once

#include "eval/object/core/value.hpp"
#include "interp/simulation/current.hpp"

namespace skerry::py {

// These need a simulation. The first and the last may throw std::bad_alloc.
std::int64_t make_alias(Value key, std::int64_t real);
// The real hash itself, if it has no alias yet.
std::int64_t known_alias(std::int64_t real);
// For what a `__hash__` written in Python has returned, which may be an alias.
std::int64_t resolve_alias(std::int64_t shown);

inline std::int64_t shown_hash(Value key, std::int64_t real) {
    return interp::current_simulation() == nullptr ? real : make_alias(key, real);
}

}  // namespace skerry::py
