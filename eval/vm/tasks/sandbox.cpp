#include "eval/vm/tasks/sandbox.hpp"

#include "eval/vm/tasks/configuration.hpp"

namespace skerry::py {

bool may_read_source(Context& cx, std::string_view path) {
    if (!is_sandboxed(cx)) return true;
    for (const std::string& folder : configuration_of(cx).path) {
        if (folder.empty() || !path.starts_with(folder)) continue;
        const std::string rest = std::string(path.substr(folder.size() - (folder.ends_with('/') ? 1 : 0))) + '/';
        if (rest.starts_with('/') && rest.find("/../") == std::string::npos) return true;
    }
    return false;
}

}  // namespace skerry::py
