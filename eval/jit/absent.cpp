// For a build with no back end.
#include "eval/jit/jit.hpp"

namespace skerry::py::jit {

std::shared_ptr<Accelerator> make_accelerator() { return nullptr; }

}  // namespace skerry::py::jit
