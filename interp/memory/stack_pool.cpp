#include "interp/memory/stack_pool.hpp"

#include <sys/mman.h>

#include <bit>

namespace skerry::interp {
namespace {

constexpr std::size_t most_warm_stacks = 64;

}  // namespace

StackPool::~StackPool() {
    for (char* slab : slabs_) munmap(slab, stacks_in_slab_ * stack_size);
}

bool StackPool::add_slab() {
    // Make room in the lists now, so that give_back cannot fail.
    try {
        slabs_.reserve(std::bit_ceil(slabs_.size() + 1));
        free_.reserve(slabs_.capacity() * stacks_in_slab_);
        warm_.reserve(most_warm_stacks);
    } catch (const std::bad_alloc&) {
        return false;
    }
    const std::size_t slab_size = stacks_in_slab_ * stack_size;
    constexpr int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK;
    void* mapping = mmap(nullptr, slab_size, PROT_READ | PROT_WRITE, flags, -1, 0);
    if (mapping == MAP_FAILED) return false;
    madvise(mapping, slab_size, MADV_NOHUGEPAGE);  // or the first touch of a stack would cost two megabytes
    auto* slab = static_cast<char*>(mapping);
    slabs_.push_back(slab);
    for (std::size_t index = 0; index < stacks_in_slab_; ++index) free_.push_back(slab + index * stack_size);
    return true;
}

char* StackPool::take() {
    const std::lock_guard lock(mutex_);
    if (warm_.empty() && free_.empty() && !add_slab()) return nullptr;
    std::vector<char*>& source = warm_.empty() ? free_ : warm_;
    char* stack = source.back();
    source.pop_back();
    return stack;
}

void StackPool::give_back(char* stack) {
    madvise(stack, stack_size, MADV_DONTNEED);
    const std::lock_guard lock(mutex_);
    free_.push_back(stack);
}

void StackPool::give_back_warm(char* stack) {
    std::unique_lock lock(mutex_);
    if (warm_.size() < most_warm_stacks) {
        warm_.push_back(stack);
        return;
    }
    lock.unlock();
    give_back(stack);
}

void StackPool::cool() {
    const std::lock_guard lock(mutex_);
    for (char* stack : warm_) {
        madvise(stack, stack_size, MADV_DONTNEED);
        free_.push_back(stack);
    }
    warm_.clear();
}

}  // namespace skerry::interp
