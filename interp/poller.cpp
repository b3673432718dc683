#include "interp/poller.hpp"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <utility>

namespace skerry::interp {

int Poller::open() {
    const std::lock_guard lock(bell_mutex_);
    if (bell_ >= 0) return 0;
    if (epoll_ < 0) epoll_ = epoll_create1(EPOLL_CLOEXEC);
    if (epoll_ >= 0) bell_ = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    epoll_event event{EPOLLIN | EPOLLET, {.fd = bell_}};
    return bell_ >= 0 && epoll_ctl(epoll_, EPOLL_CTL_ADD, bell_, &event) == 0 ? 0 : errno;
}

void Poller::close() {
    const std::lock_guard lock(bell_mutex_);
    for (int* descriptor : {&epoll_, &bell_}) {
        if (*descriptor >= 0) ::close(std::exchange(*descriptor, -1));
    }
}

void Poller::ring() {
    const std::lock_guard lock(bell_mutex_);
    if (bell_ >= 0) eventfd_write(bell_, 1);
}

// A descriptor stays registered after its one shot, so that waiting on it again takes one system call.
int Poller::arm(int descriptor, const std::vector<Watch>& watches) const {
    epoll_event event{EPOLLONESHOT, {.fd = descriptor}};
    for (const Watch& watch : watches) event.events |= watch.events;
    if (epoll_ctl(epoll_, EPOLL_CTL_MOD, descriptor, &event) == 0) return 0;
    return errno == ENOENT && epoll_ctl(epoll_, EPOLL_CTL_ADD, descriptor, &event) == 0 ? 0 : errno;
}

int Poller::wait(const Wait& wait, std::span<const pollfd> wanted) {
    if (wait.expired()) return timed_out;
    int outcome = bell_ >= 0 ? 0 : open();
    for (const pollfd& entry : wanted) {
        if (outcome != 0 || entry.fd < 0) continue;
        try {
            std::vector<Watch>& watches = watches_[entry.fd];
            watches.push_back({&wait.task, static_cast<std::uint32_t>(entry.events)});  // poll's bits are also epoll's
            outcome = arm(entry.fd, watches);
        } catch (const std::bad_alloc&) {
            outcome = ENOMEM;
        }
    }
    if (outcome == 0) outcome = sleep(wait);
    for (const pollfd& entry : wanted) {
        const auto found = watches_.find(entry.fd);
        if (found == watches_.end()) continue;
        std::erase_if(found->second, [&](const Watch& watch) { return watch.task == &wait.task; });
        if (found->second.empty()) watches_.erase(found);
    }
    return outcome == EPERM ? 0 : outcome;  // epoll refuses regular files, which are always ready
}

void Poller::poll(Instant deadline) {
    epoll_event events[64];
    const timespec timeout =
        to_timespec(deadline == never || deadline == at_once ? 0 : std::max<Duration>(deadline - now(), 0));
    pollfd self{epoll_, POLLIN, 0};
    // epoll_wait counts in milliseconds, so a timed sleep goes through ppoll.
    if (deadline != never && deadline != at_once && ppoll(&self, 1, &timeout, nullptr) <= 0) return;
    const int count = epoll_wait(epoll_, events, std::size(events), deadline == never ? -1 : 0);
    for (int index = 0; index < count; ++index) {
        const auto found = watches_.find(events[index].data.fd);
        if (found == watches_.end()) continue;
        std::erase_if(found->second, [&](const Watch& watch) {
            const bool concerned = (events[index].events & (watch.events | EPOLLERR | EPOLLHUP)) != 0;
            if (concerned) watch.task->end_wait(0);
            return concerned;
        });
        if (!found->second.empty()) arm(found->first, found->second);
    }
}

}  // namespace skerry::interp
