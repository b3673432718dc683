#include "eval/object/sequences/range.hpp"

#include "eval/object/numbers/int/boxed_int.hpp"
#include "eval/object/prelude.hpp"
#include "eval/object/protocols/iterators.hpp"

namespace skerry::py {
namespace {

constexpr Value zero = Value::small(0);
constexpr Value one = Value::small(1);

struct LongRangeIterator : Object {
    Ref<Range> range;
    Ref<> index = zero;
};

New<> item_at(Context& cx, const Range& range, Value index) {
    return int_add(cx, range.start, TRY(int_multiply(cx, index, range.step)));
}

New<> length_between(Context& cx, Value start, Value stop, Value step) {
    if (step == one && Value::is_small_pair(start, stop))
        return make_int(cx, larger(stop.as_small() - start.as_small(), 0));
    if (step.is_small() && Value::is_small_pair(start, stop)) {
        const Size stride = step.as_small(), distance = (stop.as_small() - start.as_small()) * (stride < 0 ? -1 : 1);
        return make_int(cx, distance > 0 ? (distance - 1) / (stride < 0 ? -stride : stride) + 1 : 0);
    }
    const Ref<> count = TRY(int_negate(cx, TRY(int_floor_divide(cx, TRY(int_subtract(cx, start, stop)), step))));
    return int_sign(count) < 0 ? zero : Value(count);
}

New<> subscript(Context& cx, Range& self, Value key) {
    if (is_exactly<Slice>(key)) {
        const Ref<Tuple> parts = TRY(slice_indices(cx, key.as<Slice>(), self.length));
        const Ref<> start = TRY(item_at(cx, self, (*parts)[0])), stop = TRY(item_at(cx, self, (*parts)[1]));
        return make_range(cx, start, stop, TRY(int_multiply(cx, (*parts)[2], self.step)));
    }
    if (!has_index(key))
        return raise<TypeError>(cx, "range indices must be integers or slices, not {}", type_name(key));
    Ref<> index = TRY(to_index(cx, key));
    if (int_sign(index) < 0) index = TRY(int_add(cx, index, self.length));
    if (int_sign(index) < 0 || compare_ints(index, self.length) >= 0)
        return raise<IndexError>(cx, "range object index out of range");
    return item_at(cx, self, index);
}

// The index of the item, or empty. Gives their number in `count`, if that is wanted.
New<> position_of(Context& cx, Range& self, Value item, Size* count = nullptr) {
    Ref<> index;
    if (is_exact_int(item) || item.is_bool()) {
        Ref<> remainder;
        TRY(int_divmod(cx, TRY(int_subtract(cx, item, self.start)), self.step, &index, &remainder));
        if (remainder != zero || int_sign(index) < 0 || compare_ints(index, self.length) >= 0) return Value();
        if (count != nullptr) *count = 1;
        return index;
    }
    for (index = zero; compare_ints(index, self.length) < 0; index = TRY(int_add(cx, index, one))) {
        TRY(check_interrupts(cx));
        if (!TRY(same_or_equal(cx, TRY(item_at(cx, self, index)), item))) continue;
        if (count == nullptr) return index;
        ++*count;
    }
    return Value();
}

// What decides equality.
New<Tuple> essence(Context& cx, const Range& range) {
    return tuple_of(cx, range.length, range.length == zero ? none : Value(range.start),
                    compare_ints(range.length, one) <= 0 ? none : Value(range.step));
}

bool is_short(const Range& range) {
    return Value::is_small_pair(range.start, range.stop) && Value::is_small_pair(range.step, range.length);
}

New<> make_iterator(Context& cx, Size first, Size step, Size count) {
    Ref<RangeIterator> iterator = TRY(make<RangeIterator>(cx));
    iterator->next = first;
    iterator->step = step;
    iterator->remaining = count;
    return iterator;
}

New<> iterate_range(Context& cx, Range& self) {
    if (is_short(self)) return make_iterator(cx, self.start.as_small(), self.step.as_small(), self.length.as_small());
    Ref<LongRangeIterator> iterator = TRY(make<LongRangeIterator>(cx));
    iterator->range = self;
    return iterator;
}

const BuiltinType<Range> range_type{
    "range", [](TypeBuilder& type) {
        type.flags(Type::matches_sequence);
        type.constructor(
            "(start, stop=<absent>, step=1, /)", [](Context& cx, Type&, Value start, Value stop, Value step) {
                return stop.empty() ? make_range(cx, zero, start, step) : make_range(cx, start, stop, step);
            });
        type.slots.get_item = slot<subscript>;
        type.slots.iterate = slot<iterate_range>;
        type.slots.length = [](Context& cx, Value self) { return to_int64(cx, self.as<Range>().length); };
        type.slots.truth = [](Context&, Value self) -> Result<bool> { return self.as<Range>().length != zero; };
        type.slots.contains = [](Context& cx, Value self, Value item) -> Result<bool> {
            return !TRY(position_of(cx, self.as<Range>(), item)).empty();
        };
        type.slots.hash = [](Context& cx, Value self) -> Result<std::int64_t> {
            return hash_of(cx, TRY(essence(cx, self.as<Range>())));
        };
        type.slots.compare = [](Context& cx, Value self, Value other, CompareOp op) -> New<> {
            if (!is<Range>(other) || !is_equality(op)) return not_implemented;
            return compare(cx, TRY(essence(cx, self.as<Range>())), TRY(essence(cx, other.as<Range>())), op);
        };
        type.slots.repr = [](Context& cx, Value self) {
            const auto& range = self.as<Range>();
            if (range.step == one) return format_str(cx, "range({}, {})", Repr{range.start}, Repr{range.stop});
            return format_str(cx, "range({}, {}, {})", Repr{range.start}, Repr{range.stop}, Repr{range.step});
        };
        type.field("start", &Range::start);
        type.field("stop", &Range::stop);
        type.field("step", &Range::step);
        type.method("count(value, /)", [](Context& cx, Range& self, Value item) -> Result<Size> {
            Size count = 0;
            TRY(position_of(cx, self, item, &count));
            return count;
        });
        type.method("index(value, /)", [](Context& cx, Range& self, Value item) -> New<> {
            Ref<> index = TRY(position_of(cx, self, item));
            return index.empty() ? raise<ValueError>(cx, "{} is not in range", Repr{item}) : New<>(index);
        });
        type.method("__reversed__()", [](Context& cx, Range& self) -> New<> {
            if (is_short(self)) {
                const Size step = self.step.as_small(), count = self.length.as_small();
                return make_iterator(cx, self.start.as_small() + (count - 1) * step, -step, count);
            }
            return iterate(cx, TRY(subscript(cx, self, TRY(make_slice(cx, none, none, Value::small(-1))))));
        });
        type.method("__reduce__()", [](Context& cx, Range& self) -> New<> {
            return tuple_of(cx, self.type, TRY(tuple_of(cx, self.start, self.stop, self.step)));
        });
    }};

const BuiltinType<RangeIterator> iterator_type{
    "range_iterator", [](TypeBuilder& type) {
        type.flags(Type::endless_source);
        type.iterator([](Context&, Value self) -> New<> {
            auto& iterator = self.as<RangeIterator>();
            if (iterator.remaining == 0) return Value();
            --iterator.remaining;
            return Value::small(std::exchange(iterator.next, iterator.next + iterator.step));
        });
        type.method("__length_hint__()", [](Context&, RangeIterator& self) { return self.remaining; });
        type.method("__reduce__()", [](Context& cx, RangeIterator& self) -> New<> {
            const Ref<Tuple> parts = TRY(pack(cx, self.next, self.next + self.remaining * self.step, self.step));
            return reduce_iterator(cx, TRY(make_range(cx, (*parts)[0], (*parts)[1], (*parts)[2])), zero);
        });
        type.method("__setstate__(state, /)", [](Context&, RangeIterator& self, Size index) {
            index = smaller(larger(index, 0), self.remaining);
            self.next += index * self.step;
            self.remaining -= index;
        });
    }};

const BuiltinType<LongRangeIterator> long_iterator_type{
    "longrange_iterator", [](TypeBuilder& type) {
        type.flags(Type::endless_source);
        type.iterator([](Context& cx, Value self) -> New<> {
            auto& iterator = self.as<LongRangeIterator>();
            if (compare_ints(iterator.index, iterator.range->length) >= 0) return Value();
            return item_at(cx, *iterator.range, std::exchange(iterator.index, TRY(int_add(cx, iterator.index, one))));
        });
        type.method("__length_hint__()", [](Context& cx, LongRangeIterator& self) {
            return int_subtract(cx, self.range->length, self.index);
        });
        type.method("__reduce__()",
                    [](Context& cx, LongRangeIterator& self) { return reduce_iterator(cx, self.range, self.index); });
        type.method("__setstate__(state, /)", [](Context& cx, LongRangeIterator& self, Value state) -> Status {
            const Ref<> index = TRY(to_index(cx, state));
            self.index = int_sign(index) < 0                           ? zero
                         : compare_ints(index, self.range->length) > 0 ? Value(self.range->length)
                                                                       : Value(index);
            return ok;
        });
    }};

}  // namespace

New<Range> make_range(Context& cx, Value start, Value stop, Value step) {
    Ref<Range> range = TRY(make<Range>(cx));
    for (const auto& [part, given] : {std::pair(&range->start, start), {&range->stop, stop}, {&range->step, step}})
        new (part) Ref<>(given.is_small() ? Ref<>::adopt(given) : TRY(to_index(cx, given)));
    if (range->step == zero) return raise<ValueError>(cx, "range() arg 3 must not be zero");
    range->length = TRY(length_between(cx, range->start, range->stop, range->step));
    return range;
}

}  // namespace skerry::py
