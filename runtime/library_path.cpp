#include "runtime/library_path.hpp"

#include <dlfcn.h>
#include <link.h>

#include <cstdlib>
#include <filesystem>

#include "runtime/site_folders.hpp"

namespace skerry {

// Only the `skerry` program defines it. Any other program that holds this code is a host with the static library.
[[gnu::weak]] extern const bool is_the_program;

namespace {

namespace fs = std::filesystem;

// The loader's record of what holds this code: libskerry.so, a program, or a shared library of the host's. May be null.
link_map* own_image() {
    Dl_info unused{};
    void* image = nullptr;
    const bool is_known = dladdr1(reinterpret_cast<void*>(own_image), &unused, &image, RTLD_DL_LINKMAP) != 0;
    return is_known ? static_cast<link_map*>(image) : nullptr;
}

fs::path file_of(const link_map* image) {
    std::error_code ignored;
    const bool is_library = image != nullptr && image->l_name[0] != '\0';
    return fs::canonical(is_library ? image->l_name : "/proc/self/exe", ignored);
}

bool is_prefix(const fs::path& folder) {
    std::error_code ignored;
    return folder.is_absolute() && fs::is_directory(folder / "share/skerry/own", ignored);
}

// An installed tree, or what a host carries, is found from where this code lies, so it can be moved.
fs::path prefix_around(fs::path place) {
    constexpr int most_levels = 3;  // as for lib/ARCHITECTURE/libskerry.so
    for (int level = 0; level < most_levels; ++level) {
        place = place.parent_path();
        if (is_prefix(place)) return place;
    }
    return {};
}

// The PREFIX of PREFIX/tail, if Skerry's files are there.
fs::path prefix_before(std::string_view path, std::string_view tail) {
    while (path.ends_with('/')) path.remove_suffix(1);
    if (!path.ends_with(tail)) return {};
    path.remove_suffix(tail.size());
    std::error_code ignored;
    const fs::path folder = fs::canonical(path.empty() ? "." : path, ignored);
    return is_prefix(folder) ? folder : fs::path();
}

// Linking the installed static library puts PREFIX/share/skerry on the host's run path. So the host finds the tree
// that it was built against, as it would find the shared library.
fs::path prefix_on_run_path(link_map* image) {
    Dl_serinfo sizes{};
    if (image == nullptr || dlinfo(image, RTLD_DI_SERINFOSIZE, &sizes) != 0) return {};
    std::vector<Dl_serinfo> room(sizes.dls_size / sizeof sizes + 1, sizes);
    if (dlinfo(image, RTLD_DI_SERINFO, room.data()) != 0) return {};
    for (const Dl_serpath& entry : std::span(&room[0].dls_serpath[0], sizes.dls_cnt)) {
        fs::path prefix = prefix_before(entry.dls_name, "share/skerry");
        if (!prefix.empty()) return prefix;
    }
    return {};
}

// Empty in a build tree. `named_library` may be empty.
fs::path find_prefix(link_map* image, const fs::path& file, const std::string& named_library) {
    // A virtual environment may have a copy of the program.
    const fs::path original = original_of_copy(file);
    fs::path prefix = prefix_around(original.empty() ? file : original);
    if (&is_the_program != nullptr) return prefix;
    if (prefix.empty()) prefix = prefix_before(named_library, "share/skerry/lib/python3.11");
    if (prefix.empty()) prefix = prefix_on_run_path(image);
    return prefix;
}

// Empty if it is not set.
std::string variable(const char* name) {
    const char* value = std::getenv(name);
    return value != nullptr ? value : "";
}

// As in CPython, a wrapper that starts the program can name itself in PYTHONEXECUTABLE, and -E does not change that.
// It is never a host, which `multiprocessing` would start again with Python's arguments.
std::string find_executable(const fs::path& file, const fs::path& prefix) {
    std::string wrapper = variable("PYTHONEXECUTABLE");
    if (!wrapper.empty()) return wrapper;
    if (&is_the_program != nullptr) return file;
    const fs::path folder = prefix.empty() ? file.parent_path() : prefix / "bin";
    return folder / "skerry";
}

std::string standard_library_in(const fs::path& prefix) {
    return prefix.empty() ? SKERRY_STDLIB : prefix / "share/skerry/lib/python3.11";
}

}  // namespace

void find_libraries(py::Configuration& configuration, const std::string& chosen) {
    link_map* const image = own_image();
    const fs::path file = file_of(image);
    const std::string named_library = chosen.empty() ? variable("SKERRY_STDLIB") : chosen;
    const fs::path prefix = find_prefix(image, file, named_library);
    configuration.executable = find_executable(file, prefix);
    configuration.own_library = prefix.empty() ? SKERRY_OWN_LIBRARY : prefix / "share/skerry/own";
    configuration.standard_library = named_library.empty() ? standard_library_in(prefix) : named_library;
    configuration.path = {configuration.own_library, configuration.standard_library};
}

}  // namespace skerry
