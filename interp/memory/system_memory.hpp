// The allocator beneath every heap and shared buffer: mimalloc, or plain malloc under a sanitizer.
// Any thread may free what another allocated. Failure is a null pointer.
#pragma once

#include <cstddef>
#include <new>

#ifndef SKERRY_SANITIZED
#define SKERRY_SANITIZED 0
#endif

namespace skerry::interp {

inline constexpr std::size_t kibibyte = 1024;
inline constexpr std::size_t mebibyte = 1024 * kibibyte;

void* system_allocate(std::size_t size);
void* system_allocate_aligned(std::size_t size, std::size_t alignment);
void* system_resize(void* block, std::size_t size);
void system_free(void* block);
// Has mimalloc and malloc hand the kernel what they hold free. mimalloc answers for the calling thread, and for those
// that have ended.
void return_free_memory();

// For standard containers.
template <class T>
struct SystemAllocator {
    using value_type = T;

    T* allocate(std::size_t count) {
        void* block = system_allocate(count * sizeof(T));
        if (block == nullptr) throw std::bad_alloc();
        return static_cast<T*>(block);
    }
    void deallocate(T* block, std::size_t /*count*/) { system_free(block); }
    bool operator==(const SystemAllocator&) const = default;
};

}  // namespace skerry::interp
