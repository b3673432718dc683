// The memory of one syntax tree. Everything in it is trivially destructible and is freed at once.
#pragma once

#include <cstddef>
#include <cstdint>
#include <new>
#include <string_view>

#include "interp/memory/charge.hpp"

namespace skerry::syntax {

// A run of items that an arena owns.
template <class T>
struct Sequence {
    T* items = nullptr;
    std::size_t count = 0;

    std::size_t size() const { return count; }
    bool empty() const { return count == 0; }
    T* begin() const { return items; }
    T* end() const { return items + count; }
    T& operator[](std::size_t index) const { return items[index]; }
    T& front() const { return items[0]; }
    T& back() const { return items[count - 1]; }
    Sequence from(std::size_t start) const { return {items + start, count - start}; }
};

// Throws std::bad_alloc when memory runs out.
class Arena {
public:
    Arena() = default;
    Arena(const Arena&) = delete;
    Arena& operator=(const Arena&) = delete;
    ~Arena();

    void* allocate(std::size_t size) {
        size = (size + alignment - 1) / alignment * alignment;
        if (size > static_cast<std::size_t>(limit_ - next_)) return allocate_in_new_block(size);
        void* memory = next_;
        next_ += size;
        return memory;
    }

    template <class T>
    T* make() {
        return new (allocate(sizeof(T))) T{};
    }

    template <class T>
    Sequence<T> make_sequence(std::size_t count) {
        T* items = static_cast<T*>(allocate(count * sizeof(T)));
        for (std::size_t i = 0; i < count; ++i) new (items + i) T{};
        return {items, count};
    }

    // The copy's data() is never null.
    std::string_view copy(std::string_view text);

    // Counts the tree, and the working memory that the compiler needs for it.
    interp::Meter meter;

private:
    static constexpr std::size_t alignment = alignof(void*);
    static constexpr std::size_t first_block_size = 4096;

    void* allocate_in_new_block(std::size_t size);

    char* next_ = nullptr;
    char* limit_ = nullptr;
    void* blocks_ = nullptr;  // each starts with a pointer to the one before
    std::size_t block_size_ = first_block_size;
};

}  // namespace skerry::syntax
