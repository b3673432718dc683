// Finding a module's file on a search path.
#pragma once

#include <string>
#include <vector>

#include "eval/object/sequences/list.hpp"

namespace skerry::py {

// sys.implementation.cache_tag
inline constexpr std::string_view cache_tag = "skerry-311";

struct Location {
    std::string file;                  // empty for a namespace package
    std::vector<std::string> folders;  // of a package
    bool needs_importlib = false;      // it is in no folder, but an archive lies on the path
};

// The folders of a package's `__path__`, or of sys.path if that is empty.
Result<std::vector<std::string>> search_path(Context& cx, Value package_path);
// `leaf` is the last part of the module's name. It is not there if the result has neither a file nor folders.
Location locate(Context& cx, const std::vector<std::string>& path, const std::string& leaf);
// As a list for `__path__`.
New<List> folders_of(Context& cx, const Location& location);

bool is_regular_file(const std::string& path);

}  // namespace skerry::py
