// The buffer of an ordered channel. Each end has its own lock and cache line, and remembers how far it last saw the
// other, so a sender and a receiver on two cores meet once a batch, not once a message.
#pragma once

#include <algorithm>
#include <mutex>

#include "channels/message.hpp"
#include "interp/scheduling/futex.hpp"
#include "interp/stress.hpp"

namespace skerry::channels {

class Ring {
public:
    explicit Ring(std::size_t capacity) : capacity_(capacity) {}

    // The short way, which locks one end. False says nothing about the channel: the caller must lock it and look.
    // If the other end is streaming and has only just got ahead, `linger()` is called so that it can get further.
    template <class Linger>
    bool pass(bool sends, Message& message, Linger linger) {
        End& own = sends ? in_ : out_;
        std::unique_lock lock(own.lock);
        if (own.has_waiters && capacity_ >= good_batch) {
            // Joining them would have the other end wake a thread for each message. Let it serve them first.
            lock.unlock();
            linger();
            lock.lock();
        }
        if (!own.is_open) return false;
        if (own.position == own.limit && !look_ahead(sends, lock, linger)) return false;
        Message& slot = slots_[own.position & (size_ - 1)];
        (sends ? slot : message) = std::move(sends ? message : slot);
        interp::stress::maybe_delay();
        (sends ? written_ : read_).store(++own.position, std::memory_order_release);
        if (own.position % least_shrunk_size == 0 && !sends && capacity_ > most_kept_size) [[unlikely]] {
            lock.unlock();
            const std::lock_guard in_lock(in_.lock);
            const std::lock_guard out_lock(out_.lock);
            shrink_if_sparse();
        }
        return true;
    }

    void lock() {
        in_.lock.lock();
        out_.lock.lock();
    }
    // Until the next lock, the short way is open only while nobody waits and nothing else must be told.
    void unlock(bool senders_wait, bool receivers_wait, bool is_closed, bool is_watched) {
        in_.has_waiters = senders_wait;
        out_.has_waiters = receivers_wait;
        out_.is_open = !senders_wait && !receivers_wait && !is_watched;
        in_.is_open = out_.is_open && !is_closed;
        out_.lock.unlock();
        in_.lock.unlock();
    }

    // These need both locks.
    [[nodiscard]] std::size_t count() const { return in_.position - out_.position; }
    bool push(Message& message);  // false if there is no memory
    Message pop();

private:
    struct alignas(64) End {
        interp::SpinLock lock;
        bool is_open = false;
        bool has_waiters = false;
        std::size_t position = 0;
        std::size_t limit = 0;  // `position` may go this far without another look at the other end
        std::size_t batch = 0;  // how far that was, at the last look
    };
    static constexpr std::size_t good_batch = 64;
    // A ring that may grow past `most_kept_size` gives memory back as it drains. It looks once in so many messages.
    static constexpr std::size_t least_shrunk_size = 4096;
    static constexpr std::size_t most_kept_size = 65536;

    // These need both locks.
    bool move_to_slots(std::size_t size);
    void shrink_if_sparse();

    template <class Linger>
    bool look_ahead(bool sends, std::unique_lock<interp::SpinLock>& lock, Linger linger) {
        End& own = sends ? in_ : out_;
        const auto look = [&] {
            own.limit = sends ? read_.load(std::memory_order_acquire) + std::min(size_, capacity_)
                              : written_.load(std::memory_order_acquire);
            own.batch = own.limit - own.position;
            return own.batch > 0;
        };
        const std::size_t last_batch = own.batch;
        if (last_batch < 2 || capacity_ < good_batch || (sends && size_ < capacity_)) return look();
        if (last_batch >= good_batch && look()) return true;
        lock.unlock();
        linger();
        lock.lock();
        return own.is_open && look();
    }

    // Changed only under both locks.
    const std::size_t capacity_;
    std::unique_ptr<Message[]> slots_;
    std::size_t size_ = 0;   // zero or a power of two
    interp::Charge charge_;  // for the slots, to the sender that last made them grow
    End in_;
    End out_;
    // The positions, for the other end to see. A slot changes hands with the store that passes it.
    alignas(64) std::atomic<std::size_t> written_ = 0;
    alignas(64) std::atomic<std::size_t> read_ = 0;
};

}  // namespace skerry::channels
