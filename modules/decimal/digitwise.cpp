// The operations on a number's digits and exponent as such.
#include "modules/decimal/number.hpp"

namespace skerry::py::decimals {
namespace {

bool is_plain_integer(const Number& number) { return number.is_finite() && number.exponent == 0; }

// Counts from the last digit, with zeros before the first.
bool bit_at(std::string_view digits, Size place) {
    return place < std::ssize(digits) && digits[digits.size() - 1 - place] == '1';
}

Outcome combine_bits(Operation& op, const Number& left, const Number& right, bool (*combine)(bool, bool)) {
    if (!is_plain_integer(left) || !is_plain_integer(right) || left.negative || right.negative) return op.invalid();
    DigitText left_text;
    DigitText right_text;
    const std::string_view first = TRY(left_text.write(op.cx, left.coefficient));
    const std::string_view second = TRY(right_text.write(op.cx, right.coefficient));
    for (const std::string_view digits : {first, second}) {
        if (digits.find_first_not_of("01") != std::string_view::npos) return op.invalid();
    }
    const Size length = smaller(larger(left.digits(), right.digits()), op.precision);
    Vector<char> result;
    TRY(result.reserve(op.cx, length));
    for (Size place = length - 1; place >= 0; --place) {
        result.push_reserved(combine(bit_at(first, place), bit_at(second, place)) ? '1' : '0');
    }
    return Number{TRY(Natural::of_text(op.cx, {result.begin(), result.end()}))};
}

bool is_count_within(const Number& count, Size limit) {
    return is_plain_integer(count) && order_of(count.coefficient, Natural(limit)) <= 0;
}

// Needs is_count_within.
Size count_of(const Number& count) {
    const auto magnitude = static_cast<Size>(count.coefficient.wide());
    return count.negative ? -magnitude : magnitude;
}

}  // namespace

Outcome logical_and(Operation& op, const Number& left, const Number& right) {
    return combine_bits(op, left, right, [](bool first, bool second) { return first && second; });
}

Outcome logical_or(Operation& op, const Number& left, const Number& right) {
    return combine_bits(op, left, right, [](bool first, bool second) { return first || second; });
}

Outcome logical_xor(Operation& op, const Number& left, const Number& right) {
    return combine_bits(op, left, right, [](bool first, bool second) { return first != second; });
}

Outcome logical_invert(Operation& op, const Number& number) {
    const Natural nines = TRY(all_nines(op.cx, op.precision));
    const Number ones{TRY(division_of(op.cx, nines, TRY(all_nines(op.cx, 1)))).quotient};
    return logical_xor(op, number, ones);
}

Outcome rotate(Operation& op, const Number& number, const Number& places) {
    if (number.is_nan() || places.is_nan()) return propagate_nan(op, number, places);
    if (!is_count_within(places, op.precision)) return op.invalid();
    if (number.is_infinite()) return number;
    const Size count = count_of(places);
    const Size leftwards = count >= 0 ? count : count + op.precision;
    const Natural kept = TRY(split_digits(op.cx, number.coefficient, op.precision)).remainder;
    const Division parts = TRY(split_digits(op.cx, kept, op.precision - leftwards));
    const Natural raised = TRY(append_zeros(op.cx, parts.remainder, leftwards));
    return Number{TRY(sum_of(op.cx, raised, parts.quotient)), number.exponent, number.negative};
}

Outcome shift(Operation& op, const Number& number, const Number& places) {
    if (number.is_nan() || places.is_nan()) return propagate_nan(op, number, places);
    if (!is_count_within(places, op.precision)) return op.invalid();
    if (number.is_infinite()) return number;
    const Size count = count_of(places);
    const Natural kept = TRY(split_digits(op.cx, number.coefficient, op.precision - larger(count, 0))).remainder;
    if (count >= 0) return Number{TRY(append_zeros(op.cx, kept, count)), number.exponent, number.negative};
    return Number{TRY(split_digits(op.cx, kept, -count)).quotient, number.exponent, number.negative};
}

Outcome scale_by(Operation& op, const Number& number, const Number& places) {
    if (number.is_nan() || places.is_nan()) return propagate_nan(op, number, places);
    if (!is_count_within(places, 2 * (op.emax + op.precision))) return op.invalid();
    if (number.is_infinite()) return number;
    return fit(op, {number.coefficient, limit_exponent(number.exponent + count_of(places)), number.negative});
}

Outcome exponent_of(Operation& op, const Number& number) {
    if (number.is_nan()) return propagate_nan(op, number);
    if (number.is_infinite()) return Number::infinity(false);
    if (!number.is_zero()) return fit(op, Number::of(number.adjusted()));
    op.conditions |= condition::division_by_zero;
    return Number::infinity(true);
}

}  // namespace skerry::py::decimals
