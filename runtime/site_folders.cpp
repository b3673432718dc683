// This runs at every start of the program, so it makes few system calls where there is nothing to find.
#include "runtime/site_folders.hpp"

#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <unordered_set>

#include "eval/vm/loading/environment.hpp"

namespace skerry {
namespace {

namespace fs = std::filesystem;
using Lines = std::vector<std::string>;

constexpr std::string_view below_prefix = "lib/python3.11/site-packages";
// setuptools puts this in nearly every environment. It matters only to `import distutils`, and is put off until then.
constexpr std::string_view deferred_file = "distutils-precedence.pth";
constexpr std::string_view blanks = " \t\r\n\f\v";

bool is_present(const fs::path& path) { return access(path.c_str(), F_OK) == 0; }

std::string_view without_trailing_blanks(std::string_view text) {
    return text.substr(0, text.find_last_not_of(blanks) + 1);
}

std::string_view trimmed(std::string_view text) {
    text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
    return without_trailing_blanks(text);
}

bool matches_in_any_case(std::string_view text, std::string_view lower) {
    return std::ranges::equal(text, lower, {}, [](unsigned char letter) { return std::tolower(letter); });
}

// As os.path.abspath.
std::string absolute_form(const fs::path& path) {
    std::error_code ignored;
    std::string text = fs::absolute(path, ignored).lexically_normal();
    if (text.size() > 1 && text.ends_with('/')) text.pop_back();
    return text;
}

// Without comments, blank lines and blanks at their ends. Nothing if there is no such file.
std::optional<Lines> read_lines(const fs::path& file) {
    constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
    std::error_code ignored;
    if (!fs::is_regular_file(file, ignored)) return std::nullopt;
    Lines lines;
    std::ifstream stream(file);
    for (std::string line; std::getline(stream, line);) {
        std::string_view text = without_trailing_blanks(line);
        if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
        if (!text.empty() && !text.starts_with('#')) lines.emplace_back(text);
    }
    return lines;
}

struct VirtualEnvironment {
    std::string home;
    bool includes_system = true;
};

// pyvenv.cfg lies beside the executable, or one folder up.
std::optional<VirtualEnvironment> read_virtual_environment(const fs::path& executable) {
    const fs::path folder = executable.parent_path();
    std::optional<Lines> lines = read_lines(folder / "pyvenv.cfg");
    if (!lines) lines = read_lines(folder.parent_path() / "pyvenv.cfg");
    if (!lines) return std::nullopt;
    VirtualEnvironment found;
    for (const std::string_view line : *lines) {
        const std::size_t sign = line.find('=');
        if (sign == std::string_view::npos) continue;
        const std::string_view key = trimmed(line.substr(0, sign));
        const std::string_view value = trimmed(line.substr(sign + 1));
        if (matches_in_any_case(key, "home")) found.home = value;
        if (matches_in_any_case(key, "include-system-site-packages"))
            found.includes_system = matches_in_any_case(value, "true");
    }
    return found;
}

// A file named for the executable, with "._pth" added, gives the whole search path, and isolates the program.
bool apply_fixed_path(py::Configuration& configuration, const fs::path& executable) {
    const std::optional<Lines> lines = read_lines(executable.string() + "._pth");
    if (!lines) return false;
    py::Flags& flags = configuration.flags;
    flags.isolated = true;
    flags.ignore_environment = true;
    flags.safe_path = true;
    flags.no_site = true;
    configuration.path.clear();
    for (const std::string& line : *lines) {
        if (line == "import site") {
            flags.no_site = false;
        } else {
            configuration.path.push_back(absolute_form(executable.parent_path() / line));
        }
    }
    return true;
}

fs::path user_base() {
    const char* const named = std::getenv("PYTHONUSERBASE");
    if (named != nullptr && *named != '\0') return named;
    if (const char* const home = std::getenv("HOME")) return std::string(home) + "/.local";
    constexpr std::size_t room_for_account = 4096;
    std::array<char, room_for_account> strings{};
    passwd account{};
    passwd* found = nullptr;
    getpwuid_r(getuid(), &account, strings.data(), strings.size(), &found);
    return fs::path(found != nullptr ? found->pw_dir : "~") / ".local";
}

// A program that runs with another's rights must not load its user's code.
bool may_use_user_site(const py::Flags& flags) {
    return !flags.no_user_site && getuid() == geteuid() && getgid() == getegid();
}

// Gathers the site folders, and what their .pth files name.
class SiteSearch {
public:
    SiteSearch(py::SiteLayout& layout, const Lines& path) : layout_(layout), known_(path.begin(), path.end()) {}

