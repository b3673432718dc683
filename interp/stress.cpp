#include "interp/stress.hpp"

#if SKERRY_SANITIZED
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <random>

#include "interp/scheduling/futex.hpp"

namespace skerry::interp::stress {
namespace {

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
    const std::size_t draw = random() % 64;
    if (draw == 0) sched_yield();
    for (std::size_t left = draw < 16 ? random() % 256 : 0; left > 0; --left) relax();
}

bool collects() { return always_collects; }

void count_allocations() { allocations_left = failing_allocation; }

bool fails() {
    return allocations_left.load(std::memory_order_relaxed) > 0 && --allocations_left == 0 &&
           std::fputs("stress: an allocation fails\n", stderr) >= 0;
}

}  // namespace skerry::interp::stress
#endif
