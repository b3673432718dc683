// `_collections`: deque and defaultdict. The library has the rest in Python.
#include "eval/object/classes/descriptors.hpp"
#include "eval/object/protocols/iterators.hpp"
#include "eval/object/sequences/sequences.hpp"

namespace skerry::py {
namespace {

struct Deque : Object {
    void visit(Visitor& visit) {
        if (visit.clearing()) count = 0;
        ring.visit(visit);
    }
    [[nodiscard]] Size size() const { return count; }
    Ref<>& operator[](Size index) const { return ring[(head + index) & (ring.size() - 1)]; }

    Ref<> pop(bool left) {
        Ref<> item = std::move((*this)[left ? 0 : count - 1]);
        head += left ? 1 : 0;
        --count;
        ++changes;
        return item;
    }
    Status push(Context& cx, Value item, bool left) {
        if (count == ring.size()) {
            Vector<Ref<>> grown;
            TRY(grown.resize(cx, larger(8, 2 * count)));
            for (Size index = 0; index < count; ++index) grown[index] = std::move((*this)[index]);
            ring.swap(grown);
            head = 0;
        }
        head -= left ? 1 : 0;
        (*this)[left ? 0 : count] = item;
        ++changes;
        if (++count > most) pop(!left);
        return ok;
    }
    // Moves no more than it must, and never allocates.
    void rotate(Size steps) {
        steps = count > 1 ? (steps % count + count) % count : 0;
        for (const bool right = steps <= count / 2; steps != 0 && steps != count; steps += right ? -1 : 1) {
            std::swap<Value>((*this)[right ? -1 : count], (*this)[right ? count - 1 : 0]);
            head += right ? -1 : 1;
        }
        ++changes;
    }
    Ref<> remove_at(Size index) {
        rotate(-index);
        Ref<> item = pop(true);
        rotate(index);
        return item;
    }
    void clear() {
        count = 0;
        ++changes;
        ring.clear();
    }

    Vector<Ref<>> ring;  // its size is a power of two
    Size head = 0, count = 0, most = INT64_MAX, changes = 0;
};

struct DequeIterator : Object {
    void visit(Visitor& visit) { visit(deque); }

