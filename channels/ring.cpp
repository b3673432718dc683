#include "channels/ring.hpp"

#include <bit>

namespace skerry::channels {

bool Ring::move_to_slots(std::size_t size) {
    std::unique_ptr<Message[]> fresh(new (std::nothrow) Message[size]);
    if (fresh == nullptr) return false;
    for (std::size_t position = out_.position; position != in_.position; ++position) {
        fresh[position & (size - 1)] = std::move(slot_at(position));
    }
    slots_ = std::move(fresh);
    size_ = size;
    return true;
}

// It stays at most half full, so a push that follows a pop still cannot fail.
void Ring::shrink_if_sparse() {
    if (capacity_ <= most_kept_size) return;
    const std::size_t size = std::bit_ceil(std::max(2 * count(), least_shrunk_size));
    const bool is_sparse = size <= size_ / 4;
    if (!is_sparse) return;
    if (!move_to_slots(size)) return;
    in_.limit = in_.position;
    charge_.shrink_to(size * sizeof(Message));
}

bool Ring::make_room(const Message& message) {
    if (count() < size_) return true;
    const std::size_t doubled = std::max<std::size_t>(2 * size_, 2);
    if (!move_to_slots(doubled)) return false;
    // Under a limit, every message has a parcel.
    if (message.parcel != nullptr) charge_.move_to_payer_of(message.parcel->meter.charge, size_ * sizeof(Message));
    return true;
}

void Ring::set_share(std::size_t share) {
    share_ = share;
    in_.limit = std::min(in_.limit, out_.position + share);
}

bool Ring::push(Message& message) {
    if (!make_room(message)) return false;
    slot_at(in_.position) = std::move(message);
    advance(in_, written_);
    in_.limit = std::max(in_.limit, in_.position);
    return true;
}

Message Ring::pop() {
    Message message = std::move(slot_at(out_.position));
    advance(out_, read_);
    out_.limit = std::max(out_.limit, out_.position);
    if (out_.position % least_shrunk_size == 0) shrink_if_sparse();
    return message;
}

}  // namespace skerry::channels
