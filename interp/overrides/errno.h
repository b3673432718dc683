// Comes before the C library's <errno.h> in all of Skerry's own code.
//
// That declares the address of `errno` never to change, so a compiler may fetch it once for a whole loop. But a task
// that waits may go on upon another OS thread, and would then read the old one's. This fetches it at each use.
#pragma once
#pragma GCC system_header

#include_next <errno.h>

#ifdef __cplusplus
extern "C++" {
namespace skerry::interp {
int& errno_of_this_thread() noexcept;
}
}

#undef errno
#define errno (::skerry::interp::errno_of_this_thread())
#endif
