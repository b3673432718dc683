// A task whose stack of frames is often empty, as that of a host's calls is, would open and close a chunk at each call.
#pragma once

#include "eval/object/core/context.hpp"

namespace skerry::py {

// With no frame on the stack: opens the spare chunk, if there is one, for as long as the Context lasts.
void keep_first_chunk(Context& cx);

}  // namespace skerry::py
