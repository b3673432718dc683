// Monotonic time, in nanoseconds.
#pragma once

#include <cstdint>
#include <ctime>

namespace skerry::interp {

using Instant = std::int64_t;
using Duration = std::int64_t;

inline constexpr Duration microsecond = 1000;
inline constexpr Duration millisecond = 1000 * microsecond;
inline constexpr Duration second = 1000 * millisecond;
// As deadlines.
inline constexpr Instant at_once = 0;
inline constexpr Instant never = INT64_MAX;
// Never comes either, but is a deadline, so a wait until then is not taken for part of a deadlock.
inline constexpr Instant distant_future = never - 1;

inline Duration read_clock(clockid_t clock) {
    timespec time{};
    clock_gettime(clock, &time);
    return time.tv_sec * second + time.tv_nsec;
}
inline Instant real_now() { return read_clock(CLOCK_MONOTONIC); }
// The time that programs and their deadlines go by. It is the real one, except on the thread of a simulation.
Instant now();
// Makes `now` read that variable on this thread, or the real clock if it is null.
void simulate_time(const Instant* time);
inline Duration thread_cpu_time() { return read_clock(CLOCK_THREAD_CPUTIME_ID); }

inline timespec to_timespec(Duration time) { return {time / second, time % second}; }

}  // namespace skerry::interp
