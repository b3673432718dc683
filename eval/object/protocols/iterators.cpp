#include "eval/object/protocols/iterators.hpp"

#include "eval/object/numbers/int/boxed_int.hpp"
#include "eval/object/prelude.hpp"

namespace skerry::py {

struct Enumerate : Object {
    void visit(Visitor& visit) { visit(source, pair); }

    Ref<> source;
    Ref<> index;
    Ref<Tuple> pair;
};

struct Filter : Object {
    void visit(Visitor& visit) {
        visit(test);
        visit(source);
    }

    Ref<> test;
    Ref<> source;
};

struct Zip : Object {
    void visit(Visitor& visit) { visit(sources, pair); }

    Ref<Tuple> sources;
    Ref<Tuple> pair;
    bool strict = false;
};

struct Map : Object {
    void visit(Visitor& visit) {
        visit(function);
        visit(sources);
    }

    Ref<> function;
    Ref<Tuple> sources;
};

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

New<> next_by_subscript(Context& cx, IndexIterator& self, Size step) {
    if (self.sequence.empty() || self.index < 0) return self.finish();
    if (self.index == INT64_MAX) return raise<OverflowError>(cx, "iter index too large");
    New<> item = get_item(cx, Ref<>(self.sequence), TRY(make_int(cx, self.index)));
    if (item.failed() && (catch_error<IndexError>(cx) || catch_error<StopIteration>(cx))) return self.finish();
    if (!item.failed()) self.index += step;
    return item;
}

template <Size step>
New<> next_in_list(Context& /*cx*/, IndexIterator& self) {
    if (self.sequence.empty() || self.index < 0 || self.index >= self.sequence.as<List>().size()) return self.finish();
    return self.sequence.as<List>().items[std::exchange(self.index, self.index + step)];
}

New<> next_in_tuple(Context& /*cx*/, IndexIterator& self) {
    if (self.sequence.empty() || self.index >= self.sequence.as<Tuple>().size) return self.finish();
    return self.sequence.as<Tuple>()[self.index++];
}

void define_reverse_iterator(TypeBuilder& type) {
    type.method("__length_hint__()", [](Context& cx, IndexIterator& self) -> Result<Size> {
        return self.sequence.empty() || TRY(walked_length(cx, self)) <= self.index ? 0 : self.index + 1;
    });
    type.method("__reduce__()", [](Context& cx, IndexIterator& self) -> New<> {
        Type& maker = is<Reversed>(self) ? *self.type : type_for<Reversed>;
        if (self.sequence.empty()) return tuple_of(cx, maker, TRY(tuple_of(cx, TRY(make<List>(cx)))));
        return pack(cx, maker, tuple_of(cx, self.sequence), self.index);
    });
    type.method("__setstate__(state, /)", [](Context& cx, IndexIterator& self, Size index) -> Status {
        if (!self.sequence.empty()) self.index = smaller(larger(index, -1), TRY(walked_length(cx, self)) - 1);
        return ok;
    });
}

const BuiltinType<ListIterator> list_iterator_type{
    "list_iterator", [](TypeBuilder& type) { define_index_iterator(type, slot<next_in_list<1>>); }};
const BuiltinType<TupleIterator> tuple_iterator_type{
    "tuple_iterator", [](TypeBuilder& type) { define_index_iterator(type, slot<next_in_tuple>); }};
const BuiltinType<SequenceIterator, IndexIterator> sequence_iterator_type{
    "iterator", [](TypeBuilder& type) {
        type.flags(Type::endless_source);
        define_index_iterator(
            type, [](Context& cx, Value self) { return next_by_subscript(cx, self.as<IndexIterator>(), 1); });
    }};
const BuiltinType<ListReverseIterator, IndexIterator> list_reverse_type{"list_reverseiterator", [](TypeBuilder& type) {
                                                                            type.iterator(slot<next_in_list<-1>>);
                                                                            define_reverse_iterator(type);
                                                                        }};

const BuiltinType<Reversed, IndexIterator> reversed_type{
    "reversed", [](TypeBuilder& type) {
        type.flags(Type::subclassable);
        type.constructor("(sequence, /)", [](Context& cx, Type& kind, Value sequence) -> New<> {
            const Ref<> method = TRY(find_special(cx, sequence, "__reversed__"_name));
            if (method.is_none() || (method.empty() && !is_sequence(sequence)))
                return raise<TypeError>(cx, "'{}' object is not reversible", type_name(sequence));
            if (!method.empty()) return call(cx, method);
            const Size length = TRY(length_of(cx, sequence));
            Ref<> iterator = TRY(make_index_iterator(cx, kind, sequence));
            iterator.as<IndexIterator>().index = length - 1;
            return iterator;
        });
        type.iterator([](Context& cx, Value self) { return next_by_subscript(cx, self.as<IndexIterator>(), -1); });
        define_reverse_iterator(type);
    }};

const BuiltinType<CallableIterator> callable_iterator_type{
    "callable_iterator", [](TypeBuilder& type) {
        type.flags(Type::endless_source);
        type.iterator([](Context& cx, Value value) -> New<> {
            auto& self = value.as<CallableIterator>();
            if (self.callable.empty()) return Value();
            New<> called = call(cx, Ref<>(self.callable));
            if (!called.failed() || !catch_error<StopIteration>(cx)) {
                Ref<> item = TRY(called);
                if (!self.callable.empty() && !TRY(same_or_equal(cx, self.sentinel, item))) return item;
            }
            self.callable.reset();
            return Value();
        });
        type.method("__reduce__()", [](Context& cx, CallableIterator& self) -> New<> {
            const Ref<> maker = TRY(find_builtin(cx, "iter"_name));
            return tuple_of(
                cx, maker,
                TRY(self.callable.empty() ? tuple_of(cx, empty_tuple()) : tuple_of(cx, self.callable, self.sentinel)));
        });
    }};

const BuiltinType<Enumerate> enumerate_type{
    "enumerate", [](TypeBuilder& type) {
        type.flags(Type::subclassable);
        type.generic();
        type.constructor("(iterable, start=0)", [](Context& cx, Type& kind, Value iterable, Value start) -> New<> {
            Ref<Enumerate> made = TRY(make_as<Enumerate>(cx, kind));
            made->index = TRY(to_index(cx, start));
            made->source = TRY(iterate(cx, iterable));
            return made;
        });
        type.iterator([](Context& cx, Value value) -> New<> {
            auto& self = value.as<Enumerate>();
            Ref<> item = TRY(step_iterator(cx, self.source));
            if (item.empty()) return item;
            Ref<> index = self.index.is_small() && self.index.as_small() < Value::largest_small
                              ? Ref<>::adopt(Value::small(self.index.as_small() + 1))
                              : TRY(int_add(cx, self.index, Value::small(1)));
            std::swap<Value>(index, self.index);
            return next_pair(cx, self.pair, std::move(index), std::move(item));
        });
        type.method("__reduce__()", [](Context& cx, Enumerate& self) {
            return pack(cx, self.type, tuple_of(cx, self.source, self.index));
        });
    }};

const BuiltinType<Filter> filter_type{
    "filter", [](TypeBuilder& type) {
        type.flags(Type::subclassable);
        type.constructor("(function, iterable, /)", [](Context& cx, Type& kind, Value test, Value iterable) -> New<> {
            Ref<Filter> made = TRY(make_as<Filter>(cx, kind));
            made->test = test;
            made->source = TRY(iterate(cx, iterable));
            return made;
        });
        type.iterator([](Context& cx, Value value) -> New<> {
            for (auto& self = value.as<Filter>();;) {
                Ref<> item = TRY(step_iterator(cx, self.source));
                if (item.empty() || TRY(is_true(cx, self.test.is_none() ? item : TRY(call(cx, self.test, item)))))
                    return item;
            }
        });
        type.method("__reduce__()", [](Context& cx, Filter& self) {
            return pack(cx, self.type, tuple_of(cx, self.test, self.source));
        });
    }};

New<> next_mapped(Context& cx, Map& self) {
    if (self.sources->size == 1) {
        Ref<> item = TRY(step_iterator(cx, (*self.sources)[0]));
        return item.empty() ? New<>(item) : call(cx, self.function, item);
    }
    Vector<Ref<>> items;
    for (const Value source : self.sources->values()) {
        const ItemInHand earlier(cx, items.size() > 0);
        TRY(items.push(cx, TRY(step_iterator(cx, source))));
        if (items.back().empty()) return Value();
    }
    return call_with(cx, self.function, {items.data(), items.size()});
}

const BuiltinType<Map> map_type{
    "map", [](TypeBuilder& type) {
        type.flags(Type::subclassable);
        type.constructor("(*args)", [](Context& cx, Type& kind, Values arguments) -> New<> {
            if (arguments.size() < 2) return raise<TypeError>(cx, "map() must have at least two arguments.");
            Ref<Map> made = TRY(make_as<Map>(cx, kind));
            made->function = arguments[0];
            made->sources = TRY(iterate_each(cx, arguments.after(1)));
            return made;
        });
        type.iterator(slot<next_mapped>);
        type.method("__reduce__()", [](Context& cx, Map& self) -> New<> {
            return pack(cx, self.type, binary_op(cx, BinaryOp::add, TRY(tuple_of(cx, self.function)), self.sources));
        });
    }};

New<> end_strictly(Context& cx, const Tuple& sources, Size ended) {
    const auto mismatch = [&](Size index, const char* how) {
        return raise<ValueError>(cx, "zip() argument {} is {} than argument{}{}", index + 1, how,
                                 index == 1 ? " " : "s 1-", index);
    };
    if (ended > 0) return mismatch(ended, "shorter");
    for (Size index = 1; index < sources.size; ++index) {
        if (!TRY(next_item(cx, sources[index])).empty()) return mismatch(index, "longer");
    }
    return Value();
}

New<> next_zipped(Context& cx, Zip& self) {
    const Tuple& sources = *self.sources;
    if (sources.size == 0) return Value();
    if (sources.size == 2 && !self.strict) {
        Ref<> first = TRY(next_item(cx, sources[0]));
        if (first.empty()) return Value();
        const ItemInHand earlier(cx);
        Ref<> second = TRY(next_item(cx, sources[1]));
        if (second.empty()) return Value();
        return next_pair(cx, self.pair, std::move(first), std::move(second));
    }
    Ref<Tuple> items = TRY(allocate_tuple(cx, sources.size));
    for (Size index = 0; index < sources.size; ++index) {
        const ItemInHand earlier(cx, index > 0);
        (*items)[index] = TRY(next_item(cx, sources[index]));
        if ((*items)[index].empty()) return self.strict ? end_strictly(cx, sources, index) : New<>(Value());
    }
    return items;
}

const BuiltinType<Zip> zip_type{
    "zip", [](TypeBuilder& type) {
        type.flags(Type::subclassable);
        type.constructor("(*iterables, strict=False)",
                         [](Context& cx, Type& kind, Values iterables, bool strict) -> New<> {
                             Ref<Zip> made = TRY(make_as<Zip>(cx, kind));
                             made->sources = TRY(iterate_each(cx, iterables));
                             made->strict = strict;
                             return made;
                         });
        type.iterator(slot<next_zipped>);
        type.method("__reduce__()", [](Context& cx, Zip& self) {
            return self.strict ? tuple_of(cx, self.type, self.sources, true_value)
                               : tuple_of(cx, self.type, self.sources);
        });
        type.method("__setstate__(state, /)", [](Context&, Zip& self, bool strict) { self.strict = strict; });
    }};

}  // namespace

