// The algorithms that list, tuple and deque share. A Sequence has `size()` and `operator[]`. Python code may change it
// at any comparison, so both are asked afresh at each step.
#pragma once

#include "eval/object/prelude.hpp"

namespace skerry::py {

// The first pair of items that differ decides. If there is none, the lengths do.
template <class Sequence>
New<> compare_sequences(Context& cx, const Sequence& left, const Sequence& right, CompareOp op) {
    for (Size index = 0; index < left.size() && index < right.size(); ++index) {
        if (left[index] == right[index]) continue;
        if (Value::is_small_pair(left[index], right[index]))
            return Value::boolean(holds(op, left[index].bits(), right[index].bits()));
        const Ref<> first = left[index];
        const Ref<> second = right[index];
        if (TRY(compare_truth(cx, first, second, CompareOp::equal))) continue;
        if (index >= left.size() || index >= right.size()) break;
        if (is_equality(op)) return Value::boolean(op == CompareOp::not_equal);
        if (!is_exactly<Str>(first) || !is_exactly<Str>(second)) return compare(cx, first, second, op);
        return Value::boolean(holds(op, compare_strs(first.as<Str>(), second.as<Str>()), 0));
    }
    return Value::boolean(holds(op, left.size(), right.size()));
}

// -1 if it is not there. Negative bounds count from the end.
template <class Sequence>
Result<Size> find_item(Context& cx, const Sequence& items, Value wanted, Size start = 0, Size stop = INT64_MAX) {
    if (start < 0) start = larger(start + items.size(), 0);
    if (stop < 0) stop = larger(stop + items.size(), 0);
    for (Size index = start; index < stop && index < items.size(); ++index) {
        if (items[index] == wanted) return index;
        if (Value::is_small_pair(items[index], wanted)) continue;
        const Ref<> item = items[index];
        const bool is_equal = TRY(compare_truth(cx, item, wanted, CompareOp::equal));
        if (is_equal) return index;
    }
    return Size{-1};
}

template <class Sequence>
Result<Size> count_item(Context& cx, const Sequence& items, Value wanted) {
    Size count = 0;
    Size start = 0;
    while (true) {
        const Size index = TRY(find_item(cx, items, wanted, start));
        if (index < 0) return count;
        ++count;
        start = index + 1;
    }
}

// Where `insert(index, item)` puts its item. A negative index counts from the end, and none is out of range.
SKERRY_INLINE Size insertion_point(Size index, Size size) {
    return index < 0 ? larger(index + size, 0) : smaller(index, size);
}

// A container that is met within itself is shown as dots between `open` and the last character of `close`.
template <class Sequence>
New<Str> represent_items(Context& cx, Value container, const Sequence& items, std::string_view open,
                         std::string_view close) {
    const ReprGuard guard(cx, container);
    StrBuilder text(cx);
    TRY(text.append(open));
    if (guard.repeated()) {
        TRY(text.append("..."));
        TRY(text.append(close.substr(close.size() - 1)));
        return text.finish();
    }
    for (Size index = 0; index < items.size(); ++index) {
        if (index > 0) TRY(text.append_latin1(", "));
        TRY(text.append_repr(Ref<>(items[index])));
    }
    TRY(text.append(close));
    return text.finish();
}

// `size * times`, where a negative count is zero. MemoryError on overflow.
inline Result<Size> repeated_size(Context& cx, Size size, Size times) {
    Size total = 0;
    if (__builtin_mul_overflow(size, larger(times, 0), &total)) return raise_no_memory(cx);
    return total;
}

// As a parameter type: a bound of `index` or `find`, clamped as those of a slice are.
struct Bounded {
    Size value;
};
template <>
struct Parameter<Bounded> : HeldParameter<Bounded> {
    Status load(const Argument& argument) {
        if (!has_index(argument.value))
            return raise<TypeError>(argument.cx, "slice indices must be integers or have an __index__ method");
        const Size bound = TRY(to_clamped_size(argument.cx, argument.value));
        return hold(Bounded{bound});
    }
};

}  // namespace skerry::py
