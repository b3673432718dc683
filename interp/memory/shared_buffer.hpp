// Immutable bytes with an atomic count, which belong to no heap. Large `bytes` and `str` keep their contents here,
// so that they cross between interpreters without a copy.
#pragma once

#include <cstddef>
#include <cstdint>
#include <new>

#include "interp/memory/system_memory.hpp"

namespace skerry::interp {

class alignas(16) SharedBuffer {
public:
    // Contents of this size and more are worth an atomic count.
    static constexpr std::size_t worthwhile_size = 16384;

    // A buffer with a count of one, or null. The caller fills it before sharing it.
    static SharedBuffer* create(std::size_t size) {
        if (size > PTRDIFF_MAX - sizeof(SharedBuffer)) return nullptr;
        void* block = system_allocate(sizeof(SharedBuffer) + size);
        return block != nullptr ? new (block) SharedBuffer(size) : nullptr;
    }
    static SharedBuffer& holding(void* data) { return static_cast<SharedBuffer*>(data)[-1]; }

    // The last owner must see all that the others did with the contents before it frees or changes them. So letting
    // go releases, and finding oneself the last acquires. Retaining needs no order: the caller already has a count.
    void retain() { __atomic_fetch_add(&count_, 1, __ATOMIC_RELAXED); }
    void release() {
        const std::size_t owners = __atomic_fetch_sub(&count_, 1, __ATOMIC_ACQ_REL);
        if (owners == 1) system_free(this);
    }
    [[nodiscard]] bool unique() const { return __atomic_load_n(&count_, __ATOMIC_ACQUIRE) == 1; }
    [[nodiscard]] void* data() { return this + 1; }
    [[nodiscard]] std::size_t size() const { return size_; }

private:
    explicit SharedBuffer(std::size_t size) : size_(size) {}

    std::size_t count_ = 1;
    std::size_t size_;
};

}  // namespace skerry::interp
