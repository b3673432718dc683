// The Python objects of `_datetime`, and what the files that define them share. All are immutable. As in CPython, the
// collector does not know of times and datetimes, which makes them small and quick; so a tzinfo that keeps a value in
// its own zone lasts as long as its interpreter.
#pragma once

#include <optional>

#include "eval/object/numbers/int/wide.hpp"
#include "eval/object/prelude.hpp"
#include "modules/datetime/calendar.hpp"

namespace skerry::py::dates {

// `timedelta`. Only `days` may be negative, and the others are less than the next unit.
struct Delta : Object {
    static constexpr Size most_days = 999'999'999;

    [[nodiscard]] Size total_seconds() const { return Size{days} * seconds_in_day + seconds; }
    [[nodiscard]] Wide total() const { return Wide{total_seconds()} * one_second + microseconds; }

    std::int32_t days;
    std::int32_t seconds;
    std::int32_t microseconds;
};

struct Date : Object {
    Day date;
};

// What times and datetimes both have.
struct ZonedClock {
    Clock clock;
    Ref<> zone;  // a tzinfo, or None
    std::int64_t cached_hash = -1;
};

struct Time : Object {
    ZonedClock time;
};

struct DateTime : Date {
    [[nodiscard]] Size instant() const { return instant_of(date, time.clock); }

    ZonedClock time;
};

struct TzInfo : Object {};

struct Timezone : TzInfo {
    void visit(Visitor& visit) { visit(offset, name); }

    Ref<Delta> offset;
    Ref<Str> name;  // empty if none was given
};

// How far a clock is ahead of UTC, in microseconds. Nothing for a naive value.
using Offset = std::optional<Size>;

// Tables look first at the low bits of a hash, which in round times are all alike.
inline std::int64_t hash_count(Size count) {
    constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    const std::uint64_t spread = static_cast<std::uint64_t>(count) * golden_ratio;
    return valid_hash(static_cast<std::int64_t>(spread ^ spread >> 32));
}

// In delta.cpp.

// The seconds and microseconds may be of any size and sign that leaves room to carry.
New<Delta> make_delta(Context& cx, Size days, Size seconds, Size microseconds, Type& type = type_for<Delta>);
New<Delta> delta_from_total(Context& cx, Wide microseconds, Type& type = type_for<Delta>);
// The same, from an int.
New<Delta> delta_from_int(Context& cx, Value microseconds, Type& type = type_for<Delta>);

// In delta_operators.cpp. The quotient, rounded once.
New<> divide_to_float(Context& cx, Wide dividend, Wide divisor);

// In fields.cpp.

// Arguments as they were given. An empty one leaves its field as it was.
struct DayArguments {
    Value year;
    Value month;
    Value day;
};
struct ClockArguments {
    Value hour;
    Value minute;
    Value second;
    Value microsecond;
    Value fold;
};

Raised raise_year_out_of_range(Context& cx, Size year);
Result<Day> checked_day(Context& cx, Size year, Size month, Size day);
Result<Day> day_of_iso_week(Context& cx, Size year, Size week, Size weekday);
Result<Clock> checked_clock(Context& cx, Size hour, Size minute, Size second, Size microsecond);
// For a constructor, where all three are required.
Result<Day> read_day(Context& cx, const DayArguments& given);
Result<Day> change_day(Context& cx, Day date, const DayArguments& given);
Result<Clock> change_clock(Context& cx, Clock clock, const ClockArguments& given);

// In pickling.cpp. Each gives an empty Ref if `state` is not what a pickle passes to that constructor.

New<> unpickle_date(Context& cx, Type& type, Value state);
New<> unpickle_time(Context& cx, Type& type, Value state, Value zone);
New<> unpickle_datetime(Context& cx, Type& type, Value state, Value zone);

// In date.cpp, time.cpp and datetime.cpp. `make` fills in an instance, where `construct` calls a subclass.

New<Date> make_date(Context& cx, Day date, Type& type = type_for<Date>);
New<Time> make_time(Context& cx, Clock clock, Value zone, Type& type = type_for<Time>);
New<DateTime> make_datetime(Context& cx, Day date, Clock clock, Value zone, Type& type = type_for<DateTime>);
New<> construct_datetime(Context& cx, Type& type, Day date, Clock clock, Value zone);
// OverflowError if the instant is outside the years that are allowed.
New<> datetime_at(Context& cx, Type& type, Size instant, Value zone);
Raised raise_date_overflow(Context& cx);
// The nine fields of a `time.struct_time`.
New<Tuple> time_fields(Context& cx, Day date, Clock clock, int is_summer);
New<> make_struct_time(Context& cx, Day date, Clock clock, int is_summer);

// In zones.cpp. A zone may be None. `moment` is what its method is passed: a datetime, or None for a time.

Status check_zone(Context& cx, Value zone);
Value utc_zone();
// `name` may be null.
New<> make_timezone(Context& cx, Delta& offset, Str* name, Type& type = type_for<Timezone>);
// What `utcoffset` or `dst` gives, checked. Empty for None.
New<Delta> ask_zone(Context& cx, Value zone, Str& method, Value moment);
Result<Offset> offset_in(Context& cx, Value zone, Value moment);
// Empty for None.
New<Str> name_in(Context& cx, Value zone, Value moment);
// `zone.fromutc(a datetime of this type at this instant)`.
New<> from_utc(Context& cx, Type& type, Size instant, Value zone);

}  // namespace skerry::py::dates
