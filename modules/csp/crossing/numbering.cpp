#include "modules/csp/crossing/numbering.hpp"

#include <bit>

namespace skerry::py::wire {

Size Numbering::bucket_for(Value item) const {
    constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    const Size mask = buckets_.size() - 1;
    Size place = static_cast<Size>(item.bits() * golden_ratio >> 32) & mask;
    while (buckets_[place] != 0 && entries_[buckets_[place] - 1].item != item) place = (place + 1) & mask;
    return place;
}

void Numbering::enter(Size number) {
    Entry& entry = entries_[number];
    std::uint32_t& bucket = buckets_[bucket_for(entry.item)];
    entry.displaced = bucket;
    bucket = static_cast<std::uint32_t>(number + 1);
}

Status Numbering::add_to_table(Context& cx, Value item) {
    if (size() == INT32_MAX) return raise_no_memory(cx);
    const bool is_crowded = 2 * size() >= buckets_.size();
    if (is_crowded) {
        Vector<std::uint32_t> wider;
        TRY(wider.resize(cx, static_cast<Size>(std::bit_ceil(static_cast<std::uint64_t>(4 * size())))));
        buckets_.swap(wider);
        for (Size number = 0; number < size(); ++number) enter(number);
    }
    TRY(entries_.push(cx, {item}));
    enter(size() - 1);
    return ok;
}

// Entries leave in the opposite order to that in which they came, so each leaves the table as it found it.
void Numbering::truncate(Size count) {
    while (size() > count) {
        const Entry& last = entries_.back();
        if (!buckets_.empty()) buckets_[bucket_for(last.item)] = last.displaced;
        entries_.pop();
    }
}

}  // namespace skerry::py::wire
