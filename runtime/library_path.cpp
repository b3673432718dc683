#include "runtime/library_path.hpp"

#include <dlfcn.h>

#include <cstdlib>
#include <filesystem>

namespace skerry {
namespace {

namespace fs = std::filesystem;

// The file that holds this code: the shared library, or else the program.
fs::path own_file() {
    std::error_code ignored;
    Dl_info found{};
    const bool is_library = dladdr(reinterpret_cast<void*>(own_file), &found) != 0 &&
                            fs::path(found.dli_fname).filename().string().starts_with("libskerry");
    return fs::canonical(is_library ? found.dli_fname : "/proc/self/exe", ignored);
}

// An installed tree is found from where this code lies, so it can be moved. Empty in a build tree.
fs::path installed_prefix(fs::path place) {
    std::error_code ignored;
    for (int level = 0; level < 3; ++level) {
        place = place.parent_path();
        if (level > 0 && fs::is_directory(place / "share/skerry/own", ignored)) return place;
    }
    return {};
}

}  // namespace

void find_libraries(py::Configuration& configuration, const std::string& chosen) {
    const fs::path file = own_file(), prefix = installed_prefix(file);
    const char* variable = std::getenv("SKERRY_STDLIB");
    configuration.executable = !file.filename().string().starts_with("libskerry")
                                   ? file
                                   : (prefix.empty() ? file.parent_path() : prefix / "bin") / "skerry";
    configuration.own_library = prefix.empty() ? SKERRY_OWN_LIBRARY : prefix / "share/skerry/own";
    configuration.standard_library = !chosen.empty()                            ? chosen
                                     : variable != nullptr && *variable != '\0' ? variable
                                     : prefix.empty()                           ? SKERRY_STDLIB
                                                      : (prefix / "share/skerry/lib/python3.11").string();
    configuration.path = {configuration.own_library, configuration.standard_library};
}

}  // namespace skerry
