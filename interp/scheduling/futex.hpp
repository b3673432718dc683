// Sleeping on a word, and a lock for very short sections.
#pragma once

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>

#include "interp/clock.hpp"

namespace skerry::interp {

// What two threads write is kept this far apart, so that their cores do not contend for it.
inline constexpr std::size_t cache_line = 64;

using Futex = std::atomic<std::uint32_t>;

// Returns at once unless the word is `expected`, and may return early.
inline void futex_wait(Futex& word, std::uint32_t expected, Instant deadline = never) {
    const timespec until = to_timespec(deadline);
    const timespec* const timeout = deadline == never ? nullptr : &until;
    // Only the bitset form takes an instant, and not a length of time.
    syscall(SYS_futex, &word, FUTEX_WAIT_BITSET_PRIVATE, expected, timeout, nullptr, FUTEX_BITSET_MATCH_ANY);
}

// Safe in a signal handler.
inline void futex_wake(Futex& word) { syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, INT32_MAX); }

inline void relax() {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("yield");
#endif
}

// Asks for the cache line in a state that can be written. The address need not be valid.
inline void prefetch_to_write(const void* address) {
#if defined(__x86_64__)
    asm volatile("prefetchw (%0)" : : "r"(address));
#else
    __builtin_prefetch(address, 1);
#endif
}

// A holder must not block or park.
class SpinLock {
public:
    void lock() {
        int tries = 0;
        while (held_.exchange(true, std::memory_order_acquire)) {
            // Only reading meanwhile leaves the cache line with the holder. The exchange does the ordering.
            while (held_.load(std::memory_order_relaxed)) {
                ++tries;
                back_off(tries);
            }
        }
    }
    void unlock() { held_.store(false, std::memory_order_release); }

private:
    static constexpr int tries_before_yield = 100;

    // A holder that takes this long has probably lost its core, and may need ours.
    static void back_off(int tries) {
        if (tries < tries_before_yield) {
            relax();
        } else {
            sched_yield();
        }
    }

    std::atomic<bool> held_ = false;
};

}  // namespace skerry::interp
