// Strings as JSON writes them.
#pragma once

#include "eval/object/text/str_builder.hpp"

namespace skerry::py::json {

// What `encode_basestring_ascii` does, what `encode_basestring` does, or something else.
enum class Quoting : std::uint8_t { ascii, unicode, other };
Quoting quoting_of(Value function);

Status append_quoted(StrBuilder& output, const Str& text, bool ascii_only);

}  // namespace skerry::py::json
