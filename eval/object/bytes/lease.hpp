// Memory or an object that a host has lent to Python for a while.
//
// A memoryview of leased memory counts as released once the lease has ended, and so does every view made from it. Only
// views hold the Lease, and no script can get at it. Native code that takes a Buffer from such a view has the bare
// address, so it counts as a user, and the host waits for it. Code that would keep a Buffer after it has returned to
// Python must therefore take it from `outlast_lease`.
#pragma once

#include <vector>

#include "eval/object/core/context.hpp"
#include "eval/object/protocols/buffer.hpp"

namespace skerry::py {

struct Lease : Object {
    void enter(Context& cx) { users.push_back(cx.task); }
    void leave(Context& cx);

    bool has_ended = false;
    int lenders = 1;                   // the calls in progress that have lent it
    std::vector<interp::Task*> users;  // once for each use. They are only compared.
    BufferInfo memory;
    char format[2] = {};
};

// Whether it is a memoryview of leased memory.
bool is_leased(Value object);
// The object itself, or bytes with the same contents if it is leased.
New<> outlast_lease(Context& cx, Value object);

}  // namespace skerry::py
