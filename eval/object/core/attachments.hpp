// State that a module hangs on an interpreter or a task, found by its C++ type and made on first use. This is how
// modules do without globals, and why an interpreter pays nothing for those that it never imports.
#pragma once

#include <cstddef>

namespace skerry::py {

class Attachments {
public:
    Attachments() = default;
    Attachments(const Attachments&) = delete;
    Attachments& operator=(const Attachments&) = delete;
    ~Attachments() { clear(); }

    // The Refs in a T are roots: the collector needs no word of them.
    template <class T>
    T& get() {
        if (T* found = find<T>()) return *found;
        T* made = new T();
        put(index_of<T>, {made, [](void* state) { delete static_cast<T*>(state); }});
        return *made;
    }
    template <class T>
    [[nodiscard]] T* find() const {
        if (index_of<T> >= size_) return nullptr;
        return static_cast<T*>(entries_[index_of<T>].state);
    }

    // Destroys them all, and any that their destructors make.
    void clear();

private:
    struct Entry {
        void* state = nullptr;
        void (*destroy)(void*) = nullptr;
    };

    static std::size_t next_index();  // runs only while the library is being loaded
    template <class T>
    static inline const std::size_t index_of = next_index();

    void put(std::size_t index, Entry entry);

    Entry* entries_ = nullptr;
    std::size_t size_ = 0;
};

}  // namespace skerry::py
