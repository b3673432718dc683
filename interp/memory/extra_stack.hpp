// A further C stack, on which a task goes on with a recursion that its own has no room for. It stays the same task, so
// it may park there as anywhere else.
#pragma once

#include <cstddef>

#include "interp/memory/charge.hpp"

namespace skerry::interp {

class ExtraStack {
public:
    // The heap's limit is charged `depth`, which is what the recursion may use. Below that lies room for the calls that
    // it makes. Throws std::bad_alloc.
    ExtraStack(Heap& heap, std::size_t depth);
    ExtraStack(const ExtraStack&) = delete;
    ExtraStack& operator=(const ExtraStack&) = delete;
    ~ExtraStack();

    // Where the recursion must stop, and where any native code must.
    [[nodiscard]] const void* floor() const;
    [[nodiscard]] const void* limit() const;

    // Calls `work(argument)` on this stack, and passes on what it throws.
    void run(void (*work)(void*), void* argument);

private:
    Charge charge_;
    std::size_t size_;
    char* bottom_ = nullptr;
};

}  // namespace skerry::interp
