// The eval breaker: the one word that a running thread polls. Whoever wants its attention sets a bit, from any
// thread or from a signal handler. The thread reads the word with a relaxed load at its safe points.
#pragma once

#include <cstdint>

namespace skerry::interp {

enum class Request : std::uint32_t {
    drop_gil = 1U << 0,
    interrupt = 1U << 1,  // the running task may have a signal, a cancel or a kill pending
    collect = 1U << 2,
    tick = 1U << 3,  // time has passed: look at timers, descriptors and the task's slice
};

// A requester writes what it wants and then sets the bit. The thread clears the bit and then reads what is wanted. Both
// changes are sequentially consistent, so a request that the thread misses leaves the bit set for its next look.
//
// Uses the compiler's atomic built-ins because nearly every file includes this one, and <atomic> is slow to parse.
class EvalBreaker {
public:
    [[nodiscard]] bool any() const { return __atomic_load_n(&bits_, __ATOMIC_RELAXED) != 0; }
    [[nodiscard]] bool has(Request request) const {
        return (__atomic_load_n(&bits_, __ATOMIC_ACQUIRE) & bit(request)) != 0;
    }
    void set(Request request) { __atomic_fetch_or(&bits_, bit(request), __ATOMIC_SEQ_CST); }
    // Clears the bit, and says whether it was set.
    bool take(Request request) {
        if (!has(request)) return false;  // the usual case, which needs no locked instruction
        const std::uint32_t before = __atomic_fetch_and(&bits_, ~bit(request), __ATOMIC_SEQ_CST);
        return (before & bit(request)) != 0;
    }

private:
    static constexpr std::uint32_t bit(Request request) { return static_cast<std::uint32_t>(request); }

    std::uint32_t bits_ = 0;
};

}  // namespace skerry::interp
