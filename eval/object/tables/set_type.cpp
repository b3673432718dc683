// The methods of set and frozenset. Which operand an operation walks decides the order of its result, and which of two
// equal keys that holds, so each walks the one that programs see on CPython.
#include "eval/object/prelude.hpp"
#include "eval/object/protocols/iterators.hpp"
#include "eval/object/tables/set.hpp"

namespace skerry::py {
namespace {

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
    if (set == nullptr) {
        return for_each(cx, iterable, [&](const Ref<>& key) -> Status {
            const std::int64_t hash = TRY(hash_of(cx, key));
            return action(key, hash);
        });
    }
    for (Size position = 0; const AnySet::Entry* entry = set->next(position);) {
        const Ref<> key = entry->key;
        TRY(action(key, entry->hash));
    }
    return ok;
}

// The items whose membership of `tested` is `wanted`.
New<AnySet> filtered(Context& cx, const AnySet& model, Value items, AnySet& tested, bool wanted) {
    Ref<AnySet> result = TRY(make_like(cx, model));
    TRY(for_each_hashed(cx, items, [&](Value key, std::int64_t hash) -> Status {
        const bool is_member = TRY(tested.contains_hashed(cx, key, hash));
        if (is_member != wanted) return ok;
        return result->add_hashed(cx, key, hash);
    }));
    return result;
}

New<AnySet> intersect(Context& cx, AnySet& self, Value other) {
    AnySet* other_set = cast_any_set(other);
    if (other_set != nullptr && other_set->size > self.size) return filtered(cx, self, self, *other_set, true);
    return filtered(cx, self, other, self, true);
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
    const Ref<AnySet> toggled = TRY(as_set(cx, other));
    return for_each_hashed(cx, toggled, [&](Value key, std::int64_t hash) -> Status {
        const bool was_there = TRY(self.discard_hashed(cx, key, hash));
        if (was_there) return ok;
        return self.add_hashed(cx, key, hash);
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

// Copying is so much cheaper than adding that it pays to copy all and take a few out.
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

// Whether `tested` answers `expected` for every item.
Result<bool> all_membership(Context& cx, const AnySet& items, AnySet& tested, bool expected) {
    for (Size position = 0; const AnySet::Entry* entry = items.next(position);) {
        const Ref<> key = entry->key;
        const bool is_member = TRY(tested.contains_hashed(cx, key, entry->hash));
        if (is_member != expected) return false;
    }
    return true;
}

New<> compare_sets(Context& cx, AnySet& self, Value other, CompareOp op) {
    AnySet* right = cast_any_set(other);
    if (right == nullptr) return not_implemented;
    const SetComparison comparison{op};
    if (!comparison.sizes_allow(self.size, right->size)) return comparison.answer(false);
    const AnySet& subset = comparison.is_backwards() ? *right : self;
    AnySet& superset = comparison.is_backwards() ? self : *right;
    const bool is_within = TRY(all_membership(cx, subset, superset, true));
    return comparison.answer(is_within);
}

template <CompareOp op>
New<> compare_with_iterable(Context& cx, AnySet& self, Value other) {
    const Ref<AnySet> right = TRY(as_set(cx, other));
    return compare_sets(cx, self, right, op);
}

Result<bool> is_disjoint(Context& cx, AnySet& self, Value other) {
    const Ref<AnySet> right = TRY(as_set(cx, other));
    if (right->size > self.size) return all_membership(cx, self, *right, false);
    return all_membership(cx, *right, self, false);
}

// A set stands for the equal frozenset when it is looked for.
New<> as_key(Context& cx, Value key) {
    if (cast_any_set(key) != nullptr && type_of(key).slots.hash == unhashable) return to_frozen_set(cx, key);
    return key;
}

Result<bool> has_key(Context& cx, AnySet& self, Value key) {
    if (cast_any_set(key) == nullptr) return self.contains(cx, key);
    const Ref<> hashable = TRY(as_key(cx, key));
    return self.contains(cx, hashable);
}

// The hashes of the keys are joined by exclusive or, so that their order does not matter. Each is spread first, or
// those of near numbers would cancel. The constants make sets of frozensets iterate as they do on CPython.
Result<std::int64_t> hash(Context& /*cx*/, AnySet& self) {
    constexpr std::uint64_t size_factor = 1927868237;
    constexpr std::uint64_t item_salt = 89869747;
    constexpr std::uint64_t item_factor = 3644798167;
    constexpr int item_shift = 16;
    constexpr int near_shift = 11;
    constexpr int far_shift = 25;
    constexpr std::uint64_t last_factor = 69069;
    constexpr std::uint64_t last_term = 907133923;
    constexpr std::int64_t in_place_of_minus_one = 590923713;

    if (self.memo != -1) return self.memo;
    std::uint64_t state = (self.size + 1) * size_factor;
    for (Size position = 0; const AnySet::Entry* entry = self.next(position);) {
        const auto item = static_cast<std::uint64_t>(entry->hash);
        state ^= (item ^ item_salt ^ (item << item_shift)) * item_factor;
    }
    state ^= (state >> near_shift) ^ (state >> far_shift);
    const auto mixed = static_cast<std::int64_t>(state * last_factor + last_term);
    self.memo = mixed == -1 ? in_place_of_minus_one : mixed;
    return self.memo;
}

New<Str> represent(Context& cx, AnySet& self) {
    const ReprGuard guard(cx, self);
    if (guard.repeated()) return format_str(cx, "{}(...)", *self.type);
    if (self.size == 0) return format_str(cx, "{}()", *self.type);
    const Ref<List> keys = TRY(to_list(cx, self));
    const Ref<Str> listed = TRY(to_repr(cx, keys));
    const Ref<Str> items = TRY(substring(cx, *listed, 1, listed->length - 1));
    if (is_exactly<Set>(self)) return format_str(cx, "{{}}", *items);
    return format_str(cx, "{}({{}})", *self.type, *items);
}

New<AnySet> copy(Context& cx, AnySet& self) {
    if (is_exactly<FrozenSet>(self)) return self;
    return make_like(cx, self, self);
}

std::size_t size_in_bytes(Context& /*cx*/, AnySet& self) {
    if (self.table == self.inline_table) return sizeof self;
    return sizeof self + (self.mask + 1) * sizeof(AnySet::Entry);
}

New<> reduce(Context& cx, AnySet& self) {
    const Ref<List> keys = TRY(to_list(cx, self));
    const Ref<> arguments = TRY(tuple_of(cx, keys));
    const Ref<> state = TRY(call_method(cx, self, "__getstate__"_name));
    return tuple_of(cx, self.type, arguments, state);
}

void define_common(TypeBuilder& type) {
    type.flags(Type::subclassable | Type::weakly_referenceable | Type::matches_self);
    type.generic();
    type.slots.repr = slot<represent>;
    type.slots.compare = slot<compare_sets>;
    type.slots.length = [](Context&, Value self) -> Result<Size> { return self.as<AnySet>().size; };
    type.slots.contains = slot<has_key>;
    type.slots.iterate = slot<iterate_set>;
    type.slots.binary[BinaryOp::bit_or] = binary<changed_copy<add_all>>;
    type.slots.binary[BinaryOp::bit_and] = binary<intersect>;
    type.slots.binary[BinaryOp::subtract] = binary<subtract>;
    type.slots.binary[BinaryOp::bit_xor] = binary<exclusive>;
    type.method("union(*others)", combine_with_each<changed_copy<add_all>, add_all>);
    type.method("intersection(*others)", combine_with_each<intersect, keep_common>);
    type.method("difference(*others)", combine_with_each<subtract, remove_all>);
    type.method("symmetric_difference(other, /)", exclusive);
    type.method("issubset(other, /)", compare_with_iterable<CompareOp::less_equal>);
    type.method("issuperset(other, /)", compare_with_iterable<CompareOp::greater_equal>);
    type.method("isdisjoint(other, /)", is_disjoint);
    type.method("copy()", copy);
    type.method("__sizeof__()", size_in_bytes);
    type.method("__reduce__()", reduce);
}

Status initialize(Context& cx, AnySet& self, Value iterable) {
    self.clear();
    if (iterable.empty()) return ok;
    return self.update(cx, iterable);
}

// It goes on from where the last one stopped, so that emptying a set takes one pass.
New<> pop(Context& cx, AnySet& self) {
    if (self.size == 0) return raise<KeyError>(cx, "pop from an empty set");
    do {
        self.memo = (self.memo + 1) & self.mask;
    } while (self.table[self.memo].key.empty());
    return self.vacate(self.table[self.memo]);
}

template <bool must_be_there>
Status take_out(Context& cx, AnySet& self, Value key) {
    const Ref<> hashable = TRY(as_key(cx, key));
    const bool was_there = TRY(self.discard(cx, hashable));
    if (must_be_there && !was_there) return raise_key_error(cx, key);
    return ok;
}

void define_set(TypeBuilder& type) {
    define_common(type);
    type.blank_constructor<Set>();
    type.method("__init__(iterable=<absent>, /)", initialize);
    type.slots.in_place[BinaryOp::bit_or] = in_place<add_all>;
    type.slots.in_place[BinaryOp::bit_and] = in_place<keep_common>;
    type.slots.in_place[BinaryOp::subtract] = in_place<remove_all>;
    type.slots.in_place[BinaryOp::bit_xor] = in_place<toggle_all>;
    type.method("update(*others)", change_by_each<add_all>);
    type.method("intersection_update(*others)", change_by_each<keep_common>);
    type.method("difference_update(*others)", change_by_each<remove_all>);
    type.method("symmetric_difference_update(other, /)", toggle_all);
    type.method("add(item, /)", [](Context& cx, AnySet& self, Value key) { return self.add(cx, key); });
    type.method("discard(item, /)", take_out<false>);
    type.method("remove(item, /)", take_out<true>);
    type.method("pop()", pop);
    type.method("clear()", [](Context&, AnySet& self) { self.clear(); });
}

New<> create_frozen(Context& cx, Type& type, Value iterable) {
    if (&type == &type_for<FrozenSet>) return to_frozen_set(cx, iterable);
    Ref<FrozenSet> set = TRY(make_as<FrozenSet>(cx, type));
    TRY(set->update(cx, iterable));
    return set;
}

void define_frozen_set(TypeBuilder& type) {
    define_common(type);
    type.slots.hash = slot<hash>;
    type.constructor("(iterable=(), /)", create_frozen);
}

const BuiltinType<Set> set_type{"set", define_set};
const BuiltinType<FrozenSet> frozen_set_type{"frozenset", define_frozen_set};

}  // namespace
}  // namespace skerry::py
