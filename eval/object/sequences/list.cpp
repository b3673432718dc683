// The list type, but for its sort. Releasing an item may run Python code that looks at the list, so whatever removes
// items makes the list whole before it lets them go.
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
    constexpr Size least_capacity = 256;
    if (items.capacity() < least_capacity || items.size() > items.capacity() / 4) return;
    const ErrorAside aside(cx);
    if (items.shrink_to(cx, items.capacity() / 2).failed()) cx.raised.reset();
}

// Whether these items can be overwritten one by one, since none can be freed by it. An object may stand in the range
// many times, so its count must be more than the range could hold.
bool all_outlive_removal(const Ref<>* first, Size count) {
    constexpr int longest_range = 1024;
    const auto outlives_it = [](Value item) {
        return !item.is_object() || item.object().count > longest_range || item.object().immortal();
    };
    return count < longest_range && std::all_of(first, first + count, outlives_it);
}

Status replace_range(Context& cx, List& list, Size start, Size count, Values added) {
    Vector<Ref<>>& items = list.items;
    if (count == added.size() && all_outlive_removal(items.data() + start, count)) {
        for (Size index = 0; index < count; ++index) items[start + index] = added[index];
        return ok;
    }
    Vector<Ref<>> removed;
    TRY(removed.reserve(cx, count));
    TRY(items.make_room(cx, added.size() - count));
    Ref<>* const range = items.data() + start;
    const Size tail = items.size() - start - count;
    move_items(removed.data(), range, count);
    removed.set_size(count);
    move_items(range + added.size(), range + count, tail);
    for (Size index = 0; index < added.size(); ++index) new (range + index) Ref<>(added[index]);
    items.set_size(start + added.size() + tail);
    trim(cx, items);
    return ok;
}

Status delete_extended(Context& cx, List& list, SliceBounds bounds, Size count) {
    if (count == 0) return ok;
    const SliceBounds doomed = bounds.ascending(count);
    Vector<Ref<>> removed;
    TRY(removed.reserve(cx, count));
    for (Size index = doomed.start; index < list.size(); ++index) {
        if (removed.size() < count && index == doomed.at(removed.size())) {
            removed.push_reserved(std::move(list.items[index]));
        } else {
            list.items[index - removed.size()] = std::move(list.items[index]);
        }
    }
    list.items.set_size(list.size() - count);
    return ok;
}

Raised raise_bad_key(Context& cx, Value key) {
    return raise<TypeError>(cx, "list indices must be integers or slices, not {}", type_name(key));
}

New<> subscript(Context& cx, List& self, Value key) {
    if (is_exactly<Slice>(key)) {
        const SliceBounds bounds = TRY(key.as<Slice>().bounds(cx));
        return slice_list(cx, self, bounds);
    }
    if (!has_index(key)) return raise_bad_key(cx, key);
    const Size given = TRY(to_subscript(cx, key));
    const Size index = TRY(fit_index(cx, given, self.size(), "list index"));
    return self.items[index];
}

Status assign(Context& cx, List& self, Value key, Value value) {
    if (is_exactly<Slice>(key)) {
        const SliceBounds bounds = TRY(key.as<Slice>().bounds(cx));
        return assign_list_slice(cx, self, bounds, value);
    }
    if (!has_index(key)) return raise_bad_key(cx, key);
    const Size given = TRY(to_subscript(cx, key));
    const Size index = TRY(fit_index(cx, given, self.size(), "list assignment index"));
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
    const auto& tail = other.as<List>();
    Ref<List> sum = TRY(make<List>(cx));
    TRY(sum->items.reserve(cx, self.size() + tail.size()));
    TRY(sum->items.append(cx, self.items.data(), self.size()));
    TRY(sum->items.append(cx, tail.items.data(), tail.size()));
    return sum;
}

New<> concatenate_in_place(Context& cx, List& self, Value other) {
    TRY(self.extend(cx, other));
    return self;
}

