#include "eval/object/core/vector.hpp"

namespace skerry::py {

Status VectorStorage::reallocate(Context& cx, Size capacity, std::size_t element_size) {
    Size bytes = 0;
    if (__builtin_mul_overflow(capacity, element_size, &bytes)) return raise_no_memory(cx);
    void* moved = data_ == nullptr ? cx.heap.allocate(bytes) : cx.heap.resize(data_, capacity_ * element_size, bytes);
    if (moved == nullptr) return raise_no_memory(cx);
    data_ = moved;
    capacity_ = capacity;
    return ok;
}

Status VectorStorage::grow(Context& cx, Size more, std::size_t element_size) {
    Size needed = 0;
    if (__builtin_add_overflow(size_, more, &needed)) return raise_no_memory(cx);
    // Double while small, where the copies cost most; then by half, where the slack does.
    constexpr Size small_capacity = 64;
    const Size growth = capacity_ < small_capacity ? capacity_ : capacity_ / 2;
    const Size roomy = larger(capacity_ + growth, least_capacity);
    return reallocate(cx, larger(needed, roomy), element_size);
}

}  // namespace skerry::py
