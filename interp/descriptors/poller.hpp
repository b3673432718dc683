// The descriptors that one thread's tasks wait for. Only that thread uses it, but for `ring`.
//
// It sleeps in ppoll and is rung with a nudge, so it takes no descriptor of its own. That costs time for each
// descriptor at each sleep, so once many tasks wait for many descriptors it changes to epoll and an eventfd, if they
// can be had, until the thread's job ends.
//
// Where there are no nudges, it changes as soon as the thread has a second task. A lone task is rung only to interrupt
// it, which can wait until it next wakes to look.
#pragma once

#include <poll.h>
#include <pthread.h>

#include <csignal>
#include <mutex>
#include <span>
#include <unordered_map>
#include <vector>

#include "interp/scheduling/task.hpp"

namespace skerry::interp {

class Poller {
public:
    Poller() = default;
    Poller(const Poller&) = delete;
    Poller& operator=(const Poller&) = delete;
    ~Poller() { close(); }

    // Parks until one of them may be ready, which gives zero. A positive result is an errno. The caller must have found
    // them not ready: a regular file, which never changes, may not end the wait.
    int wait(const Wait& wait, std::span<const pollfd> wanted);
    [[nodiscard]] bool is_watching() const { return !watches_.empty(); }
    // Ends the waits whose descriptors are ready, sleeping until the deadline if there are none.
    void poll(Instant deadline);
    // Ends that sleep, or the next one, from any thread.
    void ring();
    // To be called when its thread's signal mask has changed.
    void read_signal_mask();
    void close();

private:
    friend class SharedPoller;
    static constexpr std::size_t events_at_a_time = 64;
    struct Watch {
        Task* task;
        std::uint32_t events;  // poll's bits, which are also epoll's
    };
    using Watches = std::vector<Watch>;

    static std::uint32_t events_of(const Watches& watches);
    static void report(Watches& watches, std::uint32_t events);
    void choose_how_to_sleep(const Worker& worker);
    int add_watch(Task& task, const pollfd& wanted);
    int add_watches(Task& task, std::span<const pollfd> wanted);
    void remove_watch(const Task& task, int descriptor);

    void poll_each(Instant deadline);
    int sleep_in_ppoll(Instant deadline);

    void change_to_epoll();
    [[nodiscard]] int arm(int descriptor, const Watches& watches) const;
    void poll_epoll(Instant deadline);
    void dispatch(int descriptor, std::uint32_t events);

    std::unordered_map<int, Watches> watches_;
    std::size_t waiting_tasks_ = 0;
    std::vector<pollfd> entries_;  // for ppoll. It has room for all of `watches_`
    sigset_t sleeping_mask_{};     // the thread's own, but open to nudges
    bool knows_mask_ = false;
    bool takes_nudges_ = false;  // `ring` reads it, but only during a sleep
    int epoll_ = -1;

    // Guards the rest. A late `ring` must reach neither a descriptor nor a thread that has gone on to other uses.
    std::mutex bell_mutex_;
    int bell_ = -1;
    bool is_rung_ = false;
    bool is_in_ppoll_ = false;
    pthread_t sleeper_{};
    timespec timeout_{};
};

}  // namespace skerry::interp
