// `_heapq`: a binary heap in a list. The children of place n are at 2n + 1 and 2n + 2, and neither goes before it.
#include "modules/support/is_less.hpp"

namespace skerry::py {
namespace {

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

    // Moves an item up past the parents that it goes before, but no higher than `top`.
    static Status rise(Context& cx, List& heap, Size place, Size top) {
        while (place > top) {
            const Size parent = (place - 1) / 2;
            if (!TRY(goes_first(cx, heap, place, parent))) break;
            exchange(heap, place, parent);
            place = parent;
        }
        return ok;
    }

    // Down to a leaf and back up, which takes fewer comparisons than stopping on the way.
    static Status sink(Context& cx, List& heap, Size top) {
        Size place = top;
        for (Size child = 2 * place + 1; child < heap.size(); child = 2 * place + 1) {
            const bool has_sibling = child + 1 < heap.size();
            if (has_sibling && !TRY(goes_first(cx, heap, child, child + 1))) ++child;
            exchange(heap, place, child);
            place = child;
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
        if (heap.size() == 0) return last;
        return replace(cx, heap, last);
    }

    // Sinks each parent, from the last back, so that its children head heaps already.
    static Status arrange(Context& cx, List& heap) {
        for (Size place = heap.size() / 2 - 1; place >= 0; --place) TRY(sink(cx, heap, place));
        return ok;
    }
};

using MinHeap = Heap<false>;
using MaxHeap = Heap<true>;

Status push(Context& cx, List& heap, Value item) {
    TRY(heap.append(cx, item));
    return MinHeap::rise(cx, heap, heap.size() - 1, 0);
}

New<> push_and_pop(Context& cx, List& heap, Value item) {
    if (heap.size() == 0) return item;
    const bool displaces_first = TRY(is_less(cx, heap.items[0], item));
    if (!displaces_first) return item;
    return MinHeap::replace(cx, heap, item);
}

void define_heapq(ModuleBuilder& module) {
    module.function("heappush(heap, item, /)", push);
    module.function("heappushpop(heap, item, /)", push_and_pop);
    module.function("heappop(heap, /)", MinHeap::pop);
    module.function("heapreplace(heap, item, /)", MinHeap::replace);
    module.function("heapify(heap, /)", MinHeap::arrange);
    module.function("_heappop_max(heap, /)", MaxHeap::pop);
    module.function("_heapreplace_max(heap, item, /)", MaxHeap::replace);
    module.function("_heapify_max(heap, /)", MaxHeap::arrange);
}

const BuiltinModule heapq_module{"_heapq", define_heapq};

}  // namespace
}  // namespace skerry::py
