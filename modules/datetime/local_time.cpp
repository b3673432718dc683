#include "modules/datetime/local_time.hpp"

#include <cerrno>
#include <cmath>
#include <ctime>

#include "eval/object/codecs/codecs.hpp"
#include "eval/vm/tasks/simulated.hpp"
#include "modules/support/time_zone.hpp"

namespace skerry::py::dates {
namespace {

constexpr Size first_year_of_c = 1900;

// No clock has been put forward or back by more.
constexpr Size longest_jump = seconds_in_day;

Raised raise_timestamp_overflow(Context& cx) {
    return raise<OverflowError>(cx, "timestamp out of range for platform time_t");
}

// For a float with no fraction.
Result<Size> to_seconds(Context& cx, double whole) {
    constexpr double limit = 0x1p63;
    if (std::isnan(whole)) return raise<ValueError>(cx, "Invalid value NaN (not a number)");
    if (std::fabs(whole) >= limit) return raise_timestamp_overflow(cx);
    return static_cast<Size>(whole);
}

Result<tm> broken_down(Context& cx, Size seconds, tm* (*convert)(const time_t*, tm*)) {
    const time_t time = seconds;
    tm parts{};
    const tm* const converted = with_zone([&] { return convert(&time, &parts); });
    if (converted == nullptr) return raise_os_error(cx, EOVERFLOW);
    return parts;
}

Result<Size> instant_of_parts(Context& cx, const tm& parts) {
    const Day date = TRY(checked_day(cx, parts.tm_year + first_year_of_c, parts.tm_mon + 1, parts.tm_mday));
    // A datetime has no leap second.
    const Size second = smaller(parts.tm_sec, seconds_in_minute - 1);
    return ordinal_of(date) * one_day + parts.tm_hour * one_hour + parts.tm_min * one_minute + second * one_second;
}

Size seconds_since_epoch(Size instant) { return floor_divide(instant - epoch_instant, one_second); }

// How many seconds the local clock is ahead of UTC at a timestamp.
Result<Size> local_offset(Context& cx, Size seconds) {
    return seconds_since_epoch(TRY(local_instant(cx, seconds))) - seconds;
}

}  // namespace

Timestamp present_timestamp() {
    constexpr Size nanoseconds_in_microsecond = 1000;
    timespec now{};
    read_program_clock(CLOCK_REALTIME, &now);
    return {now.tv_sec, now.tv_nsec / nanoseconds_in_microsecond};
}

Result<Size> read_whole_timestamp(Context& cx, Value given) {
    if (is_float(given)) return to_seconds(cx, std::floor(float_value(given)));
    Result<Size> seconds = to_int64(cx, given);
    if (seconds.failed() && catch_error<OverflowError>(cx)) return raise_timestamp_overflow(cx);
    return seconds;
}

Result<Timestamp> read_timestamp(Context& cx, Value given) {
    if (!is_float(given)) return Timestamp{TRY(read_whole_timestamp(cx, given)), 0};
    double whole = 0;
    const double fraction = std::modf(float_value(given), &whole);
    const Size seconds = TRY(to_seconds(cx, whole));
    const auto microseconds = static_cast<Size>(std::nearbyint(fraction * one_second));
    return Timestamp{seconds + floor_divide(microseconds, one_second), floor_modulo(microseconds, one_second)};
}

Result<Size> utc_instant(Context& cx, Size seconds) {
    const Size ordinal = seconds / seconds_in_day + epoch_ordinal;
    if (ordinal > 1 && ordinal < max_ordinal) return epoch_instant + seconds * one_second;
    // The C library can name the year that is out of range.
    return instant_of_parts(cx, TRY(broken_down(cx, seconds, gmtime_r)));
}

Result<Size> local_instant(Context& cx, Size seconds) {
    return instant_of_parts(cx, TRY(broken_down(cx, seconds, localtime_r)));
}

Result<bool> is_repeated(Context& cx, Size seconds, Size shown) {
    const Size offset = seconds_since_epoch(shown) - seconds;
    const Size put_back = TRY(local_offset(cx, seconds - longest_jump)) - offset;
    if (put_back <= 0) return false;
    return TRY(local_instant(cx, seconds - put_back)) == shown;
}

// An offset fits if it is the one in force at the timestamp that it leads to. Near a change there are two to try: both
// fit where the clock was put back, and neither where it was put forward.
Result<Size> timestamp_of_local(Context& cx, Day date, Clock clock) {
    const Size shown = seconds_since_epoch(instant_of(date, clock));
    const Size first = TRY(local_offset(cx, shown));
    Size second = TRY(local_offset(cx, shown - first));
    const bool first_fits = second == first;
    if (first_fits) {
        const Size towards_fold = clock.fold ? longest_jump : -longest_jump;
        second = TRY(local_offset(cx, shown - first + towards_fold));
        if (second == first) return shown - first;
    }
    const bool second_fits = TRY(local_offset(cx, shown - second)) == second;
    if (second_fits) return shown - second;
    if (first_fits) return shown - first;
    return shown - (clock.fold ? larger(first, second) : smaller(first, second));
}

New<> local_timezone(Context& cx, Size seconds) {
    const tm parts = TRY(broken_down(cx, seconds, localtime_r));
    const Ref<Delta> offset = TRY(make_delta(cx, 0, parts.tm_gmtoff, 0));
    const Ref<Str> name = TRY(decode_file_name(cx, parts.tm_zone));
    return make_timezone(cx, *offset, name.get());
}

}  // namespace skerry::py::dates
