// The slice type, and reading its bounds: as sizes for a sequence in memory, and as ints of any size for a range.
#include "eval/object/numbers/int/boxed_int.hpp"
#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

Status check_bound(Context& cx, Value bound) {
    if (has_index(bound)) return ok;
    return raise<TypeError>(cx, "slice indices must be integers or None or have an __index__ method");
}

SKERRY_INLINE Result<Size> read_bound(Context& cx, Value bound, Size fallback) {
    if (bound.is_small()) return bound.as_small();
    if (bound.is_none()) return fallback;
    TRY(check_bound(cx, bound));
    return to_clamped_size(cx, bound);
}

// As read_bound, for an int of any size.
New<> read_long_bound(Context& cx, Value bound, Value fallback) {
    if (bound.is_none()) return fallback;
    TRY(check_bound(cx, bound));
    return to_index(cx, bound);
}

New<Tuple> parts_of(Context& cx, const Slice& slice) { return tuple_of(cx, slice.start, slice.stop, slice.step); }

New<Slice> create(Context& cx, Type& /*type*/, Value first, Value second, Value step) {
    if (second.empty()) return make_slice(cx, none, first, none);
    return make_slice(cx, first, second, step);
}

New<Str> represent(Context& cx, Slice& self) {
    const Ref<Tuple> parts = TRY(parts_of(cx, self));
    return format_str(cx, "slice{}", Repr{parts});
}

New<> compare_slices(Context& cx, Slice& self, Value other, CompareOp op) {
    if (!is<Slice>(other)) return not_implemented;
    const Ref<Tuple> left = TRY(parts_of(cx, self));
    const Ref<Tuple> right = TRY(parts_of(cx, other.as<Slice>()));
    return compare(cx, left, right, op);
}

New<> indices(Context& cx, Slice& self, Value given) {
    const Ref<> length = TRY(to_index(cx, given));
    if (int_sign(length) < 0) return raise<ValueError>(cx, "length should not be negative");
    return slice_indices(cx, self, length);
}

void define_slice(TypeBuilder& type) {
    type.constructor("(start, stop=<absent>, step=None, /)", create);
    type.slots.repr = slot<represent>;
    type.slots.compare = slot<compare_slices>;
    type.field("start", &Slice::start);
    type.field("stop", &Slice::stop);
    type.field("step", &Slice::step);
    type.method("indices(length, /)", indices);
    type.method("__reduce__()", [](Context& cx, Slice& self) { return pack(cx, self.type, parts_of(cx, self)); });
}

const BuiltinType<Slice> slice_type{"slice", define_slice};

}  // namespace

Result<SliceBounds> slice_bounds(Context& cx, Value start, Value stop, Value step) {
    const Size given_stride = TRY(read_bound(cx, step, 1));
    const Size stride = larger(given_stride, -INT64_MAX);  // so that it can be negated
    if (stride == 0) return raise<ValueError>(cx, "slice step cannot be zero");
    const bool backwards = stride < 0;
    const Size first = TRY(read_bound(cx, start, backwards ? INT64_MAX : 0));
    const Size end = TRY(read_bound(cx, stop, backwards ? INT64_MIN : INT64_MAX));
    return SliceBounds{first, end, stride};
}

Result<SliceBounds> Slice::bounds(Context& cx) const { return slice_bounds(cx, start, stop, step); }

New<Tuple> slice_indices(Context& cx, const Slice& slice, Value length) {
    const Ref<> step = TRY(read_long_bound(cx, slice.step, Value::small(1)));
    if (int_sign(step) == 0) return raise<ValueError>(cx, "slice step cannot be zero");
    const bool backwards = int_sign(step) < 0;
    const Value lowest = Value::small(backwards ? -1 : 0);
    const Ref<> highest = TRY(int_add(cx, length, lowest));
    const auto fit = [&](Value bound, bool defaults_high) -> New<> {
        if (bound.is_none()) return defaults_high ? Value(highest) : lowest;
        Ref<> index = TRY(read_long_bound(cx, bound, {}));
        if (int_sign(index) < 0) index = TRY(int_add(cx, index, length));
        return clamp_int(index, lowest, highest);
    };
    const Ref<> start = TRY(fit(slice.start, backwards));
    const Ref<> stop = TRY(fit(slice.stop, !backwards));
    return tuple_of(cx, start, stop, step);
}

Value clamp_int(Value number, Value lowest, Value highest) {
    if (compare_ints(number, lowest) < 0) return lowest;
    if (compare_ints(number, highest) > 0) return highest;
    return number;
}

New<Slice> make_slice(Context& cx, Value start, Value stop, Value step) {
    Ref<Slice> slice = TRY(make<Slice>(cx));
    slice->start = start;
    slice->stop = stop;
    slice->step = step;
    return slice;
}

}  // namespace skerry::py
