// Faults made on purpose, in sanitized builds only; elsewhere these compile to nothing. Each is switched on by an
// environment variable that holds a number:
//
//     SKERRY_STRESS_DELAYS=seed   threads are held up at random where they synchronise
//     SKERRY_STRESS_COLLECT=1     the cycle collector runs at the first chance after each new container
//     SKERRY_STRESS_FAIL=n        the nth allocation after the first Runtime is made fails, and says so on stderr
#pragma once

#include <cstddef>

#include "interp/memory/system_memory.hpp"

namespace skerry::interp::stress {

#if SKERRY_SANITIZED
void maybe_delay();
bool collects();
void count_allocations();
bool fails();
#else
inline void maybe_delay() {}
constexpr bool collects() { return false; }
inline void count_allocations() {}
constexpr bool fails() { return false; }
#endif

}  // namespace skerry::interp::stress
