// Python's set and frozenset: one open-addressed table. Programs print sets, so the probe sequence and the moments
// of growth are those that give the order that they see on CPython.
#pragma once

#include "eval/object/core/object.hpp"

namespace skerry::py {

// What set and frozenset share. Change a frozenset only while nobody else has seen it.
struct AnySet : Object {
    // Owns its key. The key of a free slot is empty, and its hash is -1 if it has held one, otherwise 0.
    struct Entry {
        Value key;
        std::int64_t hash = 0;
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

    // Steps through the entries, from a position of 0; null at the end. Safe if the set changes between steps.
    [[nodiscard]] const Entry* next(Size& position) const {
        while (position <= mask) {
            const Entry& entry = table[position++];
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

New<Set> to_set(Context& cx, Value iterable);               // set(iterable)
New<FrozenSet> to_frozen_set(Context& cx, Value iterable);  // frozenset(iterable)

}  // namespace skerry::py
