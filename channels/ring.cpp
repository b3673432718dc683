#include "channels/ring.hpp"

namespace skerry::channels {

bool Ring::push(Message& message) {
    if (count() == size_) {
        const std::size_t size = std::max<std::size_t>(2 * size_, 2);
        std::unique_ptr<Message[]> grown(new (std::nothrow) Message[size]);
        if (grown == nullptr) return false;
        for (std::size_t position = out_.position; position != in_.position; ++position)
            grown[position & (size - 1)] = std::move(slots_[position & (size_ - 1)]);
        slots_ = std::move(grown);
        size_ = size;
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
    return message;
}

}  // namespace skerry::channels
