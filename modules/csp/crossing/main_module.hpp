// A spawned interpreter does not run the script, so its `__main__` is empty. But pickle, for one, looks there for the
// script's classes and functions. So a name that it lacks is looked for among those that have arrived.
#pragma once

#include "eval/object/prelude.hpp"

namespace skerry::py::wire {

// Call as a class or a namespace arrives. It does nothing unless `module_name` is "__main__".
Status show_arrivals_in_main(Context& cx, Value module_name);

}  // namespace skerry::py::wire
