// The buffer of an unordered channel, into which senders put messages side by side, with no lock.
//
// A sender reserves a place, and then fills it, which publishes the message. A receiver books a published message, and
// then takes it, which frees the place. The channel can reserve or book for a waiter, and give back what nobody wants.
// Only the sender may fill its place: the queue keeps an order for each lane, and a sender always uses the same one.
#pragma once

#include <concurrentqueue/concurrentqueue.h>

#include <mutex>
#include <optional>

#include "channels/message.hpp"
#include "interp/scheduling/worker.hpp"

namespace skerry::channels {

class Pool {
public:
    explicit Pool(std::size_t capacity) : capacity_(capacity) {}

    // False if it is full or closed: the closed bit puts the count above any capacity.
    bool reserve() {
        std::size_t state = reserved_.load();
        do {
            if (state >= capacity_) return false;
        } while (!reserved_.compare_exchange_weak(state, state + 1));
        return true;
    }
    void unreserve() { --reserved_; }
    // False, and the place is free again, if there is no memory.
    bool fill(Message& message) {
        if (!enqueue(message)) {
            unreserve();
            return false;
        }
        ++published_;
        return true;
    }

    // False if nothing is published.
    bool book() {
        std::size_t count = published_.load();
        do {
            if (count == 0) return false;
        } while (!published_.compare_exchange_weak(count, count - 1));
        return true;
    }
    void unbook() { ++published_; }
    void take(Message& message) {
        {
            const std::lock_guard lock(rota_lock_);
            while (!messages_.try_dequeue(rota_, message)) interp::relax();
        }
        unreserve();
    }

    // Places that are reserved can still be filled.
    void close() { reserved_.fetch_or(closed_bit); }
    // Whether it is closed, and no message is there or on its way.
    [[nodiscard]] bool is_drained() const { return reserved_.load() == closed_bit; }
    [[nodiscard]] std::size_t count() const { return published_.load(); }

private:
    static constexpr std::size_t closed_bit = std::size_t{1} << 63;

    static constexpr std::size_t lane_count = 16;
    struct alignas(interp::cache_line) Lane {
        interp::SpinLock lock;  // senders may share a lane
        std::optional<moodycamel::ProducerToken> token;
    };

    // The queue's own way is a lane for each OS thread, but a strand changes threads.
    bool enqueue(Message& message) {
        Lane& lane = lanes_[interp::Worker::number_of_caller() % lane_count];
        const std::lock_guard lock(lane.lock);
        if (!lane.token || !lane.token->valid()) lane.token.emplace(messages_);
        return lane.token->valid() && messages_.enqueue(*lane.token, std::move(message));
    }

    const std::size_t capacity_;
    moodycamel::ConcurrentQueue<Message> messages_{0};
    Lane lanes_[lane_count];
    alignas(interp::cache_line) std::atomic<std::size_t> reserved_ = 0;
    std::atomic<std::size_t> published_ = 0;
    // Goes round the lanes. Without it the queue prefers those with most messages, and may never serve one.
    alignas(interp::cache_line) moodycamel::ConsumerToken rota_{messages_};
    interp::SpinLock rota_lock_;

public:
    // Whether operations must go by the channel's lock. Whoever sets it looks at the counts afterwards, and whoever
    // changes a count without that lock looks at this afterwards, so one of the two sees the other.
    alignas(interp::cache_line) std::atomic<bool> watched = false;
};

}  // namespace skerry::channels
