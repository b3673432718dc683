// list.sort: a stable merge sort of natural runs, with the comparison specialised where all keys are of one type.
// It stays in bounds and keeps every item whatever the comparisons answer, so after one fails the rest just say no.
#include <algorithm>

#include "eval/object/core/whole_step.hpp"
#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

struct Bare {
    Value key;
};
struct Keyed {
    Value key;
    Value item;
};

template <class Item, class Less>
class Sorter {
public:
    Sorter(Item* spare, Less less) : spare_(spare), less_(less) {}

    // Between two runs or merges every item is in the array, so `Status check()` may stop it there.
    template <class Check>
    Status sort(Item* first, Item* last, Check check) {
        // Each run is more than twice as long as the next, so 64 are enough.
        Item* starts[66] = {first};
        int runs = 0;
        while (starts[runs] != last) {
            if (runs > 0) TRY(check());
            starts[runs + 1] = take_run(starts[runs], last);
            ++runs;
            while (runs > 1 && (starts[runs] == last ||
                                starts[runs - 1] - starts[runs - 2] <= 2 * (starts[runs] - starts[runs - 1]))) {
                merge(starts[runs - 2], starts[runs - 1], starts[runs]);
                starts[runs - 1] = starts[runs];
                --runs;
                TRY(check());
            }
        }
        return ok;
    }

private:
    static constexpr Size shortest_run = 32;

    bool less(const Item& left, const Item& right) { return less_(left.key, right.key); }

    // The first of these that `item` must go before.
    Item* place_for(const Item& item, Item* low, Item* high) {
        while (low < high) {
            Item* middle = low + (high - low) / 2;
            if (less(item, *middle)) {
                high = middle;
            } else {
                low = middle + 1;
            }
        }
        return low;
    }

    Item* take_run(Item* first, Item* last) {
        Item* end = first + 1;
        if (end == last) return end;
        const bool descending = less(*end++, *first);
        while (end != last && less(*end, end[-1]) == descending) ++end;
        if (descending) std::reverse(first, end);
        for (Item* goal = last - first < 2 * shortest_run ? last : first + shortest_run; end < goal; ++end) {
            const Item item = *end;
            Item* place = place_for(item, first, end);
            std::copy_backward(place, end, end + 1);
            *place = item;
        }
        return end;
    }

    void merge(Item* first, Item* middle, Item* last) {
        first = place_for(*middle, first, middle);
        Item* left = spare_;
        Item* const left_end = std::copy(first, middle, spare_);
        while (left != left_end && middle != last) {
            const bool from_right = less(*middle, *left);
            *first++ = *(from_right ? middle : left);
            middle += from_right ? 1 : 0;
            left += from_right ? 0 : 1;
        }
        std::copy(left, left_end, first);
    }

    Item* spare_;
    Less less_;
};

// The list looks empty during a sort, which a signal handler is not to see unless the sort is long.
Status check_between_merges(Context& cx) {
    return cx.breaker.any() ? answer_in_native_code(cx, NativePlace::operation) : ok;
}

// For comparisons that cannot fail, and are quick.
template <class Item, class Less>
Status sort_by(Context& cx, Item* first, Item* last, Item* spare, Less less) {
    return Sorter(spare, less).sort(first, last, [&] { return check_between_merges(cx); });
}

template <class Item>
Status sort_by_comparing(Context& cx, Item* first, Item* last, Item* spare) {
    bool failed = false;
    const auto less = [&](Value left, Value right) {
        if (failed) return false;
        Result<bool> answer = compare_truth(cx, left, right, CompareOp::less);
        failed = answer.failed();
        return !failed && answer.take();
    };
    const auto check = [&]() -> Status { return failed ? Raised{} : check_between_merges(cx); };
    TRY(Sorter(spare, less).sort(first, last, check));
    return failed ? Raised{} : ok;
}

// One comparison of longer ones may take so long that each needs its own check for interrupts.
bool is_short_str(Value key) {
    constexpr Size longest = 4096;
    return is_exactly<Str>(key) && key.as<Str>().length <= longest;
}

template <class Item>
Status sort_items(Context& cx, Item* first, Item* last) {
    Vector<Item> spare;
    if (last - first >= 64) TRY(spare.reserve(cx, last - first));
    const auto all = [&](auto test) {
        return std::all_of(first, last, [&](const Item& item) { return test(item.key); });
    };
    if (all([](Value key) { return key.is_small(); }))
        return sort_by(cx, first, last, spare.data(),
                       [](Value left, Value right) { return left.bits() < right.bits(); });
    if (all([](Value key) { return key.is_real(); }))
        return sort_by(cx, first, last, spare.data(),
                       [](Value left, Value right) { return left.as_real() < right.as_real(); });
    if (all(is_short_str))
        return sort_by(cx, first, last, spare.data(),
                       [](Value left, Value right) { return compare_strs(left.as<Str>(), right.as<Str>()) < 0; });
    return sort_by_comparing(cx, first, last, spare.data());
}

Status sort_values(Context& cx, Value* items, Size size, Value key, bool reverse) {
    Vector<Ref<>> keys;
    Vector<Keyed> keyed;
    if (!key.is_none()) {
        TRY(keys.reserve(cx, size));
        TRY(keyed.reserve(cx, size));
        for (Size index = 0; index < size; ++index) {
            TRY(check_interrupts(cx));
            keys.push_reserved(TRY(call(cx, key, items[index])));
            keyed.push_reserved({keys.back(), items[index]});
        }
    }
    // Reversing before and after keeps equal items in their order.
    if (reverse) std::reverse(items, items + size);
    if (reverse) std::reverse(keyed.begin(), keyed.end());
    auto* bare = reinterpret_cast<Bare*>(items);
    const Status status =
        key.is_none() ? sort_items(cx, bare, bare + size) : sort_items(cx, keyed.begin(), keyed.end());
    for (Size index = 0; index < keyed.size(); ++index) items[index] = keyed[index].item;
    if (reverse) std::reverse(items, items + size);
    return status;
}

}  // namespace

Status List::sort(Context& cx, Value key, bool reverse) {
    const bool others_can_see_it = count > 1;
    const WholeStep step(cx, others_can_see_it ? size() : 0);
    // The list looks empty meanwhile, so that Python code cannot move the items.
    Vector<Ref<>> taken = std::move(items);
    const Status status = sort_values(cx, taken.data(), taken.size(), key, reverse);
    items.swap(taken);
    TRY(status);
    return taken.capacity() == 0 ? ok : raise<ValueError>(cx, "list modified during sort");
}

}  // namespace skerry::py
