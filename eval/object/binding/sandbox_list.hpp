// The list of the native code that a sandboxed interpreter may call.
#pragma once

#include <string_view>

namespace skerry::py {

// `member` is a function of the module, or a type, which stands for its constructor and all its methods.
bool is_open_in_sandbox(std::string_view module, std::string_view member);

}  // namespace skerry::py
