// A select for one who cannot park, such as a coroutine of an event loop. It is told through a descriptor when to look
// again, and may give up at any moment before it has looked.
//
// So nothing is ever handed to it. A case that receives only watches its channel, and is alerted when a receive might
// succeed. A channel alerts as many watchers as it has messages, and the next one whenever one of those gives up.
// A case that sends queues with the tasks, since two parties that both only watched could never meet. Its message may
// therefore have been taken by the time that it tries to give up.
#pragma once

#include <mutex>
#include <vector>

#include "channels/channel.hpp"

namespace skerry::channels {

class Doorbell;

// Only `claim` is for other threads.
class Standby {
public:
    // Its cases, and their channels, must outlive it.
    explicit Standby(std::span<Case> cases) : cases_(cases) {}
    Standby(const Standby&) = delete;
    Standby& operator=(const Standby&) = delete;
    ~Standby() { withdraw(); }

    // Performs one case, chosen as by `select`, or reports the send that was taken meanwhile. Otherwise it gives
    // timed_out, and with a doorbell stands by to ring that once.
    Selected attempt(interp::Task& caller, std::uint64_t* random, std::shared_ptr<Doorbell> doorbell);
    // Stops standing by. Gives `done` if a send has been taken, and otherwise nothing has happened.
    Selected withdraw();

    // Under the lock of a channel that lists it. False if its wait has been decided already.
    bool claim(int outcome);

    std::uint64_t ticket = 0;  // by which the doorbell names it
    interp::Links<Standby> links;

private:
    static constexpr int absent = -1;
    static constexpr int open = -2;

    int leave();
    Selected conclude(int outcome);
    Selected enlist();
    void release_alert(int outcome);

    std::span<Case> cases_;
    std::shared_ptr<Doorbell> doorbell_;  // while it is enlisted
    std::atomic<int> state_ = absent;     // or open, or the outcome of claims.hpp
};

// Serves any number of Standbys with one descriptor, which is readable while one of them has rung.
class Doorbell {
public:
    Doorbell();
    Doorbell(const Doorbell&) = delete;
    Doorbell& operator=(const Doorbell&) = delete;
    ~Doorbell();

    // -1, with errno set, if the system refused to make one.
    [[nodiscard]] int descriptor() const { return descriptor_; }
    // The tickets of those that have rung since the last call, in that order.
    std::vector<std::uint64_t> answer();

    void ring(Standby& standby);
    void forget(Standby& standby);

private:
    const int descriptor_;
    std::mutex mutex_;  // guards the rest, and is taken under the locks of channels
    interp::LinkedList<Standby> rung_;
    bool is_readable_ = false;
};

}  // namespace skerry::channels
