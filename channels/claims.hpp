// Within this layer: how a waiting case is claimed, and what its owner then learns.
#pragma once

#include <algorithm>

#include "channels/standby.hpp"

namespace skerry::channels::claims {

using Queue = interp::LinkedList<Case>;

// A wait's outcome is a case's index, times `verdicts`, plus one of these.
inline constexpr int completed = 0;
inline constexpr int found_closed = 1;
inline constexpr int found_no_memory = 2;
inline constexpr int may_receive = 3;  // for a Standby, which must try for itself
inline constexpr int verdicts = 4;

// For an entry that has left its queue. False if its wait has been decided elsewhere.
inline bool claim(Case& entry, int verdict, Queue& woken) {
    const int outcome = entry.index * verdicts + verdict;
    if (entry.stands_by) [[unlikely]] {
        return entry.waiter.standby->claim(outcome);
    }
    if (!entry.waiter.task->claim(outcome)) return false;
    woken.insert(entry);
    return true;
}

// Drops the entries whose waits have been decided elsewhere, and claims the first of the rest. Null if there is none.
inline Case* claim_first(Queue& waiting, int verdict, Queue& woken) {
    while (Case* entry = waiting.take_first()) {
        if (claim(*entry, verdict, woken)) return entry;
    }
    return nullptr;
}

// A case may vanish as soon as its task is woken, so it leaves the list first.
inline void wake_all(Queue& woken) {
    while (const Case* entry = woken.take_first()) entry->waiter.task->wake();
}

// The distinct channels of the cases, by address. All selects lock in that order, so no two can wait for each other.
inline std::span<Channel* const> locking_order(std::span<const Case> cases, Channel** room) {
    Channel** end = room;
    for (const Case& entry : cases) {
        if (entry.channel == nullptr) continue;
        *end = entry.channel;
        ++end;
    }
    std::sort(room, end);
    return {room, std::unique(room, end)};
}

}  // namespace skerry::channels::claims
