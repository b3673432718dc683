// Context variables, for native modules that keep state in them.
#pragma once

#include "eval/object/prelude.hpp"

namespace skerry::py {

New<> make_context_variable(Context& cx, Str& name);
// Its value in the task's current context, borrowed; empty if it has none. Asking again for the same one is quick.
Result<Value> find_context_value(Context& cx, Value variable);
Status set_context_value(Context& cx, Value variable, Value value);

}  // namespace skerry::py
