// UTF-16 and UTF-32, for text that needs no error handler: each function gives an empty result for any other, and
// leaves it to `_codecs`. `unit` is the size of a code unit in bytes.
#pragma once

#include "eval/object/bytes/bytes.hpp"
#include "eval/object/text/str.hpp"

namespace skerry::py::wide {

// Byte orders, as `_codecs` numbers them. Text that is marked starts with a byte order mark.
inline constexpr int little_endian = -1;
inline constexpr int marked = 0;
inline constexpr int big_endian = 1;
inline constexpr char32_t byte_order_mark = 0xfeff;

// The order that a mark at the start of the bytes gives, or else `marked`.
int order_from_mark(std::string_view bytes, int unit);

New<Bytes> encode_flawless(Context& cx, const Str& text, int unit, int order);
// Given `marked`, it takes a mark if there is one.
New<Str> decode_flawless(Context& cx, std::string_view bytes, int unit, int order);

}  // namespace skerry::py::wide
