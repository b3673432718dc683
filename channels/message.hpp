// What travels on a channel. A message owns its data and points into no heap, so it outlives its sender.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "interp/system_memory.hpp"

namespace skerry::channels {

// Encoded data. The bytes hold no address: they refer by index to the attachments, which cross without a copy.
struct Parcel {
    // What one sender has in flight, for its memory limit.
    using Account = std::atomic<std::size_t>;
    using Bytes = std::basic_string<char, std::char_traits<char>, interp::SystemAllocator<char>>;

    // One thread makes a parcel and another frees it, which mimalloc does best.
    static void* operator new(std::size_t /*size*/) { return interp::SystemAllocator<Parcel>().allocate(1); }
    static void operator delete(void* parcel) { interp::system_free(parcel); }

    Parcel() = default;
    Parcel(const Parcel&) = delete;
    Parcel& operator=(const Parcel&) = delete;
    ~Parcel() {
        if (account != nullptr) account->fetch_sub(charged, std::memory_order_relaxed);
    }

    Bytes bytes;
    std::vector<std::shared_ptr<void>> attachments;
    std::size_t shared_size = 0;  // the bytes of the buffers among them
    std::shared_ptr<Account> account;
    std::size_t charged = 0;
    std::uint64_t trace_number = 0;
    Parcel* next_doomed = nullptr;
};

// A parcel can hold a channel, which holds parcels, to any depth. This frees such a chain without recursion.
struct ParcelDisposal {
    ParcelDisposal() = default;
    ParcelDisposal(std::default_delete<Parcel> /*usual*/) {}
    void operator()(Parcel* parcel) const;
};

struct Message {
    std::uint64_t scalar = 0;  // the whole message, if there is no parcel
    std::unique_ptr<Parcel, ParcelDisposal> parcel;
};

}  // namespace skerry::channels
