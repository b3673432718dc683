// The methods of set and frozenset.
#include "eval/object/prelude.hpp"
#include "eval/object/protocols/iterators.hpp"
#include "eval/object/tables/set.hpp"

namespace skerry::py {
namespace {

struct SetIterator : Object {
    void visit(Visitor& visit) { visit(set); }

    Ref<AnySet> set;  // empty once exhausted
    Size position = 0;
    Size expected_size = 0;
    Size remaining = 0;
};

// A set or a frozenset, like the model, and never of a subclass.
New<AnySet> make_like(Context& cx, const AnySet& model, Value items = {}) {
    Ref<AnySet> set = TRY(make_as<AnySet>(cx, *model.type->native));
    if (!items.empty()) TRY(set->update(cx, items));
    return set;
}

// Calls `Status action(Value key, hash)` for each item, without hashing those of a set again.
template <class Action>
Status for_each_hashed(Context& cx, Value iterable, Action action) {
    const AnySet* set = cast_any_set(iterable);
    if (set == nullptr)
        return for_each(cx, iterable, [&](const Ref<>& key) -> Status { return action(key, TRY(hash_of(cx, key))); });
    for (Size position = 0; const AnySet::Entry* entry = set->next(position);)
        TRY(action(Ref<>(entry->key), entry->hash));
    return ok;
}

// The items whose membership of `tested` is `wanted`.
New<AnySet> filtered(Context& cx, const AnySet& model, Value items, AnySet& tested, bool wanted) {
    Ref<AnySet> result = TRY(make_like(cx, model));
    TRY(for_each_hashed(cx, items, [&](Value key, std::int64_t hash) -> Status {
        return TRY(tested.contains_hashed(cx, key, hash)) == wanted ? result->add_hashed(cx, key, hash) : ok;
    }));
    return result;
}

New<AnySet> intersect(Context& cx, AnySet& self, Value other) {
    AnySet* other_set = cast_any_set(other);
    return other_set != nullptr && other_set->size > self.size ? filtered(cx, self, self, *other_set, true)
                                                               : filtered(cx, self, other, self, true);
}

Status add_all(Context& cx, AnySet& self, Value other) { return self.update(cx, other); }

Status remove_all(Context& cx, AnySet& self, Value other) {
    return for_each_hashed(cx, other, [&](Value key, std::int64_t hash) -> Status {
        TRY(self.discard_hashed(cx, key, hash));
        return ok;
    });
}

Status keep_common(Context& cx, AnySet& self, Value other) {
    const Ref<AnySet> common = TRY(intersect(cx, self, other));
    self.clear();
    return self.update(cx, common);
}

New<AnySet> as_set(Context& cx, Value iterable) {
    if (AnySet* set = cast_any_set(iterable)) return set;
    return to_set(cx, iterable);
}

Status toggle_all(Context& cx, AnySet& self, Value other) {
    return for_each_hashed(cx, TRY(as_set(cx, other)), [&](Value key, std::int64_t hash) -> Status {
        return TRY(self.discard_hashed(cx, key, hash)) ? ok : self.add_hashed(cx, key, hash);
    });
}

using Change = Status (*)(Context&, AnySet&, Value);
using Combination = New<AnySet> (*)(Context&, AnySet&, Value);

template <Change change>
New<AnySet> changed_copy(Context& cx, AnySet& self, Value other) {
    Ref<AnySet> result = TRY(make_like(cx, self, self));
    TRY(change(cx, *result, other));
    return result;
}

New<AnySet> subtract(Context& cx, AnySet& self, Value other) {
    AnySet* other_set = cast_any_set(other);
    if (other_set == nullptr || self.size / 4 > other_set->size) return changed_copy<remove_all>(cx, self, other);
    return filtered(cx, self, self, *other_set, false);
}

New<AnySet> exclusive(Context& cx, AnySet& self, Value other) {
    Ref<AnySet> result = TRY(make_like(cx, self, other));
    TRY(toggle_all(cx, *result, self));
    return result;
}

template <Change change>
Status change_by_each(Context& cx, AnySet& self, Values others) {
    for (const Value other : others) {
        TRY(check_interrupts(cx));
        TRY(change(cx, self, other));
    }
    return ok;
}

template <Combination combine, Change change>
New<AnySet> combine_with_each(Context& cx, AnySet& self, Values others) {
    if (others.empty()) return make_like(cx, self, self);
    Ref<AnySet> result = TRY(combine(cx, self, others[0]));
    TRY(change_by_each<change>(cx, *result, others.after(1)));
    return result;
}

template <Combination combine>
New<> binary(Context& cx, Value left, Value right) {
    if (cast_any_set(left) == nullptr || cast_any_set(right) == nullptr) return not_implemented;
    return combine(cx, left.as<AnySet>(), right);
}

template <Change change>
New<> in_place(Context& cx, Value self, Value other) {
    if (cast_any_set(other) == nullptr) return not_implemented;
    TRY(change(cx, self.as<AnySet>(), other));
    return self;
}

Result<bool> all_membership(Context& cx, const AnySet& items, AnySet& tested, bool expected) {
    for (Size position = 0; const AnySet::Entry* entry = items.next(position);) {
        if (TRY(tested.contains_hashed(cx, Ref<>(entry->key), entry->hash)) != expected) return false;
    }
    return true;
}

New<> compare_sets(Context& cx, AnySet& self, Value other, CompareOp op) {
    AnySet* right = cast_any_set(other);
    if (right == nullptr) return not_implemented;
    const bool backwards = op == CompareOp::greater || op == CompareOp::greater_equal;
    const bool answer = holds(op == CompareOp::not_equal ? CompareOp::equal : op, self.size, right->size) &&
                        TRY(all_membership(cx, backwards ? *right : self, backwards ? self : *right, true));
    return Value::boolean(answer != (op == CompareOp::not_equal));
}

// A set stands for the equal frozenset when it is looked for.
New<> as_key(Context& cx, Value key) {
    if (cast_any_set(key) != nullptr && type_of(key).slots.hash == unhashable) return to_frozen_set(cx, key);
    return key;
}

// The constants make sets of frozensets iterate as they do on CPython.
Result<std::int64_t> hash(Context& /*cx*/, AnySet& self) {
    if (self.memo != -1) return self.memo;
    std::uint64_t state = (self.size + 1) * std::uint64_t{1927868237};
    for (Size position = 0; const AnySet::Entry* entry = self.next(position);) {
        const auto item = static_cast<std::uint64_t>(entry->hash);
        state ^= (item ^ 89869747 ^ item << 16) * 3644798167;
    }
    state = (state ^ state >> 11 ^ state >> 25) * 69069 + 907133923;
    return self.memo = state == ~std::uint64_t{0} ? 590923713 : static_cast<std::int64_t>(state);
}

New<Str> represent(Context& cx, AnySet& self) {
    const ReprGuard guard(cx, self);
    if (guard.repeated() || self.size == 0) return format_str(cx, "{}({})", *self.type, guard.repeated() ? "..." : "");
    const Ref<Str> listed = TRY(to_repr(cx, TRY(to_list(cx, self))));
    const Ref<Str> items = TRY(substring(cx, *listed, 1, listed->length - 1));
    return is_exactly<Set>(self) ? format_str(cx, "{{}}", *items) : format_str(cx, "{}({{}})", *self.type, *items);
}

void define_common(TypeBuilder& type) {
    type.flags(Type::subclassable | Type::weakly_referenceable | Type::matches_self);
    type.generic();
    type.slots.repr = slot<represent>;
    type.slots.compare = slot<compare_sets>;
    type.slots.length = [](Context&, Value self) -> Result<Size> { return self.as<AnySet>().size; };
    type.slots.contains = [](Context& cx, Value self, Value key) -> Result<bool> {
        return self.as<AnySet>().contains(cx, cast_any_set(key) == nullptr ? key : TRY(as_key(cx, key)));
    };
    type.slots.iterate = [](Context& cx, Value self) -> New<> {
        Ref<SetIterator> iterator = TRY(make<SetIterator>(cx));
        iterator->set = self.as<AnySet>();
        iterator->expected_size = iterator->remaining = self.as<AnySet>().size;
        return iterator;
    };
    type.slots.binary[BinaryOp::bit_or] = binary<changed_copy<add_all>>;
    type.slots.binary[BinaryOp::bit_and] = binary<intersect>;
    type.slots.binary[BinaryOp::subtract] = binary<subtract>;
    type.slots.binary[BinaryOp::bit_xor] = binary<exclusive>;
    type.method("union(*others)", combine_with_each<changed_copy<add_all>, add_all>);
    type.method("intersection(*others)", combine_with_each<intersect, keep_common>);
    type.method("difference(*others)", combine_with_each<subtract, remove_all>);
    type.method("symmetric_difference(other, /)", exclusive);
    type.method("issubset(other, /)", [](Context& cx, AnySet& self, Value other) -> New<> {
        return compare_sets(cx, self, TRY(as_set(cx, other)), CompareOp::less_equal);
    });
    type.method("issuperset(other, /)", [](Context& cx, AnySet& self, Value other) -> New<> {
        return compare_sets(cx, self, TRY(as_set(cx, other)), CompareOp::greater_equal);
    });
    type.method("isdisjoint(other, /)", [](Context& cx, AnySet& self, Value other) -> Result<bool> {
        const Ref<AnySet> right = TRY(as_set(cx, other));
        return right->size > self.size ? all_membership(cx, self, *right, false)
                                       : all_membership(cx, *right, self, false);
    });
    type.method("copy()", [](Context& cx, AnySet& self) {
        return is_exactly<FrozenSet>(self) ? New<AnySet>(self) : make_like(cx, self, self);
    });
    type.method("__sizeof__()", [](Context&, AnySet& self) {
        return sizeof self + (self.table == self.inline_table ? 0 : (self.mask + 1) * sizeof(AnySet::Entry));
    });
    type.method("__reduce__()", [](Context& cx, AnySet& self) -> New<> {
        const Ref<> arguments = TRY(tuple_of(cx, TRY(to_list(cx, self))));
        return tuple_of(cx, self.type, arguments, TRY(call_method(cx, self, "__getstate__"_name)));
    });
}

New<> pop(Context& cx, AnySet& self) {
    if (self.size == 0) return raise<KeyError>(cx, "pop from an empty set");
    do {
        self.memo = (self.memo + 1) & self.mask;
    } while (self.table[self.memo].key.empty());
    --self.size;
    return Ref<>::adopt(std::exchange(self.table[self.memo], {{}, -1}).key);
}

const BuiltinType<Set> set_type{
    "set", [](TypeBuilder& type) {
        define_common(type);
        type.blank_constructor<Set>();
        type.method("__init__(iterable=<absent>, /)", [](Context& cx, AnySet& self, Value iterable) {
            self.clear();
            return iterable.empty() ? ok : self.update(cx, iterable);
        });
        type.slots.in_place[BinaryOp::bit_or] = in_place<add_all>;
        type.slots.in_place[BinaryOp::bit_and] = in_place<keep_common>;
        type.slots.in_place[BinaryOp::subtract] = in_place<remove_all>;
        type.slots.in_place[BinaryOp::bit_xor] = in_place<toggle_all>;
        type.method("update(*others)", change_by_each<add_all>);
        type.method("intersection_update(*others)", change_by_each<keep_common>);
        type.method("difference_update(*others)", change_by_each<remove_all>);
        type.method("symmetric_difference_update(other, /)", toggle_all);
        type.method("add(item, /)", [](Context& cx, AnySet& self, Value key) { return self.add(cx, key); });
        type.method("discard(item, /)", [](Context& cx, AnySet& self, Value key) -> Status {
            TRY(self.discard(cx, TRY(as_key(cx, key))));
            return ok;
        });
        type.method("remove(item, /)", [](Context& cx, AnySet& self, Value key) -> Status {
            return TRY(self.discard(cx, TRY(as_key(cx, key)))) ? ok : raise_key_error(cx, key);
        });
        type.method("pop()", pop);
        type.method("clear()", [](Context&, AnySet& self) { self.clear(); });
    }};

const BuiltinType<FrozenSet> frozen_set_type{
    "frozenset", [](TypeBuilder& type) {
        define_common(type);
        type.slots.hash = slot<hash>;
        type.constructor("(iterable=(), /)", [](Context& cx, Type& kind, Value iterable) -> New<> {
            if (&kind == &type_for<FrozenSet>) return to_frozen_set(cx, iterable);
            Ref<FrozenSet> set = TRY(make_as<FrozenSet>(cx, kind));
            TRY(set->update(cx, iterable));
            return set;
        });
    }};

New<> next(Context& cx, SetIterator& self) {
    if (self.set.empty()) return Value();
    if (self.set->size != self.expected_size) {
        self.expected_size = -1;
        return raise<RuntimeError>(cx, "Set changed size during iteration");
    }
    --self.remaining;
    if (const AnySet::Entry* entry = self.set->next(self.position)) return entry->key;
    self.set.reset();
    return Value();
}

const BuiltinType<SetIterator> iterator_type{
    "set_iterator", [](TypeBuilder& type) {
        type.iterator(slot<next>);
        type.method("__length_hint__()", [](Context&, SetIterator& self) {
            return !self.set.empty() && self.set->size == self.expected_size ? self.remaining : 0;
        });
        type.method("__reduce__()", [](Context& cx, SetIterator& self) -> New<> {
            const Ref<List> rest = TRY(make<List>(cx));
            for (Size position = self.position;
                 const AnySet::Entry* entry = self.set.empty() ? nullptr : self.set->next(position);)
                TRY(rest->append(cx, entry->key));
            return reduce_iterator(cx, rest);
        });
    }};

}  // namespace
}  // namespace skerry::py
