// What travels on a channel. A message owns its data and points into no heap, so it outlives its sender.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "interp/linked_list.hpp"
#include "interp/memory/charge.hpp"

namespace skerry::channels {

class Channel;

// Encoded data. The bytes hold no address: they refer by index to the attachments, which cross without a copy.
struct Parcel {
    using Bytes = std::basic_string<char, std::char_traits<char>, interp::MeteredAllocator<char>>;
    using Attachment = std::shared_ptr<void>;

    // One thread makes a parcel and another frees it, which mimalloc does best.
    static void* operator new(std::size_t /*size*/) { return interp::SystemAllocator<Parcel>().allocate(1); }
    static void operator delete(void* parcel) { interp::system_free(parcel); }

    Parcel() = default;
    Parcel(const Parcel&) = delete;
    Parcel& operator=(const Parcel&) = delete;
    ~Parcel();

    // Adds to the attachments. A channel must come this way, for the sake of cycles.hpp.
    void attach_channel(std::shared_ptr<Channel> channel);

    interp::Meter meter;  // the sender pays until the parcel is destroyed
    Bytes bytes{Bytes::allocator_type(meter)};
    std::vector<Attachment, interp::SystemAllocator<Attachment>> attachments;
    std::size_t shared_size = 0;              // the bytes of the buffers among them
    std::vector<std::size_t> channel_places;  // which of them are channels
    const Channel* holder = nullptr;          // set by note_destination
    interp::Links<Parcel> links;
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
