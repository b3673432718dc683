// Invariants of a channel, apart from entries whose waits have already been decided elsewhere:
//
// - Receivers wait only while the ring is empty, and senders only while it is full. So a newcomer never overtakes.
// - Whoever claims a waiting case completes it, under the lock, and wakes its task afterwards.
// - The channel's lock includes both of the ring's, so whoever holds it sees the channel at rest. While nobody waits,
//   a send or receive may instead lock just its own end of the ring.
//
// An unordered channel has several rings, its lanes, of which all that is true together.
#include "channels/channel.hpp"

#include <sys/eventfd.h>

#include <algorithm>
#include <mutex>
#include <numeric>
#include <optional>

#include "channels/claims.hpp"
#include "channels/lanes.hpp"
#include "channels/ring.hpp"
#include "interp/scheduling/worker.hpp"

namespace skerry::channels {
namespace {

using namespace claims;

void release_as_closed(Queue& waiting, Queue& woken) {
    while (!waiting.empty()) claim_first(waiting, found_closed, woken);
}

// Both lie in the waiter's cache, and fetching them together takes the time of one.
void prefetch_waiter(const Case* entry, const interp::Task* task) {
    interp::prefetch_to_write(entry);
    interp::prefetch_to_write(task);
}

// Steps a linear congruential generator, with Knuth's constants, and gives a number below `bound`. Its high half is the
// more random, and scaling that needs no division.
std::size_t draw_below(std::size_t bound, std::uint64_t& state) {
    constexpr std::uint64_t multiplier = 6364136223846793005U;
    constexpr std::uint64_t increment = 1442695040888963407U;
    constexpr int half_bits = 32;
    state = state * multiplier + increment;
    const std::uint64_t fraction = state >> half_bits;
    return (fraction * bound) >> half_bits;
}

// Fisher and Yates's shuffle. Every order is as likely, so each case that is ready is as likely to be tried first.
void shuffle(std::span<int> order, std::uint64_t& state) {
    for (std::size_t left = order.size(); left > 1; --left) {
        const std::size_t chosen = draw_below(left, state);
        std::swap(order[left - 1], order[chosen]);
    }
}

}  // namespace

// The slow way of every operation: a send or receive is a select of one case. With all its channels locked it tries
// each case, and if none is ready it joins every queue before it unlocks any, so it can miss nothing in between.
class Selection {
public:
    // Gives the index of a case that was performed the short way, or nothing. That way fails for a channel that is not
    // ready, but also for one with waiters, so only a case that surely is not ready may be passed over. And not with
    // priorities, since it may become ready before the one that is then chosen did.
    static std::optional<int> pass_by_ring(std::span<Case> cases, std::span<const int> order, bool has_priorities) {
        for (const int index : order) {
            Case& entry = cases[index];
            if (entry.channel == nullptr) continue;
            Ring* const ring = entry.channel->ring_.get();
            if (ring == nullptr) break;
            const Ring::Passage passage = ring->try_to_pass(entry.sends, entry.message, [] {});
            if (passage == Ring::Passage::done) return index;
            if (passage == Ring::Passage::unknown || has_priorities) break;
        }
        return std::nullopt;
    }

    // `order` says which case to try first. `channels` are in locking order.
    static Selected run(std::span<Case> cases, std::span<const int> order, std::span<Channel* const> channels,
                        const interp::Wait& wait) {
        Queue woken;
        Selected selected{Outcome::timed_out};
        const bool expired = wait.expired();
        for (Channel* channel : channels) channel->lock();
        for (const int index : order) {
            Case& entry = cases[index];
            if (entry.channel == nullptr) continue;
            selected.outcome = entry.channel->attempt(entry.sends, entry.message, woken);
            selected.index = index;
            if (selected.outcome != Outcome::timed_out) break;
        }
        const bool waits = selected.outcome == Outcome::timed_out && !expired;
        if (waits) enlist(cases, wait);
        interp::stress::maybe_delay();
        for (Channel* channel : channels) channel->unlock();
        wake_all(woken);
        if (!waits) return selected;
        const int outcome = wait.task.park(wait.deadline, cases.data());
        return conclude(cases, outcome);
    }

private:
    static Queue& queue_for(const Case& entry) {
        return entry.sends ? entry.channel->senders_ : entry.channel->receivers_;
    }

