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
    StackPool(std::size_t own_stack_size, std::size_t stacks_in_slab)
        : stack_size(own_stack_size), stacks_in_slab_(stacks_in_slab) {}
    StackPool(const StackPool&) = delete;
    StackPool& operator=(const StackPool&) = delete;
    ~StackPool();

    // The lowest address of a stack, or null.
    char* take();
    // Its pages go to the system.
    void give_back(char* stack);
    // A few keep their pages, for the next to take one, until `cool`.
    void give_back_warm(char* stack);
    void cool();

    const std::size_t stack_size;

private:
    bool add_slab();

    const std::size_t stacks_in_slab_;
    std::mutex mutex_;  // guards the rest
    std::vector<char*> slabs_;
    std::vector<char*> free_;
    std::vector<char*> warm_;
};

}  // namespace skerry::interp