void define_index_iterator(TypeBuilder& type, UnarySlot next) {
    type.iterator(next);
    type.method("__length_hint__()", [](Context& cx, IndexIterator& self) -> New<> {
        if (self.sequence.empty()) return Value::small(0);
        if (type_of(self.sequence).slots.length == nullptr) return not_implemented;
        return make_int(cx, larger(TRY(walked_length(cx, self)) - self.index, 0));
    });
    type.method("__reduce__()", [](Context& cx, IndexIterator& self) -> New<> {
        if (self.sequence.empty())
            return reduce_iterator(cx,
                                   is_exactly<ListIterator>(self) ? Ref<>(TRY(make<List>(cx))) : Ref<>(empty_tuple()));
        return reduce_iterator(cx, Ref<>(self.sequence), TRY(make_int(cx, self.index)));
    });
    type.method("__setstate__(state, /)", [](Context& cx, IndexIterator& self, Size index) -> Status {
        if (self.sequence.empty()) return ok;
        self.index =
            larger(is_exactly<SequenceIterator>(self) ? index : smaller(index, TRY(walked_length(cx, self))), 0);
        return ok;
    });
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
    return state.empty() ? tuple_of(cx, maker, arguments) : tuple_of(cx, maker, arguments, state);
}

}  // namespace skerry::py