    void add_prefix(const fs::path& prefix) {
        std::error_code failure;
        const std::string folder = absolute_form(prefix / below_prefix);
        fs::directory_iterator listing(folder, failure);
        if (failure || std::ranges::count(layout_.folders, folder) > 0) return;
        layout_.folders.push_back(folder);
        add_entry(folder);
        Lines files;
        for (; listing != fs::directory_iterator(); listing.increment(failure)) {
            const std::string& file = listing->path().native();
            if (file.ends_with(".pth") && listing->path().filename() != deferred_file) files.push_back(file);
        }
        std::ranges::sort(files);
        for (const std::string& file : files) add_file(file);
    }

private:
    void add_entry(const std::string& entry) {
        if (known_.insert(entry).second) layout_.entries.push_back(entry);
    }

    void add_file(const fs::path& file) {
        for (const std::string& line : read_lines(file).value_or(Lines{})) {
            if (line.starts_with("import ") || line.starts_with("import\t")) {
                layout_.has_code = true;
                continue;
            }
            const std::string entry = absolute_form(file.parent_path() / line);
            if (entry.find('\0') == std::string::npos && is_present(entry)) add_entry(entry);
        }
    }

    py::SiteLayout& layout_;
    std::unordered_set<std::string> known_;
};

// The library's own `sitecustomize` is the system's, for CPython, and does not count.
bool has_module(const py::Configuration& configuration, const std::string& name) {
    return std::ranges::any_of(configuration.path, [&](const std::string& folder) {
        if (folder == configuration.own_library || folder == configuration.standard_library) return false;
        const fs::path base = fs::path(folder) / name;
        return is_present(base) || is_present(base.string() + ".py");
    });
}

// In the order of `site`: the virtual environment's, the user's, and the installation's.
void add_site_folders(py::Configuration& configuration, py::SiteLayout& layout, bool includes_system) {
    SiteSearch search(layout, configuration.path);
    if (!layout.virtual_prefix.empty()) {
        layout.prefixes.push_back(layout.virtual_prefix);
        search.add_prefix(layout.virtual_prefix);
    }
    const bool has_user_site = includes_system && may_use_user_site(configuration.flags);
    if (has_user_site) search.add_prefix(user_base());
    if (includes_system) {
        const std::string& library = configuration.standard_library;
        layout.prefixes.push_back(library.substr(0, library.rfind("/lib/")));
        search.add_prefix(layout.prefixes.back());
    }
    configuration.path.insert(configuration.path.end(), layout.entries.begin(), layout.entries.end());
    if (has_module(configuration, "sitecustomize")) layout.has_code = true;
    if (has_user_site && has_module(configuration, "usercustomize")) layout.has_code = true;
}

// A virtual environment's executable is a link to the program, or else a copy of it.
fs::path base_of(const fs::path& executable, const VirtualEnvironment& environment) {
    std::error_code ignored;
    const fs::path target = fs::canonical(executable, ignored);
    const bool is_link_out =
        !target.empty() && !fs::equivalent(target.parent_path(), executable.parent_path(), ignored);
    return is_link_out ? target : fs::path(environment.home) / "skerry";
}

}  // namespace

fs::path original_of_copy(const fs::path& executable) {
    const std::optional<VirtualEnvironment> environment = read_virtual_environment(executable);
    if (!environment || environment->home.empty()) return {};
    return fs::path(environment->home) / "skerry";
}

void find_site_packages(py::Configuration& configuration, const Options& options) {
    py::SiteLayout layout;
    layout.base_executable = configuration.executable;
    const fs::path executable =
        absolute_form(options.executable.empty() ? configuration.executable : options.executable);
    const bool has_fixed_path = apply_fixed_path(configuration, executable);
    const std::optional<VirtualEnvironment> environment = read_virtual_environment(executable);
    if (environment || has_fixed_path) configuration.executable = executable;
    if (environment) layout.base_executable = base_of(executable, *environment);
    if (!configuration.flags.no_site) {
        if (environment) {
            layout.virtual_prefix = executable.parent_path().parent_path();
            layout.home = environment->home;
        }
        add_site_folders(configuration, layout, !environment || environment->includes_system);
    }
    layout.has_program_folder = options.program_folder && !has_fixed_path;
    if (layout.has_program_folder) configuration.path.insert(configuration.path.begin(), *options.program_folder);
    configuration.importer = std::make_shared<py::Environment>(std::move(layout), configuration.importer);
}

}  // namespace skerry
