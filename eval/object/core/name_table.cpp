// Open addressing with linear probing. The table is at most half full, so every run of entries ends in a gap, and a
// removal closes its run up again, so there are no tombstones.
#include "eval/object/core/name_table.hpp"

#include <bit>
#include <cstring>

#include "eval/object/text/str.hpp"

namespace skerry::py {

Str* NameTable::find(const void* characters, Size length, int width, std::int64_t hash) const {
    if (size_ == 0) return nullptr;
    for (std::size_t index = hash;; ++index) {
        Str* name = entries_[index & (capacity_ - 1)];
        if (name == nullptr) return nullptr;
        if (name->cached_hash == hash && name->length == length && name->width == width &&
            std::memcmp(name->data, characters, length * width) == 0) {
            return name;
        }
    }
}

void NameTable::place(Str& name) {
    std::size_t index = name.cached_hash;
    while (entries_[index & (capacity_ - 1)] != nullptr) ++index;
    entries_[index & (capacity_ - 1)] = &name;
}

bool NameTable::reserve(interp::Heap& heap, std::size_t count) {
    const std::size_t capacity = std::bit_ceil(2 * count);
    const std::size_t bytes = capacity * sizeof(void*);
    void* block = heap.allocate(bytes);
    if (block == nullptr) return false;
    std::memset(block, 0, bytes);
    Str** old_entries = std::exchange(entries_, static_cast<Str**>(block));
    const std::size_t old_capacity = std::exchange(capacity_, capacity);
    for (std::size_t index = 0; index < old_capacity; ++index) {
        if (old_entries[index] != nullptr) place(*old_entries[index]);
    }
    if (old_entries != nullptr) interp::Heap::release(old_entries, old_capacity * sizeof(void*));
    return true;
}

bool NameTable::add(interp::Heap& heap, Str& name) {
    constexpr std::size_t first_count = 32;
    if (size_ * 2 >= capacity_) {
        const std::size_t count = capacity_ == 0 ? first_count : capacity_;
        if (!reserve(heap, count)) return false;
    }
    place(name);
    ++size_;
    return true;
}

void NameTable::remove(const Str& name) {
    const std::size_t mask = capacity_ - 1;
    std::size_t index = name.cached_hash & mask;
    while (entries_[index] != &name) index = (index + 1) & mask;
    entries_[index] = nullptr;
    --size_;
    // The rest of the run may have probed past the new gap.
    for (index = (index + 1) & mask; entries_[index] != nullptr; index = (index + 1) & mask) {
        Str* const displaced = std::exchange(entries_[index], nullptr);
        place(*displaced);
    }
}

}  // namespace skerry::py
