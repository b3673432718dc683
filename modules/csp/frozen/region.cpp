#include "modules/csp/frozen/region.hpp"

#include <algorithm>

#include "interp/memory/shared_buffer.hpp"

namespace skerry::py::frozen {

Region::~Region() {
    for (void* block : blocks_) interp::system_free(block);
    for (interp::SharedBuffer* buffer : buffers_) buffer->release();
}

// A block has whole cache lines, so that no neighbour's writes disturb its readers.
void* Region::add_block(std::size_t size) {
    constexpr std::size_t cache_line = 64;
    const std::size_t rounded = (size + cache_line - 1) / cache_line * cache_line;
    meter_.add(rounded);
    void*& block = blocks_.emplace_back();
    block = interp::system_allocate_aligned(rounded, cache_line);
    if (block == nullptr) throw std::bad_alloc();
    return block;
}

// Small nodes share blocks, which grow with the region. A large node has a block to itself.
Node& Region::add_node(Kind kind, Size size, std::size_t content_bytes) {
    constexpr std::size_t smallest_block = 256;
    constexpr std::size_t largest_block = 64 * interp::kibibyte;
    const std::size_t padded = (content_bytes + alignof(Node) - 1) / alignof(Node) * alignof(Node);
    const std::size_t needed = sizeof(Node) + padded;
    const std::size_t block_size = std::clamp(used_, smallest_block, largest_block);
    used_ += needed;
    if (needed > room_ && needed > block_size / 4) return *new (add_block(needed)) Node{size, kind};
    if (needed > room_) {
        free_ = static_cast<char*>(add_block(block_size));
        room_ = block_size;
    }
    Node* const node = new (free_) Node{size, kind};
    free_ += needed;
    room_ -= needed;
    return *node;
}

void Region::keep(interp::SharedBuffer& buffer) {
    meter_.add(buffer.size());
    buffers_.push_back(&buffer);
    buffer.retain();
}

}  // namespace skerry::py::frozen
