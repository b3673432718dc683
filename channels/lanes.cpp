#include "channels/lanes.hpp"

#include <bit>

#include "interp/scheduling/worker.hpp"
#include "interp/simulation/current.hpp"

namespace skerry::channels {

// With little room, most messages go by the channel's lock, which then has many rings to lock. And a sender's lane does
// not follow from a simulation's seed.
bool Lanes::suit(std::size_t capacity) { return capacity >= 2 * burst && interp::current_simulation() == nullptr; }

Lanes::Lanes(std::size_t capacity)
    : capacity_(capacity), lanes_{Lane(capacity), Lane(capacity), Lane(capacity), Lane(capacity),
                                  Lane(capacity), Lane(capacity), Lane(capacity), Lane(capacity)} {
    // Receivers begin at different lanes.
    for (std::uint32_t lane = 0; lane < lane_count; ++lane) lanes_[lane].turn = lane * burst;
}

std::uint8_t Lanes::own_lane() const { return interp::Worker::number_of_caller() % lane_count; }

// Calls `take(Ring&)` on one lane after another, until it gives true.
template <class Take>
bool Lanes::take_in_turn(Take take) {
    std::atomic<std::uint32_t>& own_turn = lanes_[own_lane()].turn;
    std::uint32_t turn = own_turn.load(std::memory_order_relaxed);
    for (std::size_t tried = 0; tried < lane_count; ++tried) {
        const std::size_t lane = turn / burst % lane_count;
        if (is_used(lane) && take(lanes_[lane].ring)) {
            own_turn.store(turn + 1, std::memory_order_relaxed);
            return true;
        }
        turn = (turn / burst + 1) * burst;
    }
    return false;
}

bool Lanes::pass(bool sends, Message& message, const interp::Task* task) {
    const auto linger = [&] {
        if (task != nullptr) task->linger();
    };
    if (sends) return lanes_[own_lane()].ring.pass(true, message, linger);
    return take_in_turn([&](Ring& ring) { return ring.pass(false, message, linger); });
}

// A lane that has never been used has no share and no message, and its short way is closed.
void Lanes::lock() {
    for (std::size_t lane = 0; lane < lane_count; ++lane) {
        if (is_used(lane)) lanes_[lane].ring.lock();
    }
}

void Lanes::unlock(bool senders_wait, bool receivers_wait, bool is_closed, bool is_watched) {
    for (std::size_t lane = 0; lane < lane_count; ++lane) {
        if (is_used(lane)) lanes_[lane].ring.unlock(senders_wait, receivers_wait, is_closed, is_watched);
    }
}

std::size_t Lanes::count() const {
    std::size_t sum = 0;
    for (std::size_t lane = 0; lane < lane_count; ++lane) {
        if (is_used(lane)) sum += lanes_[lane].ring.count();
    }
    return sum;
}

bool Lanes::make_room(const Message& message, std::uint8_t lane) {
    Ring& ring = lanes_[lane].ring;
    if (!is_used(lane)) {
        ring.lock();
        used_.fetch_or(1U << lane, std::memory_order_relaxed);
    }
    return ring.make_room(message);
}

bool Lanes::push(Message& message, std::uint8_t lane) {
    if (!make_room(message, lane)) return false;
    lanes_[lane].ring.push(message);
    deal_shares(lane);
    return true;
}

// The lane that has just run out gets half of the free room and more. The rest is for the others that are in use.
void Lanes::deal_shares(std::size_t favourite) {
    const auto in_use = static_cast<std::size_t>(std::popcount(used_.load(std::memory_order_relaxed)));
    const std::size_t room = capacity_ - count();
    const std::size_t for_each_other = room / (2 * in_use);
    const std::size_t for_favourite = room - for_each_other * (in_use - 1);
    for (std::size_t lane = 0; lane < lane_count; ++lane) {
        if (!is_used(lane)) continue;
        Ring& ring = lanes_[lane].ring;
        ring.set_share(ring.count() + (lane == favourite ? for_favourite : for_each_other));
    }
}

Message Lanes::pop() {
    Message message;
    take_in_turn([&](Ring& ring) {
        if (ring.count() == 0) return false;
        message = ring.pop();
        return true;
    });
    return message;
}

}  // namespace skerry::channels
