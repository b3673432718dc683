#include "interp/memory/page_pool.hpp"

#include <sys/mman.h>

#include <bit>
#include <new>

#include "interp/memory/system_memory.hpp"

namespace skerry::interp {
namespace {

constexpr std::size_t chunks_in_slab = 64;
constexpr std::size_t most_warm_chunks = 512;
constexpr std::size_t always_warm_chunks = 32;

}  // namespace

PagePool::~PagePool() {
    for (void* slab : slabs_) system_free(slab);
}

void* PagePool::take(std::size_t heap_size) {
    std::unique_lock lock(mutex_);
    if (warm_.empty() && cold_.empty() && !add_slab()) return nullptr;
    const bool is_cold = warm_.empty();
    std::vector<void*>& source = is_cold ? cold_ : warm_;
    void* chunk = source.back();
    source.pop_back();
    lock.unlock();
    if (is_cold && heap_size >= large_heap_) madvise(chunk, chunk_size, MADV_POPULATE_WRITE);
    return chunk;
}

void PagePool::give_back(void* chunk) {
    std::unique_lock lock(mutex_);
    if (warm_.size() < most_warm_chunks) {
        warm_.push_back(chunk);
        return;
    }
    make_cold(chunk, lock);
}

// The lock is let go for the system call. The chunk is in neither list meanwhile, so nobody can take it.
void PagePool::make_cold(void* chunk, std::unique_lock<std::mutex>& lock) {
    lock.unlock();
    madvise(chunk, chunk_size, MADV_DONTNEED);
    lock.lock();
    cold_.push_back(chunk);
}

void PagePool::cool() {
    std::unique_lock lock(mutex_);
    while (warm_.size() > always_warm_chunks) {
        void* chunk = warm_.back();
        warm_.pop_back();
        make_cold(chunk, lock);
    }
}

bool PagePool::add_slab() {
    // Make room in the lists now, so that give_back cannot fail.
    try {
        const std::size_t slab_room = std::bit_ceil(slabs_.size() + 1);
        slabs_.reserve(slab_room);
        cold_.reserve(slab_room * chunks_in_slab);
        warm_.reserve(most_warm_chunks);
    } catch (const std::bad_alloc&) {
        return false;
    }
    auto* slab = static_cast<char*>(system_allocate_aligned(chunks_in_slab * chunk_size, chunk_size));
    if (slab == nullptr) return false;
    slabs_.push_back(slab);
    // From the back, so that they are taken in the order of their addresses.
    for (std::size_t left = chunks_in_slab; left > 0; --left) cold_.push_back(slab + (left - 1) * chunk_size);
    return true;
}

}  // namespace skerry::interp
