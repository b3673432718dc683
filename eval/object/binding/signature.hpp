// Parsing a native function's parameter list, and matching a call's arguments to it.
#pragma once

#include "eval/object/binding/native.hpp"

namespace skerry::py {

// Parses `spec.text`. Only during publication; fails for a malformed list.
Status parse_signature(Context& cx, NativeSpec& spec);

// Gives each parameter its argument or its default, in `matched`, or raises TypeError.
Status match_arguments(Context& cx, const NativeSpec& spec, const Args& args, Value* matched);

// The keyword arguments that name no parameter, as a new dict. Empty if there are none.
New<Dict> unmatched_keywords(Context& cx, const NativeSpec& spec, const Args& args);

// TypeError: "f() argument 'x' must be <expected>, not <type>".
Raised raise_wrong_argument(Context& cx, const NativeSpec& spec, int index, std::string_view expected, Value given);

}  // namespace skerry::py
