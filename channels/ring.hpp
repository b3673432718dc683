// The buffer of a channel, or one lane of it. Each end has its own lock and cache line, and remembers how far it last
// saw the other, so a sender and a receiver on two cores meet once a batch, not once a message.
#pragma once

#include <algorithm>
#include <mutex>

#include "channels/message.hpp"
#include "interp/scheduling/futex.hpp"
#include "interp/stress.hpp"

namespace skerry::channels {

class Ring {
public:
    // The short way fills it only as far as `share`.
    Ring(std::size_t capacity, std::size_t share) : capacity_(capacity), share_(share) {}

    enum class Passage : std::uint8_t {
        done,
        not_ready,  // it was full or empty, with nobody waiting, and not closed
        unknown,    // the caller must lock the channel and look
    };

    // The short way, which locks one end. If the other end is streaming and has only just got ahead, `linger()` is
    // called so that it can get further.
    template <class Linger>
    bool pass(bool sends, Message& message, Linger linger) {
        return try_to_pass(sends, message, linger) == Passage::done;
    }
    template <class Linger>
    Passage try_to_pass(bool sends, Message& message, Linger linger) {
        End& own = sends ? in_ : out_;
        std::unique_lock lock(own.lock);
        if (own.has_waiters && capacity_ >= good_batch) {
            // Joining them would have the other end wake a thread for each message. Let it serve them first.
            linger_unlocked(lock, linger);
        }
        if (!own.is_open) return Passage::unknown;
        if (own.position == own.limit && !look_ahead(sends, lock, linger)) {
            const bool may_be_ready = !own.is_open || is_closed_ || (sends && size_ < share_);
            return may_be_ready ? Passage::unknown : Passage::not_ready;
        }
        Message& slot = slot_at(own.position);
        Message& source = sends ? message : slot;
        Message& target = sends ? slot : message;
        target = std::move(source);
        interp::stress::maybe_delay();
        advance(own, sends ? written_ : read_);
        if (own.position % least_shrunk_size == 0 && !sends && capacity_ > most_kept_size) [[unlikely]] {
            lock.unlock();
            const std::lock_guard in_lock(in_.lock);
            const std::lock_guard out_lock(out_.lock);
            shrink_if_sparse();
        }
        return Passage::done;
    }

    void lock() {
        in_.lock.lock();
        out_.lock.lock();
    }
    // Until the next lock, the short way is open only while nobody waits and nothing else must be told.
    void unlock(bool senders_wait, bool receivers_wait, bool is_closed, bool is_watched) {
        if (is_closed) is_closed_ = true;
        in_.has_waiters = senders_wait;
        out_.has_waiters = receivers_wait;
        out_.is_open = !senders_wait && !receivers_wait && !is_watched;
        in_.is_open = out_.is_open && !is_closed;
        out_.lock.unlock();
        in_.lock.unlock();
    }

    // These need both locks.
    [[nodiscard]] std::size_t count() const { return in_.position - out_.position; }
    // These two give false if there is no memory.
    bool make_room(const Message& message);
    bool push(Message& message);
    Message pop();
    // At least its count.
    void set_share(std::size_t share);

private:
    struct alignas(interp::cache_line) End {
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

    Message& slot_at(std::size_t position) { return slots_[position & (size_ - 1)]; }
    static void advance(End& end, std::atomic<std::size_t>& shown_position) {
        ++end.position;
        shown_position.store(end.position, std::memory_order_release);
    }

    template <class Linger>
    static void linger_unlocked(std::unique_lock<interp::SpinLock>& lock, Linger linger) {
        lock.unlock();
        linger();
        lock.lock();
    }

    // Reads how far the other end has got. False if that leaves this one nothing to do.
    bool renew_limit(bool sends) {
        End& own = sends ? in_ : out_;
        if (sends) {
            own.limit = read_.load(std::memory_order_acquire) + std::min(size_, share_);
        } else {
            own.limit = written_.load(std::memory_order_acquire);
        }
        own.batch = own.limit - own.position;
        return own.batch > 0;
    }

    // Each look takes the other end's cache line from it, so an end that follows on its heels slows both. One whose
    // last batch was small therefore lingers before it looks, and the batches grow. That is for streams only: a batch
    // of one is a request or an answer, which must not be held up, and a ring that can still grow is not really full.
    template <class Linger>
    bool look_ahead(bool sends, std::unique_lock<interp::SpinLock>& lock, Linger linger) {
        const End& own = sends ? in_ : out_;
        const std::size_t last_batch = own.batch;
        const bool is_streaming = last_batch > 1 && capacity_ >= good_batch;
        const bool can_grow = sends && size_ < share_;
        if (!is_streaming || can_grow) return renew_limit(sends);
        if (last_batch >= good_batch && renew_limit(sends)) return true;
        linger_unlocked(lock, linger);
        return own.is_open && renew_limit(sends);
    }

    // Changed only under both locks.
    const std::size_t capacity_;
    std::size_t share_;
    bool is_closed_ = false;
    std::unique_ptr<Message[]> slots_;
    std::size_t size_ = 0;   // zero or a power of two
    interp::Charge charge_;  // for the slots, to the sender that last made them grow
    End in_;
    End out_;
    // The positions, for the other end to see. A slot changes hands with the store that passes it: that store releases
    // what was done to the slot, and the other end acquires it before its limit lets it touch the slot.
    alignas(interp::cache_line) std::atomic<std::size_t> written_ = 0;
    alignas(interp::cache_line) std::atomic<std::size_t> read_ = 0;
};

}  // namespace skerry::channels
