// The descriptors that strands wait for while they hold no thread. One thread of the machine's sleeps in epoll for them
// all. It begins with the first such wait, and takes two descriptors.
#pragma once

#include <thread>

#include "interp/descriptors/poller.hpp"

namespace skerry::interp {

class SharedPoller {
public:
    SharedPoller() = default;
    SharedPoller(const SharedPoller&) = delete;
    SharedPoller& operator=(const SharedPoller&) = delete;
    ~SharedPoller() { stop(); }

    // Unless it is running. False if the system has no thread or descriptor for it.
    [[nodiscard]] bool start();
    // Once no task waits.
    void stop();
    // As Poller::wait, for a task of any thread.
    int wait(const Wait& wait, std::span<const pollfd> wanted);

private:
    void serve();

    std::atomic<bool> is_running_ = false;
    std::thread thread_;
    std::mutex mutex_;  // guards the poller
    Poller poller_;
};

}  // namespace skerry::interp
