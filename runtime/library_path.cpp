#include "runtime/library_path.hpp"

#include <cstdlib>
#include <filesystem>

namespace skerry {

void add_libraries(py::Configuration& configuration) {
    std::error_code ignored;
    configuration.executable = std::filesystem::read_symlink("/proc/self/exe", ignored);
    const char* chosen = std::getenv("SKERRY_STDLIB");  // NOLINT(concurrency-mt-unsafe): nothing sets it this early
    configuration.standard_library = chosen != nullptr && *chosen != '\0' ? chosen : SKERRY_STDLIB;
    configuration.own_library = SKERRY_OWN_LIBRARY;
    configuration.path.push_back(configuration.own_library);
    configuration.path.push_back(configuration.standard_library);
}

}  // namespace skerry
