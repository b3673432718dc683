// Warnings about a place in a source file. Others are given by `warn`, in object/core/running_program.hpp.
#pragma once

#include "eval/object/core/errors.hpp"

namespace skerry::py {

// Fails if the filters make the warning an error.
Status warn_at(Context& cx, Type& category, Str& message, Str& filename, int line);

// Whether the filters of the interpreter's parent wait for `warnings` to be imported.
bool has_inherited_filters(Context& cx);
void set_inherited_filters(Context& cx, bool are_waiting);
// Whether importing `warnings` would change the filters, as it does for those and for the -W options.
bool has_waiting_filters(Context& cx);

// The filters that there are before anything has changed them.
New<List> make_first_filters(Context& cx);
// Whether a new interpreter would come to have just these.
bool are_first_filters(Context& cx, Values filters);

}  // namespace skerry::py
