// Where a task stood when it was stopped, as text: a line for each call, with the innermost last. The text is empty if
// no Python code was running, or there was no memory for it.
#pragma once

#include <string>

#include "eval/object/core/errors.hpp"

namespace skerry::py {

// A kill leaves no traceback, so a main task or a host's call notes its stack just before one begins to unwind it.
struct KilledAt {
    std::string stack;
    std::string file;  // of the innermost call
    int line = 0;
};
void note_kill(Context& cx);
// Gives that, once.
std::string stack_at_kill(Context& cx);
// Where the task is now. It must not be running on another thread.
std::string current_stack(const Context& cx);

std::string stack_at_raise(const BaseException& error);

}  // namespace skerry::py
