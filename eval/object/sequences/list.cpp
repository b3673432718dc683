#include <algorithm>

#include "eval/object/core/whole_step.hpp"
#include "eval/object/protocols/iterators.hpp"
#include "eval/object/sequences/sequences.hpp"

namespace skerry::py {
namespace {

void move_items(Ref<>* target, Ref<>* source, Size count) {
    if (count > 0) std::memmove(static_cast<void*>(target), source, count * sizeof(Value));
}

// Gives back memory once a list is a small part of what it was. Failing to is harmless.
void trim(Context& cx, Vector<Ref<>>& items) {
    if (items.capacity() < 256 || items.size() > items.capacity() / 4) return;
    const ErrorAside aside(cx);
    if (items.shrink_to(cx, items.capacity() / 2).failed()) cx.raised.reset();
}

// The removed items are released last, when the list is whole again.
Status replace_range(Context& cx, List& list, Size start, Size count, Values added) {
    Vector<Ref<>>& items = list.items;
    const auto outlives_it = [](Value item) {
        return !item.is_object() || item.object().count > 1 << 10 || item.object().immortal();
    };
    if (count == added.size() && count < 1 << 10 &&
        std::all_of(items.data() + start, items.data() + start + count, outlives_it)) {
        for (Size index = 0; index < count; ++index) items[start + index] = added[index];
        return ok;
    }
    Vector<Ref<>> removed;
    TRY(removed.reserve(cx, count));
    TRY(items.make_room(cx, added.size() - count));
    move_items(removed.data(), items.data() + start, count);
    removed.set_size(count);
    move_items(items.data() + start + added.size(), items.data() + start + count, items.size() - start - count);
    for (Size index = 0; index < added.size(); ++index) new (&items[start + index]) Ref<>(added[index]);
    items.set_size(items.size() - count + added.size());
    trim(cx, items);
    return ok;
}

Status delete_extended(Context& cx, List& list, SliceBounds bounds, Size count) {
    if (bounds.step < 0) bounds = {bounds.start + (count - 1) * bounds.step, 0, -bounds.step};
    Vector<Ref<>> removed;
    TRY(removed.reserve(cx, count));
    Size kept = bounds.start;
    for (Size index = bounds.start; count > 0 && index < list.size(); ++index) {
        if (removed.size() < count && index == bounds.start + removed.size() * bounds.step) {
            removed.push_reserved(std::move(list.items[index]));
        } else {
            list.items[kept++] = std::move(list.items[index]);
        }
    }
    list.items.set_size(list.size() - count);
    return ok;
}

Raised raise_bad_key(Context& cx, Value key) {
    return raise<TypeError>(cx, "list indices must be integers or slices, not {}", type_name(key));
}

New<> subscript(Context& cx, List& self, Value key) {
    if (is_exactly<Slice>(key)) return slice_list(cx, self, TRY(key.as<Slice>().bounds(cx)));
    if (!has_index(key)) return raise_bad_key(cx, key);
    const Size index = TRY(to_subscript(cx, key));
    return self.items[TRY(fit_index(cx, index, self.size(), "list index"))];
}

Status assign(Context& cx, List& self, Value key, Value value) {
    if (is_exactly<Slice>(key)) return assign_list_slice(cx, self, TRY(key.as<Slice>().bounds(cx)), value);
    if (!has_index(key)) return raise_bad_key(cx, key);
    Size index = TRY(to_subscript(cx, key));
    index = TRY(fit_index(cx, index, self.size(), "list assignment index"));
    if (value.empty()) {
        self.remove_at(index);
    } else {
        self.items[index] = value;
    }
    return ok;
}

New<> concatenate(Context& cx, List& self, Value other) {
    if (!is<List>(other))
        return raise<TypeError>(cx, "can only concatenate list (not \"{}\") to list", type_name(other));
    Ref<List> sum = TRY(make<List>(cx));
    TRY(sum->items.reserve(cx, self.size() + other.as<List>().size()));
    for (const List* part : {&self, &other.as<List>()}) TRY(sum->items.append(cx, part->items.data(), part->size()));
    return sum;
}

New<> repeat_in_place(Context& cx, List& self, Size times) {
    const Size total = TRY(repeated_size(cx, self.size(), times));
    if (total == 0) self.items.clear();
    TRY(self.items.reserve(cx, total));
    for (Size index = 0; self.size() < total; ++index) self.items.push_reserved(self.items[index]);
    return self;
}

New<> pop(Context& cx, List& self, Size index) {
    if (self.size() == 0) return raise<IndexError>(cx, "pop from empty list");
    Ref<> item = self.remove_at(TRY(fit_index(cx, index, self.size(), "pop index")));
    trim(cx, self.items);
    return item;
}

const BuiltinType<List> list_type{
    "list", [](TypeBuilder& type) {
        type.flags(Type::subclassable | Type::matches_sequence | Type::matches_self);
        type.generic();
        type.blank_constructor<List>();
        type.method("__init__(iterable=<absent>, /)", [](Context& cx, List& self, Value iterable) {
            self.items.clear();
            return iterable.empty() ? ok : self.extend(cx, iterable);
        });
        type.slots.get_item = slot<subscript>;
        type.slots.set_item = slot<assign>;
        type.slots.concat = slot<concatenate>;
        type.slots.repeat_in_place = slot<repeat_in_place>;
        type.slots.repeat = [](Context& cx, Value self, Size times) -> New<> {
            const Vector<Ref<>>& items = self.as<List>().items;
            const Ref<List> product = TRY(make<List>(cx));
            TRY(product->items.reserve(cx, TRY(repeated_size(cx, items.size(), times))));
            if (items.size() == 1) {
                for (Ref<>*target = product->items.data(), *const end = target + larger(times, 0); target != end;)
                    new (target++) Ref<>(items[0]);
                product->items.set_size(larger(times, 0));
                return product;
            }
            if (times > 0) TRY(product->items.append(cx, items.data(), items.size()));
            return repeat_in_place(cx, *product, times);
        };
        type.slots.concat_in_place = [](Context& cx, Value self, Value other) -> New<> {
            TRY(self.as<List>().extend(cx, other));
            return self;
        };
        type.slots.length = [](Context&, Value self) -> Result<Size> { return self.as<List>().size(); };
        type.slots.contains = [](Context& cx, Value self, Value item) -> Result<bool> {
            return TRY(find_item(cx, self.as<List>().items, item)) >= 0;
        };
        type.slots.compare = [](Context& cx, Value self, Value other, CompareOp op) -> New<> {
            if (!is<List>(other)) return not_implemented;
            if (is_equality(op) && self.as<List>().size() != other.as<List>().size())
                return Value::boolean(op == CompareOp::not_equal);
            return compare_sequences(cx, self.as<List>().items, other.as<List>().items, op);
        };
        type.slots.repr = [](Context& cx, Value self) {
            return represent_items(cx, self, self.as<List>().items, "[", "]");
        };
        type.slots.iterate = [](Context& cx, Value self) {
            return make_index_iterator(cx, type_for<ListIterator>, self);
        };
        type.method("__reversed__()", [](Context& cx, List& self) -> New<> {
            Ref<IndexIterator> iterator = TRY(make_as<IndexIterator>(cx, type_for<ListReverseIterator>));
            iterator->sequence = self;
            iterator->index = self.size() - 1;
            return iterator;
        });
        type.method("append(object, /)", [](Context& cx, List& self, Value item) { return self.append(cx, item); });
        type.shortcut(NativeSpec::Shortcut::append);
        type.method("extend(iterable, /)",
                    [](Context& cx, List& self, Value iterable) { return self.extend(cx, iterable); });
        type.method("insert(index, object, /)", [](Context& cx, List& self, Size index, Value item) {
            return self.insert(cx, index < 0 ? larger(index + self.size(), 0) : smaller(index, self.size()), item);
        });
        type.method("pop(index=-1, /)", pop);
        type.method("remove(value, /)", [](Context& cx, List& self, Value value) -> Status {
            const Size index = TRY(find_item(cx, self.items, value));
            if (index < 0) return raise<ValueError>(cx, "list.remove(x): x not in list");
            if (index < self.size()) self.remove_at(index);
            return ok;
        });
        type.method("clear()", [](Context&, List& self) { self.items.clear(); });
        type.method("copy()", [](Context& cx, List& self) { return list_from(cx, self.items.values()); });
        type.method("count(value, /)",
                    [](Context& cx, List& self, Value value) { return count_item(cx, self.items, value); });
        type.method("index(value, start=0, stop=sys.maxsize, /)",
                    [](Context& cx, List& self, Value value, Bounded start, Bounded stop) -> Result<Size> {
                        const Size index = TRY(find_item(cx, self.items, value, start.value, stop.value));
                        if (index < 0) return raise<ValueError>(cx, "{} is not in list", Repr{value});
                        return index;
                    });
        type.method("reverse()", [](Context&, List& self) { self.reverse(); });
        type.method("sort(*, key=None, reverse=False)",
                    [](Context& cx, List& self, Value key, Size reverse) { return self.sort(cx, key, reverse != 0); });
        type.method("__sizeof__()",
                    [](Context&, List& self) { return sizeof(List) + self.items.capacity() * sizeof(Value); });
    }};

}  // namespace

Status List::extend(Context& cx, Value iterable) {
    if (is_exactly<Tuple>(iterable)) return items.append(cx, iterable.as<Tuple>().begin(), iterable.as<Tuple>().size);
    if (is_exactly<List>(iterable) || iterable == *this) {
        TRY(items.make_room(cx, iterable.as<List>().size()));
        return items.append(cx, iterable.as<List>().items.data(), iterable.as<List>().size());
    }
    const Ref<> iterator = TRY(iterate(cx, iterable));
    // A hint from Python code may be wild, so only a built-in type's length is taken at its word.
    const Type& source = type_of(iterable);
    Size expected = 0;
    if (source.has(Type::is_class)) {
        constexpr Size most_believed = 1 << 16;
        expected = smaller(TRY(length_hint(cx, iterable, 0)), most_believed);
    } else if (source.slots.length != nullptr) {
        expected = TRY(length_hint(cx, iterable, 0));
    }
    TRY(items.make_room(cx, expected));
    const WholeStep step(cx, expected);
    while (true) {
        Ref<> item = TRY(next_item(cx, iterator));
        if (item.empty()) return ok;
        TRY(items.push(cx, std::move(item)));
    }
}

Status List::insert(Context& cx, Size index, Value item) {
    TRY(items.make_room(cx, 1));
    move_items(&items[index + 1], &items[index], size() - index);
    new (&items[index]) Ref<>(item);
    items.set_size(size() + 1);
    return ok;
}

Ref<> List::remove_at(Size index) {
    Ref<> item = std::move(items[index]);
    move_items(&items[index], &items[index + 1], size() - index - 1);
    items.set_size(size() - 1);
    return item;
}

void List::reverse() {
    Value* values = items.data();
    for (Size low = 0, high = size() - 1; low < high; ++low, --high) std::swap(values[low], values[high]);
}

New<List> list_from(Context& cx, Values items) {
    Ref<List> list = TRY(make<List>(cx));
    TRY(list->items.reserve(cx, items.size()));
    for (const Value item : items) list->items.push_reserved(item);
    return list;
}

New<List> slice_list(Context& cx, const List& list, SliceBounds bounds) {
    const Size count = bounds.fit(list.size());
    Ref<List> part = TRY(make<List>(cx));
    TRY(part->items.reserve(cx, count));
    const Ref<>* const source = list.items.data();
    Ref<>* const target = part->items.data();
    for (Size index = 0; index < count; ++index) new (target + index) Ref<>(source[bounds.start + index * bounds.step]);
    part->items.set_size(count);
    return part;
}

Status assign_list_slice(Context& cx, List& list, SliceBounds bounds, Value value) {
    if (value.empty()) {
        const Size count = bounds.fit(list.size());
        return bounds.step == 1 ? replace_range(cx, list, bounds.start, count, {})
                                : delete_extended(cx, list, bounds, count);
    }
    if (!is_iterable(value))
        return raise<TypeError>(
            cx, bounds.step == 1 ? "can only assign an iterable" : "must assign iterable to extended slice");
    const bool borrows = bounds.step == 1 && is_exactly<List>(value) && value != list;
    const Ref<List> added = borrows ? Ref<List>(value.as<List>()) : TRY(to_list(cx, value));
    const Size count = bounds.fit(list.size());
    if (bounds.step == 1) return replace_range(cx, list, bounds.start, count, added->items.values());
    if (added->size() != count)
        return raise<ValueError>(cx, "attempt to assign sequence of size {} to extended slice of size {}",
                                 added->size(), count);
    for (Size index = 0; index < count; ++index)
        std::swap<Value>(list.items[bounds.start + index * bounds.step], added->items[index]);
    return ok;
}

New<List> to_list(Context& cx, Value iterable) {
    Ref<List> list = TRY(make<List>(cx));
    TRY(list->extend(cx, iterable));
    return list;
}

}  // namespace skerry::py
