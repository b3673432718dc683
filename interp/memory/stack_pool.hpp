// The stacks of fibers, cut from slabs so that a million of them need few mappings. They have no guard pages: native
// code checks its depth.
#pragma once

#include <cstddef>
#include <mutex>
#include <vector>

#include "interp/memory/system_memory.hpp"

namespace skerry::interp {

class StackPool {
public:
    static constexpr std::size_t stack_size = 512 * kibibyte;

    StackPool() = default;
    StackPool(const StackPool&) = delete;
    StackPool& operator=(const StackPool&) = delete;
    ~StackPool();

    // The lowest address of a stack, or null.
    char* take();
    void give_back(char* stack);

private:
    bool add_slab();

    std::mutex mutex_;  // guards the rest
    std::vector<char*> slabs_;
    std::vector<char*> free_;
};

}  // namespace skerry::interp