New<> repeat_in_place(Context& cx, List& self, Size times) {
    const Size total = TRY(repeated_size(cx, self.size(), times));
    if (total == 0) self.items.clear();
    TRY(self.items.reserve(cx, total));
    for (Size index = 0; self.size() < total; ++index) self.items.push_reserved(self.items[index]);
    return self;
}

New<> repeat(Context& cx, List& self, Size times) {
    const Vector<Ref<>>& items = self.items;
    Ref<List> product = TRY(make<List>(cx));
    const Size total = TRY(repeated_size(cx, items.size(), times));
    TRY(product->items.reserve(cx, total));
    if (items.size() == 1) {  // as in `[0] * n`, by far the commonest case
        Ref<>* const target = product->items.data();
        for (Size index = 0; index < total; ++index) new (target + index) Ref<>(items[0]);
        product->items.set_size(total);
        return product;
    }
    if (times > 0) TRY(product->items.append(cx, items.data(), items.size()));
    return repeat_in_place(cx, *product, times);
}

Status initialize(Context& cx, List& self, Value iterable) {
    self.items.clear();
    if (iterable.empty()) return ok;
    return self.extend(cx, iterable);
}

Result<bool> has_item(Context& cx, List& self, Value item) {
    const Size index = TRY(find_item(cx, self.items, item));
    return index >= 0;
}

New<> compare_lists(Context& cx, List& self, Value other, CompareOp op) {
    if (!is<List>(other)) return not_implemented;
    const auto& right = other.as<List>();
    if (is_equality(op) && self.size() != right.size()) return Value::boolean(op == CompareOp::not_equal);
    return compare_sequences(cx, self.items, right.items, op);
}

New<> iterate_backwards(Context& cx, List& self) {
    Ref<IndexIterator> iterator = TRY(make_as<IndexIterator>(cx, type_for<ListReverseIterator>));
    iterator->sequence = self;
    iterator->index = self.size() - 1;
    return iterator;
}

Status insert(Context& cx, List& self, Size index, Value item) {
    return self.insert(cx, insertion_point(index, self.size()), item);
}

New<> pop(Context& cx, List& self, Size given) {
    if (self.size() == 0) return raise<IndexError>(cx, "pop from empty list");
    const Size index = TRY(fit_index(cx, given, self.size(), "pop index"));
    Ref<> item = self.remove_at(index);
    trim(cx, self.items);
    return item;
}

Status remove_first(Context& cx, List& self, Value value) {
    const Size index = TRY(find_item(cx, self.items, value));
    if (index < 0) return raise<ValueError>(cx, "list.remove(x): x not in list");
    if (index < self.size()) self.remove_at(index);  // the comparison may have shortened the list
    return ok;
}

Result<Size> index_of(Context& cx, List& self, Value value, Bounded start, Bounded stop) {
    const Size index = TRY(find_item(cx, self.items, value, start.value, stop.value));
    if (index < 0) return raise<ValueError>(cx, "{} is not in list", Repr{value});
    return index;
}

void define_slots(Slots& slots) {
    slots.get_item = slot<subscript>;
    slots.set_item = slot<assign>;
    slots.concat = slot<concatenate>;
    slots.concat_in_place = slot<concatenate_in_place>;
    slots.repeat = slot<repeat>;
    slots.repeat_in_place = slot<repeat_in_place>;
    slots.length = [](Context&, Value self) -> Result<Size> { return self.as<List>().size(); };
    slots.contains = slot<has_item>;
    slots.compare = slot<compare_lists>;
    slots.repr = [](Context& cx, Value self) { return represent_items(cx, self, self.as<List>().items, "[", "]"); };
    slots.iterate = [](Context& cx, Value self) { return make_index_iterator(cx, type_for<ListIterator>, self); };
}

