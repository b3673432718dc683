// Keeps importlib's own frames out of the traceback of a failed `import`, as CPython does. Besides readers, libraries
// depend on it: Flask and Twisted count the frames to tell a missing module from one that failed as it ran.
#pragma once

#include "eval/object/core/result.hpp"

namespace skerry::py {

// Passes on the outcome of a call into importlib. If that failed, it edits the traceback first.
New<> without_import_frames(Context& cx, New<> outcome);

}  // namespace skerry::py
