// The built-in names: the interned strings that all interpreters share. They are gathered once, at publication.
#pragma once

#include <string_view>

#include "eval/object/core/result.hpp"

namespace skerry::py {

// Enters every "text"_name literal, and the strings of one character.
Status publish_static_names(Context& cx);
// ASCII text as an immortal string, interned for all interpreters. Only during publication.
Result<Str*> publish_name(Context& cx, std::string_view text);
// Call before the first interpreter starts. A new name that is published later is not interned, since an interpreter
// may have its own by then, and the table is read with no lock.
void close_builtin_names();

}  // namespace skerry::py
