// The iterators that walk a sequence by position, and `iter(callable, sentinel)`. See iterator_adapters.cpp for those
// that draw from other iterators.
#include "eval/object/protocols/iterators.hpp"

#include "eval/object/prelude.hpp"

namespace skerry::py {

namespace {

struct SequenceIterator;

struct CallableIterator : Object {
    void visit(Visitor& visit) {
        visit(callable);
        visit(sentinel);
    }

    Ref<> callable;  // empty once exhausted
    Ref<> sentinel;
};

// A built-in iterator goes by the sequence's real length, whatever a subclass says.
Result<Size> walked_length(Context& cx, const IndexIterator& self) {
    const Ref<> sequence = self.sequence;
    if (is_exactly<SequenceIterator>(self) || is<Reversed>(self)) return length_of(cx, sequence);
    return type_of(sequence).native->slots.length(cx, sequence);
}

template <Size step>
New<> next_by_subscript(Context& cx, IndexIterator& self) {
    if (self.sequence.empty() || self.index < 0) return self.finish();
    if (self.index == INT64_MAX) return raise<OverflowError>(cx, "iter index too large");
    const Ref<> sequence = self.sequence;
    // A built-in sequence ends at its length, and asking that is far cheaper than an IndexError.
    const Type& type = type_of(sequence);
    const bool has_known_end =
        !type.has(Type::is_class) && type.slots.length != nullptr && type.slots.iterate == nullptr;
    if (has_known_end && self.index >= TRY(type.slots.length(cx, sequence))) return self.finish();
    const Ref<> index = TRY(make_int(cx, self.index));
    New<> item = get_item(cx, sequence, index);
    if (!item.failed()) {
        self.index += step;
        return item;
    }
    if (catch_error<IndexError>(cx) || catch_error<StopIteration>(cx)) return self.finish();
    return Raised{};
}

template <Size step>
New<> next_in_list(Context& /*cx*/, IndexIterator& self) {
    if (self.sequence.empty()) return self.finish();
    const auto& list = self.sequence.as<List>();
    const Size index = self.index;
    if (index < 0 || index >= list.size()) return self.finish();
    self.index = index + step;
    return list.items[index];
}

New<> next_in_tuple(Context& /*cx*/, IndexIterator& self) {
    if (self.sequence.empty()) return self.finish();
    auto& tuple = self.sequence.as<Tuple>();
    const Size index = self.index;
    if (index >= tuple.size) return self.finish();
    self.index = index + 1;
    return tuple[index];
}

// Forwards.

New<> forward_length_hint(Context& cx, IndexIterator& self) {
    if (self.sequence.empty()) return Value::small(0);
    if (type_of(self.sequence).slots.length == nullptr) return not_implemented;
    const Size length = TRY(walked_length(cx, self));
    return make_int(cx, larger(length - self.index, 0));
}

New<> reduce_forward(Context& cx, IndexIterator& self) {
    const Ref<> sequence = self.sequence;
    if (!sequence.empty()) {
        const Ref<> index = TRY(make_int(cx, self.index));
        return reduce_iterator(cx, sequence, index);
    }
    if (!is_exactly<ListIterator>(self)) return reduce_iterator(cx, empty_tuple());
    const Ref<List> empty_list = TRY(make<List>(cx));
    return reduce_iterator(cx, empty_list);
}

Status restore_forward(Context& cx, IndexIterator& self, Size index) {
    if (self.sequence.empty()) return ok;
    // What has only `__getitem__` has no length to keep within.
    if (!is_exactly<SequenceIterator>(self)) {
        const Size length = TRY(walked_length(cx, self));
        index = smaller(index, length);
    }
    self.index = larger(index, 0);
    return ok;
}

void define_sequence_iterator(TypeBuilder& type) {
    type.flags(Type::endless_source);
    define_index_iterator(type, slot<next_by_subscript<1>>);
}

const BuiltinType<ListIterator> list_iterator_type{
    "list_iterator", [](TypeBuilder& type) { define_index_iterator(type, slot<next_in_list<1>>); }};
const BuiltinType<TupleIterator> tuple_iterator_type{
    "tuple_iterator", [](TypeBuilder& type) { define_index_iterator(type, slot<next_in_tuple>); }};
const BuiltinType<SequenceIterator, IndexIterator> sequence_iterator_type{"iterator", define_sequence_iterator};

// Backwards.

Result<Size> reverse_length_hint(Context& cx, IndexIterator& self) {
    if (self.sequence.empty()) return 0;
    const Size length = TRY(walked_length(cx, self));
    const bool has_shrunk = length <= self.index;
    return has_shrunk ? 0 : self.index + 1;
}

New<> reduce_reverse(Context& cx, IndexIterator& self) {
    Type& maker = is<Reversed>(self) ? *self.type : type_for<Reversed>;
    if (!self.sequence.empty()) return pack(cx, maker, tuple_of(cx, self.sequence), self.index);
    const Ref<List> empty_list = TRY(make<List>(cx));
    return pack(cx, maker, tuple_of(cx, empty_list));
}

Status restore_reverse(Context& cx, IndexIterator& self, Size index) {
    if (self.sequence.empty()) return ok;
    const Size length = TRY(walked_length(cx, self));
    self.index = smaller(larger(index, -1), length - 1);
    return ok;
}

New<> create_reversed(Context& cx, Type& type, Value sequence) {
    const Ref<> method = TRY(find_special(cx, sequence, "__reversed__"_name));
    const bool is_reversible = method.empty() ? is_sequence(sequence) : !method.is_none();
    if (!is_reversible) return raise<TypeError>(cx, "'{}' object is not reversible", type_name(sequence));
    if (!method.empty()) return call(cx, method);
    const Size length = TRY(length_of(cx, sequence));
    Ref<> iterator = TRY(make_index_iterator(cx, type, sequence));
    iterator.as<IndexIterator>().index = length - 1;
    return iterator;
}

void define_reverse_iterator(TypeBuilder& type, UnarySlot next) {
    type.iterator(next);
    type.method("__length_hint__()", reverse_length_hint);
    type.method("__reduce__()", reduce_reverse);
    type.method("__setstate__(state, /)", restore_reverse);
}

void define_reversed(TypeBuilder& type) {
    type.flags(Type::subclassable);
    type.constructor("(sequence, /)", create_reversed);
    define_reverse_iterator(type, slot<next_by_subscript<-1>>);
}

const BuiltinType<ListReverseIterator, IndexIterator> list_reverse_type{
    "list_reverseiterator", [](TypeBuilder& type) { define_reverse_iterator(type, slot<next_in_list<-1>>); }};
const BuiltinType<Reversed, IndexIterator> reversed_type{"reversed", define_reversed};

// By calling.

New<> next_by_calling(Context& cx, CallableIterator& self) {
    if (self.callable.empty()) return Value();
    New<> called = call(cx, Ref<>(self.callable));
    if (called.failed()) {
        if (!catch_error<StopIteration>(cx)) return Raised{};
    } else {
        Ref<> item = called.take();
        // The call may have exhausted this very iterator.
        if (self.callable.empty()) return Value();
        const bool is_sentinel = TRY(same_or_equal(cx, self.sentinel, item));
        if (!is_sentinel) return item;
    }
    self.callable.reset();
    return Value();
}

New<> reduce_callable_iterator(Context& cx, CallableIterator& self) {
    if (self.callable.empty()) return reduce_iterator(cx, empty_tuple());
    const Ref<> maker = TRY(find_builtin(cx, "iter"_name));
    return pack(cx, maker, tuple_of(cx, self.callable, self.sentinel));
}

void define_callable_iterator(TypeBuilder& type) {
    type.flags(Type::endless_source);
    type.iterator(slot<next_by_calling>);
    type.method("__reduce__()", reduce_callable_iterator);
}

const BuiltinType<CallableIterator> callable_iterator_type{"callable_iterator", define_callable_iterator};

}  // namespace

void define_index_iterator(TypeBuilder& type, UnarySlot next) {
    type.iterator(next);
    type.method("__length_hint__()", forward_length_hint);
    type.method("__reduce__()", reduce_forward);
    type.method("__setstate__(state, /)", restore_forward);
}

New<> make_index_iterator(Context& cx, Type& type, Value sequence) {
    Ref<IndexIterator> iterator = TRY(make_sized<IndexIterator>(cx, type, 0));
    iterator->sequence.start(sequence);
    return iterator;
}

New<> make_sequence_iterator(Context& cx, Value sequence) {
    return make_index_iterator(cx, type_for<SequenceIterator>, sequence);
}

New<> make_callable_iterator(Context& cx, Value callable, Value sentinel) {
    Ref<CallableIterator> iterator = TRY(make<CallableIterator>(cx));
    iterator->callable = callable;
    iterator->sentinel = sentinel;
    return iterator;
}

New<Tuple> iterate_each(Context& cx, Values iterables) {
    Ref<Tuple> iterators = TRY(allocate_tuple(cx, iterables.size()));
    for (Size index = 0; index < iterables.size(); ++index) (*iterators)[index] = TRY(iterate(cx, iterables[index]));
    return iterators;
}

New<> reduce_iterator(Context& cx, Value iterable, Value state) {
    const Ref<> arguments = TRY(tuple_of(cx, iterable));
    const Ref<> maker = TRY(find_builtin(cx, "iter"_name));
    if (state.empty()) return tuple_of(cx, maker, arguments);
    return tuple_of(cx, maker, arguments, state);
}

}  // namespace skerry::py
