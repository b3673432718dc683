// Python's memoryview, as other native code needs it.
#pragma once

#include <vector>

#include "eval/object/core/vector.hpp"

namespace skerry::py {

struct MemoryView;

// memoryview(object)
New<> make_memory_view(Context& cx, Value object);

// An interpreter's state, set by a module whose objects may have no dimension or several, as a BufferInfo cannot say.
struct ShapedExporters {
    const Vector<Size>* (*shape_of)(Value exporter) = nullptr;  // null for any other object
};

// Which items of its exporter's memory a view shows.
struct ViewLayout {
    Size offset = 0;  // of the first, in bytes
    Size count = 0;
    Size stride = 0;
    std::vector<Size> shape;  // empty for one dimension
    char format = 0;
    bool read_only = true;
};

// Fills in the layout, and gives the exporter.
Result<Value> describe_view(Context& cx, Value view, ViewLayout& layout);
// The exporter must give the same memory as the one that the layout came from.
New<> make_view_like(Context& cx, Value exporter, const ViewLayout& layout);

}  // namespace skerry::py