    Ref<Deque> deque;
    Size left = 0, changes = 0;
};
struct DequeReverseIterator;

Status check_unchanged(Context& cx, const Deque& deque, Size changes) {
    return deque.changes == changes ? ok : raise<RuntimeError>(cx, "deque mutated during iteration");
}

template <bool backwards>
New<> walk(Context& cx, Deque& self) {
    Ref<DequeIterator> iterator =
        TRY(make_as<DequeIterator>(cx, backwards ? type_for<DequeReverseIterator> : type_for<DequeIterator>));
    iterator->deque = self;
    iterator->left = self.count;
    iterator->changes = self.changes;
    return iterator;
}

template <bool left>
Status extend(Context& cx, Deque& self, Value items) {
    return for_each(cx, items == self ? Ref<>(TRY(to_list(cx, items))) : Ref<>(items),
                    [&](const Ref<>& item) { return self.push(cx, item, left); });
}

template <bool left>
New<> pop(Context& cx, Deque& self) {
    return self.count == 0 ? raise<IndexError>(cx, "pop from an empty deque") : New<>(self.pop(left));
}

Result<Size> find(Context& cx, Deque& self, Value item, Size start = 0, Size stop = INT64_MAX) {
    const Size changes = self.changes, index = TRY(find_item(cx, self, item, start, stop));
    TRY(check_unchanged(cx, self, changes));
    return index;
}

Value limit_of(const Deque& self) {
    return self.most == INT64_MAX ? none : Value::small(smaller(self.most, Value::largest_small));
}

New<Deque> copy(Context& cx, Deque& self) {
    Ref<> made = TRY(self.most == INT64_MAX ? call(cx, self.type, self) : call(cx, self.type, self, limit_of(self)));
    return is<Deque>(made) ? New<Deque>(made.as<Deque>())
                           : raise<TypeError>(cx, "{}() must return a deque, not {}", *self.type, type_name(made));
}

New<> append_all(Context& cx, Deque& self, Value items) {
    return extend<false>(cx, self, items).failed() ? Raised{} : New<>(self);
}

New<> repeat(Context& cx, Deque& self, Size times) {
    const Ref<List> unit = TRY(to_list(cx, self));
    if (times <= 0) self.clear();
    if (self.most == INT64_MAX && TRY(repeated_size(cx, self.count, times)) > INT64_MAX / 16)
        return raise_no_memory(cx);
    for (times = self.count == 0 ? 0 : smaller(times - 1, self.most / self.count); times > 0; --times)
        TRY(extend<false>(cx, self, unit));
    return self;
}

Result<Size> place_of(Context& cx, const Deque& self, Value key) {
    if (!has_index(key)) return raise<TypeError>(cx, "sequence index must be integer, not '{}'", type_name(key));
    const Size index = TRY(to_subscript(cx, key));
    return fit_index(cx, index, self.count, "deque index");
}

const BuiltinType<Deque> deque_type{
    "collections.deque", [](TypeBuilder& type) {
        type.flags(Type::subclassable | Type::weakly_referenceable | Type::matches_sequence);
        type.generic();
        type.blank_constructor<Deque>();
        type.method("__init__(iterable=(), maxlen=None)",
                    [](Context& cx, Deque& self, Value items, Optional<Size> most) -> Status {
                        if (most.value < 0) return raise<ValueError>(cx, "maxlen must be non-negative");
                        self.most = most.value_or(INT64_MAX);
                        self.clear();
                        return extend<false>(cx, self, items);
                    });
        Slots& slots = type.slots;
        slots.iterate = slot<walk<false>>;
        slots.concat_in_place = slot<append_all>;
        slots.repeat_in_place = slot<repeat>;
        slots.repeat = [](Context& cx, Value self, Size times) -> New<> {
            return repeat(cx, *TRY(copy(cx, self.as<Deque>())), times);
        };
        slots.concat = [](Context& cx, Value self, Value other) -> New<> {
            return is<Deque>(other)
                       ? append_all(cx, *TRY(copy(cx, self.as<Deque>())), other)
                       : raise<TypeError>(cx, "can only concatenate deque (not \"{}\") to deque", type_name(other));
        };
        slots.length = [](Context&, Value self) -> Result<Size> { return self.as<Deque>().count; };
        slots.contains = [](Context& cx, Value self, Value item) -> Result<bool> {
            return TRY(find(cx, self.as<Deque>(), item)) >= 0;
        };
        slots.get_item = [](Context& cx, Value self, Value key) -> New<> {
            return self.as<Deque>()[TRY(place_of(cx, self.as<Deque>(), key))];
        };
        slots.set_item = [](Context& cx, Value self, Value key, Value item) -> Status {
            const Size index = TRY(place_of(cx, self.as<Deque>(), key));
            item.empty() ? self.as<Deque>().remove_at(index) : self.as<Deque>()[index] = item;
            return ok;
        };
        slots.compare = [](Context& cx, Value self, Value other, CompareOp op) -> New<> {
            if (!is<Deque>(other)) return not_implemented;
            if (is_equality(op) && self.as<Deque>().count != other.as<Deque>().count)
                return Value::boolean(op == CompareOp::not_equal);
            return compare_sequences(cx, self.as<Deque>(), other.as<Deque>(), op);
        };
        slots.repr = [](Context& cx, Value self) -> New<Str> {
            if (ReprGuard(cx, self).repeated()) return "[...]"_name;
            const Ref<Str> items = TRY(represent_items(cx, self, self.as<Deque>(), "[", "]"));
            return limit_of(self.as<Deque>()).is_none()
                       ? format_str(cx, "{}({})", *type_of(self).name, *items)
                       : format_str(cx, "{}({}, maxlen={})", *type_of(self).name, *items, self.as<Deque>().most);
        };
        type.method("append(item, /)", [](Context& cx, Deque& self, Value item) { return self.push(cx, item, false); });
        type.method("appendleft(item, /)",
                    [](Context& cx, Deque& self, Value item) { return self.push(cx, item, true); });
        type.method("extend(iterable, /)", extend<false>);
        type.method("extendleft(iterable, /)", extend<true>);
        type.method("pop()", pop<false>);
        type.method("popleft()", pop<true>);
        type.method("__reversed__()", walk<true>);
        type.method("clear()", [](Context&, Deque& self) { self.clear(); });
        for (const char* name : {"copy()", "__copy__()"}) type.method(name, copy);
        type.method("rotate(n=1, /)", [](Context&, Deque& self, Size steps) { self.rotate(steps); });
        type.method("reverse()", [](Context&, Deque& self) {
            for (Size index = 0; index < self.count / 2; ++index)
                std::swap<Value>(self[index], self[self.count - 1 - index]);
            ++self.changes;
        });
        type.method("count(value, /)", [](Context& cx, Deque& self, Value item) -> Result<Size> {
            const Size changes = self.changes, count = TRY(count_item(cx, self, item));
            TRY(check_unchanged(cx, self, changes));
            return count;
        });
        type.method("index(value, start=0, stop=sys.maxsize, /)",
                    [](Context& cx, Deque& self, Value item, Bounded start, Bounded stop) -> Result<Size> {
                        const Size index = TRY(find(cx, self, item, start.value, stop.value));
                        return index < 0 ? raise<ValueError>(cx, "{} is not in deque", Repr{item})
                                         : Result<Size>(index);
                    });
        type.method("remove(value, /)", [](Context& cx, Deque& self, Value item) -> Status {
            const Size changes = self.changes, index = TRY(find_item(cx, self, item));
            if (self.changes != changes) return raise<IndexError>(cx, "deque mutated during iteration");
            return index < 0 ? raise<ValueError>(cx, "{} is not in deque", Repr{item}) : (self.remove_at(index), ok);
        });
        type.method("insert(index, object, /)", [](Context& cx, Deque& self, Size index, Value item) -> Status {
            if (self.count == self.most) return raise<IndexError>(cx, "deque already at its maximum size");
            index = index < 0 ? larger(index + self.count, 0) : smaller(index, self.count);
            self.rotate(-index);
            const Status status = self.push(cx, item, true);
            self.rotate(index);
            return status;
        });
        type.method("__reduce__()", [](Context& cx, Deque& self) {
            return pack(
                cx, self.type,
                self.most == INT64_MAX ? New<Tuple>(empty_tuple()) : tuple_of(cx, empty_tuple(), limit_of(self)),
                call_method(cx, self, "__getstate__"_name), iterate(cx, self));
        });
        type.property("maxlen", [](Context&, Deque& self) { return limit_of(self); });
    }};

template <bool backwards>
New<> next_in_deque(Context& cx, Value iterator) {
    auto& self = iterator.as<DequeIterator>();
    const Size left = std::exchange(self.left, 0);
    if (left > 0 || !backwards) TRY(check_unchanged(cx, *self.deque, self.changes));
    if (left == 0) return Value();
    self.left = left - 1;
    return (*self.deque)[backwards ? self.left : self.deque->count - left];
}

template <bool backwards>
void define_iterator(TypeBuilder& type) {
    type.constructor("(deque, skipped=0, /)", [](Context& cx, Type&, Deque& deque, Size skipped) -> New<> {
        Ref<> made = TRY(walk<backwards>(cx, deque));
        made.as<DequeIterator>().left -= smaller(larger(skipped, 0), deque.count);
        return made;
    });
    type.iterator(next_in_deque<backwards>);
    type.method("__length_hint__()", [](Context&, Value self) { return self.as<DequeIterator>().left; });
    type.method("__reduce__()", [](Context& cx, Value iterator) {
        const auto& self = iterator.as<DequeIterator>();
        return pack(cx, self.type, pack(cx, self.deque, self.deque->count - self.left));
    });
}
const BuiltinType<DequeIterator> iterator_type{"_collections._deque_iterator", define_iterator<false>};
const BuiltinType<DequeReverseIterator, DequeIterator> reverse_iterator_type{"_collections._deque_reverse_iterator",
                                                                             define_iterator<true>};

struct DefaultDict : Dict {
    void visit(Visitor& visit) {
        Dict::visit(visit);
        visit(factory);
    }

