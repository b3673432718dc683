// Writing dates and times as text.
#pragma once

#include "modules/datetime/objects.hpp"

namespace skerry::py::dates {

// ASCII text on the stack. There is room for any one value with its offset, so nothing here can fail.
class ShortText {
public:
    void add(char character) { characters_[size_++] = character; }
    void add(std::string_view text) {
        for (const char character : text) add(character);
    }
    // The last `width` digits of a number that is not negative.
    void add_digits(Size number, int width) {
        for (int place = width - 1; place >= 0; --place) {
            characters_[size_ + place] = static_cast<char>('0' + number % 10);
            number /= 10;
        }
        size_ += width;
    }
    void add_day(Day date);
    // `precision` is isoformat's `timespec`, and may be null.
    Status add_clock(Context& cx, Clock clock, const Str* precision);
    // "+HH:MM", with seconds and microseconds if there are any. Nothing for a naive value.
    void add_offset(Offset offset, std::string_view separator = ":");

    [[nodiscard]] std::string_view view() const { return {characters_, size_}; }
    New<Str> finish(Context& cx) const { return make_ascii_str(cx, view()); }

private:
    char characters_[64];
    std::size_t size_ = 0;
};

New<Str> format_like_ctime(Context& cx, Day date, Clock clock);
// The repr of a time or a datetime. `date` is null for the first.
New<Str> represent_clock(Context& cx, const Type& type, const Day* date, const ZonedClock& time);
// `strftime`. `fields` is a time tuple, and `time` is null for a date.
New<> format_by_pattern(Context& cx, const Str& pattern, Value fields, const ZonedClock* time, Value moment);
// `__format__`.
New<> format_by_specification(Context& cx, Value self, Str& specification);
// The result of a method that a subclass may have replaced, for `str`.
New<Str> expect_str(Context& cx, New<> result);

}  // namespace skerry::py::dates
