// What a sandboxed interpreter may not reach: files, sockets, processes, the environment, and new threads or
// interpreters. A native function that reaches one is registered after `guarded(true)`, or asks for itself.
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
