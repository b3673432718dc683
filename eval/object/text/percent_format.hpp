// The `%` operator of str, bytes and bytearray.
#pragma once

#include "eval/object/bytes/bytes.hpp"
#include "eval/object/text/str.hpp"

namespace skerry::py {

New<Str> percent_format(Context& cx, Str& pattern, Value arguments);
// Runs Python code, so a bytearray's pattern must be pinned by a Buffer.
New<Bytes> percent_format_bytes(Context& cx, std::string_view pattern, Value arguments);

}  // namespace skerry::py
