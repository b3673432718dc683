// Memory outside the heap, counted against an interpreter's limit for as long as the Charge lives. Make one a member of
// whatever holds that memory. It may outlive the interpreter, and any thread may destroy it.
#pragma once

#include <cstddef>
#include <new>

#include "interp/memory/system_memory.hpp"

namespace skerry::interp {

class Account;
class Heap;

class Charge {
public:
    Charge() = default;
    Charge(const Charge&) = delete;
    Charge& operator=(const Charge&) = delete;
    ~Charge() {
        if (account_ != nullptr) clear();
    }

    // Needs the heap's GIL, and always the same heap. False if it does not fit.
    [[nodiscard]] bool add(Heap& heap, std::size_t size);
    // Likewise, but makes it this size whether or not that fits.
    void overdraw_to(Heap& heap, std::size_t size);
    // Becomes a charge of this size to whoever pays `other`, whether or not it fits.
    void move_to_payer_of(const Charge& other, std::size_t size);
    void remove(std::size_t size);
    // For a smaller size.
    void shrink_to(std::size_t size);
    void clear();

private:
    void overdraw(Account* account, std::size_t size);

    Account* account_ = nullptr;  // null if no limit applies
    std::size_t size_ = 0;
};

// A Charge for something that one interpreter builds piece by piece, in code that knows nothing of heaps.
struct Meter {
    // Throws std::bad_alloc if it does not fit.
    void add(std::size_t size) {
        if (payer != nullptr && !charge.add(*payer, size)) throw std::bad_alloc();
    }

    Heap* payer = nullptr;  // used only by `add`, which then needs its GIL
    Charge charge;
};

// For a standard container whose growth is metered. The meter must outlive it.
template <class T>
struct MeteredAllocator {
    using value_type = T;

    explicit MeteredAllocator(Meter& own_meter) : meter(&own_meter) {}
    template <class Other>
    MeteredAllocator(const MeteredAllocator<Other>& other) : meter(other.meter) {}

    T* allocate(std::size_t count) {
        const std::size_t size = count * sizeof(T);
        meter->add(size);
        void* block = system_allocate(size);
        if (block != nullptr) return static_cast<T*>(block);
        meter->charge.remove(size);
        throw std::bad_alloc();
    }
    void deallocate(T* block, std::size_t count) {
        system_free(block);
        meter->charge.remove(count * sizeof(T));
    }
    bool operator==(const MeteredAllocator&) const = default;

    Meter* meter;
};

}  // namespace skerry::interp
