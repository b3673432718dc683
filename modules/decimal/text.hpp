// Decimals to and from text.
#pragma once

#include "modules/decimal/number.hpp"

namespace skerry::py::decimals {

// `Decimal()` allows blanks round a number and underscores in it. `Context.create_decimal` does not.
enum class Syntax : std::uint8_t { strict, lenient };
// Exact, but for an exponent beyond `far_exponent`. Text that is no number gives a NaN, and the condition for that.
Outcome parse_number(Operation& op, const Str& text, Syntax syntax);

enum class Notation : std::uint8_t { scientific, engineering };
New<Str> number_to_str(Context& cx, const Number& number, Notation notation, bool capitals);

// The parts of that, for formatting.
// How many of a finite number's digits stand before the point. It may be negative, or more than there are.
Size place_of_point(const Number& number, Notation notation);
Status append_special(Context& cx, StrBuilder& text, const Number& number);  // with no sign
Status append_whole_part(StrBuilder& text, std::string_view digits, Size point);
Status append_fraction(StrBuilder& text, std::string_view digits, Size point);  // what follows the point
Status append_exponent(StrBuilder& text, Size exponent, bool capitals);

// `Decimal.__format__`. `conventions` may be empty, or a dict that overrides the point, the separator and the grouping.
New<Str> format_decimal(Context& cx, Number number, const Str& specification, Value conventions, Rounding rounding,
                        bool capitals);

}  // namespace skerry::py::decimals
