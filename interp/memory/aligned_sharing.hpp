// make_shared for a type that is aligned to cache lines, and made often. malloc is slow to find such a block, and
// wastes the room before it.
#pragma once

#include <memory>

#include "interp/memory/system_memory.hpp"

namespace skerry::interp {

template <class T>
struct AlignedAllocator {
    using value_type = T;

    AlignedAllocator() = default;
    template <class Other>
    AlignedAllocator(const AlignedAllocator<Other>& /*other*/) {}

    T* allocate(std::size_t count) {
        void* const block = system_allocate_aligned(count * sizeof(T), alignof(T));
        if (block == nullptr) throw std::bad_alloc();
        return static_cast<T*>(block);
    }
    void deallocate(T* block, std::size_t /*count*/) { system_free(block); }
    bool operator==(const AlignedAllocator&) const = default;
};

template <class T, class... Arguments>
std::shared_ptr<T> make_shared_aligned(Arguments&&... arguments) {
    return std::allocate_shared<T>(AlignedAllocator<T>(), std::forward<Arguments>(arguments)...);
}

}  // namespace skerry::interp
