// A task that waits may go on upon another OS thread. Compilers do not expect that, and keep the address of a
// thread_local in a register for the whole of a function. So where a task may wait between two uses of one, each use
// goes through a function with this mark, of which the compiler then assumes nothing.
#pragma once

#include <pthread.h>

#if defined(__clang__)
#define SKERRY_THREAD_BOUND [[gnu::noinline, clang::optnone]]
#else
#define SKERRY_THREAD_BOUND [[gnu::noipa]]
#endif

namespace skerry::interp {

// The C library declares that pthread_self always gives the same.
SKERRY_THREAD_BOUND inline pthread_t calling_thread() { return pthread_self(); }

}  // namespace skerry::interp
