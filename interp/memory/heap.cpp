#include "interp/memory/heap.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "interp/memory/page_pool.hpp"
#include "interp/stress.hpp"

namespace skerry::interp {
namespace {

// A thread's first block from mimalloc costs more memory than a whole idle interpreter, so a small heap uses malloc.
constexpr std::size_t small_heap = 256 * kibibyte;
// What a smaller heap leaves at its end is kept for the next interpreter, until its thread has been idle for a while.
constexpr std::size_t large_heap = 48 * mebibyte;
constexpr std::size_t pages_in_chunk = PagePool::chunk_size / Heap::page_size;
constexpr std::size_t most_mixed_pages = 8;

template <class Page>
Page* page_at(Page* chunk, std::size_t index) {
    return reinterpret_cast<Page*>(reinterpret_cast<char*>(chunk) + index * Heap::page_size);
}

}  // namespace

Heap::~Heap() {
    close_account();
    const bool was_large = peak_ >= large_heap;
    while (large_ != nullptr) release_large(large_ + 1);
    while (Page* chunk = chunks_) {
        chunks_ = chunk->next_chunk;
        pool_.give_back(chunk);
    }
    if (!was_large) return;
    pool_.cool();
    return_free_memory();
}

void* Heap::allocate_slowly(std::size_t size) {
    const std::uint8_t size_class = class_of(size);
    if (size_class == large_class) return allocate_large(size);
    const std::size_t block_size = size_class * granule;
    const bool is_young = mixed_pages_ < most_mixed_pages || mixed_room_.size() >= block_size;
    return is_young ? allocate_in_mixed_page(block_size) : allocate_in_new_page(size_class);
}

// Such a page is never given up, since nothing could tell when it is empty.
void* Heap::allocate_in_mixed_page(std::size_t block_size) {
    // The heap may have been over its limit from the moment that it got one.
    if (!charge(0)) return nullptr;
    if (mixed_room_.size() < block_size) {
        Page* const page = take_page();
        if (page == nullptr) return nullptr;
        page->size_class = mixed_class;
        ++mixed_pages_;
        mixed_room_ = {reinterpret_cast<char*>(page + 1), page_size - sizeof(Page)};
    }
    void* const block = mixed_room_.data();
    mixed_room_ = mixed_room_.subspan(block_size);
    return block;
}

void* Heap::allocate_in_new_page(std::uint8_t size_class) {
    Page* page = take_page();
    if (page == nullptr) return nullptr;
    page->size_class = size_class;

    const std::size_t block_size = size_class * granule;
    char* first = reinterpret_cast<char*>(page + 1);
    const std::size_t capacity = (page_size - sizeof(Page)) / block_size;
    // From the back, so that the list hands the blocks out in the order of their addresses.
    for (std::size_t index = capacity - 1; index > 0; --index) {
        release_in_class(first + index * block_size, size_class);
    }
    return first;
}

Heap::Page* Heap::take_page() {
    if (!charge(page_size)) return nullptr;
    if (Page* page = spare_pages_) {
        spare_pages_ = page->next_spare;
        return page;
    }
    Page* page = take_untouched_page();
    if (page == nullptr) {
        refund(page_size);
        return nullptr;
    }
    page->owner = this;
    page->free_blocks = 0;
    return page;
}

// The next page of the newest chunk, or else the first of a new one.
Heap::Page* Heap::take_untouched_page() {
    if (untouched_pages_ > 0) {
        Page* page = page_at(chunks_, pages_in_chunk - untouched_pages_);
        --untouched_pages_;
        return page;
    }
    auto* chunk = static_cast<Page*>(pool_.take(held_));
    if (chunk == nullptr) return nullptr;
    chunk->next_chunk = chunks_;
    chunks_ = chunk;
    untouched_pages_ = pages_in_chunk - 1;
    return chunk;
}

void Heap::link(Large& large) {
    large.previous = nullptr;
    large.next = large_;
    if (large_ != nullptr) large_->previous = &large;
    large_ = &large;
}

void Heap::unlink(Large& large) {
    Large*& link_to_it = large.previous != nullptr ? large.previous->next : large_;
    link_to_it = large.next;
    if (large.next != nullptr) large.next->previous = large.previous;
}

void* Heap::allocate_large(std::size_t size) {
    if (stress::fails() || !charge(size)) return nullptr;
    const bool is_plain = held_ <= small_heap;
    const std::size_t whole_size = sizeof(Large) + size;
    auto* large = static_cast<Large*>(is_plain ? std::malloc(whole_size) : system_allocate(whole_size));
    if (large == nullptr) {
        refund(size);
        return nullptr;
    }
    large->size = size;
    large->is_plain = is_plain;
    large->owner = this;
    link(*large);
    return large + 1;
}

void Heap::release_large(void* block) {
    Large* large = header_of(block);
    unlink(*large);
    refund(large->size);
    if (large->is_plain) {
        std::free(large);
    } else {
        system_free(large);
    }
}

void* Heap::resize(void* block, std::size_t old_size, std::size_t new_size) {
    if (block == nullptr) return allocate(new_size);
    const std::uint8_t old_class = class_of(old_size);
    const bool is_plain = old_class == large_class && header_of(block)->is_plain;
    if (old_class != class_of(new_size) || is_plain) {
        void* moved = allocate(new_size);
        if (moved == nullptr) return nullptr;
        std::memcpy(moved, block, std::min(old_size, new_size));
        release_in_class(block, old_class);
        return moved;
    }
    return old_class == large_class ? resize_large(block, new_size) : block;
}

// The larger of the two sizes is charged meanwhile, so that only a refund is left to do, whichever way it goes.
void* Heap::resize_large(void* block, std::size_t new_size) {
    Large* large = header_of(block);
    const std::size_t charged = std::max<std::size_t>(large->size, new_size);
    if (!charge(charged - large->size)) return nullptr;
    unlink(*large);
    auto* moved = static_cast<Large*>(system_resize(large, sizeof(Large) + new_size));
    if (moved != nullptr) {
        large = moved;
        large->size = new_size;
    }
    link(*large);
    refund(charged - large->size);
    return moved != nullptr ? moved + 1 : nullptr;
}

void Heap::trim() {
    for (std::size_t size_class = 1; size_class <= largest_small / granule; ++size_class) {
        retire_empty_pages(size_class);
    }
    return_empty_chunks();
}

// A page keeps no count of its live blocks, so that allocating and releasing need not touch it. The count is made here
// instead: one pass over the free list credits each block to its page, and marks the pages that turn out to be all
// free. A second takes their blocks off the list, and sets every count back to zero.
void Heap::retire_empty_pages(std::size_t size_class) {
    const std::size_t capacity = (page_size - sizeof(Page)) / (size_class * granule);
    for (Block* block = free_[size_class]; block != nullptr; block = block->next) {
        Page* page = page_of(block);
        if (page->size_class == mixed_class) continue;
        ++page->free_blocks;
        if (page->free_blocks == capacity) {
            page->size_class = large_class;
            refund(page_size);
        }
    }
    for (Block** link = &free_[size_class]; *link != nullptr;) {
        Page* page = page_of(*link);
        page->free_blocks = 0;
        if (page->size_class == large_class) {
            *link = (*link)->next;
        } else {
            link = &(*link)->next;
        }
    }
}

// Builds the list of spare pages afresh, chunk by chunk. A chunk whose pages are all spare is taken out of that list
// again and goes to the pool. The newest stays, since `untouched_pages_` refers to it.
void Heap::return_empty_chunks() {
    spare_pages_ = nullptr;
    for (Page** link = &chunks_; *link != nullptr;) {
        Page* chunk = *link;
        const bool newest = chunk == chunks_;
        Page* const earlier_spares = spare_pages_;
        std::size_t spares = 0;
        const std::size_t touched_pages = newest ? pages_in_chunk - untouched_pages_ : pages_in_chunk;
        for (std::size_t index = 0; index < touched_pages; ++index) {
            Page* page = page_at(chunk, index);
            if (page->size_class != large_class) continue;
            page->next_spare = spare_pages_;
            spare_pages_ = page;
            ++spares;
        }
        if (newest || spares < pages_in_chunk) {
            link = &chunk->next_chunk;
            continue;
        }
        spare_pages_ = earlier_spares;
        *link = chunk->next_chunk;
        pool_.give_back(chunk);
    }
}

}  // namespace skerry::interp
