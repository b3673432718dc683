#include "eval/vm/tasks/sandbox.hpp"

#include "eval/vm/tasks/configuration.hpp"

namespace skerry::py {

bool may_read_source(Context& cx, std::string_view path) {
    if (!is_sandboxed(cx)) return true;
    for (const std::string& folder : configuration_of(cx).path) {
        if (folder.empty() || !path.starts_with(folder)) continue;
        // With a slash at each end, the rest shows both a sibling whose name only starts alike, and a last "..".
        const std::size_t rest_at = folder.ends_with('/') ? folder.size() - 1 : folder.size();
        const std::string rest = std::string(path.substr(rest_at)) + '/';
        if (rest.starts_with('/') && rest.find("/../") == std::string::npos) return true;
    }
    return false;
}

}  // namespace skerry::py
