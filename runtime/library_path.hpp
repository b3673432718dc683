// Where the Python files that Skerry runs on are.
#pragma once

#include "eval/vm/configuration.hpp"

namespace skerry {

// Sets the executable and the two libraries, and ends the search path with them.
void add_libraries(py::Configuration& configuration);

}  // namespace skerry
