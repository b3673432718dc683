// A set of interned strings, searched by content. It owns none of them: a Str leaves it as it dies.
#pragma once

#include "eval/object/core/value.hpp"

namespace skerry::interp {
class Heap;
}

namespace skerry::py {

class NameTable {
public:
    // The characters are in the narrowest width that holds them, as in a Str.
    [[nodiscard]] Str* find(const void* characters, Size length, int width, std::int64_t hash) const;
    // The name's hash must be known, and no equal name present. False when out of memory.
    [[nodiscard]] bool add(interp::Heap& heap, Str& name);
    // Makes room for this many names in all, which must be more than it has.
    [[nodiscard]] bool reserve(interp::Heap& heap, std::size_t count);
    void remove(const Str& name);

private:
    void place(Str& name);

    Str** entries_ = nullptr;  // in the heap, and freed with it
    std::size_t capacity_ = 0;
    std::size_t size_ = 0;
};

}  // namespace skerry::py
