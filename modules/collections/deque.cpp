// collections.deque, and its iterators.
#include "eval/object/protocols/iterators.hpp"
#include "eval/object/sequences/sequences.hpp"

namespace skerry::py {
namespace {

enum class End : bool { right, left };

constexpr End opposite(End end) { return end == End::left ? End::right : End::left; }

// The items lie in a ring, from `head` on, and its other places are empty. Its size is a power of two, so an index is
// masked to wrap, and `head` itself may run past either end.
struct Deque : Object {
    static constexpr Size unbounded = INT64_MAX;

    void visit(Visitor& visit) {
        if (visit.clearing()) count = 0;
        ring.visit(visit);
    }

    [[nodiscard]] Size size() const { return count; }
    Ref<>& operator[](Size index) const { return ring[(head + index) & (ring.size() - 1)]; }

    Ref<> pop(End end) {
        const bool left = end == End::left;
        Ref<> item = std::move((*this)[left ? 0 : count - 1]);
        head += left ? 1 : 0;
        --count;
        ++changes;
        return item;
    }

    // A full deque drops an item from its other end.
    Status push(Context& cx, Value item, End end) {
        if (count == ring.size()) TRY(grow(cx));
        const bool left = end == End::left;
        head -= left ? 1 : 0;
        (*this)[left ? 0 : count] = item;
        ++changes;
        ++count;
        if (count > most) pop(opposite(end));
        return ok;
    }

    Status grow(Context& cx) {
        constexpr Size first_size = 8;
        Vector<Ref<>> grown;
        TRY(grown.resize(cx, larger(first_size, 2 * count)));
        for (Size index = 0; index < count; ++index) grown[index] = std::move((*this)[index]);
        ring.swap(grown);
        head = 0;
        return ok;
    }

    // Carries items from one end to the place beyond the other, going the shorter way round. It never allocates.
    void rotate(Size steps) {
        ++changes;
        if (count <= 1) return;
        const Size rightwards = (steps % count + count) % count;
        if (rightwards <= count / 2) {
            for (Size step = 0; step < rightwards; ++step) {
                std::swap<Value>((*this)[-1], (*this)[count - 1]);
                --head;
            }
        } else {
            for (Size step = rightwards; step < count; ++step) {
                std::swap<Value>((*this)[count], (*this)[0]);
                ++head;
            }
        }
    }

    Ref<> remove_at(Size index) {
        rotate(-index);
        Ref<> item = pop(End::left);
        rotate(index);
        return item;
    }

    void clear() {
        count = 0;
        ++changes;
        ring.clear();
    }

    Vector<Ref<>> ring;
    Size head = 0;
    Size count = 0;
    Size most = unbounded;
    Size changes = 0;  // by which an iterator or a search sees that items have moved
};

struct DequeIterator : Object {
    void visit(Visitor& visit) { visit(deque); }

