// The POSIX TZ string that ends a zone's file, such as "CET-1CEST,M3.5.0,M10.5.0/3". It gives the changes of every year
// after those that the file lists. RFC 8536 describes it. There are no Python objects here.
#pragma once

#include <optional>
#include <string_view>

#include "modules/datetime/calendar.hpp"

namespace skerry::py::dates {

// A day of each year, and a time by the clock that is in use before the change.
struct YearlyChange {
    enum class Form : std::uint8_t { weekday_of_month, day_of_common_year, day_of_year };

    // In seconds since 1970, by that clock.
    [[nodiscard]] Size time_in(Size year) const {
        const Size ordinal = form == Form::weekday_of_month ? ordinal_by_weekday(year) : ordinal_by_count(year);
        return (ordinal - epoch_ordinal) * seconds_in_day + seconds;
    }

    Form form = Form::weekday_of_month;
    int month = 0;
    int week = 0;  // the fifth is the last
    int day = 0;   // of the year, or of the week from Sunday
    int seconds = 2 * seconds_in_hour;

private:
    [[nodiscard]] Size ordinal_by_weekday(Size year) const {
        const Size first = days_before_year(year) + days_before_month(year, month) + 1;
        // Ordinal 0 would be a Sunday.
        const Size after_first = floor_modulo<Size>(day - first, days_in_week) + Size{week - 1} * days_in_week;
        return first + (after_first < days_in_month(year, month) ? after_first : after_first - days_in_week);
    }
    // This counts as Python 3.11 does. POSIX starts the plain form at 0, and leaves 28 February alone in the other.
    [[nodiscard]] Size ordinal_by_count(Size year) const {
        constexpr int end_of_february = 59;
        const bool skips_leap_day = form == Form::day_of_common_year && day >= end_of_february && is_leap(year);
        return days_before_year(year) + day + (skips_leap_day ? 1 : 0);
    }
};

struct YearlyRule {
    // The names point into the string. Offsets are in seconds ahead of UTC.
    std::string_view standard_name;
    std::string_view summer_name;  // empty if the clocks never change
    int standard_offset = 0;
    int summer_offset = 0;
    YearlyChange start;  // of summer time
    YearlyChange end;
};

class YearlyRuleParser {
public:
    // Nothing if the string is not valid.
    static std::optional<YearlyRule> parse(std::string_view text) {
        YearlyRuleParser parser(text);
        const YearlyRule rule = parser.take_rule();
        if (!parser.is_valid_ || !parser.rest_.empty()) return std::nullopt;
        return rule;
    }

private:
    static constexpr int most_hours_of_change = 167;

    explicit YearlyRuleParser(std::string_view text) : rest_(text) {}

    bool take(char wanted) {
        if (!rest_.starts_with(wanted)) return false;
        rest_.remove_prefix(1);
        return true;
    }
    void require(bool condition) { is_valid_ = is_valid_ && condition; }
    static bool is_digit(char c) { return c >= '0' && c <= '9'; }
    static bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

    template <class Predicate>
    std::string_view take_some(Predicate is_wanted) {
        std::size_t count = 0;
        while (count < rest_.size() && is_wanted(rest_[count])) ++count;
        require(count > 0);
        const std::string_view taken = rest_.substr(0, count);
        rest_.remove_prefix(count);
        return taken;
    }

    int take_number(int least, int most) {
        const std::string_view digits = take_some(is_digit);
        require(digits.size() <= 3);
        int number = 0;
        for (const char digit : digits.substr(0, 3)) number = number * 10 + (digit - '0');
        require(number >= least && number <= most);
        return number;
    }

    std::string_view take_name() {
        if (!take('<')) return take_some(is_letter);
        const std::string_view name =
            take_some([](char c) { return is_letter(c) || is_digit(c) || c == '+' || c == '-'; });
        require(take('>'));
        return name;
    }

    // [+|-]hh[:mm[:ss]], as seconds.
    int take_time(int most_hours) {
        const bool is_negative = take('-');
        if (!is_negative) take('+');
        int seconds = take_number(0, most_hours) * seconds_in_hour;
        if (take(':')) {
            seconds += take_number(0, minutes_in_hour - 1) * seconds_in_minute;
            if (take(':')) seconds += take_number(0, seconds_in_minute - 1);
        }
        return is_negative ? -seconds : seconds;
    }
    // The string says how far UTC is ahead of the zone.
    int take_offset() { return -take_time(hours_in_day); }

    YearlyChange take_change() {
        constexpr int last_week = 5;
        YearlyChange change;
        require(take(','));
        if (take('M')) {
            change.month = take_number(1, months_in_year);
            require(take('.'));
            change.week = take_number(1, last_week);
            require(take('.'));
            change.day = take_number(0, days_in_week - 1);
        } else if (take('J')) {
            change.form = YearlyChange::Form::day_of_common_year;
            change.day = take_number(1, days_in_year);
        } else {
            change.form = YearlyChange::Form::day_of_year;
            change.day = take_number(0, days_in_year);
        }
        if (take('/')) change.seconds = take_time(most_hours_of_change);
        return change;
    }

    YearlyRule take_rule() {
        YearlyRule rule;
        rule.standard_name = take_name();
        if (rest_.empty()) return rule;
        rule.standard_offset = take_offset();
        if (rest_.empty()) return rule;
        rule.summer_name = take_name();
        rule.summer_offset = rest_.starts_with(',') ? rule.standard_offset + seconds_in_hour : take_offset();
        rule.start = take_change();
        rule.end = take_change();
        return rule;
    }

    std::string_view rest_;
    bool is_valid_ = true;  // after a mistake the parser goes on, and its result is dropped
};

}  // namespace skerry::py::dates
