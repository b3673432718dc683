// Invariants of an ordered channel, apart from entries whose waits have already been decided elsewhere:
//
// - Receivers wait only while the ring is empty, and senders only while it is full. So a newcomer never overtakes.
// - Whoever claims a waiting case completes it, under the lock, and wakes its task afterwards.
// - The channel's lock includes both of the ring's, so whoever holds it sees the channel at rest. While nobody waits,
//   a send or receive may instead lock just its own end of the ring.
//
// An unordered channel passes messages through a lock-free pool. Its waiters are only told to try again.
#include "channels/channel.hpp"

#include <concurrentqueue/concurrentqueue.h>

#include <sys/eventfd.h>

#include <algorithm>
#include <mutex>
#include <numeric>

#include "channels/ring.hpp"
#include "interp/worker.hpp"

namespace skerry::channels {
namespace {

using Queue = interp::LinkedList<Case>;

// A wait's outcome is a case's index, times four, plus one of these.
constexpr int completed = 0, found_closed = 1, try_again = 2;

Case* claim_first(Queue& waiting, int verdict, Queue& woken) {
    while (Case* entry = waiting.take_first()) {
        if (!entry->task->claim(entry->index * 4 + verdict)) continue;
        woken.insert(*entry);
        return entry;
    }
    return nullptr;
}

// Both lie in the waiter's cache, and fetching them together takes the time of one.
void prefetch_waiter(const Case* entry, const interp::Task* task) {
    interp::prefetch_to_write(entry);
    interp::prefetch_to_write(task);
}

// A case may vanish as soon as its task is woken, so it leaves the list first.
void wake_all(Queue& woken) {
    while (const Case* entry = woken.take_first()) entry->task->wake();
}

}  // namespace

// A sender reserves a place, enqueues and then publishes. A receiver takes a published count, dequeues and then frees
// the place. Each then looks at `watched`, which a waiter sets before its last look at the counts.
struct Channel::Pool {
    static constexpr std::size_t closed_bit = std::size_t{1} << 63;

    Outcome put(Message& message, std::size_t capacity) {
        std::size_t state = reserved.load();
        do {
            if (state >= capacity) return state >= closed_bit ? Outcome::closed : Outcome::timed_out;
        } while (!reserved.compare_exchange_weak(state, state + 1));
        const bool stored = messages.enqueue(std::move(message));
        stored ? ++published : --reserved;
        return stored ? Outcome::done : Outcome::no_memory;
    }
    Outcome take(Message& message) {
        std::size_t count = published.load();
        do {
            if (count == 0) return reserved.load() == closed_bit ? Outcome::closed : Outcome::timed_out;
        } while (!published.compare_exchange_weak(count, count - 1));
        while (!messages.try_dequeue(message)) interp::relax();
        --reserved;
        return Outcome::done;
    }
    [[nodiscard]] bool is_ready(bool sends, std::size_t capacity) const {
        const std::size_t state = reserved.load();
        return sends ? state < capacity || state >= closed_bit : published.load() > 0 || state == closed_bit;
    }

    moodycamel::ConcurrentQueue<Message> messages{0};
    alignas(64) std::atomic<std::size_t> reserved = 0;
    std::atomic<std::size_t> published = 0;
    alignas(64) std::atomic<bool> watched = false;
};

class Selection {
public:
    // Any case that is ready may be chosen, so the first in order needs no look at the others.
    static bool passes_by_ring(Case& first) {
        return first.channel != nullptr && first.channel->pass_by_ring(first.sends, first.message, nullptr);
    }

