#include "interp/descriptors/shared_poller.hpp"

#include <sys/epoll.h>

#include "interp/scheduling/blocked_signals.hpp"

namespace skerry::interp {

bool SharedPoller::start() {
    if (is_running_.load()) return true;
    const std::lock_guard lock(mutex_);
    if (thread_.joinable()) return true;
    poller_.change_to_epoll();
    if (poller_.epoll_ < 0) return false;
    try {
        const BlockedSignals inherited;
        thread_ = std::thread([this] { serve(); });
    } catch (const std::exception&) {  // no thread, or no memory
        poller_.close();
        return false;
    }
    is_running_.store(true);
    return true;
}

void SharedPoller::stop() {
    if (!is_running_.exchange(false)) return;
    poller_.ring();
    thread_.join();
}

void SharedPoller::serve() {
    constexpr int without_timeout = -1;
    std::unique_lock lock(mutex_);
    const int epoll = poller_.epoll_;
    while (is_running_.load()) {
        lock.unlock();
        epoll_event events[Poller::events_at_a_time];
        const int count = epoll_wait(epoll, events, std::size(events), without_timeout);
        lock.lock();
        for (int index = 0; index < count; ++index) poller_.dispatch(events[index].data.fd, events[index].events);
    }
}

// The wait is open before the watches are, since the other thread may end it at once.
int SharedPoller::wait(const Wait& wait, std::span<const pollfd> wanted) {
    if (wait.expired()) return timed_out;
    wait.task.begin_wait(wait.accepted);
    std::unique_lock lock(mutex_);
    const int error = poller_.add_watches(wait.task, wanted);
    lock.unlock();
    if (error != 0) wait.task.end_wait(error);
    // A wait with no deadline would be taken for part of a deadlock.
    const int outcome = wait.task.park(std::min(wait.deadline, distant_future));
    lock.lock();
    for (const pollfd& entry : wanted) poller_.remove_watch(wait.task, entry.fd);
    return outcome;
}

}  // namespace skerry::interp
