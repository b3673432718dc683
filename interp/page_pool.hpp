// The Runtime's store of small-object pages. Heaps take and return them a chunk at a time, so the lock is met once
// for 64 KiB of growth, and a new interpreter usually starts on memory that is already mapped.
#pragma once

#include <cstddef>
#include <mutex>
#include <vector>

namespace skerry::interp {

class PagePool {
public:
    static constexpr std::size_t chunk_size = std::size_t{64} << 10;

    PagePool() = default;
    PagePool(const PagePool&) = delete;
    PagePool& operator=(const PagePool&) = delete;
    // Every heap must be gone.
    ~PagePool();

    // A page-aligned chunk, or null when the system has no memory.
    void* take();
    void give_back(void* chunk);

private:
    bool add_slab();

    std::mutex mutex_;  // guards all below
    std::vector<void*> slabs_;
    std::vector<void*> warm_;  // free chunks that are still resident
    std::vector<void*> cold_;  // free chunks whose memory the kernel has
};

}  // namespace skerry::interp
