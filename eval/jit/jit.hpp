// The JIT compiler, as the runtime sees it. docs/jit.md explains it.
#pragma once

#include <memory>

namespace skerry::py {
class Accelerator;
}

namespace skerry::py::jit {

// One serves a whole Runtime, and takes no memory from the system until something is hot. Null if this build has none.
std::shared_ptr<Accelerator> make_accelerator();

}  // namespace skerry::py::jit
