// The buffer of an unordered channel: several rings, so that senders on different cores do not meet, nor receivers. A
// sender always uses the same one, which keeps its own messages in order.
//
// Each ring has a share of the capacity, within which its short way works as for an ordered channel. The shares never
// add up to more than the capacity, and are dealt out again whenever a message is put in under the channel's lock.
#pragma once

#include "channels/ring.hpp"
#include "interp/scheduling/task.hpp"

namespace skerry::channels {

class Lanes {
public:
    // Whether more than one ring would help.
    static bool suit(std::size_t capacity);
    explicit Lanes(std::size_t capacity);

    // The caller's.
    [[nodiscard]] std::uint8_t own_lane() const;
    // As Ring::pass. The task, which may be null, may linger.
    bool pass(bool sends, Message& message, const interp::Task* task);

    void lock();
    void unlock(bool senders_wait, bool receivers_wait, bool is_closed, bool is_watched);

    // These need the lock.
    [[nodiscard]] std::size_t count() const;
    // False if there is no memory. The channel must not be full.
    bool make_room(const Message& message, std::uint8_t lane);
    bool push(Message& message, std::uint8_t lane);
    Message pop();

private:
    static constexpr std::size_t lane_count = 8;
    // A receiver takes so many from one lane, if it can, and then goes on to the next. So none is left behind.
    static constexpr std::uint32_t burst = 64;

    struct Lane {
        explicit Lane(std::size_t capacity) : ring(capacity, 0) {}

        Ring ring;
        // How far this lane's owners have come as receivers. They may race for it, which only changes where they look.
        alignas(interp::cache_line) std::atomic<std::uint32_t> turn = 0;
    };

    [[nodiscard]] bool is_used(std::size_t lane) const {
        return (used_.load(std::memory_order_relaxed) >> lane & 1) != 0;
    }
    template <class Take>
    bool take_in_turn(Take take);
    void deal_shares(std::size_t favourite);

    const std::size_t capacity_;
    std::atomic<std::uint32_t> used_ = 0;  // a bit for each lane that has had a message. Set under the lock
    Lane lanes_[lane_count];
};

}  // namespace skerry::channels
