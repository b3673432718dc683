// `_bisect`: binary search in a sorted sequence.
#include "modules/support/is_less.hpp"

namespace skerry::py {
namespace {

SKERRY_INLINE New<> item_at(Context& cx, Value items, Size index) {
    if (is_exactly<List>(items) && index < items.as<List>().size()) return items.as<List>().items[index];
    const Ref<> key = TRY(make_int(cx, index));
    return get_item(cx, items, key);
}

// The place for `wanted`, before or after the items that equal it. It is always from `low` to `high`.
template <bool after_equals>
Result<Size> bisect(Context& cx, Value items, Value wanted, Size low, Optional<Size> end, Value key) {
    if (low < 0) return raise<ValueError>(cx, "lo must be non-negative");
    Size high = end.value_or(-1);  // and as on CPython, -1 means the same as None
    if (high == -1) high = TRY(length_of(cx, items));
    while (low < high) {
        const Size middle = low + (high - low) / 2;
        Ref<> item = TRY(item_at(cx, items, middle));
        if (!key.is_none()) item = TRY(call(cx, key, item));
        const bool lies_after = after_equals ? !TRY(is_less(cx, wanted, item)) : TRY(is_less(cx, item, wanted));
        if (lies_after) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

template <bool after_equals>
Status insert_sorted(Context& cx, Value items, Value item, Size low, Optional<Size> end, Value key) {
    const Ref<> wanted = key.is_none() ? Ref<>(item) : TRY(call(cx, key, item));
    const Size place = TRY(bisect<after_equals>(cx, items, wanted, low, end, key));
    if (is_exactly<List>(items)) {
        auto& list = items.as<List>();
        return list.insert(cx, smaller(place, list.size()), item);  // a comparison may have shortened it
    }
    const Ref<> index = TRY(make_int(cx, place));
    TRY(call_method(cx, items, "insert"_name, index, item));
    return ok;
}

void define_bisect(ModuleBuilder& module) {
    module.function("bisect_left(a, x, lo=0, hi=None, *, key=None)", bisect<false>);
    module.function("bisect_right(a, x, lo=0, hi=None, *, key=None)", bisect<true>);
    module.function("insort_left(a, x, lo=0, hi=None, *, key=None)", insert_sorted<false>);
    module.function("insort_right(a, x, lo=0, hi=None, *, key=None)", insert_sorted<true>);
}

const BuiltinModule bisect_module{"_bisect", define_bisect};

}  // namespace
}  // namespace skerry::py
