// Survives the SIGBUS that comes of touching a mapping whose file has been cut short, or cannot be read or written.
//
// Any native code may be reading through a buffer at that moment, with or without the GIL, so the access can be neither
// checked beforehand nor abandoned. The handler puts zeros in place of the rest of the mapping, notes that it is
// damaged, and lets the access go on. Any other SIGBUS goes to the handler that was there before.
#pragma once

#include <atomic>
#include <cstddef>

#include "interp/linked_list.hpp"

namespace skerry::py::mapped {

class FaultWatch {
public:
    explicit FaultWatch(int protection);
    FaultWatch(const FaultWatch&) = delete;
    FaultWatch& operator=(const FaultWatch&) = delete;
    ~FaultWatch();

    // The memory must stay mapped until the watch has been moved from it, or has ended.
    void cover(char* start, std::size_t size);
    // The fence keeps an access that came before this from being moved after it.
    [[nodiscard]] bool is_damaged() const {
        std::atomic_signal_fence(std::memory_order_seq_cst);
        return is_damaged_.load(std::memory_order_relaxed);
    }
    // For the handler. False if the address is not in this mapping, or nothing could be done.
    bool repair(const char* address);

    interp::Links<FaultWatch> links;

private:
    char* start_ = nullptr;
    std::size_t size_ = 0;
    const int protection_;
    const std::size_t page_size_;
    std::atomic<bool> is_damaged_ = false;
};

}  // namespace skerry::py::mapped
