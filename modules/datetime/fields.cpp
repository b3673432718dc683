// Reading and checking the numbers that make up a date or a time.
#include "modules/datetime/objects.hpp"

namespace skerry::py::dates {
namespace {

Result<Size> read_field(Context& cx, Value given, Size otherwise) {
    if (given.empty()) return otherwise;
    const Size number = TRY(to_int64(cx, given));
    if (!std::in_range<int>(number)) return raise_integer_out_of_range(cx, number, true);
    return number;
}

bool is_below(Size number, Size limit) { return number >= 0 && number < limit; }

}  // namespace

Raised raise_year_out_of_range(Context& cx, Size year) {
    return raise<ValueError>(cx, "year {} is out of range", year);
}

Result<Day> checked_day(Context& cx, Size year, Size month, Size day) {
    if (year < min_year || year > max_year) return raise_year_out_of_range(cx, year);
    if (month < 1 || month > months_in_year) return raise<ValueError>(cx, "month must be in 1..12");
    if (day < 1 || day > days_in_month(year, month)) return raise<ValueError>(cx, "day is out of range for month");
    return Day{static_cast<std::uint16_t>(year), static_cast<std::uint8_t>(month), static_cast<std::uint8_t>(day)};
}

Result<Day> day_of_iso_week(Context& cx, Size year, Size week, Size weekday) {
    if (year < min_year || year > max_year) return raise<ValueError>(cx, "Year is out of range: {}", year);
    const Size start = start_of_iso_year(year);
    const Size weeks = (start_of_iso_year(year + 1) - start) / days_in_week;
    if (week < 1 || week > weeks) return raise<ValueError>(cx, "Invalid week: {}", week);
    if (weekday < 1 || weekday > days_in_week)
        return raise<ValueError>(cx, "Invalid day: {} (range is [1, 7])", weekday);
    const Size ordinal = start + (week - 1) * days_in_week + weekday - 1;
    if (ordinal > max_ordinal) return raise_year_out_of_range(cx, max_year + 1);
    return day_at(ordinal);
}

Result<Clock> checked_clock(Context& cx, Size hour, Size minute, Size second, Size microsecond) {
    if (!is_below(hour, hours_in_day)) return raise<ValueError>(cx, "hour must be in 0..23");
    if (!is_below(minute, minutes_in_hour)) return raise<ValueError>(cx, "minute must be in 0..59");
    if (!is_below(second, seconds_in_minute)) return raise<ValueError>(cx, "second must be in 0..59");
    if (!is_below(microsecond, one_second)) return raise<ValueError>(cx, "microsecond must be in 0..999999");
    return Clock{static_cast<std::uint8_t>(hour), static_cast<std::uint8_t>(minute), static_cast<std::uint8_t>(second),
                 false, static_cast<std::uint32_t>(microsecond)};
}

Result<Day> read_day(Context& cx, const DayArguments& given) {
    if (given.month.empty() || given.day.empty()) {
        TRY(read_field(cx, given.year, 0));  // a wrong type is reported first
        const std::string_view missing = given.month.empty() ? "'month' (pos 2)" : "'day' (pos 3)";
        return raise<TypeError>(cx, "function missing required argument {}", missing);
    }
    return change_day(cx, {}, given);
}

Result<Day> change_day(Context& cx, Day date, const DayArguments& given) {
    const Size year = TRY(read_field(cx, given.year, date.year));
    const Size month = TRY(read_field(cx, given.month, date.month));
    const Size day = TRY(read_field(cx, given.day, date.day));
    return checked_day(cx, year, month, day);
}

Result<Clock> change_clock(Context& cx, Clock clock, const ClockArguments& given) {
    const Size hour = TRY(read_field(cx, given.hour, clock.hour));
    const Size minute = TRY(read_field(cx, given.minute, clock.minute));
    const Size second = TRY(read_field(cx, given.second, clock.second));
    const Size microsecond = TRY(read_field(cx, given.microsecond, clock.microsecond));
    const Size fold = TRY(read_field(cx, given.fold, clock.fold ? 1 : 0));
    Clock changed = TRY(checked_clock(cx, hour, minute, second, microsecond));
    if (!is_below(fold, 2)) return raise<ValueError>(cx, "fold must be either 0 or 1");
    changed.fold = fold == 1;
    return changed;
}

}  // namespace skerry::py::dates
