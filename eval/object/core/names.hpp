// The built-in names: the interned strings that all interpreters share. They are gathered once, at publication.
#pragma once

#include <string_view>

#include "eval/object/core/result.hpp"

namespace skerry::py {

// Enters every "text"_name literal, and the strings of one character.
Status publish_static_names(Context& cx);
// Interns ASCII text for all interpreters. Only during publication.
Result<Str*> publish_name(Context& cx, std::string_view text);

}  // namespace skerry::py
