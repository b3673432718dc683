// Timestamps, and the process's own time zone. Instants are as in calendar.hpp.
#pragma once

#include "modules/datetime/objects.hpp"

namespace skerry::py::dates {

// Whole seconds since 1970, and the microseconds after them.
struct Timestamp {
    Size seconds;
    Size microseconds;
};

Timestamp present_timestamp();
// From an int or a float. The first rounds to the nearest microsecond, and the second down to a second.
Result<Timestamp> read_timestamp(Context& cx, Value given);
Result<Size> read_whole_timestamp(Context& cx, Value given);

// What a clock shows at a timestamp. These raise ValueError for a year that is not allowed.
Result<Size> utc_instant(Context& cx, Size seconds);
Result<Size> local_instant(Context& cx, Size seconds);
// Whether the local clock, which shows `shown` at this timestamp, has shown it before.
Result<bool> is_repeated(Context& cx, Size seconds, Size shown);
// The timestamp at which the local clock shows this second. The fold chooses as PEP 495 says.
Result<Size> timestamp_of_local(Context& cx, Day date, Clock clock);
// A `timezone` with the local offset and name at a timestamp.
New<> local_timezone(Context& cx, Size seconds);

}  // namespace skerry::py::dates
