// The values of number tokens, which the lexer has checked.
#include <charconv>

#include "eval/syntax/characters.hpp"
#include "eval/syntax/decimal.hpp"
#include "eval/syntax/grammar.hpp"

namespace skerry::syntax {
namespace {

void read_inexact(const std::string& text, Constant& value) {
    const double number = read_decimal(text).value;
    if (lowercase(text.back()) == 'j') {
        value.kind = Constant::Kind::Complex;
        value.imaginary = number;
    } else {
        value.kind = Constant::Kind::Float;
        value.real = number;
    }
}

// Converting decimal digits takes more than linear time, so their number is limited.
void check_digit_count(std::size_t count, int limit, int line) {
    if (limit == 0 || count <= static_cast<std::size_t>(limit)) return;
    throw_syntax_error(whole_line(line),
                       "Exceeds the limit (" + std::to_string(limit) +
                           " digits) for integer string conversion: value has " + std::to_string(count) +
                           " digits; use sys.set_int_max_str_digits() to increase the limit - Consider hexadecimal "
                           "for huge integer literals to avoid decimal conversion limits.");
}

}  // namespace

Expr* Parser::number() {
    auto* node = begin<ConstantExpr>();
    Constant& value = node->value;
    std::string text(advance().text);
    value.base = base_of(text);
    const std::size_t underscores = std::erase(text, '_');
    if (underscores > 0) require(feature::grouped_digits);
    const bool is_decimal = value.base == decimal_base;
    if (is_decimal && text.find_first_of(".eEjJ") != std::string::npos) {
        read_inexact(text, value);
        return node;
    }
    if (!is_decimal) text.erase(0, base_prefix_size);
    const auto converted = std::from_chars(text.data(), text.data() + text.size(), value.integer, value.base);
    if (converted.ec == std::errc()) {
        value.kind = Constant::Kind::Int;
        return node;
    }
    if (is_decimal) check_digit_count(text.size(), options_.max_int_digits, last_.line);
    value.kind = Constant::Kind::BigInt;
    value.text = arena_.copy(text);
    return node;
}

}  // namespace skerry::syntax
