// A growable array in the interpreter's heap. Use it, not std::vector, for anything whose size a Python program
// decides: it counts against the memory limit, and failing to grow is a MemoryError.
// Elements are moved as raw bytes, which suits numbers, Values, Refs and structs of them.
#pragma once

#include "eval/object/core/object.hpp"

namespace skerry::py {

class VectorStorage {
public:
    [[nodiscard]] Size size() const { return size_; }
    [[nodiscard]] Size capacity() const { return capacity_; }
    [[nodiscard]] bool empty() const { return size_ == 0; }

protected:
    static constexpr Size least_capacity = 4;

    // Only the first block of a small vector is allocated inline.
    SKERRY_INLINE Status set_capacity(Context& cx, Size capacity, std::size_t element_size) {
        const bool is_small = static_cast<std::size_t>(capacity) <= interp::Heap::largest_small / element_size;
        if (data_ != nullptr || !is_small) return reallocate(cx, capacity, element_size);
        data_ = cx.heap.allocate_quickly(capacity * element_size);
        if (data_ == nullptr) return reallocate(cx, capacity, element_size);
        capacity_ = capacity;
        return ok;
    }
    Status reallocate(Context& cx, Size capacity, std::size_t element_size);
    Status grow(Context& cx, Size more, std::size_t element_size);

    void* data_ = nullptr;
    Size size_ = 0;
    Size capacity_ = 0;
};

template <class T>
class Vector : public VectorStorage {
public:
    Vector() = default;
    Vector(Vector&& other) noexcept { swap(other); }
    Vector& operator=(Vector&& other) noexcept {
        Vector(static_cast<Vector&&>(other)).swap(*this);
        return *this;
    }
    ~Vector() {
        if (data_ == nullptr) return;
        if constexpr (!std::is_trivially_destructible_v<T>) {
            T* const first = data();
            for (T* element = end(); element != first; --element) element[-1].~T();
        }
        interp::Heap::release(data_, capacity_ * sizeof(T));
    }
    void swap(Vector& other) noexcept { std::swap<VectorStorage>(*this, other); }

    [[nodiscard]] SKERRY_INLINE T* data() const { return static_cast<T*>(data_); }
    [[nodiscard]] T* begin() const { return data(); }
    [[nodiscard]] T* end() const { return data() + size_; }
    [[nodiscard]] T& back() const { return data()[size_ - 1]; }
    SKERRY_INLINE T& operator[](Size index) const { return data()[index]; }

    // Room for exactly `total` elements, if there is less.
    Status reserve(Context& cx, Size total) {
        if (total <= capacity_) return ok;
        return set_capacity(cx, total, sizeof(T));
    }
    // Room for `more` further elements, and some to spare.
    Status make_room(Context& cx, Size more) {
        if (more <= capacity_ - size_) return ok;
        if (capacity_ == 0) return set_capacity(cx, larger(more, least_capacity), sizeof(T));
        return grow(cx, more, sizeof(T));
    }
    Status shrink_to(Context& cx, Size capacity) { return set_capacity(cx, capacity, sizeof(T)); }

    Status push(Context& cx, T element) {
        TRY(make_room(cx, 1));
        push_reserved(static_cast<T&&>(element));
        return ok;
    }
    SKERRY_INLINE void push_reserved(T element) {
        T* const place = data() + size_;
        ++size_;
        new (place) T(static_cast<T&&>(element));
    }
    Status append(Context& cx, const T* first, Size count) {
        TRY(make_room(cx, count));
        T* target = end();
        for (Size index = 0; index < count; ++index) new (target + index) T(first[index]);
        size_ += count;
        return ok;
    }
    T pop() {
        --size_;
        T& last = data()[size_];
        T element = static_cast<T&&>(last);
        last.~T();  // NOLINT(bugprone-use-after-move): what has been moved from must still be destroyed
        return element;
    }
    // New elements are value-initialized.
    Status resize(Context& cx, Size size) {
        if (size > size_) TRY(make_room(cx, size - size_));
        while (size_ < size) push_reserved(T());
        while (size_ > size) pop();
        return ok;
    }
    // For callers that have constructed or moved out the elements in between themselves.
    void set_size(Size size) { size_ = size; }
    // Frees the memory too. The vector is empty before any element's finalizer runs.
    void clear() { Vector().swap(*this); }

    void visit(Visitor& visit) requires std::is_base_of_v<Ref<>, T> {
        if (visit.clearing()) {
            clear();
            return;
        }
        for (const T& element : *this) visit.trace(element);
    }
    [[nodiscard]] Values values() const requires std::is_base_of_v<Value, T> { return {data(), size_}; }
};

}  // namespace skerry::py
