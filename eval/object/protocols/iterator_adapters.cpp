// enumerate, filter, map and zip: the built-in iterators that draw their items from other iterators.
#include "eval/object/protocols/iterator_adapters.hpp"

#include "eval/object/numbers/int/boxed_int.hpp"
#include "eval/object/prelude.hpp"
#include "eval/object/protocols/iterators.hpp"

namespace skerry::py {

struct Filter : Object {
    void visit(Visitor& visit) {
        visit(test);
        visit(source);
    }

    Ref<> test;
    Ref<> source;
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

New<> create_enumerate(Context& cx, Type& type, Value iterable, Value start) {
    Ref<Enumerate> made = TRY(make_as<Enumerate>(cx, type));
    made->index = TRY(to_index(cx, start));
    made->source = TRY(iterate(cx, iterable));
    return made;
}

SKERRY_INLINE New<> successor(Context& cx, Value index) {
    const bool stays_small = index.is_small() && index.as_small() < Value::largest_small;
    if (stays_small) return Ref<>::adopt(Value::small(index.as_small() + 1));
    return int_add(cx, index, Value::small(1));
}

New<> next_enumerated(Context& cx, Enumerate& self) {
    Ref<> item = TRY(step_iterator(cx, self.source));
    if (item.empty()) return item;
    // The swap stores the next index and takes the present one, and touches no count.
    Ref<> index = TRY(successor(cx, self.index));
    std::swap<Value>(index, self.index);
    return next_pair(cx, self.pair, std::move(index), std::move(item));
}

New<> reduce_enumerate(Context& cx, Enumerate& self) {
    return pack(cx, self.type, tuple_of(cx, self.source, self.index));
}

void define_enumerate(TypeBuilder& type) {
    type.flags(Type::subclassable);
    type.generic();
    type.constructor("(iterable, start=0)", create_enumerate);
    type.iterator(slot<next_enumerated>);
    type.method("__reduce__()", reduce_enumerate);
}

const BuiltinType<Enumerate> enumerate_type{"enumerate", define_enumerate};

New<> create_filter(Context& cx, Type& type, Value test, Value iterable) {
    Ref<Filter> made = TRY(make_as<Filter>(cx, type));
    made->test = test;
    made->source = TRY(iterate(cx, iterable));
    return made;
}

SKERRY_INLINE Result<bool> passes(Context& cx, Value test, Value item) {
    if (test.is_none()) return is_true(cx, item);
    const Ref<> verdict = TRY(call(cx, test, item));
    return is_true(cx, verdict);
}

New<> next_filtered(Context& cx, Filter& self) {
    while (true) {
        Ref<> item = TRY(step_iterator(cx, self.source));
        if (item.empty()) return item;
        if (TRY(passes(cx, self.test, item))) return item;
    }
}

New<> reduce_filter(Context& cx, Filter& self) { return pack(cx, self.type, tuple_of(cx, self.test, self.source)); }

void define_filter(TypeBuilder& type) {
    type.flags(Type::subclassable);
    type.constructor("(function, iterable, /)", create_filter);
    type.iterator(slot<next_filtered>);
    type.method("__reduce__()", reduce_filter);
}

const BuiltinType<Filter> filter_type{"filter", define_filter};

New<> create_map(Context& cx, Type& type, Values arguments) {
    if (arguments.size() < 2) return raise<TypeError>(cx, "map() must have at least two arguments.");
    Ref<Map> made = TRY(make_as<Map>(cx, type));
    made->function = arguments[0];
    made->sources = TRY(iterate_each(cx, arguments.after(1)));
    return made;
}

New<> next_mapped(Context& cx, Map& self) {
    if (self.sources->size == 1) {
        const Ref<> item = TRY(step_iterator(cx, (*self.sources)[0]));
        if (item.empty()) return Value();
        return call(cx, self.function, item);
    }
    Vector<Ref<>> items;
    for (const Value source : self.sources->values()) {
        const ItemInHand earlier(cx, !items.empty());
        Ref<> item = TRY(step_iterator(cx, source));
        if (item.empty()) return Value();
        TRY(items.push(cx, std::move(item)));
    }
    return call_with(cx, self.function, {items.data(), items.size()});
}

New<> reduce_map(Context& cx, Map& self) {
    const Ref<Tuple> function = TRY(tuple_of(cx, self.function));
    const Ref<> arguments = TRY(binary_op(cx, BinaryOp::add, function, self.sources));
    return tuple_of(cx, self.type, arguments);
}

void define_map(TypeBuilder& type) {
    type.flags(Type::subclassable);
    type.constructor("(*args)", create_map);
    type.iterator(slot<next_mapped>);
    type.method("__reduce__()", reduce_map);
}

const BuiltinType<Map> map_type{"map", define_map};

New<> create_zip(Context& cx, Type& type, Values iterables, bool strict) {
    Ref<Zip> made = TRY(make_as<Zip>(cx, type));
    made->sources = TRY(iterate_each(cx, iterables));
    made->strict = strict;
    return made;
}

Raised raise_uneven(Context& cx, Size index, const char* how) {
    const char* const others = index == 1 ? " " : "s 1-";
    return raise<ValueError>(cx, "zip() argument {} is {} than argument{}{}", index + 1, how, others, index);
}

// The source at `ended` has run out. That is in order only if it is the first, and all the others run out too.
New<> end_strictly(Context& cx, const Tuple& sources, Size ended) {
    if (ended > 0) return raise_uneven(cx, ended, "shorter");
    for (Size index = 1; index < sources.size; ++index) {
        const bool has_more = !TRY(next_item(cx, sources[index])).empty();
        if (has_more) return raise_uneven(cx, index, "longer");
    }
    return Value();
}

SKERRY_INLINE New<> next_zipped_pair(Context& cx, Zip& self, const Tuple& sources) {
    Ref<> first = TRY(next_item(cx, sources[0]));
    if (first.empty()) return Value();
    const ItemInHand earlier(cx);
    Ref<> second = TRY(next_item(cx, sources[1]));
    if (second.empty()) return Value();
    return next_pair(cx, self.pair, std::move(first), std::move(second));
}

New<> next_zipped(Context& cx, Zip& self) {
    const Tuple& sources = *self.sources;
    if (sources.size == 0) return Value();
    if (sources.size == 2 && !self.strict) return next_zipped_pair(cx, self, sources);
    Ref<Tuple> items = TRY(allocate_tuple(cx, sources.size));
    for (Size index = 0; index < sources.size; ++index) {
        const ItemInHand earlier(cx, index > 0);
        (*items)[index] = TRY(next_item(cx, sources[index]));
        if (!(*items)[index].empty()) continue;
        if (self.strict) return end_strictly(cx, sources, index);
        return Value();
    }
    return items;
}

New<> reduce_zip(Context& cx, Zip& self) {
    if (self.strict) return tuple_of(cx, self.type, self.sources, true_value);
    return tuple_of(cx, self.type, self.sources);
}

void define_zip(TypeBuilder& type) {
    type.flags(Type::subclassable);
    type.constructor("(*iterables, strict=False)", create_zip);
    type.iterator(slot<next_zipped>);
    type.method("__reduce__()", reduce_zip);
    type.method("__setstate__(state, /)", [](Context&, Zip& self, bool strict) { self.strict = strict; });
}

const BuiltinType<Zip> zip_type{"zip", define_zip};

}  // namespace
}  // namespace skerry::py
