#include <cerrno>

#include "interp/scheduling/thread_bound.hpp"

namespace skerry::interp {

SKERRY_THREAD_BOUND int& errno_of_this_thread() noexcept { return *__errno_location(); }

}  // namespace skerry::interp
