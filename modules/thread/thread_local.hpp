// What the rest of `_thread` needs of `_thread._local`.
#pragma once

namespace skerry::py {

class Context;

// Drops what the running task has stored in thread-locals. That also happens unasked as the task ends, but in no set
// order with its other state.
void forget_thread_locals(Context& cx);

}  // namespace skerry::py
