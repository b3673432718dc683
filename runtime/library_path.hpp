// Where the standard library and Skerry's own Python files are.
#pragma once

#include "eval/vm/tasks/configuration.hpp"

namespace skerry {

// Sets the executable and the two libraries, and ends the search path with them. `chosen` may be empty.
void find_libraries(py::Configuration& configuration, const std::string& chosen);

}  // namespace skerry