    Ref<> factory = none;
};

const BuiltinType<DefaultDict> default_dict_type{
    "collections.defaultdict", type_for<Dict>, [](TypeBuilder& type) {
        type.flags(Type::subclassable);
        type.blank_constructor<DefaultDict>();
        type.method("__init__(*args, **kwargs)", [](Context& cx, DefaultDict& self, const Args& args) -> New<> {
            if (args.count > 0 && !args.values[0].is_none() && !is_callable(args.values[0]))
                return raise<TypeError>(cx, "first argument must be callable or None");
            self.factory = args.count > 0 ? args.values[0] : none;
            return call_with_first(cx, type_for<Dict>.init_function, self,
                                   args.count > 0 ? args.without_first() : args);
        });
        type.writable_field("default_factory", &DefaultDict::factory);
        type.method("__missing__(key, /)", [](Context& cx, DefaultDict& self, Value key) -> New<> {
            if (self.factory.or_none().is_none()) return raise_key_error(cx, key);
            Ref<> value = TRY(call(cx, Ref<>(self.factory)));
            TRY(set_item(cx, self, key, value));
            return value;
        });
        for (const char* name : {"copy()", "__copy__()"})
            type.method(
                name, [](Context& cx, DefaultDict& self) { return call(cx, self.type, self.factory.or_none(), self); });
        type.method("__reduce__()", [](Context& cx, DefaultDict& self) {
            return pack(cx, self.type, tuple_of(cx, self.factory.or_none()), none, none,
                        iterate_dict(cx, self, DictPart::items));
        });
        type.slots.repr = [](Context& cx, Value self) -> New<Str> {
            const Ref<Str> items = TRY(type_for<Dict>.slots.repr(cx, self));
            const Ref<> factory = self.as<DefaultDict>().factory.or_none();
            const ReprGuard guard(cx, factory);
            return format_str(
                cx, "{}({}, {})", *type_of(self).name,
                *TRY(guard.repeated() && factory.is_object() && !is<Type>(factory) ? New<Str>("..."_name)
                                                                                   : to_repr(cx, factory)),
                *items);
        };
        type.slots.binary[BinaryOp::bit_or] = [](Context& cx, Value left, Value right) -> New<> {
            if (!is<Dict>(left) || !is<Dict>(right)) return not_implemented;
            const auto& model = (is<DefaultDict>(left) ? left : right).as<DefaultDict>();
            Ref<> made = TRY(call(cx, model.type, model.factory.or_none(), left));
            TRY(call_method(cx, made, "update"_name, right));
            return made;
        };
    }};

const BuiltinModule collections_module{
    "_collections", [](ModuleBuilder& module) {
        module.add_types<Deque, DequeIterator, DequeReverseIterator, DefaultDict, TupleField>();
    }};

}  // namespace
}  // namespace skerry::py
