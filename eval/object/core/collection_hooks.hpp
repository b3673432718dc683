// How the layers above take part in a collection.
#pragma once

#include <vector>

namespace skerry::py {

class Context;
struct Object;

// An interpreter's state.
struct CollectionHooks {
    // For tables of roots that keep objects on behalf of other interpreters, which the collector cannot see into. Each
    // runs before a full collection, to let go of what nobody needs any longer.
    std::vector<void (*)(Context&)> before_full;
    // If this is set, garbage is handed to it whole, once it has been finalized, and its cycles are not broken.
    void (*save_garbage)(Context&, Object&) = nullptr;
};

}  // namespace skerry::py
