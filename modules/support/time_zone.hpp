// The lock for every call of the C library that reads the local time zone.
#pragma once

#include <mutex>

namespace skerry::py {

// The time zone belongs to the process. mktime and strftime load it again when TZ has changed, and use parts of it,
// such as `tzname`, outside the C library's own lock.
inline constinit std::mutex zone_mutex;

template <class Call>
auto with_zone(Call call) {
    const std::lock_guard lock(zone_mutex);
    return call();
}

}  // namespace skerry::py
