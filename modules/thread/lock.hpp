// `_thread.lock`, for the rest of `_thread`.
#pragma once

#include "eval/vm/tasks/blocking.hpp"
#include "interp/origin.hpp"

namespace skerry::py {

struct ThreadLock : Object {
    // False if it was not locked.
    bool unlock() {
        if (!locked) return false;
        locked = false;
        lock.release();
        return true;
    }

    TaskLock lock;
    interp::Origin origin;
    bool locked = false;  // false also while it is on its way to a waiter, as on CPython
};

}  // namespace skerry::py
