#include "interp/memory/system_memory.hpp"

#include <sys/sysinfo.h>

#if SKERRY_SANITIZED
#include <cstdlib>
#else
#include <malloc.h>
#include <mimalloc.h>
#endif

namespace skerry::interp {

#if SKERRY_SANITIZED
void* system_allocate(std::size_t size) { return std::malloc(size); }
void* system_allocate_aligned(std::size_t size, std::size_t alignment) { return std::aligned_alloc(alignment, size); }
void* system_resize(void* block, std::size_t size) { return std::realloc(block, size); }
void system_free(void* block) { std::free(block); }
void return_free_memory() {}
#else
// mimalloc maps without reserving, so the kernel would grant any size, and then kill the process as it is filled.
static bool could_fit(std::size_t size) {
    constexpr std::size_t surely_fits = 256 * mebibyte;
    if (size < surely_fits) return true;
    struct sysinfo machine {};
    if (sysinfo(&machine) != 0) return true;
    return size / machine.mem_unit < machine.totalram + machine.totalswap;
}

void* system_allocate(std::size_t size) { return could_fit(size) ? mi_malloc(size) : nullptr; }
void* system_allocate_aligned(std::size_t size, std::size_t alignment) { return mi_malloc_aligned(size, alignment); }
void* system_resize(void* block, std::size_t size) { return could_fit(size) ? mi_realloc(block, size) : nullptr; }
void system_free(void* block) { mi_free(block); }

void return_free_memory() {
    mi_collect(true);
    malloc_trim(0);
}
#endif

}  // namespace skerry::interp
