// Ints of any size to and from their digits. A digit is a value, not a character, and the most significant is first.
#pragma once

#include <span>

#include "eval/object/numbers/int/boxed_int.hpp"

namespace skerry::py {

using Digit = unsigned char;

// There is at least one digit.
New<> int_from_digits(Context& cx, std::span<const Digit> digits, int base, bool negative);

// No fewer than the number of digits in an int of that many bits. The base is 10 or a power of two.
Size room_for_digits(Size bits, int base);
// Fills `digits`, which has that room, with the magnitude after as many zeros as it takes.
Status write_digits(Context& cx, Value value, int base, std::span<Digit> digits);

}  // namespace skerry::py
