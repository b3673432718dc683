// What the collector and its pacing need of each other.
#pragma once

#include "eval/object/core/collector.hpp"

namespace skerry::py {

// Sets when the next one is due by bytes. `found` is how many objects were unreachable.
void pace_after_full_collection(Context& cx, Size found);

// Finds the garbage, but frees none and runs no Python code. `inspect` gets a list of all tracked objects, which it may
// walk by `next`, in which the garbage has Object::collector_mark.
void show_garbage(Collector& collector, void (*inspect)(CollectorLink& objects, void* argument), void* argument);

// About how many bytes a full collection would free, erring low. Zero only if there is no garbage.
std::size_t weigh_garbage(Collector& collector);

}  // namespace skerry::py
