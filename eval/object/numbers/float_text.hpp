// Doubles to and from decimal text, correctly rounded.
#pragma once

#include <string_view>

#include "eval/object/core/vector.hpp"

namespace skerry::py {

struct FloatStyle {
    // One of e, f, g, E, F and G as in `%` formatting, or r for the shortest digits that read back the same.
    char kind = 'r';
    int precision = 0;              // not negative; ignored for r
    bool alternate = false;         // the `#` flag: always a point, and g keeps its trailing zeros
    bool add_dot_zero = false;      // "1.0" for "1"; with g, also an exponent from one digit sooner, as repr has
    bool always_sign = false;       // "+" before what is not negative
    bool no_negative_zero = false;  // the `z` flag: no "-" before what has rounded to zero
};

// The text of one double: [sign] digits [. digits] [exponent], or "inf" or "nan". Short text needs no allocation.
class FloatText {
public:
    Status format(Context& cx, double number, const FloatStyle& style);
    [[nodiscard]] std::string_view view() const { return {long_.empty() ? short_ : long_.data(), size_}; }

private:
    char short_[64];
    Vector<char> long_;
    std::size_t size_ = 0;
};

// repr(number)
New<Str> float_repr(Context& cx, double number);

// Reads the longest prefix that is a float: an optional sign, then decimal digits with an optional point and exponent,
// or "inf", "infinity" or "nan" in any case. No spaces or underscores. What is too large reads as an infinity.
// Returns how many characters it took, which is zero if there is no such prefix.
std::size_t parse_float_prefix(std::string_view text, double& number);
// Whether the whole text is such a float.
inline bool parse_float(std::string_view text, double& number) {
    return !text.empty() && parse_float_prefix(text, number) == text.size();
}

// As numeral_in_ascii, and without the underscores that stand between digits.
New<Str> numeral_without_underscores(Context& cx, Value text);
// float(text) for a str or a bytes-like object, with spaces, underscores and any decimal digits of Unicode.
New<> float_from_text(Context& cx, Value text);

// The same for an int, a float or a complex, which are equal where their values are. Not for a NaN.
std::int64_t hash_double(double number);

}  // namespace skerry::py
