// Reading a double, for literals and for float().
#pragma once

#include <string_view>

namespace skerry::syntax {

struct Decimal {
    double value;
    std::size_t size;  // how many characters it took; zero if there was no number
};

// The longest prefix that is an unsigned float, "inf", "infinity" or "nan". What is too large reads as an infinity.
Decimal read_decimal(std::string_view text);

}  // namespace skerry::syntax
