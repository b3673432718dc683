// Waiting for a lock on a file, for `fcntl` and `os.lockf`.
#pragma once

#include <cerrno>

#include "eval/object/core/errors.hpp"
#include "eval/vm/tasks/blocking.hpp"

namespace skerry::py {

// `attempt()` tries for the lock without waiting, and gives zero once it has it. It is repeated now and then: the
// kernel cannot say when a lock comes free, and a thread that waits in it could not be stopped.
template <class Attempt>
Status acquire_file_lock(Context& cx, bool may_wait, Attempt attempt) {
    constexpr interp::Duration try_every = 2 * interp::millisecond;
    while (attempt() != 0) {
        const bool is_held = errno == EAGAIN || errno == EACCES;
        if (!is_held || !may_wait) return raise_os_error(cx, errno);
        TRY(sleep_until(cx, interp::now() + try_every));
    }
    return ok;
}

}  // namespace skerry::py
