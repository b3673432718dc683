// Facts about the calling thread, for when it is not one of Skerry's and comes to run Python code on its own stack.
#pragma once

#include <cstdint>

namespace skerry::py {

// Its part of a task's identity, which lies above the numbers of an interpreter's own tasks.
std::uint64_t host_thread_number();
// How deep Python may go on the stack that the caller is on, which may be a fiber of the host's.
const char* host_stack_limit();

}  // namespace skerry::py
