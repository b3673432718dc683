#include "eval/object/sequences/range.hpp"

#include "eval/object/numbers/int/boxed_int.hpp"
#include "eval/object/prelude.hpp"
#include "eval/object/protocols/iterators.hpp"

namespace skerry::py {
namespace {

constexpr Value zero = Value::small(0);
constexpr Value one = Value::small(1);

// For a range with a value that is no small int.
struct LongRangeIterator : Object {
    Ref<Range> range;
    Ref<> index = zero;
};

New<> item_at(Context& cx, const Range& range, Value index) {
    const Ref<> offset = TRY(int_multiply(cx, index, range.step));
    return int_add(cx, range.start, offset);
}

bool has_index_in(const Range& range, Value index) {
    return int_sign(index) >= 0 && compare_ints(index, range.length) < 0;
}

SKERRY_INLINE Size small_length_between(Size start, Size stop, Size step) {
    if (step == 1) return larger(stop - start, 0);
    const Size distance = step < 0 ? start - stop : stop - start;
    const Size stride = step < 0 ? -step : step;
    return distance > 0 ? (distance - 1) / stride + 1 : 0;
}

New<> length_between(Context& cx, Value start, Value stop, Value step) {
    if (step.is_small() && Value::is_small_pair(start, stop))
        return make_int(cx, small_length_between(start.as_small(), stop.as_small(), step.as_small()));
    // Division rounds down, so negating before and after rounds up.
    const Ref<> negated_distance = TRY(int_subtract(cx, start, stop));
    const Ref<> negated_count = TRY(int_floor_divide(cx, negated_distance, step));
    if (int_sign(negated_count) > 0) return zero;
    return int_negate(cx, negated_count);
}

New<> slice_range(Context& cx, const Range& self, const Slice& slice) {
    const Ref<Tuple> indices = TRY(slice_indices(cx, slice, self.length));
    const Ref<> start = TRY(item_at(cx, self, (*indices)[0]));
    const Ref<> stop = TRY(item_at(cx, self, (*indices)[1]));
    const Ref<> step = TRY(int_multiply(cx, (*indices)[2], self.step));
    return make_range(cx, start, stop, step);
}

New<> subscript(Context& cx, Range& self, Value key) {
    if (is_exactly<Slice>(key)) return slice_range(cx, self, key.as<Slice>());
    if (!has_index(key))
        return raise<TypeError>(cx, "range indices must be integers or slices, not {}", type_name(key));
    Ref<> index = TRY(to_index(cx, key));
    if (int_sign(index) < 0) index = TRY(int_add(cx, index, self.length));
    if (!has_index_in(self, index)) return raise<IndexError>(cx, "range object index out of range");
    return item_at(cx, self, index);
}

// Whether its place can be calculated. Anything else has its own idea of equality, and is compared with each item.
bool is_plain_int(Value item) { return is_exact_int(item) || item.is_bool(); }

// The index of the item, or empty.
New<> calculate_position(Context& cx, const Range& self, Value item) {
    const Ref<> offset = TRY(int_subtract(cx, item, self.start));
    Ref<> index;
    Ref<> remainder;
    TRY(int_divmod(cx, offset, self.step, &index, &remainder));
    if (remainder != zero || !has_index_in(self, index)) return Value();
    return index;
}

// The first index of an equal item, from `index` on, or empty.
New<> search_from(Context& cx, const Range& self, Value item, Ref<> index) {
    while (compare_ints(index, self.length) < 0) {
        TRY(check_interrupts(cx));
        const Ref<> candidate = TRY(item_at(cx, self, index));
        if (TRY(same_or_equal(cx, candidate, item))) return index;
        index = TRY(int_add(cx, index, one));
    }
    return Value();
}

New<> position_of(Context& cx, const Range& self, Value item) {
    return is_plain_int(item) ? calculate_position(cx, self, item) : search_from(cx, self, item, zero);
}

Result<bool> has_item(Context& cx, Range& self, Value item) {
    const Ref<> index = TRY(position_of(cx, self, item));
    return !index.empty();
}

New<> index_of(Context& cx, Range& self, Value item) {
    Ref<> index = TRY(position_of(cx, self, item));
    if (index.empty()) return raise<ValueError>(cx, "{} is not in range", Repr{item});
    return index;
}

Result<Size> count_of(Context& cx, Range& self, Value item) {
    Ref<> index = TRY(position_of(cx, self, item));
    if (is_plain_int(item)) return Size{index.empty() ? 0 : 1};
    Size count = 0;
    while (!index.empty()) {
        ++count;
        const Ref<> following = TRY(int_add(cx, index, one));
        index = TRY(search_from(cx, self, item, following));
    }
    return count;
}

// What decides equality. Ranges with the same items are equal, so a part that changes no item is left out.
New<Tuple> essence(Context& cx, const Range& range) {
    const Value start = range.length == zero ? none : Value(range.start);
    const Value step = compare_ints(range.length, one) <= 0 ? none : Value(range.step);
    return tuple_of(cx, range.length, start, step);
}

Result<std::int64_t> hash(Context& cx, Range& self) {
    const Ref<Tuple> parts = TRY(essence(cx, self));
    return hash_of(cx, parts);
}

New<> compare_ranges(Context& cx, Range& self, Value other, CompareOp op) {
    if (!is<Range>(other) || !is_equality(op)) return not_implemented;
    const Ref<Tuple> left = TRY(essence(cx, self));
    const Ref<Tuple> right = TRY(essence(cx, other.as<Range>()));
    return compare(cx, left, right, op);
}

New<Str> represent(Context& cx, Range& range) {
    if (range.step == one) return format_str(cx, "range({}, {})", Repr{range.start}, Repr{range.stop});
    return format_str(cx, "range({}, {}, {})", Repr{range.start}, Repr{range.stop}, Repr{range.step});
}

New<> reduce(Context& cx, Range& self) { return pack(cx, self.type, tuple_of(cx, self.start, self.stop, self.step)); }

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

New<> iterate_backwards(Context& cx, Range& self) {
    if (is_short(self)) {
        const Size step = self.step.as_small();
        const Size count = self.length.as_small();
        const Size last = self.start.as_small() + (count - 1) * step;
        return make_iterator(cx, last, -step, count);
    }
    const Ref<Slice> backwards = TRY(make_slice(cx, none, none, Value::small(-1)));
    const Ref<> reversed = TRY(slice_range(cx, self, *backwards));
    return iterate(cx, reversed);
}

New<Range> create(Context& cx, Type& /*type*/, Value first, Value second, Value step) {
    if (second.empty()) return make_range(cx, zero, first, step);
    return make_range(cx, first, second, step);
}

void define_range(TypeBuilder& type) {
    type.flags(Type::matches_sequence);
    type.constructor("(start, stop=<absent>, step=1, /)", create);
    type.slots.get_item = slot<subscript>;
    type.slots.iterate = slot<iterate_range>;
    type.slots.length = [](Context& cx, Value self) { return to_int64(cx, self.as<Range>().length); };
    type.slots.truth = [](Context&, Value self) -> Result<bool> { return self.as<Range>().length != zero; };
    type.slots.contains = slot<has_item>;
    type.slots.hash = slot<hash>;
    type.slots.compare = slot<compare_ranges>;
    type.slots.repr = slot<represent>;
    type.field("start", &Range::start);
    type.field("stop", &Range::stop);
    type.field("step", &Range::step);
    type.method("count(value, /)", count_of);
    type.method("index(value, /)", index_of);
    type.method("__reversed__()", iterate_backwards);
    type.method("__reduce__()", reduce);
}

New<> next_short(Context& /*cx*/, RangeIterator& self) {
    if (self.remaining == 0) return Value();
    const Size item = self.next;
    self.next += self.step;
    --self.remaining;
    return Value::small(item);
}

New<> reduce_short(Context& cx, RangeIterator& self) {
    const Ref<> start = TRY(make_int(cx, self.next));
    const Ref<> stop = TRY(make_int(cx, self.next + self.remaining * self.step));
    const Ref<> step = TRY(make_int(cx, self.step));
    const Ref<Range> rest = TRY(make_range(cx, start, stop, step));
    return reduce_iterator(cx, rest, zero);
}

void restore_short(Context& /*cx*/, RangeIterator& self, Size index) {
    const Size skipped = smaller(larger(index, 0), self.remaining);
    self.next += skipped * self.step;
    self.remaining -= skipped;
}

void define_iterator(TypeBuilder& type) {
    type.flags(Type::endless_source);
    type.iterator(slot<next_short>);
    type.method("__length_hint__()", [](Context&, RangeIterator& self) { return self.remaining; });
    type.method("__reduce__()", reduce_short);
    type.method("__setstate__(state, /)", restore_short);
}

New<> next_long(Context& cx, LongRangeIterator& self) {
    if (compare_ints(self.index, self.range->length) >= 0) return Value();
    const Ref<> index = self.index;
    self.index = TRY(int_add(cx, index, one));
    return item_at(cx, *self.range, index);
}

Status restore_long(Context& cx, LongRangeIterator& self, Value state) {
    const Ref<> index = TRY(to_index(cx, state));
    self.index = clamp_int(index, zero, self.range->length);
    return ok;
}

void define_long_iterator(TypeBuilder& type) {
    type.flags(Type::endless_source);
    type.iterator(slot<next_long>);
    type.method("__length_hint__()",
                [](Context& cx, LongRangeIterator& self) { return int_subtract(cx, self.range->length, self.index); });
    type.method("__reduce__()",
                [](Context& cx, LongRangeIterator& self) { return reduce_iterator(cx, self.range, self.index); });
    type.method("__setstate__(state, /)", restore_long);
}

const BuiltinType<Range> range_type{"range", define_range};
const BuiltinType<RangeIterator> iterator_type{"range_iterator", define_iterator};
const BuiltinType<LongRangeIterator> long_iterator_type{"longrange_iterator", define_long_iterator};

// The part is empty, and so is made anew with no test of what it held: every `for` over a range comes this way.
SKERRY_INLINE Status fill_part(Context& cx, Ref<>& part, Value given) {
    Ref<> number = given.is_small() ? Ref<>::adopt(given) : TRY(to_index(cx, given));
    new (&part) Ref<>(std::move(number));
    return ok;
}

}  // namespace

New<Range> make_range(Context& cx, Value start, Value stop, Value step) {
    Ref<Range> range = TRY(make<Range>(cx));
    TRY(fill_part(cx, range->start, start));
    TRY(fill_part(cx, range->stop, stop));
    TRY(fill_part(cx, range->step, step));
    if (range->step == zero) return raise<ValueError>(cx, "range() arg 3 must not be zero");
    range->length = TRY(length_between(cx, range->start, range->stop, range->step));
    return range;
}

}  // namespace skerry::py
