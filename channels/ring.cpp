#include "channels/ring.hpp"

#include <bit>

namespace skerry::channels {

bool Ring::move_to_slots(std::size_t size) {
    std::unique_ptr<Message[]> fresh(new (std::nothrow) Message[size]);
    if (fresh == nullptr) return false;
    for (std::size_t position = out_.position; position != in_.position; ++position)
        fresh[position & (size - 1)] = std::move(slots_[position & (size_ - 1)]);
    slots_ = std::move(fresh);
    size_ = size;
    return true;
}

// It stays at most half full, so a push that follows a pop still cannot fail.
void Ring::shrink_if_sparse() {
    if (capacity_ <= most_kept_size) return;
    const std::size_t size = std::bit_ceil(std::max(2 * count(), least_shrunk_size));
    if (size > size_ / 4 || !move_to_slots(size)) return;
    in_.limit = in_.position;
    charge_.shrink_to(size * sizeof(Message));
}

bool Ring::push(Message& message) {
    if (count() == size_) {
        if (!move_to_slots(std::max<std::size_t>(2 * size_, 2))) return false;
        // Under a limit, every message has a parcel.
        if (message.parcel != nullptr) charge_.move_to_payer_of(message.parcel->meter.charge, size_ * sizeof(Message));
    }
    slots_[in_.position & (size_ - 1)] = std::move(message);
    written_.store(++in_.position, std::memory_order_release);
    in_.limit = std::max(in_.limit, in_.position);
    return true;
}

Message Ring::pop() {
    Message message = std::move(slots_[out_.position & (size_ - 1)]);
    read_.store(++out_.position, std::memory_order_release);
    out_.limit = std::max(out_.limit, out_.position);
    if (out_.position % least_shrunk_size == 0) shrink_if_sparse();
    return message;
}

}  // namespace skerry::channels
