#include "eval/object/tables/set_like.hpp"

#include "eval/object/prelude.hpp"
#include "eval/object/tables/set.hpp"

namespace skerry::py {
namespace {

New<> compare_as_sets(Context& cx, Value self, Value other, CompareOp op);

bool is_set_like(Value value) { return type_of(value).slots.compare == compare_as_sets; }

// Whether `container` answers `expected` for every item.
Result<bool> all_membership(Context& cx, Value items, Value container, bool expected) {
    const Ref<> iterator = TRY(iterate(cx, items));
    while (true) {
        const Ref<> item = TRY(next_item(cx, iterator));
        if (item.empty()) return true;
        const bool is_member = TRY(contains(cx, container, item));
        if (is_member != expected) return false;
    }
}

New<> compare_as_sets(Context& cx, Value self, Value other, CompareOp op) {
    if (cast_any_set(other) == nullptr && !is_set_like(other)) return not_implemented;
    const SetComparison comparison{op};
    const Size own_size = TRY(length_of(cx, self));
    const Size other_size = TRY(length_of(cx, other));
    if (!comparison.sizes_allow(own_size, other_size)) return comparison.answer(false);
    const Value subset = comparison.is_backwards() ? other : self;
    const Value superset = comparison.is_backwards() ? self : other;
    const bool is_within = TRY(all_membership(cx, subset, superset, true));
    return comparison.answer(is_within);
}

// The set-like one is only asked for members, so its other items need not be hashable.
New<> intersect(Context& cx, Value left, Value right) {
    if (!is_set_like(left)) std::swap(left, right);
    Ref<Set> common = TRY(make<Set>(cx));
    TRY(for_each(cx, right, [&](const Ref<>& item) -> Status {
        const bool is_common = TRY(contains(cx, left, item));
        if (is_common) TRY(common->add(cx, item));
        return ok;
    }));
    return common;
}

template <NameLiteral method>
New<> combine(Context& cx, Value left, Value right) {
    Ref<> result = TRY(to_set(cx, left));
    TRY(call_method(cx, result, operator""_name<method>(), right));
    return result;
}

}  // namespace

void define_set_operators(TypeBuilder& type) {
    type.slots.compare = compare_as_sets;
    type.slots.binary[BinaryOp::subtract] = combine<"difference_update">;
    type.slots.binary[BinaryOp::bit_or] = combine<"update">;
    type.slots.binary[BinaryOp::bit_xor] = combine<"symmetric_difference_update">;
    type.slots.binary[BinaryOp::bit_and] = intersect;
    type.method("isdisjoint(other, /)",
                [](Context& cx, Value self, Value other) { return all_membership(cx, other, self, false); });
}

}  // namespace skerry::py
