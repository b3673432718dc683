// libsqlite3, opened on first use, and the watch that is kept on what it allocates.
//
// SQLite knows nothing of memory limits or of small stacks, but it survives any failed allocation, and its deep
// recursions allocate as they go. So its allocator is wrapped, and refuses whatever would pass either bound.
#pragma once

#include <sqlite3.h>

#include "modules/support/shared_library.hpp"

namespace skerry::py::sqlite {

extern SharedLibrary library;
#define SQLITE(name) SKERRY_FUNCTION_OF(library, sqlite3_##name)

// Must succeed before any other use of SQLite.
Status load_library(Context& cx);

// What SQLite has allocated for one database.
struct Gauge {
    Size bytes = 0;
    Size ceiling = PTRDIFF_MAX;
    const void* stack_floor = nullptr;
    bool ran_out_of_stack = false;
};

// Has what SQLite allocates on this thread counted by the gauge, or by none. Gives the one that counted before.
Gauge* count_with(Gauge* gauge);

// Counts while it lives. No other task may run on the thread meanwhile, unless a null one is nested within.
class Counting {
public:
    explicit Counting(Gauge* gauge) : outer_(count_with(gauge)) {}
    Counting(const Counting&) = delete;
    Counting& operator=(const Counting&) = delete;
    ~Counting() { count_with(outer_); }

private:
    Gauge* outer_;
};

// Owns memory that SQLite has handed over.
struct FreeBlock {
    void operator()(void* block) const { SQLITE(free)(block); }
};

}  // namespace skerry::py::sqlite
