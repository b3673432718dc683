// Python's list.
#pragma once

#include "eval/object/core/vector.hpp"
#include "eval/object/sequences/slice.hpp"

namespace skerry::py {

struct List : Object {
    void visit(Visitor& visit) { items.visit(visit); }

    [[nodiscard]] SKERRY_INLINE Size size() const { return items.size(); }
    Status append(Context& cx, Ref<> item) { return items.push(cx, std::move(item)); }
    Status extend(Context& cx, Value iterable);
    Status insert(Context& cx, Size index, Value item);  // 0 <= index <= size
    Ref<> remove_at(Size index);
    void reverse();
    // The key may be None.
    Status sort(Context& cx, Value key = none, bool reverse = false);

    Vector<Ref<>> items;
};

New<List> list_from(Context& cx, Values items);
New<List> slice_list(Context& cx, const List& list, SliceBounds bounds);
// An empty value deletes.
Status assign_list_slice(Context& cx, List& list, SliceBounds bounds, Value value);
// list(iterable)
New<List> to_list(Context& cx, Value iterable);

}  // namespace skerry::py
