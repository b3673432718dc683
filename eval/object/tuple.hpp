// Python's tuple. Its items follow the struct.
#pragma once

#include "eval/object/slice.hpp"

namespace skerry::py {

struct Tuple : Object {
    ~Tuple() {
        for (Size index = size; index-- > 0;) begin()[index].~Ref();
    }
    void visit(Visitor& visit) {
        for (Ref<>& item : *this) visit(item);
    }

    [[nodiscard]] SKERRY_INLINE Ref<>* begin() const { return reinterpret_cast<Ref<>*>(const_cast<Tuple*>(this) + 1); }
    [[nodiscard]] Ref<>* end() const { return begin() + size; }
    // Assign only while filling a new tuple.
    SKERRY_INLINE Ref<>& operator[](Size index) const { return begin()[index]; }
    [[nodiscard]] Values values() const { return {begin(), size}; }

    Size size;
};

Tuple& empty_tuple();
// With empty items, for the caller to fill.
New<Tuple> allocate_tuple(Context& cx, Size size, Type& type = type_for<Tuple>);
New<Tuple> tuple_from(Context& cx, Values items, Type& type = type_for<Tuple>);
template <class... Items>
New<Tuple> tuple_of(Context& cx, const Items&... items) {
    const Value values[] = {Value(items)...};
    return tuple_from(cx, {values, sizeof...(Items)});
}
New<Tuple> slice_tuple(Context& cx, Tuple& tuple, SliceBounds bounds);
// tuple(iterable)
New<Tuple> to_tuple(Context& cx, Value iterable);

}  // namespace skerry::py
