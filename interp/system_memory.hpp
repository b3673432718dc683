// The allocator beneath every heap and shared buffer: mimalloc, or plain malloc under a sanitizer.
// Any thread may free what another allocated. Failure is a null pointer.
#pragma once

#include <cstddef>

#ifndef SKERRY_SANITIZED
#define SKERRY_SANITIZED 0
#endif

namespace skerry::interp {

void* system_allocate(std::size_t size);
void* system_allocate_aligned(std::size_t size, std::size_t alignment);
void* system_resize(void* block, std::size_t size);
void system_free(void* block);

}  // namespace skerry::interp
