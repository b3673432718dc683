// For tables of roots that keep objects on behalf of other interpreters, which the collector cannot see into.
#pragma once

#include <vector>

namespace skerry::py {

class Context;

// An interpreter's state. Each hook runs before a full collection, to let go of what nobody needs any longer.
struct CollectionHooks {
    std::vector<void (*)(Context&)> before_full;
};

}  // namespace skerry::py
