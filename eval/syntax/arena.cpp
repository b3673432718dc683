// Growth and release of the arena's blocks.
#include "eval/syntax/arena.hpp"

#include <cstring>

namespace skerry::syntax {

namespace {
constexpr std::size_t largest_block = 1 << 20;
// The scopes, instructions and constants that are made from a tree take about twice as much as it does.
constexpr std::size_t charge_for_each_byte = 3;
}  // namespace

Arena::~Arena() {
    while (blocks_) {
        void* previous = *static_cast<void**>(blocks_);
        ::operator delete(blocks_);
        blocks_ = previous;
    }
}

// Blocks double in size, up to a limit. A large request gets a block to itself, so that the rest of the present one is
// not wasted.
void* Arena::allocate_in_new_block(std::size_t size) {
    const bool alone = size > block_size_ / 4;
    const std::size_t capacity = alone ? size : block_size_;
    meter.add(capacity * charge_for_each_byte);
    void* block = ::operator new(sizeof(void*) + capacity);
    *static_cast<void**>(block) = blocks_;
    blocks_ = block;
    char* memory = static_cast<char*>(block) + sizeof(void*);
    if (!alone) {
        next_ = memory + size;
        limit_ = memory + capacity;
        if (block_size_ < largest_block) block_size_ *= 2;
    }
    return memory;
}

std::string_view Arena::copy(std::string_view text) {
    if (text.empty()) return "";
    char* memory = static_cast<char*>(allocate(text.size()));
    std::memcpy(memory, text.data(), text.size());
    return {memory, text.size()};
}

}  // namespace skerry::syntax
