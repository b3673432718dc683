// The Gregorian calendar, extended backwards, with no Python objects. A day's *ordinal* counts from 1 January of the
// year 1, which is 1. An *instant* is the microseconds from the start of ordinal 0, on whichever clock is meant.
#pragma once

#include <cstdint>

#include "eval/object/core/value.hpp"

namespace skerry::py::dates {

inline constexpr int min_year = 1;
inline constexpr int max_year = 9999;
inline constexpr Size max_ordinal = 3'652'059;
inline constexpr Size epoch_ordinal = 719'163;  // 1 January 1970

inline constexpr int months_in_year = 12;
inline constexpr int days_in_year = 365;
inline constexpr int days_in_week = 7;
inline constexpr int hours_in_day = 24;
inline constexpr int minutes_in_hour = 60;
inline constexpr int seconds_in_minute = 60;
inline constexpr int seconds_in_hour = minutes_in_hour * seconds_in_minute;
inline constexpr int seconds_in_day = hours_in_day * seconds_in_hour;

// Lengths of time, in microseconds.
inline constexpr Size one_millisecond = 1000;
inline constexpr Size one_second = 1'000'000;
inline constexpr Size one_minute = seconds_in_minute * one_second;
inline constexpr Size one_hour = seconds_in_hour * one_second;
inline constexpr Size one_day = seconds_in_day * one_second;
inline constexpr Size one_week = days_in_week * one_day;
inline constexpr int fraction_digits = 6;

inline constexpr Size epoch_instant = epoch_ordinal * one_day;

// Python's `//` and `%`.
template <class Integer>
constexpr Integer floor_divide(Integer dividend, Integer divisor) {
    const Integer quotient = dividend / divisor;
    const bool was_rounded_up = dividend % divisor != 0 && (dividend < 0) != (divisor < 0);
    return was_rounded_up ? quotient - 1 : quotient;
}
template <class Integer>
constexpr Integer floor_modulo(Integer dividend, Integer divisor) {
    return dividend - floor_divide(dividend, divisor) * divisor;
}

// As in CPython, a pickle's month is checked and its other fields are not. So in this and in Clock, no other field may
// be used as an index.
struct Day {
    std::uint16_t year;
    std::uint8_t month;
    std::uint8_t day;
};

struct Clock {
    std::uint8_t hour;
    std::uint8_t minute;
    std::uint8_t second;
    bool fold;  // whether this is the second time that a clock which was put back has shown it
    std::uint32_t microsecond;
};

constexpr bool is_leap(Size year) {
    constexpr int years_in_cycle = 400;
    return year % 4 == 0 && (year % 100 != 0 || year % years_in_cycle == 0);
}

constexpr int days_before_month(Size year, Size month) {
    constexpr std::uint16_t in_common_year[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};
    const int leap_day = month > 2 && is_leap(year) ? 1 : 0;
    return in_common_year[month - 1] + leap_day;
}

constexpr int days_in_month(Size year, Size month) {
    return days_before_month(year, month + 1) - days_before_month(year, month);
}

constexpr Size days_before_year(Size year) {
    constexpr int years_in_cycle = 400;
    const Size past = year - 1;
    return past * days_in_year + past / 4 - past / 100 + past / years_in_cycle;
}

constexpr int day_of_year(Day date) { return days_before_month(date.year, date.month) + date.day; }
constexpr Size ordinal_of(Day date) { return days_before_year(date.year) + day_of_year(date); }
constexpr bool is_valid_ordinal(Size ordinal) { return ordinal >= 1 && ordinal <= max_ordinal; }

// The year of a positive ordinal.
constexpr Size year_of(Size ordinal) {
    constexpr Size years_in_cycle = 400;
    constexpr Size days_in_cycle = 146'097;
    // Years of the mean length start less than two days from the true ones, so this is right or one too high.
    const Size estimate = (ordinal + 1) * years_in_cycle / days_in_cycle + 1;
    return days_before_year(estimate) < ordinal ? estimate : estimate - 1;
}

// Needs is_valid_ordinal.
constexpr Day day_at(Size ordinal) {
    constexpr Size more_than_any_month = 32;
    const Size year = year_of(ordinal);
    const Size in_year = ordinal - days_before_year(year);
    Size month = in_year / more_than_any_month + 1;
    if (days_before_month(year, month + 1) < in_year) ++month;
    const Size day = in_year - days_before_month(year, month);
    return {static_cast<std::uint16_t>(year), static_cast<std::uint8_t>(month), static_cast<std::uint8_t>(day)};
}

// Monday is 0.
constexpr Size weekday_at(Size ordinal) { return floor_modulo<Size>(ordinal - 1, days_in_week); }

// The ordinal of the Monday that starts an ISO year, whose first week is the one with 4 January.
constexpr Size start_of_iso_year(Size year) {
    const Size fourth = days_before_year(year) + 4;
    return fourth - weekday_at(fourth);
}

constexpr Size since_midnight(Clock clock) {
    return clock.hour * one_hour + clock.minute * one_minute + clock.second * one_second + clock.microsecond;
}

// For less than a day's microseconds.
constexpr Clock clock_at(Size microseconds) {
    const auto seconds = static_cast<std::uint32_t>(microseconds / one_second);
    return {static_cast<std::uint8_t>(seconds / seconds_in_hour),
            static_cast<std::uint8_t>(seconds / seconds_in_minute % minutes_in_hour),
            static_cast<std::uint8_t>(seconds % seconds_in_minute), false,
            static_cast<std::uint32_t>(microseconds % one_second)};
}

constexpr Size instant_of(Day date, Clock clock) { return ordinal_of(date) * one_day + since_midnight(clock); }

// A number that orders days as the calendar does, and is quicker to find than the ordinal.
constexpr Size rank_of(Day date) { return Size{date.year} << 16 | date.month << 8 | date.day; }

}  // namespace skerry::py::dates
