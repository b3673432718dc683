#include "eval/syntax/decimal.hpp"

#include <charconv>
#include <cmath>

#include "eval/syntax/unicode.hpp"

namespace skerry::syntax {
namespace {

// For a number that from_chars finds out of range: whether it is too large, not too small.
bool is_huge(std::string_view text) {
    const std::size_t mark = text.find_first_of("eE");
    const std::string_view digits = text.substr(0, mark);
    double exponent = 0;
    for (const char digit : text.substr(digits.size()))
        exponent = unicode::is_ascii_digit(digit) ? exponent * 10 + (digit - '0') : exponent;
    const auto point =
        static_cast<double>(digits.find('.') == std::string_view::npos ? digits.size() : digits.find('.'));
    return point - static_cast<double>(digits.find_first_not_of("0.")) +
               (text.find('-') != std::string_view::npos ? -exponent : exponent) >
           0;
}

}  // namespace

Decimal read_decimal(std::string_view text) {
    double number = 0;
    const auto [last, error] = std::from_chars(text.begin(), text.end(), number);
    if (text.starts_with('-') || error == std::errc::invalid_argument) return {0, 0};
    const std::string_view taken(text.begin(), last);
    if (error == std::errc::result_out_of_range) number = is_huge(taken) ? HUGE_VAL : 0;
    return {number, std::isnan(number) ? 3 : taken.size()};  // C would also take "nan(...)"
}

}  // namespace skerry::syntax