    // `order` says which case to try first. `channels` are the distinct ones, by address, which is the order of
    // locking.
    static Selected run(std::span<Case> cases, std::span<const int> order, std::span<Channel* const> channels,
                        const interp::Wait& wait) {
        while (true) {
            Queue woken;
            Selected selected{Outcome::timed_out};
            const bool expired = wait.expired();
            for (Channel* channel : channels) channel->lock();
            for (const int index : order) {
                Case& entry = cases[index];
                if (entry.channel != nullptr)
                    selected = {entry.channel->attempt(entry.sends, entry.message, woken), index};
                if (selected.outcome != Outcome::timed_out) break;
            }
            const bool waits = selected.outcome == Outcome::timed_out && !expired;
            if (waits) enlist(cases, wait);
            interp::stress::maybe_delay();
            for (Channel* channel : channels) channel->unlock();
            wake_all(woken);
            if (!waits) return selected;

            const int outcome = wait.task.park(wait.deadline, cases.data());
            for (Case& entry : cases) {
                if (entry.channel == nullptr ||
                    (outcome >= 0 && outcome / 4 == entry.index && entry.channel->pool_ == nullptr))
                    continue;
                const std::lock_guard lock(*entry.channel);
                queue_for(entry).remove(entry);
            }
            if (outcome < 0) return {outcome == interp::timed_out ? Outcome::timed_out : Outcome::interrupted};
            if (outcome % 4 != try_again)
                return {outcome % 4 == completed ? Outcome::done : Outcome::closed, outcome / 4};
        }
    }

private:
    static Queue& queue_for(const Case& entry) {
        return entry.sends ? entry.channel->senders_ : entry.channel->receivers_;
    }

