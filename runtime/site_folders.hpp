// What `site` would find at start-up, without running it: see eval/vm/loading/environment.hpp.
#pragma once

#include <filesystem>

#include "eval/vm/tasks/configuration.hpp"
#include "skerry/options.hpp"

namespace skerry {

// Completes a configuration for `Options::site_packages`: the executable, the search path and the environment.
void find_site_packages(py::Configuration& configuration, const Options& options);

// The program that a virtual environment's copy of it was made from. Empty for any other file.
std::filesystem::path original_of_copy(const std::filesystem::path& executable);

}  // namespace skerry
