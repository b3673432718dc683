// Python's int. An exact int that fits a small Value always is one. Larger ones, and instances of subclasses, are
// BoxedInts: see int/boxed_int.hpp.
#pragma once

#include <string_view>

#include "eval/object/core/object.hpp"

namespace skerry::py {

// True also for bools and instances of subclasses.
inline bool is_int(Value value) { return value.is_small() || value.is_bool() || is<BoxedInt>(value); }
inline bool is_exact_int(Value value) { return value.is_small() || is_exactly<Int>(value); }

New<> make_wide_int(Context& cx, __int128 number);
template <class Integer>
requires std::is_integral_v<Integer> New<> make_int(Context& cx, Integer number) {
    const __int128 wide = number;
    if (wide >= Value::smallest_small && wide <= Value::largest_small) return Value::small(static_cast<Size>(wide));
    return make_wide_int(cx, wide);
}

// These take any value with `__index__`, and raise TypeError for others.
bool has_index(Value value);
New<> to_index(Context& cx, Value value);  // an exact int
Result<std::int64_t> to_int64_slowly(Context& cx, Value value);
// OverflowError if it does not fit.
inline Result<std::int64_t> to_int64(Context& cx, Value value) {
    if (value.is_small()) return value.as_small();
    return to_int64_slowly(cx, value);
}
Result<std::uint64_t> to_uint64(Context& cx, Value value);
Result<Size> to_clamped_size(Context& cx, Value value);  // the nearest Size, as for the bounds of a slice
Result<Size> to_subscript(Context& cx, Value value);     // IndexError if it does not fit
Result<Size> to_repeat_count(Context& cx, Value value);  // OverflowError if it does not fit

// int(value)
New<> to_int(Context& cx, Value value);
// As int(text, base) for ASCII text, but empty if it is no such number.
New<> parse_int(Context& cx, std::string_view text, int base);
// int(text, base) for a str or a bytes-like object.
New<> int_from_text(Context& cx, Value text, int base);
// Such text without the blanks round it, and with the digits of any script as ASCII. Other characters become "?".
New<Str> numeral_in_ascii(Context& cx, Value text);
New<> int_from_bytes(Context& cx, std::string_view bytes, bool little_endian, bool is_signed);

// These need is_int, and run no Python code.
int int_sign(Value value);
Size int_bit_length(Value value);
// In base 2, 8, 10 or 16, with a sign if negative and no prefix.
New<Str> int_to_str(Context& cx, Value value, int base = 10);
// OverflowError if it does not fit.
Status int_to_bytes(Context& cx, Value value, void* bytes, Size size, bool little_endian, bool is_signed);

}  // namespace skerry::py
