// The objects that an encoder has remembered, each with the number by which a `repeat` refers to it. They are held, so
// that no address is used twice.
#pragma once

#include "eval/object/prelude.hpp"

namespace skerry::py::wire {

class Numbering {
public:
    [[nodiscard]] Size size() const { return entries_.size(); }
    [[nodiscard]] bool empty() const { return entries_.empty(); }

    // The latest number of the object. Negative if it has none.
    [[nodiscard]] Size find(Value item) const {
        if (!buckets_.empty()) return Size{buckets_[bucket_for(item)]} - 1;
        for (Size number = size() - 1; number >= 0; --number) {
            if (entries_[number].item == item) return number;
        }
        return -1;
    }
    // Gives the object the next number, even if it has one.
    Status add(Context& cx, Value item) {
        if (size() < few && buckets_.empty()) return entries_.push(cx, {item});
        return add_to_table(cx, item);
    }
    // Forgets all but the first so many.
    void truncate(Size count);

    // An object is unbuilt while what the receiver needs to create it is being written.
    [[nodiscard]] bool is_unbuilt(Size number) const { return entries_[number].is_unbuilt; }
    void set_unbuilt(Size number, bool is_so) { entries_[number].is_unbuilt = is_so; }

private:
    // This many are searched in order, so that a small message builds no hash table.
    static constexpr Size few = 12;

    struct Entry {
        Ref<> item;
        std::uint32_t displaced = 0;  // what its bucket held before
        bool is_unbuilt = false;
    };

    // The one that holds the object, or else the empty one where it belongs.
    [[nodiscard]] Size bucket_for(Value item) const;
    Status add_to_table(Context& cx, Value item);
    void enter(Size number);

    Vector<Entry> entries_;
    Vector<std::uint32_t> buckets_;  // a number plus one, or zero
};

}  // namespace skerry::py::wire
