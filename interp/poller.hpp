// The descriptors that one thread's tasks wait for. Only that thread uses it, but for `ring`.
#pragma once

#include <poll.h>

#include <mutex>
#include <span>
#include <unordered_map>
#include <vector>

#include "interp/task.hpp"

namespace skerry::interp {

class Poller {
public:
    Poller() = default;
    Poller(const Poller&) = delete;
    Poller& operator=(const Poller&) = delete;
    ~Poller() { close(); }

    // Parks until one of them may be ready, which gives zero. A positive result is an errno.
    int wait(const Wait& wait, std::span<const pollfd> wanted);
    [[nodiscard]] bool is_watching() const { return !watches_.empty(); }
    // Ends the waits whose descriptors are ready, sleeping until the deadline if there are none.
    void poll(Instant deadline);
    // Ends that sleep, from any thread.
    void ring();
    void close();

private:
    struct Watch {
        Task* task;
        std::uint32_t events;
    };

    int open();
    int arm(int descriptor, const std::vector<Watch>& watches) const;

    int epoll_ = -1;
    std::mutex bell_mutex_;  // a late `ring` must not write to a descriptor that has been closed and reused
    int bell_ = -1;
    std::unordered_map<int, std::vector<Watch>> watches_;
};

}  // namespace skerry::interp
