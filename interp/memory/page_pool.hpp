// The Runtime's store of small-object pages. Heaps take and return them a chunk at a time, so the lock is met once
// for 64 KiB of growth, and a new interpreter usually starts on memory that is already mapped.
#pragma once

#include <cstddef>
#include <mutex>
#include <vector>

#include "interp/memory/system_memory.hpp"

namespace skerry::interp {

class PagePool {
public:
    static constexpr std::size_t chunk_size = 64 * kibibyte;

    // A heap that holds this much gets its chunks faulted in at once, which is quicker. A smaller one would pay for
    // pages that it never touches.
    explicit PagePool(std::size_t large_heap = mebibyte) : large_heap_(large_heap) {}
    PagePool(const PagePool&) = delete;
    PagePool& operator=(const PagePool&) = delete;
    // Every heap must be gone.
    ~PagePool();

    // A page-aligned chunk, or null when the system has no memory.
    void* take(std::size_t heap_size);
    void give_back(void* chunk);
    // Hands the memory of the free chunks to the system, but for a few.
    void cool();

private:
    bool add_slab();
    void make_cold(void* chunk, std::unique_lock<std::mutex>& lock);

    const std::size_t large_heap_;

    std::mutex mutex_;  // guards all below
    std::vector<void*> slabs_;
    std::vector<void*> warm_;  // free chunks that are still resident
    std::vector<void*> cold_;  // free chunks whose memory the kernel has
};

}  // namespace skerry::interp
