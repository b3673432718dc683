// Channels, and the choice among operations on them.
#pragma once

#include <span>

#include "channels/message.hpp"
#include "interp/origin.hpp"
#include "interp/scheduling/futex.hpp"
#include "interp/scheduling/task.hpp"

namespace skerry::channels {

class Channel;
class Lanes;
class Ring;
class Standby;

// An operation that timed out or was interrupted has had no effect.
enum class Outcome : std::uint8_t { done, closed, timed_out, interrupted, no_memory };

// One operation of a select. While that waits, it is also the entry in the channel's queue.
struct alignas(interp::cache_line) Case {
    Channel* channel = nullptr;  // null for one that is never ready
    bool sends = false;
    bool stands_by = false;  // which kind of waiter it has
    std::uint8_t lane = 0;   // of a sender that waits on an unordered channel
    int index = 0;
    Message message = {};  // what is to be sent, or what was received

    union Waiter {
        interp::Task* task;
        Standby* standby;
    };
    Waiter waiter = {};
    interp::Links<Case> links = {};
};

struct Selected {
    Outcome outcome;
    int index = 0;  // of the case that is done or closed
};

// Performs exactly one case. Among those that are ready it takes the first if `random` is null, and otherwise any with
// equal chance, advancing that state.
Selected select(std::span<Case> cases, const interp::Wait& wait, std::uint64_t* random);

class Channel : public std::enable_shared_from_this<Channel> {
public:
    static constexpr std::size_t unbounded = SIZE_MAX >> 2;

    // One that is not ordered keeps only each sender's own order, and needs a capacity.
    explicit Channel(std::size_t capacity = 0, bool ordered = true);
    ~Channel();

    // The message is moved only if the outcome is `done`.
    Outcome send(Message& message, const interp::Wait& wait);
    Outcome receive(Message& message, const interp::Wait& wait);
    // These never wait, and need no task. They give timed_out if they would have to.
    Outcome try_send(Message& message) { return try_once(true, message); }
    Outcome try_receive(Message& message) { return try_once(false, message); }
    void close();

    [[nodiscard]] std::size_t capacity() const { return capacity_; }
    [[nodiscard]] std::size_t size();
    [[nodiscard]] bool closed();
    [[nodiscard]] bool has_receivers();
    // An eventfd that is readable while a receive would not wait, made on first use; -1 if the system refuses.
    [[nodiscard]] int descriptor();

    // For std::lock_guard, within this layer.
    void lock();
    void unlock();

    // These are set before the channel is shared.
    std::string name;
    interp::Origin origin;
    const interp::Task* job = nullptr;  // if it carries nothing, and is closed as this task ends
    // Whether something that holds no reference to it, such as a timer or a library's thread, may yet use it. Its
    // maker clears this if it knows better, and only then can a task that waits for it count as stuck.
    std::atomic<bool> has_unseen_user = true;
    mutable std::atomic<std::uint64_t> hash_in_traces = 0;  // of its description; zero until that is needed

private:
    friend class Selection;
    friend class Standby;
    using Queue = interp::LinkedList<Case>;

    Outcome try_once(bool sends, Message& message);
    Outcome perform(bool sends, Message& message, const interp::Wait& wait);
    // True if it was done without the channel's lock. A task, if one is given, may linger for the other end.
    bool pass_by_ring(bool sends, Message& message, interp::Task* task);
    // These need the lock, and add to `woken` the cases whose tasks are to be woken once it is released.
    Outcome attempt(bool sends, Message& message, Queue& woken);
    Outcome attempt_send(Message& message, Queue& woken);
    Outcome attempt_receive(Message& message, Queue& woken);
    void refill_lanes(Queue& woken);
    void enlist(Case& entry, Queue& queue);
    [[nodiscard]] std::size_t count() const;
    void set_bell();
    [[nodiscard]] bool is_watched() const { return bell_ >= 0 || !watchers_.empty(); }
    // These are in standby.cpp, and need the lock too.
    [[nodiscard]] bool has_spare_message_for(const Standby& watcher) const;
    void alert_watchers();

    const std::size_t capacity_;
    // What holds the messages. A rendezvous has neither.
    const std::unique_ptr<Lanes> lanes_;
    const std::unique_ptr<Ring> ring_;
    std::size_t alerted_ = 0;  // watchers that have been alerted, and have yet to look. The lock guards it
    // Guards the rest, which share its cache line. No task is woken, and no message destroyed, under it.
    alignas(interp::cache_line) interp::SpinLock lock_;
    bool closed_ = false;
    bool rings_ = false;                          // the bell is readable
    int bell_ = -1;                               // see `descriptor`
    const interp::Task* last_to_wait_ = nullptr;  // only to be prefetched: it may be gone
    Queue senders_;
    Queue receivers_;
    Queue watchers_;  // the receiving cases of Standbys
};

}  // namespace skerry::channels
