#include "interp/memory/stack_pool.hpp"

#include <sys/mman.h>

#include <bit>

namespace skerry::interp {
namespace {

constexpr std::size_t stacks_in_slab = 256;
constexpr std::size_t slab_size = stacks_in_slab * StackPool::stack_size;

}  // namespace

StackPool::~StackPool() {
    for (char* slab : slabs_) munmap(slab, slab_size);
}

char* StackPool::take() {
    const std::lock_guard lock(mutex_);
    if (free_.empty()) {
        try {
            slabs_.reserve(std::bit_ceil(slabs_.size() + 1));
            free_.reserve(slabs_.capacity() * stacks_in_slab);
        } catch (const std::bad_alloc&) {
            return nullptr;
        }
        void* slab = mmap(nullptr, slab_size, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
        if (slab == MAP_FAILED) return nullptr;
        madvise(slab, slab_size, MADV_NOHUGEPAGE);  // or the first touch of a stack would cost two megabytes
        slabs_.push_back(static_cast<char*>(slab));
        for (std::size_t index = 0; index < stacks_in_slab; ++index)
            free_.push_back(slabs_.back() + index * stack_size);
    }
    char* stack = free_.back();
    free_.pop_back();
    return stack;
}

void StackPool::give_back(char* stack) {
    madvise(stack, stack_size, MADV_DONTNEED);
    const std::lock_guard lock(mutex_);
    free_.push_back(stack);
}

}  // namespace skerry::interp
