#include <bit>

#include "eval/object/protocols/iterators.hpp"
#include "eval/object/sequences/sequences.hpp"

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

// The rounds of xxHash, with the constants that make sets of tuples iterate as they do on CPython.
Result<std::int64_t> hash(Context& cx, Tuple& self) {
    constexpr std::uint64_t first = 11400714785074694791U, second = 14029467366897019727U, fifth = 2870177450012600261U;
    std::uint64_t state = fifth;
    for (const Value item : self.values()) state = std::rotl(state + TRY(hash_of(cx, item)) * second, 31) * first;
    state += self.size ^ (fifth ^ 3527539U);
    return state == ~std::uint64_t{0} ? 1546275796 : static_cast<std::int64_t>(state);
}

New<> subscript(Context& cx, Tuple& self, Value key) {
    if (has_index(key)) return self[TRY(fit_index(cx, TRY(to_subscript(cx, key)), self.size, "tuple index"))];
    if (is_exactly<Slice>(key)) return slice_tuple(cx, self, TRY(key.as<Slice>().bounds(cx)));
    return raise<TypeError>(cx, "tuple indices must be integers or slices, not {}", type_name(key));
}

New<> concatenate(Context& cx, Tuple& self, Value other) {
    if (!is<Tuple>(other))
        return raise<TypeError>(cx, "can only concatenate tuple (not \"{}\") to tuple", type_name(other));
    if (other.as<Tuple>().size == 0) return slice_tuple(cx, self, {0, self.size, 1});
    Ref<Tuple> sum = TRY(allocate_tuple(cx, self.size + other.as<Tuple>().size));
    Ref<>* target = sum->begin();
    for (const Value item : self.values()) new (target++) Ref<>(item);
    for (const Value item : other.as<Tuple>().values()) new (target++) Ref<>(item);
    return sum;
}

New<> repeat(Context& cx, Tuple& self, Size times) {
    if (times == 1) return slice_tuple(cx, self, {0, self.size, 1});
    Ref<Tuple> product = TRY(allocate_tuple(cx, TRY(repeated_size(cx, self.size, times))));
    for (Ref<>* target = product->begin(); target != product->end();) {
        for (const Value item : self.values()) *target++ = item;
    }
    return product;
}

const BuiltinType<Tuple> tuple_type{
    "tuple", [](TypeBuilder& type) {
        type.flags(Type::subclassable | Type::variable_size | Type::matches_sequence | Type::matches_self);
        type.generic();
        type.constructor("(iterable=<absent>, /)", create);
        type.slots.hash = slot<hash>;
        type.slots.get_item = slot<subscript>;
        type.slots.concat = slot<concatenate>;
        type.slots.repeat = slot<repeat>;
        type.slots.length = [](Context&, Value self) -> Result<Size> { return self.as<Tuple>().size; };
        type.slots.contains = [](Context& cx, Value self, Value item) -> Result<bool> {
            return TRY(find_item(cx, self.as<Tuple>().values(), item)) >= 0;
        };
        type.slots.compare = [](Context& cx, Value self, Value other, CompareOp op) -> New<> {
            if (!is<Tuple>(other)) return not_implemented;
            return compare_sequences(cx, self.as<Tuple>().values(), other.as<Tuple>().values(), op);
        };
        type.slots.repr = [](Context& cx, Value self) {
            return represent_items(cx, self, self.as<Tuple>().values(), "(", self.as<Tuple>().size == 1 ? ",)" : ")");
        };
        type.slots.iterate = [](Context& cx, Value self) {
            return make_index_iterator(cx, type_for<TupleIterator>, self);
        };
        type.method("count(value, /)",
                    [](Context& cx, Tuple& self, Value value) { return count_item(cx, self.values(), value); });
        type.method("index(value, start=0, stop=sys.maxsize, /)",
                    [](Context& cx, Tuple& self, Value value, Bounded start, Bounded stop) -> Result<Size> {
                        const Size index = TRY(find_item(cx, self.values(), value, start.value, stop.value));
                        if (index < 0) return raise<ValueError>(cx, "tuple.index(x): x not in tuple");
                        return index;
                    });
        type.method("__getnewargs__()",
                    [](Context& cx, Tuple& self) -> New<> { return tuple_of(cx, TRY(tuple_from(cx, self.values()))); });
    }};

}  // namespace

Tuple& empty_tuple() { return *reinterpret_cast<Tuple*>(&the_empty_tuple); }

New<Tuple> allocate_tuple(Context& cx, Size size, Type& type) {
    if (size == 0 && &type == &type_for<Tuple>) return empty_tuple();
    if (size > INT64_MAX / 16) return raise_no_memory(cx);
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
    for (Size index = 0; index < items.size(); ++index) new (&(*tuple)[index]) Ref<>(items[index]);
    return tuple;
}

New<Tuple> slice_tuple(Context& cx, Tuple& tuple, SliceBounds bounds) {
    const Size count = bounds.fit(tuple.size);
    if (count == tuple.size && bounds.step == 1 && is_exactly<Tuple>(tuple)) return tuple;
    if (bounds.step == 1) return tuple_from(cx, {tuple.begin() + bounds.start, count});
    Ref<Tuple> part = TRY(allocate_tuple(cx, count));
    for (Size index = 0; index < count; ++index) (*part)[index] = tuple[bounds.start + index * bounds.step];
    return part;
}

New<Tuple> to_tuple(Context& cx, Value iterable) {
    if (is_exactly<Tuple>(iterable)) return iterable.as<Tuple>();
    if (is_exactly<List>(iterable)) return tuple_from(cx, iterable.as<List>().items.values());
    return tuple_from(cx, TRY(to_list(cx, iterable))->items.values());
}

}  // namespace skerry::py
