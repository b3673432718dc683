#include "modules/datetime/iso_parser.hpp"

namespace skerry::py::dates {
namespace {

constexpr std::size_t short_week_size = sizeof "YYYYWww" - 1;
constexpr std::size_t basic_size = sizeof "YYYYMMDD" - 1;  // also of YYYY-Www and YYYYWwwD
constexpr std::size_t extended_size = sizeof "YYYY-MM-DD" - 1;

bool is_digit(char character) { return character >= '0' && character <= '9'; }

// Takes pieces from the front of some text. A piece that is missing reads as zero, and sets `failed`.
struct Cursor {
    bool take(char wanted) {
        if (!rest.starts_with(wanted)) return false;
        rest.remove_prefix(1);
        return true;
    }
    void expect(char wanted) {
        if (!take(wanted)) failed = true;
    }
    Size number(std::size_t digits) {
        Size value = 0;
        for (std::size_t index = 0; index < digits; ++index) {
            if (rest.empty() || !is_digit(rest.front())) {
                failed = true;
                return 0;
            }
            value = value * 10 + (rest.front() - '0');
            rest.remove_prefix(1);
        }
        return value;
    }
    // In microseconds. Further digits are dropped.
    Size fraction() {
        const auto digits = static_cast<int>(smaller(static_cast<Size>(rest.size()), fraction_digits));
        if (digits == 0) failed = true;
        Size value = number(digits);
        for (int place = digits; place < fraction_digits; ++place) value *= 10;
        while (!rest.empty() && is_digit(rest.front())) rest.remove_prefix(1);
        return value;
    }

    std::string_view rest;
    bool failed = false;
};

// Not yet checked for range.
struct ClockNumbers {
    Size fields[3] = {};  // the hour, minute and second
    Size microsecond = 0;
};

// HH[:MM[:SS]][.fff], with all of the colons or none. Like CPython, this leaves a last stray character to the caller,
// who allows it before an offset: "12:30 +01:00".
ClockNumbers take_clock(Cursor& cursor) {
    ClockNumbers numbers;
    const bool has_colons = cursor.rest.size() > 2 && cursor.rest[2] == ':';
    for (Size& field : numbers.fields) {
        field = cursor.number(2);
        if (cursor.rest.size() <= 1) return numbers;
        if (cursor.take('.') || cursor.take(',')) break;
        if (has_colons) cursor.expect(':');
    }
    numbers.microsecond = cursor.fraction();
    return numbers;
}

// Where the date ends. The separator after it may be any character, even a digit or a hyphen, so for a date in weeks
// this is the likelier reading.
std::size_t size_of_date(std::string_view text) {
    constexpr std::size_t after_year = 4;
    if (text.size() <= short_week_size) return short_week_size;
    const auto is_digit_at = [&](std::size_t index) { return index < text.size() && is_digit(text[index]); };
    if (text[after_year] == '-') {
        if (text[after_year + 1] != 'W') return extended_size;
        const bool has_weekday = text.size() > basic_size && text[basic_size] == '-' && !is_digit_at(extended_size);
        return has_weekday ? extended_size : basic_size;
    }
    if (text[after_year] != 'W') return basic_size;
    std::size_t end = short_week_size;
    while (is_digit_at(end)) ++end;
    if (end <= basic_size) return end;
    // The digits of a time come in pairs.
    return end % 2 == 0 ? short_week_size : basic_size;
}

class Parser {
public:
    Parser(Context& cx, Value source) : cx_(cx), source_(source) {}

    Result<std::string_view> text() {
        const Str* given = cast<Str>(source_);
        if (given == nullptr) return raise<TypeError>(cx_, "fromisoformat: argument must be str");
        if (given->ascii) return given->latin1();
        encoded_ = TRY(Utf8::with_surrogates(cx_, *given));
        return encoded_.view();
    }

    Raised refuse() { return raise<ValueError>(cx_, "Invalid isoformat string: {}", Repr{source_}); }

    Result<Day> date(std::string_view text) {
        Cursor cursor{text};
        const Size year = cursor.number(4);
        const bool has_hyphens = cursor.take('-');
        const bool is_in_weeks = cursor.take('W');
        const Size month_or_week = cursor.number(2);
        Size day = 1;
        if (!is_in_weeks || !cursor.rest.empty()) {
            if (has_hyphens) cursor.expect('-');
            day = cursor.number(is_in_weeks ? 1 : 2);
        }
        if (cursor.failed) return refuse();
        if (!is_in_weeks) return checked_day(cx_, year, month_or_week, day);
        Result<Day> found = day_of_iso_week(cx_, year, month_or_week, day);
        if (found.failed() && catch_error<ValueError>(cx_)) return refuse();
        return found;
    }

    Status time(std::string_view text, Parsed& parsed) {
        std::size_t size = 0;
        while (size < text.size() && text[size] != 'Z' && text[size] != '+' && text[size] != '-') ++size;
        const bool has_zone = size < text.size();
        Cursor cursor{text.substr(0, size)};
        const ClockNumbers numbers = take_clock(cursor);
        if (cursor.failed || (!has_zone && !cursor.rest.empty())) return refuse();
        if (has_zone) parsed.zone = TRY(zone(text.substr(size)));
        const auto [hour, minute, second] = numbers.fields;
        parsed.clock = TRY(checked_clock(cx_, hour, minute, second, numbers.microsecond));
        return ok;
    }

private:
    New<> zone(std::string_view text) {
        if (text == "Z") return utc_zone();
        Cursor cursor{text.substr(1)};
        const ClockNumbers numbers = take_clock(cursor);
        if (text.front() == 'Z' || cursor.failed || !cursor.rest.empty()) return refuse();
        const auto [hours, minutes, seconds] = numbers.fields;
        const Size length = hours * one_hour + minutes * one_minute + seconds * one_second + numbers.microsecond;
        const Ref<Delta> offset = TRY(make_delta(cx_, 0, 0, text.front() == '-' ? -length : length));
        return make_timezone(cx_, *offset, nullptr);
    }

    Context& cx_;
    Value source_;
    Utf8 encoded_;
};

// The text after its first character, which may be several bytes of UTF-8.
std::string_view after_separator(std::string_view text) {
    constexpr unsigned continuation_mark = 0b10;
    text.remove_prefix(1);
    while (!text.empty() && static_cast<std::uint8_t>(text.front()) >> 6 == continuation_mark) text.remove_prefix(1);
    return text;
}

}  // namespace

Result<Day> parse_date(Context& cx, Value text) {
    Parser parser(cx, text);
    const std::string_view whole = TRY(parser.text());
    const std::size_t size = whole.size();
    if (size != short_week_size && size != basic_size && size != extended_size) return parser.refuse();
    return parser.date(whole);
}

Result<Parsed> parse_time(Context& cx, Value text) {
    Parser parser(cx, text);
    std::string_view whole = TRY(parser.text());
    if (whole.starts_with('T')) whole.remove_prefix(1);
    Parsed parsed;
    TRY(parser.time(whole, parsed));
    return parsed;
}

Result<Parsed> parse_datetime(Context& cx, Value text) {
    Parser parser(cx, text);
    const std::string_view whole = TRY(parser.text());
    const std::size_t date_size = size_of_date(whole);
    Parsed parsed;
    parsed.date = TRY(parser.date(whole.substr(0, date_size)));
    if (whole.size() > date_size) TRY(parser.time(after_separator(whole.substr(date_size)), parsed));
    return parsed;
}

}  // namespace skerry::py::dates
