// Python's tuple. Its items follow the struct.
#pragma once

#include "eval/object/sequences/slice.hpp"

namespace skerry::py {

struct Tuple : Object {
    ~Tuple() {
        for (Size index = size - 1; index >= 0; --index) begin()[index].~Ref();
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
// For one or more items. With `takes`, it empties them instead of copying. The collector never sees a tuple whose
// items hold no references.
template <bool takes>
SKERRY_INLINE New<Tuple> fill_tuple(Context& cx, Value* items, Size count) {
    const ObjectRoom room(cx, sizeof(CollectorLink), sizeof(Tuple) + count * sizeof(Value));
    auto* tuple = static_cast<Tuple*>(room.address);
    if (tuple == nullptr) return Raised{};
    room.start_header(*tuple, type_for<Tuple>);
    tuple->size = count;
    bool holds_containers = false;
    for (Size index = 0; index < count; ++index) {
        const Value item = items[index];
        if constexpr (takes) {
            items[index] = {};
        } else {
            item.retain();
        }
        static_cast<Value*>(tuple->begin())[index] = item;
        if (item.is_object() && (item.object().marks & Object::tracked) != 0) holds_containers = true;
    }
    if (holds_containers) start_tracking(cx, *tuple);
    return Ref<Tuple>::from(Ref<>::adopt(*tuple));
}

template <class... Items>
New<Tuple> tuple_of(Context& cx, const Items&... items) {
    const Value values[] = {Value(items)...};
    return tuple_from(cx, {values, sizeof...(Items)});
}

// For an iterator that gives pairs: fills the last one again if nobody else holds it.
inline New<Tuple> next_pair(Context& cx, Ref<Tuple>& last, Ref<> first, Ref<> second) {
    if (last.empty() || last->count != 1) {
        Ref<Tuple> made = TRY(tuple_of(cx, first, second));
        if (last.empty()) last = made;
        return made;
    }
    Ref<Tuple> pair = last;
    std::swap<Value>((*pair)[0], first);
    std::swap<Value>((*pair)[1], second);
    if ((pair->marks & Object::tracked) == 0) cx.interpreter.collector.track(*pair);
    return pair;
}

New<Tuple> slice_tuple(Context& cx, Tuple& tuple, SliceBounds bounds);
// tuple(iterable)
New<Tuple> to_tuple(Context& cx, Value iterable);

}  // namespace skerry::py
