#include "eval/object/numbers/int/boxed_int.hpp"
#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

Status check_bound(Context& cx, Value bound) {
    return has_index(bound)
               ? ok
               : raise<TypeError>(cx, "slice indices must be integers or None or have an __index__ method");
}

SKERRY_INLINE Result<Size> read_bound(Context& cx, Value bound, Size fallback) {
    if (bound.is_small()) return bound.as_small();
    if (bound.is_none()) return fallback;
    TRY(check_bound(cx, bound));
    return to_clamped_size(cx, bound);
}

New<Tuple> parts_of(Context& cx, const Slice& slice) { return tuple_of(cx, slice.start, slice.stop, slice.step); }

const BuiltinType<Slice> slice_type{
    "slice", [](TypeBuilder& type) {
        type.constructor(
            "(start, stop=<absent>, step=None, /)", [](Context& cx, Type&, Value start, Value stop, Value step) {
                return stop.empty() ? make_slice(cx, none, start, none) : make_slice(cx, start, stop, step);
            });
        type.slots.repr = [](Context& cx, Value self) -> New<Str> {
            return format_str(cx, "slice{}", Repr{TRY(parts_of(cx, self.as<Slice>()))});
        };
        type.slots.compare = [](Context& cx, Value self, Value other, CompareOp op) -> New<> {
            if (!is<Slice>(other)) return not_implemented;
            return compare(cx, TRY(parts_of(cx, self.as<Slice>())), TRY(parts_of(cx, other.as<Slice>())), op);
        };
        type.field("start", &Slice::start);
        type.field("stop", &Slice::stop);
        type.field("step", &Slice::step);
        type.method("indices(length, /)", [](Context& cx, Slice& self, Value given) -> New<> {
            const Ref<> length = TRY(to_index(cx, given));
            if (int_sign(length) < 0) return raise<ValueError>(cx, "length should not be negative");
            return slice_indices(cx, self, length);
        });
        type.method("__reduce__()",
                    [](Context& cx, Slice& self) -> New<> { return tuple_of(cx, self.type, TRY(parts_of(cx, self))); });
    }};

}  // namespace

Result<SliceBounds> slice_bounds(Context& cx, Value start, Value stop, Value step) {
    const Size stride = larger(TRY(read_bound(cx, step, 1)), -INT64_MAX);
    if (stride == 0) return raise<ValueError>(cx, "slice step cannot be zero");
    return SliceBounds{TRY(read_bound(cx, start, stride < 0 ? INT64_MAX : 0)),
                       TRY(read_bound(cx, stop, stride < 0 ? INT64_MIN : INT64_MAX)), stride};
}

Result<SliceBounds> Slice::bounds(Context& cx) const { return slice_bounds(cx, start, stop, step); }

New<Tuple> slice_indices(Context& cx, const Slice& slice, Value length) {
    if (!slice.step.is_none()) TRY(check_bound(cx, slice.step));
    const Ref<> step = slice.step.is_none() ? Ref<>(Value::small(1)) : TRY(to_index(cx, slice.step));
    if (int_sign(step) == 0) return raise<ValueError>(cx, "slice step cannot be zero");
    const bool backwards = int_sign(step) < 0;
    const Value lowest = Value::small(backwards ? -1 : 0);
    const Ref<> highest = TRY(int_add(cx, length, lowest));
    const auto fit = [&](Value bound, bool defaults_high) -> New<> {
        if (bound.is_none()) return defaults_high ? Value(highest) : lowest;
        TRY(check_bound(cx, bound));
        Ref<> index = TRY(to_index(cx, bound));
        if (int_sign(index) < 0) index = TRY(int_add(cx, index, length));
        return compare_ints(index, lowest) < 0    ? lowest
               : compare_ints(index, highest) > 0 ? Value(highest)
                                                  : Value(index);
    };
    const Ref<> start = TRY(fit(slice.start, backwards));
    return tuple_of(cx, start, TRY(fit(slice.stop, !backwards)), step);
}

New<Slice> make_slice(Context& cx, Value start, Value stop, Value step) {
    Ref<Slice> slice = TRY(make<Slice>(cx));
    slice->start = start;
    slice->stop = stop;
    slice->step = step;
    return slice;
}

}  // namespace skerry::py
