#include "interp/system_memory.hpp"

#if SKERRY_SANITIZED
#include <cstdlib>
#else
#include <mimalloc.h>
#endif

namespace skerry::interp {

#if SKERRY_SANITIZED
void* system_allocate(std::size_t size) { return std::malloc(size); }
void* system_allocate_aligned(std::size_t size, std::size_t alignment) { return std::aligned_alloc(alignment, size); }
void* system_resize(void* block, std::size_t size) { return std::realloc(block, size); }
void system_free(void* block) { std::free(block); }
#else
void* system_allocate(std::size_t size) { return mi_malloc(size); }
void* system_allocate_aligned(std::size_t size, std::size_t alignment) { return mi_malloc_aligned(size, alignment); }
void* system_resize(void* block, std::size_t size) { return mi_realloc(block, size); }
void system_free(void* block) { mi_free(block); }
#endif

}  // namespace skerry::interp
