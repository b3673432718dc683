// `_heapq` and `_bisect`: keeping a list in order.
#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

Result<bool> is_less(Context& cx, Value left, Value right) {
    if (Value::is_small_pair(left, right)) return left.bits() < right.bits();
    return compare_truth(cx, Ref<>(left), Ref<>(right), CompareOp::less);
}

// Items are only ever swapped, so the list stays whole whatever a comparison does.
template <bool largest_first>
struct Heap {
    static Result<bool> goes_first(Context& cx, List& heap, Size one, Size other) {
        const Size size = heap.size();
        if (largest_first) std::swap(one, other);
        const bool answer = TRY(is_less(cx, heap.items[one], heap.items[other]));
        if (heap.size() != size) return raise<RuntimeError>(cx, "list changed size during iteration");
        return answer;
    }
    static void exchange(List& heap, Size one, Size other) { std::swap<Value>(heap.items[one], heap.items[other]); }
    static Status rise(Context& cx, List& heap, Size place, Size top) {
        for (; place > top && TRY(goes_first(cx, heap, place, (place - 1) / 2)); place = (place - 1) / 2)
            exchange(heap, place, (place - 1) / 2);
        return ok;
    }
    // Down to a leaf and back up, which takes fewer comparisons than stopping on the way.
    static Status sink(Context& cx, List& heap, Size top) {
        Size place = top;
        for (Size child = 2 * place + 1; child < heap.size(); child = 2 * place + 1) {
            if (child + 1 < heap.size() && !TRY(goes_first(cx, heap, child, child + 1))) ++child;
            exchange(heap, std::exchange(place, child), child);
        }
        return rise(cx, heap, place, top);
    }

    static New<> replace(Context& cx, List& heap, Value item) {
        if (heap.size() == 0) return raise<IndexError>(cx, "index out of range");
        Ref<> first = std::exchange(heap.items[0], item);
        TRY(sink(cx, heap, 0));
        return first;
    }
    static New<> pop(Context& cx, List& heap) {
        if (heap.size() == 0) return raise<IndexError>(cx, "index out of range");
        Ref<> last = heap.remove_at(heap.size() - 1);
        return heap.size() == 0 ? New<>(std::move(last)) : replace(cx, heap, last);
    }
    static Status arrange(Context& cx, List& heap) {
        for (Size place = heap.size() / 2; place-- > 0;) TRY(sink(cx, heap, place));
        return ok;
    }
};

void define_heapq(ModuleBuilder& module) {
    module.function("heappush(heap, item, /)", [](Context& cx, List& heap, Value item) -> Status {
        TRY(heap.append(cx, item));
        return Heap<false>::rise(cx, heap, heap.size() - 1, 0);
    });
    module.function("heappushpop(heap, item, /)", [](Context& cx, List& heap, Value item) -> New<> {
        if (heap.size() == 0 || !TRY(is_less(cx, heap.items[0], item))) return item;
        return Heap<false>::replace(cx, heap, item);
    });
    module.function("heappop(heap, /)", Heap<false>::pop);
    module.function("heapreplace(heap, item, /)", Heap<false>::replace);
    module.function("heapify(heap, /)", Heap<false>::arrange);
    module.function("_heappop_max(heap, /)", Heap<true>::pop);
    module.function("_heapreplace_max(heap, item, /)", Heap<true>::replace);
    module.function("_heapify_max(heap, /)", Heap<true>::arrange);
}

template <bool after_equals>
Result<Size> bisect(Context& cx, Value items, Value wanted, Size low, Optional<Size> end, Value key) {
    if (low < 0) return raise<ValueError>(cx, "lo must be non-negative");
    for (Size high = end.value_or(-1) != -1 ? end.value : TRY(length_of(cx, items)); low < high;) {
        const Size middle = low + (high - low) / 2;
        Ref<> item = is_exactly<List>(items) && middle < items.as<List>().size()
                         ? items.as<List>().items[middle]
                         : TRY(get_item(cx, items, TRY(make_int(cx, middle))));
        if (!key.is_none()) item = TRY(call(cx, key, item));
        const bool lies_after = after_equals ? !TRY(is_less(cx, wanted, item)) : TRY(is_less(cx, item, wanted));
        lies_after ? low = middle + 1 : high = middle;
    }
    return low;
}

template <bool after_equals>
Status insert_sorted(Context& cx, Value items, Value item, Size low, Optional<Size> end, Value key) {
    const Ref<> wanted = key.is_none() ? Ref<>(item) : TRY(call(cx, key, item));
    const Size place = TRY(bisect<after_equals>(cx, items, wanted, low, end, key));
    if (is_exactly<List>(items)) return items.as<List>().insert(cx, smaller(place, items.as<List>().size()), item);
    return TRY(call_method(cx, items, "insert"_name, TRY(make_int(cx, place)), item)), ok;
}

void define_bisect(ModuleBuilder& module) {
    module.function("bisect_left(a, x, lo=0, hi=None, *, key=None)", bisect<false>);
    module.function("bisect_right(a, x, lo=0, hi=None, *, key=None)", bisect<true>);
    module.function("insort_left(a, x, lo=0, hi=None, *, key=None)", insert_sorted<false>);
    module.function("insort_right(a, x, lo=0, hi=None, *, key=None)", insert_sorted<true>);
}

const BuiltinModule heapq_module{"_heapq", define_heapq};
const BuiltinModule bisect_module{"_bisect", define_bisect};

}  // namespace
}  // namespace skerry::py
