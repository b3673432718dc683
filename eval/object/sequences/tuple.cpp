// The tuple type, and the ways to make one. There is only one empty tuple, which all interpreters share.
#include "eval/object/protocols/iterators.hpp"
#include "eval/object/sequences/sequences.hpp"
#include "eval/object/tables/plain_keys.hpp"

namespace skerry::py {
namespace {

// Never destroyed, since threads may outlive the program's statics.
constinit struct {
    Object header{Object::immortal_count, 0, 0, 0, &type_for<Tuple>};
    Size size = 0;
} the_empty_tuple;

New<> create(Context& cx, Type& type, Value iterable) {
    Ref<Tuple> items = iterable.empty() ? Ref<Tuple>(empty_tuple()) : TRY(to_tuple(cx, iterable));
    if (&type == &type_for<Tuple>) return items;
    return tuple_from(cx, items->values(), type);
}

Result<std::int64_t> hash(Context& cx, Tuple& self) {
    TupleHasher hasher;
    for (const Value item : self.values()) hasher.add(TRY(hash_of(cx, item)));
    return hasher.finish(self.size);
}

New<> subscript(Context& cx, Tuple& self, Value key) {
    if (has_index(key)) {
        const Size given = TRY(to_subscript(cx, key));
        const Size index = TRY(fit_index(cx, given, self.size, "tuple index"));
        return self[index];
    }
    if (!is_exactly<Slice>(key))
        return raise<TypeError>(cx, "tuple indices must be integers or slices, not {}", type_name(key));
    const SliceBounds bounds = TRY(key.as<Slice>().bounds(cx));
    return slice_tuple(cx, self, bounds);
}

// Copies items into places that hold nothing, and returns the place after them.
SKERRY_INLINE Ref<>* copy_items(Values items, Ref<>* target) {
    for (const Value item : items) {
        new (target) Ref<>(item);
        ++target;
    }
    return target;
}

New<> concatenate(Context& cx, Tuple& self, Value other) {
    if (!is<Tuple>(other))
        return raise<TypeError>(cx, "can only concatenate tuple (not \"{}\") to tuple", type_name(other));
    const auto& tail = other.as<Tuple>();
    if (tail.size == 0) return slice_tuple(cx, self, {0, self.size, 1});
    Ref<Tuple> sum = TRY(allocate_tuple(cx, self.size + tail.size));
    Ref<>* const rest = copy_items(self.values(), sum->begin());
    copy_items(tail.values(), rest);
    return sum;
}

New<> repeat(Context& cx, Tuple& self, Size times) {
    if (times == 1) return slice_tuple(cx, self, {0, self.size, 1});
    const Size total = TRY(repeated_size(cx, self.size, times));
    Ref<Tuple> product = TRY(allocate_tuple(cx, total));
    Ref<>* target = product->begin();
    while (target != product->end()) target = copy_items(self.values(), target);
    return product;
}

Result<bool> has_item(Context& cx, Tuple& self, Value item) {
    const Size index = TRY(find_item(cx, self.values(), item));
    return index >= 0;
}

New<> compare_tuples(Context& cx, Tuple& self, Value other, CompareOp op) {
    if (!is<Tuple>(other)) return not_implemented;
    return compare_sequences(cx, self.values(), other.as<Tuple>().values(), op);
}

New<Str> represent(Context& cx, Tuple& self) {
    return represent_items(cx, self, self.values(), "(", self.size == 1 ? ",)" : ")");
}

Result<Size> index_of(Context& cx, Tuple& self, Value value, Bounded start, Bounded stop) {
    const Size index = TRY(find_item(cx, self.values(), value, start.value, stop.value));
    if (index < 0) return raise<ValueError>(cx, "tuple.index(x): x not in tuple");
    return index;
}

void define_tuple(TypeBuilder& type) {
    type.flags(Type::subclassable | Type::variable_size | Type::matches_sequence | Type::matches_self);
    type.generic();
    type.constructor("(iterable=<absent>, /)", create);
    type.slots.hash = slot<hash>;
    type.slots.get_item = slot<subscript>;
    type.slots.concat = slot<concatenate>;
    type.slots.repeat = slot<repeat>;
    type.slots.length = [](Context&, Value self) -> Result<Size> { return self.as<Tuple>().size; };
    type.slots.contains = slot<has_item>;
    type.slots.compare = slot<compare_tuples>;
    type.slots.repr = slot<represent>;
    type.slots.iterate = [](Context& cx, Value self) { return make_index_iterator(cx, type_for<TupleIterator>, self); };
    type.method("count(value, /)",
                [](Context& cx, Tuple& self, Value value) { return count_item(cx, self.values(), value); });
    type.method("index(value, start=0, stop=sys.maxsize, /)", index_of);
    type.method("__getnewargs__()", [](Context& cx, Tuple& self) { return pack(cx, tuple_from(cx, self.values())); });
}

const BuiltinType<Tuple> tuple_type{"tuple", define_tuple};

}  // namespace

Tuple& empty_tuple() { return *reinterpret_cast<Tuple*>(&the_empty_tuple); }

New<Tuple> allocate_tuple(Context& cx, Size size, Type& type) {
    if (size == 0 && &type == &type_for<Tuple>) return empty_tuple();
    constexpr Size most_items = INT64_MAX / (2 * sizeof(Value));
    if (size > most_items) return raise_no_memory(cx);
    Ref<Tuple> tuple = TRY(make_sized<Tuple>(cx, type, size * sizeof(Value)));
    tuple->size = size;
    for (Ref<>& item : *tuple) new (&item) Ref<>(Ref<>::adopt(opaque_empty()));
    return tuple;
}

New<Tuple> tuple_from(Context& cx, Values items, Type& type) {
    if (items.empty() && &type == &type_for<Tuple>) return empty_tuple();
    if (&type == &type_for<Tuple>) return fill_tuple<false>(cx, const_cast<Value*>(items.begin()), items.size());
    Ref<Tuple> tuple = TRY(make_sized<Tuple>(cx, type, items.size() * sizeof(Value)));
    tuple->size = items.size();
    copy_items(items, tuple->begin());
    return tuple;
}

New<Tuple> slice_tuple(Context& cx, Tuple& tuple, SliceBounds bounds) {
    const Size count = bounds.fit(tuple.size);
    if (count == tuple.size && bounds.step == 1 && is_exactly<Tuple>(tuple)) return tuple;
    if (bounds.step == 1) return tuple_from(cx, {tuple.begin() + bounds.start, count});
    Ref<Tuple> part = TRY(allocate_tuple(cx, count));
    for (Size index = 0; index < count; ++index) (*part)[index] = tuple[bounds.at(index)];
    return part;
}

New<Tuple> to_tuple(Context& cx, Value iterable) {
    if (is_exactly<Tuple>(iterable)) return iterable.as<Tuple>();
    if (is_exactly<List>(iterable)) return tuple_from(cx, iterable.as<List>().items.values());
    const Ref<List> list = TRY(to_list(cx, iterable));
    return tuple_from(cx, list->items.values());
}

}  // namespace skerry::py
