#include "interp/recorder.hpp"

#include <algorithm>

namespace skerry::interp {

// Only the lane's own thread writes `lost_`, so a load and a store will do for an increment.
void Lane::record(Event::Kind kind, std::uint64_t subject, Label place) {
    if (!is_full()) {
        const std::lock_guard lock(lock_);
        if (make_room()) {
            contents_.events.push_back({now(), subject, place, kind});
            return;
        }
    }
    lost_.store(lost() + 1, std::memory_order_relaxed);
}

// For one more event. The lane doubles, as far as its own limit and the recorder's allow.
bool Lane::make_room() {
    constexpr std::size_t least_growth = 32;
    std::vector<Event>& events = contents_.events;
    if (events.size() < events.capacity()) return true;
    const std::size_t more = std::max(events.size(), least_growth);
    if (events.size() >= most_events || !recorder_.grant(more)) return false;
    try {
        events.reserve(events.size() + more);
    } catch (const std::bad_alloc&) {
        return false;
    }
    return true;
}

Label Lane::label(const std::string& text) {
    if (text.empty() || is_full()) return 0;
    const auto [entry, is_new] = labels_.try_emplace(text, labels_.size() + 1);
    if (is_new) {
        const std::lock_guard lock(lock_);
        contents_.texts.push_back(text);
    }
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
