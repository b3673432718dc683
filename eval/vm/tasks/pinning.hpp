// A spawned interpreter shares OS threads with others, until its program asks about or changes the state of one.
#pragma once

#include <sys/types.h>

#include "eval/object/core/errors.hpp"

namespace skerry::py {

// Gives the calling task's worker its OS thread for good. RuntimeError if the others could then get none.
Status pin_to_thread(Context& cx);
// The id of the thread that this interpreter's first worker was pinned to. Zero if it has not been.
pid_t pinned_thread(Context& cx);

}  // namespace skerry::py
