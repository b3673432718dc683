#include "interp/descriptors/poller.hpp"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <climits>

#include "interp/descriptors/nudge.hpp"
#include "interp/scheduling/thread_bound.hpp"
#include "interp/scheduling/worker.hpp"

namespace skerry::interp {
namespace {

constexpr std::size_t most_without_epoll = 8;
constexpr int without_timeout = -1;
constexpr Duration longest_sleep_without_nudges = 20 * millisecond;
constexpr std::size_t kernel_mask_size = _NSIG / CHAR_BIT;

timespec time_until(Instant deadline) { return to_timespec(std::max<Duration>(deadline - now(), 0)); }

void close_if_open(int& descriptor) {
    if (descriptor >= 0) ::close(descriptor);
    descriptor = -1;
}

}  // namespace

std::uint32_t Poller::events_of(const Watches& watches) {
    std::uint32_t events = 0;
    for (const Watch& watch : watches) events |= watch.events;
    return events;
}

void Poller::report(Watches& watches, std::uint32_t events) {
    std::erase_if(watches, [&](const Watch& watch) {
        const bool concerned = (events & (watch.events | POLLERR | POLLHUP | POLLNVAL)) != 0;
        if (concerned) watch.task->end_wait(0);
        return concerned;
    });
}

int Poller::add_watch(Task& task, const pollfd& wanted) {
    try {
        entries_.reserve(std::bit_ceil(watches_.size() + 1));
        Watches& watches = watches_[wanted.fd];
        watches.push_back({&task, static_cast<unsigned short>(wanted.events)});
        return epoll_ >= 0 ? arm(wanted.fd, watches) : 0;
    } catch (const std::bad_alloc&) {
        return ENOMEM;
    }
}

// Gives the first errno, or zero.
int Poller::add_watches(Task& task, std::span<const pollfd> wanted) {
    for (const pollfd& entry : wanted) {
        const int error = entry.fd >= 0 ? add_watch(task, entry) : 0;
        if (error != 0) return error;
    }
    return 0;
}

void Poller::remove_watch(const Task& task, int descriptor) {
    const auto found = watches_.find(descriptor);
    if (found == watches_.end()) return;
    std::erase_if(found->second, [&](const Watch& watch) { return watch.task == &task; });
    if (found->second.empty()) watches_.erase(found);
}

void Poller::read_signal_mask() {
    pthread_sigmask(SIG_BLOCK, nullptr, &sleeping_mask_);
    sigdelset(&sleeping_mask_, nudge_signal);
}

void Poller::choose_how_to_sleep(const Worker& worker) {
    if (epoll_ >= 0) return;
    takes_nudges_ = may_nudge();
    if (takes_nudges_ && !knows_mask_) {
        read_signal_mask();
        // A host may change its own thread's mask between two calls.
        knows_mask_ = Worker::is_own_thread_of(worker.interpreter().machine);
    }
    const bool is_crowded = std::min(waiting_tasks_, watches_.size()) >= most_without_epoll;
    const bool needs_bell = !takes_nudges_ && !worker.runs_one_task();
    if (is_crowded || needs_bell) change_to_epoll();
}

int Poller::wait(const Wait& wait, std::span<const pollfd> wanted) {
    if (wait.expired()) return timed_out;
    choose_how_to_sleep(wait.task.worker());
    int outcome = add_watches(wait.task, wanted);
    ++waiting_tasks_;
    if (outcome == 0) outcome = sleep(wait);
    --waiting_tasks_;
    for (const pollfd& entry : wanted) remove_watch(wait.task, entry.fd);
    return outcome;
}

void Poller::poll(Instant deadline) {
    if (epoll_ >= 0) {
        poll_epoll(deadline);
    } else {
        poll_each(deadline);
    }
}

void Poller::ring() {
    const std::lock_guard lock(bell_mutex_);
    if (bell_ >= 0) {
        eventfd_write(bell_, 1);
        return;
    }
    is_rung_ = true;
    if (!is_in_ppoll_ || !takes_nudges_) return;
    timeout_ = {};
    nudge(sleeper_);
}

void Poller::close() {
    knows_mask_ = false;
    entries_ = std::vector<pollfd>();
    const std::lock_guard lock(bell_mutex_);
    close_if_open(epoll_);
    close_if_open(bell_);
}

void Poller::poll_each(Instant deadline) {
    entries_.clear();
    for (const auto& [descriptor, watches] : watches_) {
        if (!watches.empty()) entries_.push_back({descriptor, static_cast<short>(events_of(watches)), 0});
    }
    int error = 0;
    if (deadline != at_once) {
        error = sleep_in_ppoll(deadline);
    } else if (::poll(entries_.data(), entries_.size(), 0) < 0) {
        error = errno;
    }
    if (error == EINTR) return;
    for (const pollfd& entry : entries_) {
        if (entry.revents == 0 && error == 0) continue;
        Watches& watches = watches_.find(entry.fd)->second;
        if (error == 0) {
            report(watches, static_cast<unsigned short>(entry.revents));
            continue;
        }
        for (const Watch& watch : watches) watch.task->end_wait(error);
    }
}

// Gives an errno, or zero. A ring clears `timeout_` and then nudges. If the kernel has read the timeout by then, the
// nudge ends the sleep; if not, there is no sleep. The C library's ppoll would spoil that by passing a copy.
int Poller::sleep_in_ppoll(Instant deadline) {
    if (!takes_nudges_) deadline = std::min(deadline, now() + longest_sleep_without_nudges);
    const sigset_t* const mask = takes_nudges_ ? &sleeping_mask_ : nullptr;
    std::unique_lock lock(bell_mutex_);
    timeout_ = is_rung_ ? timespec{} : time_until(deadline);
    is_rung_ = false;
    sleeper_ = calling_thread();
    is_in_ppoll_ = true;
    lock.unlock();

    const long count = syscall(SYS_ppoll, entries_.data(), entries_.size(), &timeout_, mask, kernel_mask_size);
    const int error = count < 0 ? errno : 0;

    lock.lock();
    is_in_ppoll_ = false;
    const bool was_nudged = is_rung_ && takes_nudges_;
    is_rung_ = false;
    lock.unlock();
    if (was_nudged && error != EINTR) {
        // Take the nudge now, or it might interrupt a later call, even one of the host's.
        const timespec no_time{};
        ppoll(nullptr, 0, &no_time, mask);
    }
    return error;
}

// If there are no descriptors to spare, ppoll goes on serving.
void Poller::change_to_epoll() {
    const int epoll = epoll_create1(EPOLL_CLOEXEC);
    if (epoll < 0) return;
    const int bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    epoll_event event{EPOLLIN | EPOLLET, {.fd = bell}};
    if (bell < 0 || epoll_ctl(epoll, EPOLL_CTL_ADD, bell, &event) != 0) {
        if (bell >= 0) ::close(bell);
        ::close(epoll);
        return;
    }
    epoll_ = epoll;
    for (auto& [descriptor, watches] : watches_) {
        // A watched number that the system has just given out again must have been closed.
        const bool was_closed = descriptor == epoll || descriptor == bell;
        if (was_closed || arm(descriptor, watches) != 0) report(watches, POLLERR);
    }
    const std::lock_guard lock(bell_mutex_);
    bell_ = bell;
}

// A descriptor stays registered after its one shot, so that waiting on it again takes one system call.
int Poller::arm(int descriptor, const Watches& watches) const {
    epoll_event event{EPOLLONESHOT | events_of(watches), {.fd = descriptor}};
    if (epoll_ctl(epoll_, EPOLL_CTL_MOD, descriptor, &event) == 0) return 0;
    if (errno == ENOENT && epoll_ctl(epoll_, EPOLL_CTL_ADD, descriptor, &event) == 0) return 0;
    const bool never_changes = errno == EPERM;  // as a regular file
    return never_changes ? 0 : errno;
}

void Poller::poll_epoll(Instant deadline) {
    if (deadline != never && deadline != at_once) {
        // epoll_wait counts in milliseconds, so a timed sleep goes through ppoll.
        const timespec timeout = time_until(deadline);
        pollfd self{epoll_, POLLIN, 0};
        if (ppoll(&self, 1, &timeout, nullptr) <= 0) return;
    }
    epoll_event events[events_at_a_time];
    const int milliseconds = deadline == never ? without_timeout : 0;
    const int count = epoll_wait(epoll_, events, std::size(events), milliseconds);
    for (int index = 0; index < count; ++index) dispatch(events[index].data.fd, events[index].events);
}

void Poller::dispatch(int descriptor, std::uint32_t events) {
    const auto found = watches_.find(descriptor);
    if (found == watches_.end()) return;
    Watches& watches = found->second;
    report(watches, events);
    if (!watches.empty() && arm(descriptor, watches) != 0) report(watches, POLLERR);
}

}  // namespace skerry::interp
