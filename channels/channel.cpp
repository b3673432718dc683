// Invariants of an ordered channel, apart from entries whose waits have already been decided elsewhere:
//
// - Receivers wait only while the ring is empty, and senders only while it is full. So a newcomer never overtakes.
// - Whoever claims a waiting case completes it, under the lock, and wakes its task afterwards.
// - The channel's lock includes both of the ring's, so whoever holds it sees the channel at rest. While nobody waits,
//   a send or receive may instead lock just its own end of the ring.
//
// An unordered channel passes messages through a pool, with no need of the channel's lock while nobody waits. Whoever
// changes the pool while somebody does serves the waiters in order: a receiver gets a message, and a sender a place.
#include "channels/channel.hpp"

#include <sys/eventfd.h>

#include <algorithm>
#include <mutex>
#include <numeric>

#include "channels/claims.hpp"
#include "channels/pool.hpp"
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
    // Any case that is ready may be chosen, so the first in order needs no look at the others.
    static bool passes_by_ring(Case& first) {
        return first.channel != nullptr && first.channel->pass_by_ring(first.sends, first.message, nullptr);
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
        if (waits) enlist(cases, wait, woken);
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

    // A pool may have changed since the attempt, so the task may be among those that are then to be woken.
    static void enlist(std::span<Case> cases, const interp::Wait& wait, Queue& woken) {
        wait.task.begin_wait(wait.accepted);
        for (Case& entry : cases) {
            entry.stands_by = false;
            entry.waiter.task = &wait.task;
            entry.index = static_cast<int>(&entry - cases.data());
            if (entry.channel == nullptr) continue;
            queue_for(entry).insert(entry);
            entry.channel->last_to_wait_ = &wait.task;
            if (entry.channel->pool_ == nullptr) continue;
            entry.channel->pool_->watched.store(true);
            entry.channel->serve_pool(woken);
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
        if (verdict == has_place) return {claimed->channel->fill_reserved_place(claimed->message), index};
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
    if (!cases.empty() && Selection::passes_by_ring(cases[order[0]])) return {Outcome::done, order[0]};
    return Selection::run(cases, order, locking_order(cases, channels), wait);
}

Channel::Channel(std::size_t capacity, bool ordered)
    : capacity_(capacity),
      ring_(ordered && capacity > 0 ? std::make_unique<Ring>(capacity) : nullptr),
      pool_(ordered ? nullptr : std::make_unique<Pool>(capacity)) {}

Channel::~Channel() {
    if (bell_ >= 0) ::close(bell_);
}

void Channel::lock() {
    lock_.lock();
    if (ring_ != nullptr) ring_->lock();
}

void Channel::unlock() {
    if (bell_ >= 0) [[unlikely]] {
        set_bell();
    }
    if (!watchers_.empty()) [[unlikely]] {
        alert_watchers();
    }
    if (ring_ != nullptr) ring_->unlock(!senders_.empty(), !receivers_.empty(), closed_, is_watched());
    lock_.unlock();
}

std::size_t Channel::count() const {
    if (ring_ != nullptr) return ring_->count();
    return pool_ != nullptr ? pool_->count() : 0;
}

int Channel::descriptor() {
    const std::lock_guard lock(*this);
    if (bell_ < 0) bell_ = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return bell_;
}

// The eventfd's count is one while a receive would not wait, and otherwise zero. Only a change takes a system call.
void Channel::set_bell() {
    if (pool_ != nullptr) pool_->watched.store(true);  // so that every operation comes by here
    const bool has_no_message_but_is_ready = pool_ != nullptr ? pool_->is_drained() : !senders_.empty() || closed_;
    const bool ready = count() > 0 || has_no_message_but_is_ready;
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
    if (ring_ == nullptr) return false;
    const auto linger = [&] {
        if (task != nullptr) task->linger();
    };
    return ring_->pass(sends, message, linger);
}

Outcome Channel::perform(bool sends, Message& message, const interp::Wait& wait) {
    interp::Task* const lingerer = wait.deadline == interp::at_once ? nullptr : &wait.task;
    if (pass_by_ring(sends, message, lingerer)) return Outcome::done;
    if (pool_ != nullptr) {
        const Outcome outcome = pass_by_pool(sends, message);
        if (outcome != Outcome::timed_out) return outcome;
    }
    Case entry{.channel = this, .sends = sends, .message = std::move(message)};
    const int index = 0;
    Channel* const self = this;
    const Outcome outcome = Selection::run({&entry, 1}, {&index, 1}, {&self, 1}, wait).outcome;
    message = std::move(entry.message);
    return outcome;
}

Outcome Channel::try_once(bool sends, Message& message) {
    if (pass_by_ring(sends, message, nullptr)) return Outcome::done;
    Outcome outcome = pool_ != nullptr ? pass_by_pool(sends, message) : Outcome::timed_out;
    if (outcome != Outcome::timed_out) return outcome;
    Queue woken;
    {
        const std::lock_guard lock(*this);
        outcome = attempt(sends, message, woken);
    }
    wake_all(woken);
    return outcome;
}

Outcome Channel::attempt(bool sends, Message& message, Queue& woken) {
    if (pool_ != nullptr) return attempt_in_pool(sends, message, woken);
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
    return ring_->push(message) ? Outcome::done : Outcome::no_memory;
}

Outcome Channel::attempt_receive(Message& message, Queue& woken) {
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

Outcome Channel::use_pool(bool sends, Message& message) {
    if (sends) {
        if (!pool_->reserve()) return Outcome::timed_out;
        return pool_->fill(message) ? Outcome::done : Outcome::no_memory;
    }
    if (!pool_->book()) return Outcome::timed_out;
    pool_->take(message);
    return Outcome::done;
}

Outcome Channel::pass_by_pool(bool sends, Message& message) {
    if (pool_->watched.load()) return Outcome::timed_out;  // or it could overtake those who wait
    interp::stress::maybe_delay();
    const Outcome outcome = use_pool(sends, message);
    if (outcome != Outcome::timed_out) serve_pool_if_watched();
    return outcome;
}

Outcome Channel::fill_reserved_place(Message& message) {
    const bool is_filled = pool_->fill(message);
    serve_pool_if_watched();
    return is_filled ? Outcome::done : Outcome::no_memory;
}

void Channel::serve_pool_if_watched() {
    if (!pool_->watched.load()) return;
    Queue woken;
    {
        const std::lock_guard lock(*this);
        serve_pool(woken);
    }
    wake_all(woken);
}

Outcome Channel::attempt_in_pool(bool sends, Message& message, Queue& woken) {
    const bool is_over = sends ? closed_ : pool_->is_drained();
    if (is_over) return Outcome::closed;
    const Outcome outcome = use_pool(sends, message);
    if (outcome != Outcome::timed_out) serve_pool(woken);
    return outcome;
}

// Receivers come first, since they free places. A sender's message comes only once that sender has run.
void Channel::serve_pool(Queue& woken) {
    while (!receivers_.empty() && pool_->book()) {
        if (Case* receiver = claim_first(receivers_, completed, woken)) {
            pool_->take(receiver->message);
        } else {
            pool_->unbook();
        }
    }
    while (!senders_.empty() && pool_->reserve()) {
        const Case* const sender = claim_first(senders_, has_place, woken);
        if (sender == nullptr) pool_->unreserve();
    }
    if (pool_->is_drained()) release_as_closed(receivers_, woken);
    if (senders_.empty() && receivers_.empty() && !is_watched()) pool_->watched.store(false);
}

void Channel::close() {
    Queue woken;
    {
        const std::lock_guard lock(*this);
        closed_ = true;
        if (pool_ != nullptr) {
            pool_->close();
            serve_pool(woken);
        } else {
            release_as_closed(receivers_, woken);
        }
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
