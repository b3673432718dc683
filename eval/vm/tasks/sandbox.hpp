// What a sandboxed interpreter may not reach: files, sockets, processes, the environment, and new threads or
// interpreters. Native code is refused unless object/binding/sandbox_list.cpp opens it. The checks here are for open
// code that reaches out on only some of its paths.
#pragma once

#include "eval/object/binding/native.hpp"

namespace skerry::py {

inline bool is_sandboxed(const Context& cx) { return cx.interpreter.sandboxed; }

// Raises PermissionError in a sandbox: "<what> is not allowed in a sandbox".
inline Status require_access(Context& cx, std::string_view what) {
    return is_sandboxed(cx) ? raise_forbidden(cx, what) : ok;
}

// Whether imports and tracebacks may look at this file or folder. In a sandbox it must lie on the host's search path.
bool may_read_source(Context& cx, std::string_view path);

}  // namespace skerry::py
