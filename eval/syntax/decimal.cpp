#include "eval/syntax/decimal.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "eval/syntax/unicode.hpp"

namespace skerry::syntax {
namespace {

// What follows the `e`. It is a double, since it may have any number of digits.
double read_exponent(std::string_view text) {
    double magnitude = 0;
    for (const char character : text) {
        if (unicode::is_ascii_digit(character)) magnitude = magnitude * 10 + (character - '0');
    }
    return text.find('-') != std::string_view::npos ? -magnitude : magnitude;
}

// For a number that from_chars finds out of range: whether it is too large, not too small. Its order of magnitude is
// then far from zero, so a rough one will do.
bool is_huge(std::string_view text) {
    const std::string_view digits = text.substr(0, text.find_first_of("eE"));
    const std::size_t point = std::min(digits.find('.'), digits.size());
    const std::size_t first_significant = digits.find_first_not_of("0.");
    const double order = static_cast<double>(point) - static_cast<double>(first_significant);
    return order + read_exponent(text.substr(digits.size())) > 0;
}

}  // namespace

Decimal read_decimal(std::string_view text) {
    double number = 0;
    const auto [last, error] = std::from_chars(text.begin(), text.end(), number);
    if (text.starts_with('-') || error == std::errc::invalid_argument) return {0, 0};
    const std::string_view taken(text.begin(), last);
    if (error == std::errc::result_out_of_range) number = is_huge(taken) ? HUGE_VAL : 0;
    if (std::isnan(number)) return {number, std::string_view("nan").size()};  // C would also take "nan(...)"
    return {number, taken.size()};
}

}  // namespace skerry::syntax
