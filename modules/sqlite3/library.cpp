#include "modules/sqlite3/library.hpp"

#include <mutex>
#include <utility>

namespace skerry::py::sqlite {

constinit SharedLibrary library{SKERRY_SONAME, "libsqlite3-0"};

namespace {

// The allocator belongs to the process, as the library does. This is the one that it had, and is written once.
constinit sqlite3_mem_methods plain_allocator{};
constinit thread_local Gauge* current_gauge = nullptr;

bool admits(Gauge& gauge, Size growth) {
    if (__builtin_frame_address(0) < gauge.stack_floor) {
        gauge.ran_out_of_stack = true;
        return false;
    }
    return growth <= 0 || gauge.bytes + growth <= gauge.ceiling;
}

void* allocate(int size) {
    Gauge* const gauge = current_gauge;
    if (gauge == nullptr) return plain_allocator.xMalloc(size);
    if (!admits(*gauge, size)) return nullptr;
    void* const block = plain_allocator.xMalloc(size);
    if (block != nullptr) gauge->bytes += plain_allocator.xSize(block);
    return block;
}

void* reallocate(void* block, int size) {
    Gauge* const gauge = current_gauge;
    if (gauge == nullptr) return plain_allocator.xRealloc(block, size);
    const int old_size = plain_allocator.xSize(block);
    if (!admits(*gauge, size - old_size)) return nullptr;
    void* const moved = plain_allocator.xRealloc(block, size);
    if (moved != nullptr) gauge->bytes += plain_allocator.xSize(moved) - old_size;
    return moved;
}

void release(void* block) {
    if (current_gauge != nullptr) current_gauge->bytes -= plain_allocator.xSize(block);
    plain_allocator.xFree(block);
}

// SQLite refuses this if a host program has already used it, and then keeps the allocator that it has.
void wrap_allocator() {
    if (SQLITE(config)(SQLITE_CONFIG_GETMALLOC, &plain_allocator) != SQLITE_OK) return;
    sqlite3_mem_methods wrapped = plain_allocator;
    wrapped.xMalloc = allocate;
    wrapped.xRealloc = reallocate;
    wrapped.xFree = release;
    SQLITE(config)(SQLITE_CONFIG_MALLOC, &wrapped);
}

// Starting it here, and not in whichever thread first needs it, orders that before every use.
void start_library() {
    wrap_allocator();
    SQLITE(initialize)();
}

}  // namespace

Status load_library(Context& cx) {
    TRY(library.open<ImportError>(cx));
    static std::once_flag started;
    std::call_once(started, start_library);
    return ok;
}

Gauge* count_with(Gauge* gauge) { return std::exchange(current_gauge, gauge); }

}  // namespace skerry::py::sqlite
