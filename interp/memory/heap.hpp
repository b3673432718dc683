// One interpreter's memory. The GIL guards it, so a small allocation is a free-list pop and a release is a push.
//
// Small blocks are cut from pages that hold one size each; large blocks come from the system, with a header. Both
// lead back to their heap, so a block can be released with no context at hand. Destroying the heap frees whatever
// is left in bulk. Under a sanitizer every block is large, so that each is checked on its own.
//
// A heap's first few pages hold blocks of all sizes, or an idle interpreter would take a page for each size it uses.
//
// The heap counts whole pages, large blocks and what is charged to it. Under a limit, that goes into an Account.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "interp/memory/charge.hpp"

namespace skerry::interp {

class PagePool;

class Heap {
public:
    static constexpr std::size_t page_size = 4096;
    static constexpr std::size_t granule = 16;
    static constexpr std::size_t largest_small = 672;
    static constexpr std::uint8_t large_class = 0;
    static constexpr std::size_t no_limit = PTRDIFF_MAX;

    // What has happened that the layer above should see to at its next safe point.
    enum Sign : std::uint8_t {
        grown = 1,       // past the watermark
        overfull = 2,    // a request met the limit while there was garbage
        shrunk = 4,      // by so much that a tidy is worthwhile
        flowed_out = 8,  // Charges have taken many megabytes, which nothing here sees come back
    };
    // The layer above. These are called inside an allocation or a release, so they must not free or allocate a block.
    struct Keeper {
        void (*notice)(void* client);  // there is a sign
        // How many bytes a collection would free, at least. `wanted` is the request that does not fit.
        std::size_t (*find_garbage)(void* client, std::size_t wanted);
    };
    static constexpr std::size_t first_watermark = 32 * mebibyte;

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
        if (block != nullptr) [[likely]] {
            free_[size_class] = block->next;
        }
        return block;
    }
    // On failure the old block is untouched. A null block is allocated.
    void* resize(void* block, std::size_t old_size, std::size_t new_size);

    static Heap& owner_of(void* block, std::uint8_t size_class) {
        return size_class == large_class ? *header_of(block)->owner : *page_of(block)->owner;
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
        const std::uint8_t size_class = class_of(size);
        owner_of(block, size_class).release_in_class(block, size_class);
    }

    static std::size_t size_of(void* block, std::uint8_t size_class) {
        return size_class == large_class ? header_of(block)->size : size_class * granule;
    }

    // Counts memory that lives elsewhere (shared buffers, task stacks) against the limit. False if it does not fit.
    // What may be freed by another thread, or after the interpreter, needs a Charge instead.
    [[nodiscard]] bool charge(std::size_t size);
    void refund(std::size_t size);
    // For memory that leaves the heap's sight with no Charge.
    void note_outflow(std::size_t size);

    // Gives up the pages that hold no live block. Takes time in proportion to the free blocks.
    void trim();
    // Trims, and if much has been freed since the last time, hands it to the system.
    void tidy();
    [[nodiscard]] bool may_hold_surplus() const;
    // The Instant before which an unasked tidy would come too soon after the last.
    [[nodiscard]] std::int64_t next_tidy() const { return next_tidy_; }

    // Under a limit, this includes Charges and the heaps that count within this one.
    [[nodiscard]] std::size_t used() const;
    [[nodiscard]] std::size_t room() const;
    [[nodiscard]] std::size_t peak() const { return peak_; }
    [[nodiscard]] std::size_t limit() const { return limit_; }
    // The first limit may throw std::bad_alloc. It is the one that binds children: later ones bind this heap alone.
    void set_limit(std::size_t limit);
    void extend_limit(std::size_t more);
    // Before this heap is used: makes it, and `overhead` besides, count against the limits that bind `parent`, whose
    // GIL is held. False if the overhead does not fit.
    [[nodiscard]] bool count_within(Heap& parent, std::size_t overhead);
    // Stops counting, when the interpreter has ended. The blocks may go somewhat later.
    void close_account();

    // Says whether the sign was given, and forgets it.
    bool take_sign(Sign sign) {
        const bool was_given = (signs_ & sign) != 0;
        signs_ &= ~sign;
        return was_given;
    }
    void set_watermark(std::size_t total) { watermark_ = total; }
    // A request that garbage would make room for is granted on credit. This says that the garbage has been collected.
    void end_credit() { credit_ = 0; }

    // Whatever the layer above keeps for this heap.
    [[nodiscard]] void* client() const { return client_; }
    void set_client(void* client, const Keeper* keeper = nullptr) {
        client_ = client;
        keeper_ = keeper;
    }

private:
    friend class Charge;

    struct Block {
        Block* next;
    };
    struct Page {
        Heap* owner;
        Page* next_spare;
        Page* next_chunk;           // only in the first page of a chunk
        std::uint32_t size_class;   // large_class while the page is spare; or mixed_class
        std::uint32_t free_blocks;  // zero, except during trim
    };
    struct Large {
        Large* previous;
        Large* next;
        std::size_t size : 63;
        bool is_plain : 1;  // from malloc
        Heap* owner;
    };

    static constexpr std::uint32_t mixed_class = UINT32_MAX;

    static Large* header_of(void* large_block) { return static_cast<Large*>(large_block) - 1; }
    static Page* page_of(void* block) {
        return reinterpret_cast<Page*>(reinterpret_cast<std::uintptr_t>(block) & ~(page_size - 1));
    }
    void* allocate_slowly(std::size_t size);
    void* allocate_in_mixed_page(std::size_t block_size);
    void* allocate_in_new_page(std::uint8_t size_class);
    void* allocate_large(std::size_t size);
    void release_large(void* block);
    void* resize_large(void* block, std::size_t new_size);
    void link(Large& large);
    void unlink(Large& large);
    Page* take_page();
    Page* take_untouched_page();
    void retire_empty_pages(std::size_t size_class);
    void return_empty_chunks();
    [[nodiscard]] std::size_t ceiling() const;
    bool take_room(std::size_t size);
    bool admit(std::size_t size);
    void note_total(std::size_t total);
    void give_sign(Sign sign);

    Block* free_[largest_small / granule + 1] = {};  // the list of large_class is always empty
    void* client_ = nullptr;
    PagePool& pool_;
    Page* chunks_ = nullptr;           // newest first
    std::size_t untouched_pages_ = 0;  // at the end of the newest chunk
    Page* spare_pages_ = nullptr;
    Large* large_ = nullptr;
    std::span<char> mixed_room_;  // what is left of the newest mixed page
    std::size_t mixed_pages_ = 0;

    std::size_t held_ = 0;  // pages, large blocks and `charge`
    std::size_t peak_ = 0;
    std::size_t limit_ = no_limit;
    std::size_t credit_ = 0;
    Account* account_ = nullptr;
    Charge overhead_;

    const Keeper* keeper_ = nullptr;
    std::size_t watermark_ = first_watermark;
    std::size_t crest_ = 0;          // the most held since the last `shrunk` or tidy
    std::size_t earlier_crest_ = 0;  // and the most before that, since the last tidy
    std::size_t outflow_ = 0;        // since the last `flowed_out`
    std::int64_t next_tidy_ = 0;
    bool has_overflowed_ = false;  // there was a `flowed_out` since the last tidy
    std::uint8_t signs_ = 0;
};

}  // namespace skerry::interp
