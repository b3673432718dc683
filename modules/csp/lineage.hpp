// What a spawned interpreter takes from the one that started it, besides its Configuration: two limits, the warning
// filters, and a way back for its log records. Taking it costs a few pointers. The rest waits until the child imports
// `warnings` or logs, and is in modules/lib/_skerry/adapt_warnings.py and adapt_logging.py.
#pragma once

#include <memory>
#include <vector>

#include "modules/csp/transfer.hpp"

namespace skerry::py {

struct Ancestor;
// A message for each, so that one that cannot be rebuilt does not cost the others.
using WarningFilters = std::vector<channels::Message>;

struct Inheritance {
    int recursion_limit = 0;
    int int_digits = 0;
    std::shared_ptr<const WarningFilters> filters;  // null if they are those that any interpreter starts with
    std::shared_ptr<const Ancestor> parent;
};

// In the parent, and then in the child.
Result<Inheritance> bequeath(Context& cx);
void inherit(Context& cx, Inheritance inheritance);
// The child will send its log records to nobody.
void forget_ancestors(Inheritance& inheritance);

bool was_spawned(Context& cx);

}  // namespace skerry::py
