#include "interp/stress.hpp"

#if SKERRY_SANITIZED
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <random>

#include "interp/scheduling/futex.hpp"

namespace skerry::interp::stress {
namespace {

// Of so many delays, one gives up the core, some spin for a while, and the rest do nothing.
constexpr std::size_t draws = 64;
constexpr std::size_t spinning_draws = 16;
constexpr std::size_t longest_spin = 256;

std::size_t setting(const char* name) {
    const char* text = std::getenv(name);
    return text != nullptr ? std::strtoull(text, nullptr, 10) : 0;
}

const std::size_t delay_seed = setting("SKERRY_STRESS_DELAYS");
const bool always_collects = setting("SKERRY_STRESS_COLLECT") != 0;
const std::size_t failing_allocation = setting("SKERRY_STRESS_FAIL");
std::atomic<std::size_t> allocations_left = 0;

}  // namespace

void maybe_delay() {
    if (delay_seed == 0) return;
    static std::atomic<std::size_t> threads = 0;
    thread_local std::minstd_rand random(delay_seed + threads.fetch_add(1, std::memory_order_relaxed));
    const std::size_t draw = random() % draws;
    if (draw == 0) sched_yield();
    if (draw >= spinning_draws) return;
    for (std::size_t left = random() % longest_spin; left > 0; --left) relax();
}

bool collects() { return always_collects; }

void count_allocations() { allocations_left = failing_allocation; }

bool fails() {
    if (allocations_left.load(std::memory_order_relaxed) == 0) return false;
    const bool is_chosen = allocations_left.fetch_sub(1) == 1;
    if (!is_chosen) return false;
    return std::fputs("stress: an allocation fails\n", stderr) >= 0;
}

}  // namespace skerry::interp::stress
#endif
