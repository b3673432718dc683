// Keeps the stack of a task within its interpreter's memory limit. Starting the task paid for a shallow one. Whenever
// it parks, it pays for any more that it is using, and the pages that it has used and left go back to the system.
#pragma once

#include "interp/memory/charge.hpp"

namespace skerry::interp {

class StackMeter {
public:
    // The task may use the stack from `top` down to `lowest`.
    StackMeter(const void* top, const void* lowest);

    // For the task itself, with the GIL.
    void settle(Heap& heap);

private:
    std::size_t top_;
    std::size_t lowest_;
    Charge charge_;
};

}  // namespace skerry::interp
