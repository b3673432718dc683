// The system's lengths of time, as Python gives them.
#pragma once

#include <sys/time.h>

namespace skerry::py {

inline constexpr double microseconds_in_second = 1e6;

inline double seconds_in(timeval time) {
    return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_usec) / microseconds_in_second;
}

}  // namespace skerry::py