    static void enlist(std::span<Case> cases, const interp::Wait& wait) {
        wait.task.begin_wait(wait.accepted);
        for (Case& entry : cases) {
            entry.task = &wait.task;
            entry.index = static_cast<int>(&entry - cases.data());
            if (entry.channel == nullptr) continue;
            queue_for(entry).insert(entry);
            entry.channel->last_to_wait_ = &wait.task;
            Channel::Pool* pool = entry.channel->pool_.get();
            if (pool == nullptr) continue;
            pool->watched.store(true);
            if (pool->is_ready(entry.sends, entry.channel->capacity_)) wait.task.end_wait(entry.index * 4 + try_again);
        }
    }
};

Selected select(std::span<Case> cases, const interp::Wait& wait, std::uint64_t* random) {
    constexpr std::size_t few = 16;
    int few_indices[few];
    Channel* few_channels[few];
    std::vector<int> more_indices(cases.size() > few ? cases.size() : 0);
    std::vector<Channel*> more_channels(more_indices.size());
    const std::span<int> order(more_indices.empty() ? few_indices : more_indices.data(), cases.size());
    Channel** const channels = more_channels.empty() ? few_channels : more_channels.data();

    std::iota(order.begin(), order.end(), 0);
    for (std::size_t left = order.size(); random != nullptr && left > 1; --left) {
        *random = *random * 6364136223846793005U + 1442695040888963407U;
        std::swap(order[left - 1], order[(*random >> 32) * left >> 32]);
    }
    if (!cases.empty() && Selection::passes_by_ring(cases[order[0]])) return {Outcome::done, order[0]};
    Channel** end = channels;
    for (const Case& entry : cases) {
        if (entry.channel != nullptr) *end++ = entry.channel;
    }
    std::sort(channels, end);
    return Selection::run(cases, order, {channels, std::unique(channels, end)}, wait);
}

Channel::Channel(std::size_t capacity, bool ordered)
    : capacity_(capacity),
      ring_(ordered && capacity > 0 ? std::make_unique<Ring>(capacity) : nullptr),
      pool_(ordered ? nullptr : std::make_unique<Pool>()) {}

Channel::~Channel() {
    if (bell_ >= 0) ::close(bell_);
}

void Channel::lock() {
    lock_.lock();
    if (ring_ != nullptr) ring_->lock();
}

void Channel::unlock() {
    if (bell_ >= 0) [[unlikely]]
        set_bell();
    if (ring_ != nullptr) ring_->unlock(!senders_.empty(), !receivers_.empty(), closed_, bell_ >= 0);
    lock_.unlock();
}

std::size_t Channel::count() const {
    return ring_ != nullptr ? ring_->count() : pool_ != nullptr ? pool_->published.load() : 0;
}

int Channel::descriptor() {
    const std::lock_guard lock(*this);
    if (bell_ < 0) bell_ = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return bell_;
}

void Channel::set_bell() {
    if (pool_ != nullptr) pool_->watched.store(true);  // so that every operation comes by here
    const bool ready =
        pool_ != nullptr ? pool_->is_ready(false, capacity_) : count() > 0 || !senders_.empty() || closed_;
    if (eventfd_t ignored = 0; std::exchange(rings_, ready) != ready)
        ready ? eventfd_write(bell_, 1) : eventfd_read(bell_, &ignored);
}

Outcome Channel::send(Message& message, const interp::Wait& wait) { return perform(true, message, wait); }
Outcome Channel::receive(Message& message, const interp::Wait& wait) { return perform(false, message, wait); }

bool Channel::pass_by_ring(bool sends, Message& message, interp::Task* task) {
    return ring_ != nullptr && ring_->pass(sends, message, [&] {
        if (task != nullptr) task->linger();
    });
}

Outcome Channel::perform(bool sends, Message& message, const interp::Wait& wait) {
    if (pass_by_ring(sends, message, wait.deadline == interp::at_once ? nullptr : &wait.task)) return Outcome::done;
    if (const Outcome outcome = pool_ != nullptr ? try_once(sends, message) : Outcome::timed_out;
        outcome != Outcome::timed_out)
        return outcome;
    Case entry{this, sends, 0, std::move(message)};
    const int index = 0;
    Channel* const self = this;
    const Outcome outcome = Selection::run({&entry, 1}, {&index, 1}, {&self, 1}, wait).outcome;
    message = std::move(entry.message);
    return outcome;
}

Outcome Channel::try_once(bool sends, Message& message) {
    if (pass_by_ring(sends, message, nullptr)) return Outcome::done;
    Queue woken;
    Outcome outcome{};
    if (pool_ == nullptr) {
        const std::lock_guard lock(*this);
        outcome = attempt(sends, message, woken);
    } else if (outcome = sends ? pool_->put(message, capacity_) : pool_->take(message);
               outcome != Outcome::timed_out && pool_->watched.load()) {
        const std::lock_guard lock(*this);
        release_all(try_again, woken);
    }
    wake_all(woken);
    return outcome;
}

Outcome Channel::attempt(bool sends, Message& message, Queue& woken) {
    if (pool_ == nullptr) return sends ? attempt_send(message, woken) : attempt_receive(message, woken);
    const Outcome outcome = sends ? pool_->put(message, capacity_) : pool_->take(message);
    if (outcome != Outcome::timed_out) release_all(try_again, woken);
    return outcome;
}

Outcome Channel::attempt_send(Message& message, Queue& woken) {
    if (closed_) return Outcome::closed;
    if (!receivers_.empty()) prefetch_waiter(receivers_.first(), last_to_wait_);
    if (Case* receiver = claim_first(receivers_, completed, woken)) {
        receiver->message = std::move(message);
        return Outcome::done;
    }
    return count() == capacity_ ? Outcome::timed_out : ring_->push(message) ? Outcome::done : Outcome::no_memory;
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

void Channel::release_all(int verdict, Queue& woken) {
    if (pool_ != nullptr) pool_->watched.store(false);
    for (Queue* waiting : {&receivers_, &senders_}) {
        while (claim_first(*waiting, verdict, woken) != nullptr) {
        }
    }
}

void Channel::close() {
    Queue woken;
    {
        const std::lock_guard lock(*this);
        closed_ = true;
        if (pool_ != nullptr) pool_->reserved.fetch_or(Pool::closed_bit);
        release_all(pool_ != nullptr ? try_again : found_closed, woken);
    }
    wake_all(woken);
}

std::size_t Channel::size() {
    const std::lock_guard lock(*this);
    return count();
}

bool Channel::closed() {
    const std::lock_guard lock(*this);
    return closed_;
}

}  // namespace skerry::channels
