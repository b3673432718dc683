// Python's set and frozenset: one open-addressed table. Programs print sets, so the probe sequence and the moments
// of growth are those that give the order that they see on CPython.
#pragma once

#include "eval/object/core/object.hpp"

namespace skerry::py {

// What set and frozenset share. Change a frozenset only while nobody else has seen it.
struct AnySet : Object {
    // The `hash` of a free slot. A search ends at one that was never used, and goes on past a vacated one.
    static constexpr std::int64_t never_used = 0;
    static constexpr std::int64_t vacated = -1;

    // Owns its key, which is empty in a free slot.
    struct Entry {
        Value key;
        std::int64_t hash = never_used;
    };
    static constexpr Size inline_slots = 8;

    AnySet() = default;
    AnySet(const AnySet&) = delete;
    AnySet& operator=(const AnySet&) = delete;
    ~AnySet();
    void visit(Visitor& visit);

    Status add(Context& cx, Value key);
    Result<bool> contains(Context& cx, Value key);
    Result<bool> discard(Context& cx, Value key);  // whether it was there
    Status add_hashed(Context& cx, Value key, std::int64_t hash);
    Result<bool> contains_hashed(Context& cx, Value key, std::int64_t hash);
    Result<bool> discard_hashed(Context& cx, Value key, std::int64_t hash);
    Status update(Context& cx, Value iterable);
    void clear();
    // Takes the key out of one of the table's entries.
    SKERRY_INLINE Ref<> vacate(Entry& entry) {
        const Value key = entry.key;
        entry = {{}, vacated};
        --size;
        return Ref<>::adopt(key);
    }

    // Steps through the entries, from a position of 0; null at the end. Safe if the set changes between steps.
    [[nodiscard]] const Entry* next(Size& position) const {
        while (position <= mask) {
            const Entry& entry = table[position];
            ++position;
            if (!entry.key.empty()) return &entry;
        }
        return nullptr;
    }

    Size size = 0;
    Size filled = 0;  // slots that hold a key or have held one
    Size mask = inline_slots - 1;
    Entry* table = inline_table;
    std::int64_t memo = -1;  // a frozenset's hash; for a set, where `pop` last found a key
    Entry inline_table[inline_slots];
};

// make<Set>(cx) gives an empty one.
struct Set : AnySet {};
struct FrozenSet : AnySet {};

// Null unless the value is a set, a frozenset or an instance of a subclass.
inline AnySet* cast_any_set(Value value) {
    if (!value.is_object()) return nullptr;
    const Type* native = value.object().type->native;
    return native == &type_for<Set> || native == &type_for<FrozenSet> ? &value.as<AnySet>() : nullptr;
}

// Comparing set-like objects takes two tests: of their sizes, and that all the items of one are in the other.
struct SetComparison {
    [[nodiscard]] bool sizes_allow(Size left, Size right) const {
        return holds(op == CompareOp::not_equal ? CompareOp::equal : op, left, right);
    }
    // Whether it is the right one whose items must be in the left.
    [[nodiscard]] bool is_backwards() const { return op == CompareOp::greater || op == CompareOp::greater_equal; }
    [[nodiscard]] Value answer(bool passes_both) const {
        return Value::boolean(op == CompareOp::not_equal ? !passes_both : passes_both);
    }

    CompareOp op;
};

New<> iterate_set(Context& cx, AnySet& set);
New<Set> to_set(Context& cx, Value iterable);               // set(iterable)
New<FrozenSet> to_frozen_set(Context& cx, Value iterable);  // frozenset(iterable)

}  // namespace skerry::py
