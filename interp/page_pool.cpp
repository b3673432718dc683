#include "interp/page_pool.hpp"

#include <sys/mman.h>

#include <bit>
#include <new>

#include "interp/system_memory.hpp"

namespace skerry::interp {
namespace {

constexpr std::size_t chunks_in_slab = 64;
constexpr std::size_t huge_page_size = std::size_t{2} << 20;
constexpr std::size_t most_warm_chunks = 512;

}  // namespace

PagePool::~PagePool() {
    for (void* slab : slabs_) system_free(slab);
}

void* PagePool::take(std::size_t heap_size) {
    const std::lock_guard lock(mutex_);
    // Chunks that have been given back come first, or memory would only grow.
    const bool wants_huge = heap_size >= large_heap_ && cold_.size() < chunks_in_slab;
    std::vector<void*>& source = !warm_.empty() ? warm_ : wants_huge ? huge_ : cold_;
    if (source.empty() && !add_slab(wants_huge)) return nullptr;
    void* chunk = source.back();
    source.pop_back();
    return chunk;
}

void PagePool::give_back(void* chunk) {
    std::unique_lock lock(mutex_);
    if (warm_.size() < most_warm_chunks) {
        warm_.push_back(chunk);
        return;
    }
    lock.unlock();
    madvise(chunk, chunk_size, MADV_DONTNEED);
    lock.lock();
    cold_.push_back(chunk);
}

bool PagePool::add_slab(bool in_huge_pages) {
    // Make room in the lists now, so that give_back cannot fail.
    try {
        const std::size_t slab_room = std::bit_ceil(slabs_.size() + 1);
        slabs_.reserve(slab_room);
        cold_.reserve(slab_room * chunks_in_slab);
        warm_.reserve(most_warm_chunks);
        huge_.reserve(chunks_in_slab);
    } catch (const std::bad_alloc&) {
        return false;
    }
    auto* slab = static_cast<char*>(
        system_allocate_aligned(chunks_in_slab * chunk_size, in_huge_pages ? huge_page_size : chunk_size));
    if (slab == nullptr) return false;
    if (in_huge_pages) madvise(slab, chunks_in_slab * chunk_size, MADV_HUGEPAGE);
    slabs_.push_back(slab);
    for (std::size_t index = chunks_in_slab; index-- > 0;)
        (in_huge_pages ? huge_ : cold_).push_back(slab + index * chunk_size);
    return true;
}

}  // namespace skerry::interp