void define_list(TypeBuilder& type) {
    type.flags(Type::subclassable | Type::matches_sequence | Type::matches_self);
    type.generic();
    type.blank_constructor<List>();
    define_slots(type.slots);
    type.method("__init__(iterable=<absent>, /)", initialize);
    type.method("__reversed__()", iterate_backwards);
    type.method("append(object, /)", [](Context& cx, List& self, Value item) { return self.append(cx, item); });
    type.shortcut(NativeSpec::Shortcut::append);
    type.method("extend(iterable, /)",
                [](Context& cx, List& self, Value iterable) { return self.extend(cx, iterable); });
    type.method("insert(index, object, /)", insert);
    type.method("pop(index=-1, /)", pop);
    type.method("remove(value, /)", remove_first);
    type.method("clear()", [](Context&, List& self) { self.items.clear(); });
    type.method("copy()", [](Context& cx, List& self) { return list_from(cx, self.items.values()); });
    type.method("count(value, /)",
                [](Context& cx, List& self, Value value) { return count_item(cx, self.items, value); });
    type.method("index(value, start=0, stop=sys.maxsize, /)", index_of);
    type.method("reverse()", [](Context&, List& self) { self.reverse(); });
    type.method("sort(*, key=None, reverse=False)",
                [](Context& cx, List& self, Value key, Size reverse) { return self.sort(cx, key, reverse != 0); });
    type.method("__sizeof__()",
                [](Context&, List& self) { return sizeof(List) + self.items.capacity() * sizeof(Value); });
}

const BuiltinType<List> list_type{"list", define_list};

// A hint from Python code may be wild, so only a built-in type's length is taken at its word.
SKERRY_INLINE Result<Size> expected_length(Context& cx, Value iterable) {
    constexpr Size most_believed = 1 << 16;
    const Type& source = type_of(iterable);
    if (source.has(Type::is_class)) {
        const Size hint = TRY(length_hint(cx, iterable, 0));
        return smaller(hint, most_believed);
    }
    if (source.slots.length == nullptr) return Size{0};
    return length_hint(cx, iterable, 0);
}

}  // namespace

Status List::extend(Context& cx, Value iterable) {
    if (is_exactly<Tuple>(iterable)) return items.append(cx, iterable.as<Tuple>().begin(), iterable.as<Tuple>().size);
    if (is_exactly<List>(iterable) || iterable == *this) {
        const auto& source = iterable.as<List>();
        TRY(items.make_room(cx, source.size()));  // first, since the source's items move if they are these
        return items.append(cx, source.items.data(), source.size());
    }
    const Ref<> iterator = TRY(iterate(cx, iterable));
    const Size expected = TRY(expected_length(cx, iterable));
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
    Value* const values = items.data();  // so that no count is touched
    std::reverse(values, values + size());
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
    for (Size index = 0; index < count; ++index) new (target + index) Ref<>(source[bounds.at(index)]);
    part->items.set_size(count);
    return part;
}

Status assign_list_slice(Context& cx, List& list, SliceBounds bounds, Value value) {
    if (value.empty()) {
        const Size count = bounds.fit(list.size());
        if (bounds.step == 1) return replace_range(cx, list, bounds.start, count, {});
        return delete_extended(cx, list, bounds, count);
    }
    if (!is_iterable(value)) {
        return raise<TypeError>(
            cx, bounds.step == 1 ? "can only assign an iterable" : "must assign iterable to extended slice");
    }
    const bool borrows = bounds.step == 1 && is_exactly<List>(value) && value != list;
    const Ref<List> added = borrows ? Ref<List>(value.as<List>()) : TRY(to_list(cx, value));
    const Size count = bounds.fit(list.size());
    if (bounds.step == 1) return replace_range(cx, list, bounds.start, count, added->items.values());
    if (added->size() != count) {
        return raise<ValueError>(cx, "attempt to assign sequence of size {} to extended slice of size {}",
                                 added->size(), count);
    }
    // The old items go into the copy, and are released with it.
    for (Size index = 0; index < count; ++index) std::swap<Value>(list.items[bounds.at(index)], added->items[index]);
    return ok;
}

New<List> to_list(Context& cx, Value iterable) {
    Ref<List> list = TRY(make<List>(cx));
    TRY(list->extend(cx, iterable));
    return list;
}

}  // namespace skerry::py