    static void enlist(std::span<Case> cases, const interp::Wait& wait) {
        wait.task.begin_wait(wait.accepted);
        for (Case& entry : cases) {
            entry.stands_by = false;
            entry.waiter.task = &wait.task;
            entry.index = static_cast<int>(&entry - cases.data());
            if (entry.channel == nullptr) continue;
            entry.channel->enlist(entry, queue_for(entry));
            entry.channel->last_to_wait_ = &wait.task;
        }
    }

    // After the wait. The case that was claimed has already left its queue.
    static Selected conclude(std::span<Case> cases, int outcome) {
        Case* const claimed = outcome >= 0 ? &cases[outcome / verdicts] : nullptr;
        for (Case& entry : cases) {
            if (entry.channel == nullptr || &entry == claimed) continue;
            const std::lock_guard lock(*entry.channel);
            queue_for(entry).remove(entry);
        }
        if (outcome < 0) return {outcome == interp::timed_out ? Outcome::timed_out : Outcome::interrupted};
        const int index = outcome / verdicts;
        const int verdict = outcome % verdicts;
        if (verdict == found_no_memory) return {Outcome::no_memory, index};
        return {verdict == completed ? Outcome::done : Outcome::closed, index};
    }
};

Selected select(std::span<Case> cases, const interp::Wait& wait, std::uint64_t* random) {
    // A select of the usual size allocates nothing.
    constexpr std::size_t few = 16;
    int few_indices[few];
    Channel* few_channels[few];
    std::vector<int> more_indices(cases.size() > few ? cases.size() : 0);
    std::vector<Channel*> more_channels(more_indices.size());
    const std::span<int> order(more_indices.empty() ? few_indices : more_indices.data(), cases.size());
    Channel** const channels = more_channels.empty() ? few_channels : more_channels.data();

    std::iota(order.begin(), order.end(), 0);
    if (random != nullptr) shuffle(order, *random);
    if (const auto index = Selection::pass_by_ring(cases, order, random == nullptr)) return {Outcome::done, *index};
    return Selection::run(cases, order, locking_order(cases, channels), wait);
}

Channel::Channel(std::size_t capacity, bool ordered)
    : capacity_(capacity),
      lanes_(!ordered && Lanes::suit(capacity) ? std::make_unique<Lanes>(capacity) : nullptr),
      ring_(lanes_ == nullptr && capacity > 0 ? std::make_unique<Ring>(capacity, capacity) : nullptr) {}

Channel::~Channel() {
    if (bell_ >= 0) ::close(bell_);
}

void Channel::lock() {
    lock_.lock();
    if (ring_ != nullptr) ring_->lock();
    if (lanes_ != nullptr) lanes_->lock();
}

void Channel::unlock() {
    if (bell_ >= 0) [[unlikely]] {
        set_bell();
    }
    if (!watchers_.empty()) [[unlikely]] {
        alert_watchers();
    }
    if (ring_ != nullptr) ring_->unlock(!senders_.empty(), !receivers_.empty(), closed_, is_watched());
    if (lanes_ != nullptr) lanes_->unlock(!senders_.empty(), !receivers_.empty(), closed_, is_watched());
    lock_.unlock();
}

std::size_t Channel::count() const {
    if (ring_ != nullptr) return ring_->count();
    return lanes_ != nullptr ? lanes_->count() : 0;
}

int Channel::descriptor() {
    const std::lock_guard lock(*this);
    if (bell_ < 0) bell_ = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return bell_;
}

// The eventfd's count is one while a receive would not wait, and otherwise zero. Only a change takes a system call.
void Channel::set_bell() {
    const bool ready = count() > 0 || !senders_.empty() || closed_;
    if (rings_ == ready) return;
    rings_ = ready;
    if (ready) {
        eventfd_write(bell_, 1);
    } else {
        eventfd_t ignored = 0;
        eventfd_read(bell_, &ignored);
    }
}

Outcome Channel::send(Message& message, const interp::Wait& wait) { return perform(true, message, wait); }
Outcome Channel::receive(Message& message, const interp::Wait& wait) { return perform(false, message, wait); }

bool Channel::pass_by_ring(bool sends, Message& message, interp::Task* task) {
    if (ring_ == nullptr) return lanes_ != nullptr && lanes_->pass(sends, message, task);
    const auto linger = [&] {
        if (task != nullptr) task->linger();
    };
    return ring_->pass(sends, message, linger);
}

Outcome Channel::perform(bool sends, Message& message, const interp::Wait& wait) {
    interp::Task* const lingerer = wait.deadline == interp::at_once ? nullptr : &wait.task;
    if (pass_by_ring(sends, message, lingerer)) return Outcome::done;
    Case entry{.channel = this, .sends = sends, .message = std::move(message)};
    const int index = 0;
    Channel* const self = this;
    const Outcome outcome = Selection::run({&entry, 1}, {&index, 1}, {&self, 1}, wait).outcome;
    message = std::move(entry.message);
    return outcome;
}

Outcome Channel::try_once(bool sends, Message& message) {
    if (pass_by_ring(sends, message, nullptr)) return Outcome::done;
    Outcome outcome = Outcome::timed_out;
    Queue woken;
    {
        const std::lock_guard lock(*this);
        outcome = attempt(sends, message, woken);
    }
    wake_all(woken);
    return outcome;
}

Outcome Channel::attempt(bool sends, Message& message, Queue& woken) {
    return sends ? attempt_send(message, woken) : attempt_receive(message, woken);
}

Outcome Channel::attempt_send(Message& message, Queue& woken) {
    if (closed_) return Outcome::closed;
    if (!receivers_.empty()) prefetch_waiter(receivers_.first(), last_to_wait_);
    if (Case* receiver = claim_first(receivers_, completed, woken)) {
        receiver->message = std::move(message);
        return Outcome::done;
    }
    if (count() == capacity_) return Outcome::timed_out;
    const bool is_stored = ring_ != nullptr ? ring_->push(message) : lanes_->push(message, lanes_->own_lane());
    return is_stored ? Outcome::done : Outcome::no_memory;
}

Outcome Channel::attempt_receive(Message& message, Queue& woken) {
    if (lanes_ != nullptr) {
        if (count() == 0) return closed_ ? Outcome::closed : Outcome::timed_out;
        message = lanes_->pop();
        refill_lanes(woken);
        return Outcome::done;
    }
    if (!senders_.empty()) prefetch_waiter(senders_.first(), last_to_wait_);
    Case* sender = claim_first(senders_, completed, woken);
    if (count() > 0) {
        message = ring_->pop();
        if (sender != nullptr) ring_->push(sender->message);  // into the place just freed, so it cannot fail
    } else if (sender != nullptr) {
        message = std::move(sender->message);
    } else {
        return closed_ ? Outcome::closed : Outcome::timed_out;
    }
    return Outcome::done;
}

// The place that was freed may be in another lane than the sender's, which may have no memory to grow.
void Channel::refill_lanes(Queue& woken) {
    while (Case* const sender = senders_.take_first()) {
        const bool has_room = lanes_->make_room(sender->message, sender->lane);
        const bool is_claimed = claim(*sender, has_room ? completed : found_no_memory, woken);
        if (!is_claimed || !has_room) continue;
        lanes_->push(sender->message, sender->lane);
        return;
    }
}

void Channel::enlist(Case& entry, Queue& queue) {
    if (lanes_ != nullptr) entry.lane = lanes_->own_lane();
    queue.insert(entry);
}

void Channel::close() {
    Queue woken;
    {
        const std::lock_guard lock(*this);
        closed_ = true;
        release_as_closed(receivers_, woken);
        release_as_closed(senders_, woken);
    }
    wake_all(woken);
}

std::size_t Channel::size() {
    const std::lock_guard lock(*this);
    return count();
}

bool Channel::has_receivers() {
    const std::lock_guard lock(*this);
    return !receivers_.empty();
}

bool Channel::closed() {
    const std::lock_guard lock(*this);
    return closed_;
}

}  // namespace skerry::channels