    Ref<Deque> deque;
    Size remaining = 0;
    Size changes = 0;  // the deque's, when this was made
};
struct DequeReverseIterator;

Status check_unchanged(Context& cx, const Deque& deque, Size changes) {
    if (deque.changes != changes) return raise<RuntimeError>(cx, "deque mutated during iteration");
    return ok;
}

template <bool backwards>
New<> walk(Context& cx, Deque& self) {
    Type& type = backwards ? type_for<DequeReverseIterator> : type_for<DequeIterator>;
    Ref<DequeIterator> iterator = TRY(make_as<DequeIterator>(cx, type));
    iterator->deque = self;
    iterator->remaining = self.count;
    iterator->changes = self.changes;
    return iterator;
}

template <End end>
Status append(Context& cx, Deque& self, Value item) {
    return self.push(cx, item, end);
}

template <End end>
Status extend(Context& cx, Deque& self, Value items) {
    Ref<> source = items;
    if (items == self) source = TRY(to_list(cx, items));  // since it cannot be walked as it changes
    return for_each(cx, source, [&](const Ref<>& item) { return self.push(cx, item, end); });
}

template <End end>
New<> pop(Context& cx, Deque& self) {
    if (self.count == 0) return raise<IndexError>(cx, "pop from an empty deque");
    return self.pop(end);
}

Status initialize(Context& cx, Deque& self, Value items, Optional<Size> most) {
    if (most.value < 0) return raise<ValueError>(cx, "maxlen must be non-negative");
    self.most = most.value_or(Deque::unbounded);
    self.clear();
    return extend<End::right>(cx, self, items);
}

// -1 if it is not there.
Result<Size> find(Context& cx, Deque& self, Value item, Size start = 0, Size stop = INT64_MAX) {
    const Size changes = self.changes;
    const Size index = TRY(find_item(cx, self, item, start, stop));
    TRY(check_unchanged(cx, self, changes));
    return index;
}

Result<bool> has_item(Context& cx, Deque& self, Value item) {
    const Size index = TRY(find(cx, self, item));
    return index >= 0;
}

Raised raise_absent(Context& cx, Value item) { return raise<ValueError>(cx, "{} is not in deque", Repr{item}); }

Result<Size> index_of(Context& cx, Deque& self, Value item, Bounded start, Bounded stop) {
    const Size index = TRY(find(cx, self, item, start.value, stop.value));
    if (index < 0) return raise_absent(cx, item);
    return index;
}

Result<Size> count_of(Context& cx, Deque& self, Value item) {
    const Size changes = self.changes;
    const Size count = TRY(count_item(cx, self, item));
    TRY(check_unchanged(cx, self, changes));
    return count;
}

Status remove_first(Context& cx, Deque& self, Value item) {
    const Size changes = self.changes;
    const Size index = TRY(find_item(cx, self, item));
    if (self.changes != changes) return raise<IndexError>(cx, "deque mutated during iteration");
    if (index < 0) return raise_absent(cx, item);
    self.remove_at(index);
    return ok;
}

Status insert(Context& cx, Deque& self, Size index, Value item) {
    if (self.count == self.most) return raise<IndexError>(cx, "deque already at its maximum size");
    const Size place = insertion_point(index, self.count);
    self.rotate(-place);
    const Status status = self.push(cx, item, End::left);
    self.rotate(place);
    return status;
}

void reverse_items(Context& /*cx*/, Deque& self) {
    for (Size index = 0; index < self.count / 2; ++index) std::swap<Value>(self[index], self[self.count - 1 - index]);
    ++self.changes;
}

Value limit_of(const Deque& self) {
    if (self.most == Deque::unbounded) return none;
    return Value::small(smaller(self.most, Value::largest_small));
}

New<Deque> copy(Context& cx, Deque& self) {
    const Value limit = limit_of(self);
    const Ref<> made = TRY(limit.is_none() ? call(cx, self.type, self) : call(cx, self.type, self, limit));
    if (!is<Deque>(made)) return raise<TypeError>(cx, "{}() must return a deque, not {}", *self.type, type_name(made));
    return made.as<Deque>();
}

New<> concatenate_in_place(Context& cx, Deque& self, Value items) {
    TRY(extend<End::right>(cx, self, items));
    return self;
}

New<> concatenate(Context& cx, Deque& self, Value other) {
    if (!is<Deque>(other))
        return raise<TypeError>(cx, "can only concatenate deque (not \"{}\") to deque", type_name(other));
    const Ref<Deque> sum = TRY(copy(cx, self));
    return concatenate_in_place(cx, *sum, other);
}

New<> repeat_in_place(Context& cx, Deque& self, Size times) {
    constexpr Size most_items = INT64_MAX / (2 * sizeof(Value));
    const Ref<List> unit = TRY(to_list(cx, self));
    if (times <= 0) self.clear();
    if (self.count == 0) return self;
    if (self.most == Deque::unbounded) {
        const Size total = TRY(repeated_size(cx, self.count, times));
        if (total > most_items) return raise_no_memory(cx);
    }
    // Once a bounded deque is full, another round leaves it as it was.
    const Size rounds = smaller(times - 1, self.most / self.count);
    for (Size round = 0; round < rounds; ++round) TRY(extend<End::right>(cx, self, unit));
    return self;
}

New<> repeat(Context& cx, Deque& self, Size times) {
    const Ref<Deque> product = TRY(copy(cx, self));
    return repeat_in_place(cx, *product, times);
}

Result<Size> place_of(Context& cx, const Deque& self, Value key) {
    if (!has_index(key)) return raise<TypeError>(cx, "sequence index must be integer, not '{}'", type_name(key));
    const Size index = TRY(to_subscript(cx, key));
    return fit_index(cx, index, self.count, "deque index");
}

New<> subscript(Context& cx, Deque& self, Value key) {
    const Size index = TRY(place_of(cx, self, key));
    return self[index];
}

Status assign(Context& cx, Deque& self, Value key, Value item) {
    const Size index = TRY(place_of(cx, self, key));
    if (item.empty()) {
        self.remove_at(index);
    } else {
        self[index] = item;
    }
    return ok;
}

New<> compare_deques(Context& cx, Deque& self, Value other, CompareOp op) {
    if (!is<Deque>(other)) return not_implemented;
    const auto& right = other.as<Deque>();
    if (is_equality(op) && self.count != right.count) return Value::boolean(op == CompareOp::not_equal);
    return compare_sequences(cx, self, right, op);
}

New<Str> represent(Context& cx, Deque& self) {
    if (ReprGuard(cx, self).repeated()) return "[...]"_name;
    const Ref<Str> items = TRY(represent_items(cx, self, self, "[", "]"));
    if (self.most == Deque::unbounded) return format_str(cx, "{}({})", *self.type->name, *items);
    return format_str(cx, "{}({}, maxlen={})", *self.type->name, *items, self.most);
}

New<> reduce(Context& cx, Deque& self) {
    Ref<Tuple> arguments = empty_tuple();
    if (self.most != Deque::unbounded) arguments = TRY(tuple_of(cx, empty_tuple(), limit_of(self)));
    const Ref<> state = TRY(call_method(cx, self, "__getstate__"_name));
    const Ref<> items = TRY(iterate(cx, self));
    return pack(cx, self.type, arguments, state, items);
}

void define_slots(Slots& slots) {
    slots.iterate = slot<walk<false>>;
    slots.concat = slot<concatenate>;
    slots.concat_in_place = slot<concatenate_in_place>;
    slots.repeat = slot<repeat>;
    slots.repeat_in_place = slot<repeat_in_place>;
    slots.length = [](Context&, Value self) -> Result<Size> { return self.as<Deque>().count; };
    slots.contains = slot<has_item>;
    slots.get_item = slot<subscript>;
    slots.set_item = slot<assign>;
    slots.compare = slot<compare_deques>;
    slots.repr = slot<represent>;
}

void define_deque(TypeBuilder& type) {
    type.flags(Type::subclassable | Type::weakly_referenceable | Type::matches_sequence);
    type.generic();
    type.blank_constructor<Deque>();
    define_slots(type.slots);
    type.method("__init__(iterable=(), maxlen=None)", initialize);
    type.method("append(item, /)", append<End::right>);
    type.method("appendleft(item, /)", append<End::left>);
    type.method("extend(iterable, /)", extend<End::right>);
    type.method("extendleft(iterable, /)", extend<End::left>);
    type.method("pop()", pop<End::right>);
    type.method("popleft()", pop<End::left>);
    type.method("__reversed__()", walk<true>);
    type.method("clear()", [](Context&, Deque& self) { self.clear(); });
    for (const char* name : {"copy()", "__copy__()"}) type.method(name, copy);
    type.method("rotate(n=1, /)", [](Context&, Deque& self, Size steps) { self.rotate(steps); });
    type.method("reverse()", reverse_items);
    type.method("count(value, /)", count_of);
    type.method("index(value, start=0, stop=sys.maxsize, /)", index_of);
    type.method("remove(value, /)", remove_first);
    type.method("insert(index, object, /)", insert);
    type.method("__reduce__()", reduce);
    type.property("maxlen", [](Context&, Deque& self) { return limit_of(self); });
}

// As on CPython, only the forward iterator looks for changes once it has ended.
template <bool backwards>
New<> next_in_deque(Context& cx, Value iterator) {
    auto& self = iterator.as<DequeIterator>();
    const Size remaining = self.remaining;
    self.remaining = 0;  // which is how a failure leaves it
    if (remaining > 0 || !backwards) TRY(check_unchanged(cx, *self.deque, self.changes));
    if (remaining == 0) return Value();
    self.remaining = remaining - 1;
    const Size index = backwards ? remaining - 1 : self.deque->count - remaining;
    return (*self.deque)[index];
}

template <bool backwards>
New<> create_iterator(Context& cx, Type& /*type*/, Deque& deque, Size skipped) {
    Ref<> made = TRY(walk<backwards>(cx, deque));
    made.as<DequeIterator>().remaining -= smaller(larger(skipped, 0), deque.count);
    return made;
}

New<> reduce_position(Context& cx, Value iterator) {
    const auto& self = iterator.as<DequeIterator>();
    const Size skipped = self.deque->count - self.remaining;
    return pack(cx, self.type, pack(cx, self.deque, skipped));
}

template <bool backwards>
void define_iterator(TypeBuilder& type) {
    type.constructor("(deque, skipped=0, /)", create_iterator<backwards>);
    type.iterator(next_in_deque<backwards>);
    type.method("__length_hint__()", [](Context&, Value self) { return self.as<DequeIterator>().remaining; });
    type.method("__reduce__()", reduce_position);
}

void define_module(ModuleBuilder& module) { module.add_types<Deque, DequeIterator, DequeReverseIterator>(); }

const BuiltinType<Deque> deque_type{"collections.deque", define_deque};
const BuiltinType<DequeIterator> iterator_type{"_collections._deque_iterator", define_iterator<false>};
const BuiltinType<DequeReverseIterator, DequeIterator> reverse_iterator_type{"_collections._deque_reverse_iterator",
                                                                             define_iterator<true>};
const BuiltinModule collections_module{"_collections", define_module};

}  // namespace
}  // namespace skerry::py
