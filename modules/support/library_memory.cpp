#include "modules/support/library_memory.hpp"

namespace skerry::py {
namespace {

// It lies before each block, since the heap must be told the size of what it is given back.
struct alignas(interp::Heap::granule) Header {
    std::size_t whole_size;
};

Header* header_of(void* block) { return static_cast<Header*>(block) - 1; }

void* start_block(void* memory, std::size_t whole_size) {
    if (memory == nullptr) return nullptr;
    return new (memory) Header{whole_size} + 1;
}

constexpr std::size_t largest_block = interp::Heap::no_limit / 2;

}  // namespace

void* allocate_for_library(interp::Heap& heap, std::size_t size) {
    if (size > largest_block) return nullptr;
    const std::size_t whole_size = sizeof(Header) + size;
    return start_block(heap.allocate(whole_size), whole_size);
}

void* resize_for_library(interp::Heap& heap, void* block, std::size_t size) {
    if (block == nullptr) return allocate_for_library(heap, size);
    if (size > largest_block) return nullptr;
    Header* const header = header_of(block);
    const std::size_t whole_size = sizeof(Header) + size;
    return start_block(heap.resize(header, header->whole_size, whole_size), whole_size);
}

void free_for_library(void* block) {
    if (block == nullptr) return;
    Header* const header = header_of(block);
    interp::Heap::release(header, header->whole_size);
}

}  // namespace skerry::py
