// list.sort: a stable merge sort of natural runs, with the comparison specialised where all keys are of one type.
// It stays in bounds and keeps every item whatever the comparisons answer, so after one fails the rest just say no.
#include <algorithm>

#include "eval/object/core/whole_step.hpp"
#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

// What is sorted: the items as they lie in the list, or each with the key that was computed for it.
struct Bare {
    Value key;
};
struct Keyed {
    Value key;
    Value item;
};

// Runs are at least this long. Anything shorter than two of them is sorted as one run, and needs no spare array.
constexpr Size shortest_run = 32;

// Cuts the array into sorted runs from left to right, and keeps a stack of those that are not yet merged. The top two
// are merged until each run is more than twice as long as the one above it. So only runs of like lengths meet, which
// bounds the work by n log n, and the stack by the bits of a size. Only neighbours merge, which keeps the sort stable.
template <class Item, class Less>
class Sorter {
public:
    Sorter(Item* spare, Less less) : spare_(spare), less_(less) {}

    // Between two runs or merges every item is in the array, so `Status check()` may stop it there.
    template <class Check>
    Status sort(Item* first, Item* last, Check check) {
        constexpr int most_runs = 64 + 1;       // the newest may not yet be merged
        Item* starts[most_runs + 1] = {first};  // of each run, and then of what is not yet sorted
        int runs = 0;
        while (starts[runs] != last) {
            if (runs > 0) TRY(check());
            starts[runs + 1] = take_run(starts[runs], last);
            ++runs;
            while (runs > 1) {
                Item* const lower = starts[runs - 2];
                Item* const upper = starts[runs - 1];
                Item* const end = starts[runs];
                const bool can_wait = end != last && upper - lower > 2 * (end - upper);
                if (can_wait) break;
                merge(lower, upper, end);
                starts[runs - 1] = end;
                --runs;
                TRY(check());
            }
        }
        return ok;
    }

private:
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

    // Sorts the items from `first` to the place that it returns. It takes those that are in order already, and makes a
    // short run longer by binary insertion. A descending run has no equal items, so reversing it is stable.
    Item* take_run(Item* first, Item* last) {
        Item* end = first + 1;
        if (end == last) return end;
        const bool descending = less(*end, *first);
        ++end;
        while (end != last && less(*end, end[-1]) == descending) ++end;
        if (descending) std::reverse(first, end);
        Item* const goal = last - first < 2 * shortest_run ? last : first + shortest_run;
        for (; end < goal; ++end) {
            const Item item = *end;
            Item* place = place_for(item, first, end);
            std::copy_backward(place, end, end + 1);
            *place = item;
        }
        return end;
    }

    // The left run moves aside, but for its start that is in place already. The target never overtakes what is left of
    // the right run. The loop picks by arithmetic, since a branch on random data is mispredicted half the time.
    void merge(Item* first, Item* middle, Item* last) {
        Item* target = place_for(*middle, first, middle);
        Item* left = spare_;
        Item* const left_end = std::copy(target, middle, spare_);
        Item* right = middle;
        while (left != left_end && right != last) {
            const bool from_right = less(*right, *left);
            *target = *(from_right ? right : left);
            ++target;
            right += from_right ? 1 : 0;
            left += from_right ? 0 : 1;
        }
        std::copy(left, left_end, target);
    }

    Item* spare_;
    Less less_;
};

// The list looks empty during a sort, which a signal handler is not to see unless the sort is long.
Status check_between_merges(Context& cx) {
    if (!cx.breaker.any()) return ok;
    return answer_in_native_code(cx, NativePlace::operation);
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
    const auto check = [&]() -> Status {
        if (failed) return Raised{};
        return check_between_merges(cx);
    };
    TRY(Sorter(spare, less).sort(first, last, check));
    if (failed) return Raised{};
    return ok;
}

// One comparison of longer ones may take so long that each needs its own check for interrupts.
bool is_short_str(Value key) {
    constexpr Size longest = 4096;
    return is_exactly<Str>(key) && key.as<Str>().length <= longest;
}

template <class Item>
Status sort_items(Context& cx, Item* first, Item* last) {
    Vector<Item> spare;
    if (last - first >= 2 * shortest_run) TRY(spare.reserve(cx, last - first));
    const auto all = [&](auto test) {
        return std::all_of(first, last, [&](const Item& item) { return test(item.key); });
    };
    if (all([](Value key) { return key.is_small(); })) {
        return sort_by(cx, first, last, spare.data(),
                       [](Value left, Value right) { return left.bits() < right.bits(); });
    }
    if (all([](Value key) { return key.is_real(); })) {
        return sort_by(cx, first, last, spare.data(),
                       [](Value left, Value right) { return left.as_real() < right.as_real(); });
    }
    if (all(is_short_str)) {
        return sort_by(cx, first, last, spare.data(),
                       [](Value left, Value right) { return compare_strs(left.as<Str>(), right.as<Str>()) < 0; });
    }
    return sort_by_comparing(cx, first, last, spare.data());
}

// Reversing before and after keeps equal items in their order.
template <class Item>
Status sort_in_direction(Context& cx, Item* first, Item* last, bool reverse) {
    if (reverse) std::reverse(first, last);
    const Status status = sort_items(cx, first, last);
    if (reverse) std::reverse(first, last);
    return status;
}

Status sort_by_key(Context& cx, Value* items, Size size, Value key_function, bool reverse) {
    Vector<Ref<>> keys;  // owns what `keyed` borrows
    Vector<Keyed> keyed;
    TRY(keys.reserve(cx, size));
    TRY(keyed.reserve(cx, size));
    for (Size index = 0; index < size; ++index) {
        TRY(check_interrupts(cx));
        Ref<> key = TRY(call(cx, key_function, items[index]));
        keyed.push_reserved({key, items[index]});
        keys.push_reserved(std::move(key));
    }
    const Status status = sort_in_direction(cx, keyed.begin(), keyed.end(), reverse);
    for (Size index = 0; index < size; ++index) items[index] = keyed[index].item;
    return status;
}

Status sort_values(Context& cx, Value* items, Size size, Value key_function, bool reverse) {
    if (!key_function.is_none()) return sort_by_key(cx, items, size, key_function, reverse);
    auto* bare = reinterpret_cast<Bare*>(items);
    return sort_in_direction(cx, bare, bare + size, reverse);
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
    const bool was_added_to = taken.capacity() != 0;
    if (was_added_to) return raise<ValueError>(cx, "list modified during sort");
    return ok;
}

}  // namespace skerry::py
