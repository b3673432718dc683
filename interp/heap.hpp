// One interpreter's memory. The GIL guards it, so a small allocation is a free-list pop and a release is a push.
//
// Small blocks are cut from pages that hold one size each; large blocks come from the system, with a header. Both
// lead back to their heap, so a block can be released with no context at hand. Destroying the heap frees whatever
// is left in bulk. Under a sanitizer every block is large, so that each is checked on its own.
#pragma once

#include <cstddef>
#include <cstdint>

#include "interp/system_memory.hpp"

namespace skerry::interp {

class PagePool;

class Heap {
public:
    static constexpr std::size_t page_size = 4096;
    static constexpr std::size_t granule = 16;
    static constexpr std::size_t largest_small = 672;
    static constexpr std::uint8_t large_class = 0;
    static constexpr std::size_t no_limit = PTRDIFF_MAX;

    explicit Heap(PagePool& pool) : pool_(pool) {}
    Heap(const Heap&) = delete;
    Heap& operator=(const Heap&) = delete;
    ~Heap();

    static constexpr std::uint8_t class_of(std::size_t size) {
        if (SKERRY_SANITIZED || size > largest_small) return large_class;
        return static_cast<std::uint8_t>((size + granule - 1) / granule);
    }

    // Null past the limit, or when the system has no memory. Blocks are aligned to the granule.
    void* allocate(std::size_t size) {
        void* block = allocate_quickly(size);
        return block != nullptr ? block : allocate_slowly(size);
    }
    // Null unless a block is at hand.
    [[gnu::always_inline]] void* allocate_quickly(std::size_t size) {
        const std::uint8_t size_class = class_of(size);
        Block* block = free_[size_class];
        if (block != nullptr) [[likely]]
            free_[size_class] = block->next;
        return block;
    }
    // On failure the old block is untouched. A null block is allocated.
    void* resize(void* block, std::size_t old_size, std::size_t new_size);

    static Heap& owner_of(void* block, std::uint8_t size_class) {
        return size_class == large_class ? *(static_cast<Large*>(block) - 1)->owner : *page_of(block)->owner;
    }
    void release_in_class(void* block, std::uint8_t size_class) {
        if (size_class == large_class) [[unlikely]] {
            release_large(block);
            return;
        }
        auto* freed = static_cast<Block*>(block);
        freed->next = free_[size_class];
        free_[size_class] = freed;
    }
    static void release(void* block, std::size_t size) {
        owner_of(block, class_of(size)).release_in_class(block, class_of(size));
    }

    // Counts memory that lives elsewhere (shared buffers, task stacks) against the limit. False if it does not fit.
    [[nodiscard]] bool charge(std::size_t size);
    void refund(std::size_t size) { used_ -= size; }

    // Gives up the pages that hold no live block. Takes time in proportion to the free blocks.
    void trim();

    [[nodiscard]] std::size_t used() const { return used_; }
    [[nodiscard]] std::size_t peak() const { return peak_; }
    [[nodiscard]] std::size_t limit() const { return limit_; }
    void set_limit(std::size_t limit) { limit_ = limit; }

    // Whatever the layer above keeps for this heap.
    [[nodiscard]] void* client() const { return client_; }
    void set_client(void* client) { client_ = client; }

private:
    struct Block {
        Block* next;
    };
    struct Page {
        Heap* owner;
        Page* next_spare;
        Page* next_chunk;           // only in the first page of a chunk
        std::uint32_t size_class;   // large_class while the page is spare
        std::uint32_t free_blocks;  // zero, except during trim
    };
    struct Large {
        Large* previous;
        Large* next;
        std::size_t size : 63;
        bool is_plain : 1;  // from malloc
        Heap* owner;
    };

    static Page* page_of(void* block) {
        return reinterpret_cast<Page*>(reinterpret_cast<std::uintptr_t>(block) & ~(page_size - 1));
    }
    void* allocate_slowly(std::size_t size);
    void* allocate_large(std::size_t size);
    void release_large(void* block);
    void link(Large& large);
    void unlink(Large& large);
    Page* take_page();
    void retire_empty_pages(std::size_t size_class);
    void return_empty_chunks();

    Block* free_[largest_small / granule + 1] = {};  // the list of large_class is always empty
    void* client_ = nullptr;
    PagePool& pool_;
    Page* chunks_ = nullptr;           // newest first
    std::size_t untouched_pages_ = 0;  // at the end of the newest chunk
    Page* spare_pages_ = nullptr;
    Large* large_ = nullptr;
    std::size_t used_ = 0;
    std::size_t peak_ = 0;
    std::size_t limit_ = no_limit;
};

}  // namespace skerry::interp
