#include "modules/datetime/text.hpp"

#include <cstdlib>

namespace skerry::py::dates {
namespace {

// How many characters of "HH:MM:SS.ffffff" each `timespec` keeps.
struct Precision {
    std::string_view name;
    std::size_t length;
};
constexpr Precision precisions[] = {
    {"hours", 2}, {"minutes", 5}, {"seconds", 8}, {"milliseconds", 12}, {"microseconds", 15}};

Result<std::size_t> length_of_clock(Context& cx, Clock clock, const Str* precision) {
    if (precision == nullptr || precision->equals("auto"))
        return clock.microsecond == 0 ? sizeof "HH:MM:SS" - 1 : sizeof "HH:MM:SS.ffffff" - 1;
    for (const Precision& known : precisions) {
        if (precision->equals(known.name)) return known.length;
    }
    return raise<ValueError>(cx, "Unknown timespec value");
}

Status append_number(StrBuilder& text, std::string_view before, Size number) {
    TRY(text.append(before));
    return text.append_repr(Value::small(number));
}

Status append_zone(StrBuilder& text, Value zone) {
    if (zone.is_none()) return ok;
    TRY(text.append(", tzinfo="));
    return text.append_repr(zone);
}

// The name becomes part of a pattern, so its percent signs are doubled.
Status append_zone_name(Context& cx, StrBuilder& pattern, Value zone, Value moment) {
    const Ref<Str> name = TRY(name_in(cx, zone, moment));
    if (name.empty()) return ok;
    const Ref<> escaped = TRY(call_method(cx, name, "replace"_name, "%"_name, "%%"_name));
    if (!is<Str>(escaped)) return raise<TypeError>(cx, "tzname.replace() did not return a string");
    return pattern.append(escaped.as<Str>());
}

// Fills in the directives that a time tuple has no fields for, and copies any other.
Status append_directive(Context& cx, StrBuilder& pattern, char32_t letter, const ZonedClock* time, Value moment) {
    const Value zone = time == nullptr ? none : Value(time->zone);
    ShortText text;
    switch (letter) {
        case 'Z': return append_zone_name(cx, pattern, zone, moment);
        case 'z': text.add_offset(TRY(offset_in(cx, zone, moment)), ""); break;
        case 'f': text.add_digits(time == nullptr ? 0 : time->clock.microsecond, fraction_digits); break;
        default: TRY(pattern.append('%')); return pattern.append(letter);
    }
    return pattern.append(text.view());
}

}  // namespace

void ShortText::add_day(Day date) {
    add_digits(date.year, 4);
    add('-');
    add_digits(date.month, 2);
    add('-');
    add_digits(date.day, 2);
}

Status ShortText::add_clock(Context& cx, Clock clock, const Str* precision) {
    const std::size_t end = size_ + TRY(length_of_clock(cx, clock, precision));
    add_digits(clock.hour, 2);
    add(':');
    add_digits(clock.minute, 2);
    add(':');
    add_digits(clock.second, 2);
    add('.');
    add_digits(clock.microsecond, fraction_digits);
    size_ = end;
    return ok;
}

void ShortText::add_offset(Offset offset, std::string_view separator) {
    if (!offset) return;
    add(*offset < 0 ? '-' : '+');
    const Clock parts = clock_at(std::abs(*offset));
    add_digits(parts.hour, 2);
    add(separator);
    add_digits(parts.minute, 2);
    if (parts.second == 0 && parts.microsecond == 0) return;
    add(separator);
    add_digits(parts.second, 2);
    if (parts.microsecond == 0) return;
    add('.');
    add_digits(parts.microsecond, fraction_digits);
}

New<Str> format_like_ctime(Context& cx, Day date, Clock clock) {
    constexpr std::string_view weekdays[] = {"Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"};
    constexpr std::string_view months[] = {"Jan", "Feb", "Mar", "Apr", "May", "Jun",
                                           "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"};
    ShortText text;
    text.add(weekdays[weekday_at(ordinal_of(date))]);
    text.add(' ');
    text.add(months[date.month - 1]);
    const bool has_one_digit = date.day < 10;
    text.add(has_one_digit ? "  " : " ");
    text.add_digits(date.day, has_one_digit ? 1 : 2);
    text.add(' ');
    TRY(text.add_clock(cx, clock, &"seconds"_name));
    text.add(' ');
    text.add_digits(date.year, 4);
    return text.finish(cx);
}

New<Str> represent_clock(Context& cx, const Type& type, const Day* date, const ZonedClock& time) {
    const Clock clock = time.clock;
    StrBuilder text(cx);
    TRY(text.append(*type.display_name));
    if (date != nullptr) {
        TRY(append_number(text, "(", date->year));
        TRY(append_number(text, ", ", date->month));
        TRY(append_number(text, ", ", date->day));
    }
    TRY(append_number(text, date == nullptr ? "(" : ", ", clock.hour));
    TRY(append_number(text, ", ", clock.minute));
    if (clock.second != 0 || clock.microsecond != 0) TRY(append_number(text, ", ", clock.second));
    if (clock.microsecond != 0) TRY(append_number(text, ", ", clock.microsecond));
    // CPython shows a time's zone before its fold, and a datetime's after.
    if (date == nullptr) TRY(append_zone(text, time.zone));
    if (clock.fold) TRY(text.append(", fold=1"));
    if (date != nullptr) TRY(append_zone(text, time.zone));
    TRY(text.append(')'));
    return text.finish();
}

New<> format_by_pattern(Context& cx, const Str& pattern, Value fields, const ZonedClock* time, Value moment) {
    StrBuilder filled(cx);
    for (Size index = 0; index < pattern.length; ++index) {
        const bool starts_directive = pattern[index] == '%' && index + 1 < pattern.length;
        if (starts_directive) {
            ++index;
            TRY(append_directive(cx, filled, pattern[index], time, moment));
        } else {
            TRY(filled.append(pattern[index]));
        }
    }
    const Ref<Str> remaining = TRY(filled.finish());
    const Ref<> time_module = TRY(import_module(cx, "time"));
    return call_method(cx, time_module, "strftime"_name, remaining, fields);
}

New<> format_by_specification(Context& cx, Value self, Str& specification) {
    if (specification.length == 0) return to_str(cx, self);
    return call_method(cx, self, "strftime"_name, specification);
}

New<Str> expect_str(Context& cx, New<> result) {
    const Ref<> text = TRY(result);
    if (!is<Str>(text)) return raise<TypeError>(cx, "__str__ returned non-string (type {})", type_name(text));
    return text.as<Str>();
}

}  // namespace skerry::py::dates
