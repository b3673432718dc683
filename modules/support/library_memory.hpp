// `malloc` and `free` for an outside library, on an interpreter's heap, so that its memory counts against the limit.
// All of these need that interpreter's GIL. Failure is a null pointer.
#pragma once

#include "interp/memory/heap.hpp"

namespace skerry::py {

void* allocate_for_library(interp::Heap& heap, std::size_t size);
// The block may be null in these two.
void* resize_for_library(interp::Heap& heap, void* block, std::size_t size);
void free_for_library(void* block);

}  // namespace skerry::py
