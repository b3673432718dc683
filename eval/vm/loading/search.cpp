#include "eval/vm/loading/search.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <climits>

#include "eval/object/codecs/codecs.hpp"
#include "eval/object/prelude.hpp"
#include "eval/vm/loading/import.hpp"
#include "eval/vm/tasks/configuration.hpp"
#include "eval/vm/tasks/sandbox.hpp"

namespace skerry::py {
namespace {

// Zero, with errno set, if there is none.
mode_t kind_of_file(const std::string& path) {
    struct stat status {};
    return stat(path.c_str(), &status) == 0 ? status.st_mode & S_IFMT : 0;
}

// A module's `__file__` must not change its meaning with the working directory.
std::string folder_named_by(const std::string& entry) {
    const bool is_here = entry.empty() || entry == ".";
    char current[PATH_MAX];
    if (is_here && getcwd(current, sizeof current) != nullptr) return current;
    return entry;
}

bool is_in_library(const Configuration& configuration, std::string_view path) {
    const std::string& standard = configuration.standard_library;
    if (path.starts_with(standard + "/site-packages/")) return false;
    return path.starts_with(standard + "/") || path.starts_with(configuration.own_library + "/");
}

}  // namespace

bool is_regular_file(const std::string& path) { return kind_of_file(path) == S_IFREG; }

// The first package or file wins. Failing those, all the plain folders of that name make up a namespace package.
Location locate(Context& cx, const std::vector<std::string>& path, const std::string& leaf) {
    constexpr std::string_view not_in_names("/\0", 2);
    Location found;
    if (leaf.empty() || leaf.find_first_of(not_in_names) != std::string::npos) return found;
    for (const std::string& entry : path) {
        const std::string folder = folder_named_by(entry);
        if (!may_read_source(cx, folder)) continue;
        const std::string base = folder + (folder.ends_with('/') ? "" : "/") + leaf;
        const bool is_folder = kind_of_file(base) == S_IFDIR;
        if (!is_folder && errno == ENOTDIR) found.needs_importlib = true;
        // An archive earlier on the path may hold the module too. It cannot hide the library, which has to read it.
        const bool may_be_hidden = found.needs_importlib && !is_in_library(configuration_of(cx), base);
        if (is_folder && is_regular_file(base + "/__init__.py")) return {base + "/__init__.py", {base}, may_be_hidden};
        if (is_regular_file(base + ".py")) return {base + ".py", {}, may_be_hidden};
        if (is_folder) found.folders.push_back(base);
    }
    return found;
}

Result<std::vector<std::string>> search_path(Context& cx, Value package_path) {
    Ref<> entries = package_path;
    if (entries.empty()) {
        if (!has_sys_module(cx)) return configuration_of(cx).path;
        entries = TRY(find_sys_attribute(cx, "path"_name));
    }
    std::vector<std::string> folders;
    interp::Charge charge;  // one long entry may be listed many times
    const auto add = [&](const Ref<>& entry) -> Status {
        if (!is<Str>(entry)) return ok;
        const Ref<Bytes> folder = TRY(encode_file_name(cx, entry.as<Str>()));
        if (!charge.add(cx.heap, sizeof(std::string) + folder->size)) return raise_no_memory(cx);
        folders.emplace_back(folder->view());
        return ok;
    };
    TRY(for_each(cx, entries.or_none(), add));
    return folders;
}

New<List> folders_of(Context& cx, const Location& location) {
    Ref<List> folders = TRY(make<List>(cx));
    for (const std::string& folder : location.folders) {
        const Ref<Str> name = TRY(decode_file_name(cx, folder));
        TRY(folders->append(cx, name));
    }
    return folders;
}

New<> locate_module(Context& cx, Str& folder, Str& leaf) {
    const Ref<Bytes> place = TRY(encode_file_name(cx, folder));
    const Location location = locate(cx, {std::string(place->view())}, lossless_utf8(leaf));
    Ref<> file = none;
    if (!location.file.empty()) file = TRY(decode_file_name(cx, location.file));
    return pack(cx, file, folders_of(cx, location));
}

bool is_library_file(Context& cx, const Str& path) { return is_in_library(configuration_of(cx), lossless_utf8(path)); }

}  // namespace skerry::py
