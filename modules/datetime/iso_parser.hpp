// Reading the forms of ISO 8601 that `fromisoformat` takes in Python 3.11. Each function raises TypeError unless it is
// given a str, and ValueError for a wrong form or a field out of range.
#pragma once

#include "modules/datetime/objects.hpp"

namespace skerry::py::dates {

struct Parsed {
    Day date{};
    Clock clock{};
    Ref<> zone = none;
};

Result<Day> parse_date(Context& cx, Value text);
Result<Parsed> parse_time(Context& cx, Value text);
Result<Parsed> parse_datetime(Context& cx, Value text);

}  // namespace skerry::py::dates
