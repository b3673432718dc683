#include "runtime/library_path.hpp"

#include <dlfcn.h>

#include <cstdlib>
#include <filesystem>

#include "runtime/site_folders.hpp"

namespace skerry {
namespace {

namespace fs = std::filesystem;

bool is_shared_library(const fs::path& file) { return file.filename().string().starts_with("libskerry"); }

// The file that holds this code: the shared library, or else the program.
fs::path own_file() {
    std::error_code ignored;
    Dl_info found{};
    const bool is_known = dladdr(reinterpret_cast<void*>(own_file), &found) != 0;
    const bool is_library = is_known && is_shared_library(found.dli_fname);
    return fs::canonical(is_library ? found.dli_fname : "/proc/self/exe", ignored);
}

// An installed tree is found from where this code lies, so it can be moved. Empty in a build tree.
fs::path installed_prefix(fs::path place) {
    std::error_code ignored;
    constexpr int most_levels = 3;  // as for lib/ARCHITECTURE/libskerry.so
    for (int level = 0; level < most_levels; ++level) {
        place = place.parent_path();
        if (level > 0 && fs::is_directory(place / "share/skerry/own", ignored)) return place;
    }
    return {};
}

// As above, also for a virtual environment's copy of the program.
fs::path find_prefix(const fs::path& file) {
    const fs::path original = original_of_copy(file);
    return installed_prefix(original.empty() ? file : original);
}

// Empty if it is not set.
std::string variable(const char* name) {
    const char* value = std::getenv(name);
    return value != nullptr ? value : "";
}

// As in CPython, a wrapper that starts the program can name itself in PYTHONEXECUTABLE, and -E does not change that.
std::string find_executable(const fs::path& file, const fs::path& prefix) {
    std::string wrapper = variable("PYTHONEXECUTABLE");
    if (!wrapper.empty()) return wrapper;
    if (!is_shared_library(file)) return file;
    const fs::path folder = prefix.empty() ? file.parent_path() : prefix / "bin";
    return folder / "skerry";
}

std::string find_standard_library(const fs::path& prefix) {
    std::string named = variable("SKERRY_STDLIB");
    if (!named.empty()) return named;
    return prefix.empty() ? SKERRY_STDLIB : prefix / "share/skerry/lib/python3.11";
}

}  // namespace

void find_libraries(py::Configuration& configuration, const std::string& chosen) {
    const fs::path file = own_file();
    const fs::path prefix = find_prefix(file);
    configuration.executable = find_executable(file, prefix);
    configuration.own_library = prefix.empty() ? SKERRY_OWN_LIBRARY : prefix / "share/skerry/own";
    configuration.standard_library = chosen.empty() ? find_standard_library(prefix) : chosen;
    configuration.path = {configuration.own_library, configuration.standard_library};
}

}  // namespace skerry
