#include "interp/recorder.hpp"

#include <algorithm>

namespace skerry::interp {

void Lane::record(Event::Kind kind, std::uint64_t subject, Label place) {
    if (!is_full()) {
        const std::lock_guard lock(lock_);
        std::vector<Event>& events = contents_.events;
        const std::size_t more = std::max<std::size_t>(events.size(), 32);
        try {
            if (events.size() == events.capacity() && events.size() < most_events && recorder_.grant(more))
                events.reserve(events.size() + more);
        } catch (const std::bad_alloc&) {
            // It is full, then.
        }
        if (events.size() < events.capacity()) return events.push_back({now(), subject, place, kind});
    }
    lost_.store(lost() + 1, std::memory_order_relaxed);
}

Label Lane::label(const std::string& text) {
    if (text.empty() || is_full()) return 0;
    const auto [entry, is_new] = labels_.try_emplace(text, labels_.size() + 1);
    if (is_new) std::lock_guard{lock_}, contents_.texts.push_back(text);
    return entry->second;
}

Lane::Contents Lane::copy() {
    const std::lock_guard lock(lock_);
    return contents_;
}

Lane* Recorder::add_lane(Lane::Contents description) {
    const std::lock_guard lock(mutex_);
    if (lanes_.size() < most_lanes) return &lanes_.emplace_back(*this, lanes_.size(), std::move(description));
    ++lost_lanes;
    return nullptr;
}

std::vector<Lane*> Recorder::lanes() {
    const std::lock_guard lock(mutex_);
    std::vector<Lane*> all;
    for (Lane& lane : lanes_) all.push_back(&lane);
    return all;
}

}  // namespace skerry::interp
