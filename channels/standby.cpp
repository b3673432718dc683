#include "channels/standby.hpp"

#include <sys/eventfd.h>
#include <unistd.h>

#include "channels/claims.hpp"

namespace skerry::channels {

using namespace claims;

// The alert is given back only after the attempt, or the channel would alert another for the same message.
Selected Standby::attempt(interp::Task& caller, std::uint64_t* random, std::shared_ptr<Doorbell> doorbell) {
    struct AlertHolder {
        ~AlertHolder() { owner.release_alert(outcome); }

        Standby& owner;
        int outcome;
    };
    const AlertHolder last{*this, leave()};
    Selected selected = conclude(last.outcome);
    if (selected.outcome == Outcome::timed_out) selected = select(cases_, {caller, interp::at_once}, random);
    if (selected.outcome != Outcome::timed_out || doorbell == nullptr) return selected;
    doorbell_ = std::move(doorbell);
    return enlist();
}

Selected Standby::withdraw() {
    const int outcome = leave();
    if (outcome == absent) return {Outcome::timed_out};
    release_alert(outcome);
    const int index = outcome / verdicts;
    return {outcome % verdicts == completed ? Outcome::done : Outcome::timed_out, index};
}

bool Standby::claim(int outcome) {
    int expected = open;
    if (!state_.compare_exchange_strong(expected, outcome)) return false;
    doorbell_->ring(*this);
    return true;
}

// Gives the outcome, or `absent` if nobody had claimed it. A claimant does all its work under a channel's lock, so it
// has finished once each of those has been taken here.
int Standby::leave() {
    const int state = state_.exchange(absent);
    if (state == absent) return absent;
    for (Case& entry : cases_) {
        if (entry.channel == nullptr) continue;
        const std::lock_guard lock(*entry.channel);
        Queue& queue = entry.sends ? entry.channel->senders_ : entry.channel->watchers_;
        queue.remove(entry);
    }
    doorbell_->forget(*this);
    doorbell_.reset();
    return state == open ? absent : state;
}

Selected Standby::conclude(int outcome) {
    if (outcome == absent) return {Outcome::timed_out};
    const int index = outcome / verdicts;
    switch (outcome % verdicts) {
        case completed: return {Outcome::done, index};
        case found_closed: return {Outcome::closed, index};
        case found_no_memory: return {Outcome::no_memory, index};
        default: return {Outcome::timed_out};
    }
}

// As a task does, it tries each case with all the channels locked, and joins every queue before it unlocks any.
Selected Standby::enlist() {
    std::vector<Channel*> room(cases_.size());
    const std::span<Channel* const> channels = locking_order(cases_, room.data());
    Queue woken;
    Selected selected{Outcome::timed_out};
    for (Channel* channel : channels) channel->lock();
    for (Case& entry : cases_) {
        entry.index = static_cast<int>(&entry - cases_.data());
        if (entry.channel == nullptr) continue;
        selected = {entry.channel->attempt(entry.sends, entry.message, woken), entry.index};
        if (selected.outcome != Outcome::timed_out) break;
    }
    if (selected.outcome == Outcome::timed_out) {
        state_.store(open);
        for (Case& entry : cases_) {
            entry.stands_by = true;
            entry.waiter.standby = this;
            if (entry.channel == nullptr) continue;
            entry.channel->enlist(entry, entry.sends ? entry.channel->senders_ : entry.channel->watchers_);
        }
    }
    for (Channel* channel : channels) channel->unlock();
    wake_all(woken);
    return selected;
}

void Standby::release_alert(int outcome) {
    if (outcome == absent || outcome % verdicts != may_receive) return;
    Channel& channel = *cases_[outcome / verdicts].channel;
    const std::lock_guard lock(channel);
    --channel.alerted_;
}

// Whether a receive would succeed even after all those who have been alerted have had theirs.
bool Channel::has_spare_message_for(const Standby& watcher) const {
    if (closed_ || count() > alerted_) return true;
    if (capacity_ > 0) return false;
    // Senders have to be counted one by one, so a crowd of them is served some at a time.
    constexpr std::size_t most_alerted = 64;
    if (alerted_ >= most_alerted) return false;
    std::size_t senders = 0;
    for (const Case* sender = senders_.first(); sender != nullptr; sender = Queue::after(*sender)) {
        const bool is_own = sender->stands_by && sender->waiter.standby == &watcher;
        if (!is_own) ++senders;
        if (senders > alerted_) return true;
    }
    return false;
}

void Channel::alert_watchers() {
    while (Case* watcher = watchers_.first()) {
        if (!has_spare_message_for(*watcher->waiter.standby)) return;
        watchers_.remove(*watcher);
        if (watcher->waiter.standby->claim(watcher->index * verdicts + may_receive)) ++alerted_;
    }
}

Doorbell::Doorbell() : descriptor_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {}

Doorbell::~Doorbell() {
    if (descriptor_ >= 0) ::close(descriptor_);
}

// They leave the list only once nothing can fail.
std::vector<std::uint64_t> Doorbell::answer() {
    std::vector<std::uint64_t> tickets;
    const std::lock_guard lock(mutex_);
    for (const Standby* each = rung_.first(); each != nullptr; each = rung_.after(*each)) {
        tickets.push_back(each->ticket);
    }
    while (!rung_.empty()) rung_.take_first();
    eventfd_t ignored = 0;
    eventfd_read(descriptor_, &ignored);
    is_readable_ = false;
    return tickets;
}

void Doorbell::ring(Standby& standby) {
    const std::lock_guard lock(mutex_);
    rung_.insert(standby);
    if (!is_readable_) eventfd_write(descriptor_, 1);
    is_readable_ = true;
}

void Doorbell::forget(Standby& standby) {
    const std::lock_guard lock(mutex_);
    rung_.remove(standby);
}

}  // namespace skerry::channels
