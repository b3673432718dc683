// The table behind a set.
#include "eval/object/tables/set.hpp"

#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

using Entry = AnySet::Entry;

// Looks at up to ten neighbouring slots, then jumps.
class Probe {
public:
    SKERRY_INLINE Probe(const AnySet& set, std::int64_t hash) : table_(set.table), mask_(set.mask), rest_(hash) {
        land(hash);
    }

    [[nodiscard]] SKERRY_INLINE Entry& entry() const { return table_[slot_]; }
    SKERRY_INLINE void advance() {
        if (slot_ != last_) {
            ++slot_;
            return;
        }
        rest_ >>= 5;
        land(start_ * 5 + 1 + rest_);
    }

private:
    SKERRY_INLINE void land(std::size_t slot) {
        start_ = slot_ = slot & mask_;
        last_ = start_ + 9 <= mask_ ? start_ + 9 : start_;
    }

    Entry* table_;
    std::size_t mask_;
    std::size_t rest_;
    std::size_t start_ = 0;
    std::size_t slot_ = 0;
    std::size_t last_ = 0;
};

// The key's entry, or else the free one where it belongs.
[[gnu::noinline]] Result<Entry*> locate_by_comparing(Context& cx, AnySet& set, Value key, std::int64_t hash) {
    Entry* reusable = nullptr;
    for (Probe probe(set, hash);;) {
        Entry& entry = probe.entry();
        if (entry.key == key) return &entry;
        if (entry.key.empty()) {
            if (entry.hash == 0) return reusable != nullptr && reusable->key.empty() ? reusable : &entry;
            reusable = &entry;
        } else if (entry.hash == hash) {
            const Entry* const table = set.table;
            const Size mask = set.mask;
            const Value known = entry.key;
            const bool equal = TRY(compare_truth(cx, Ref<>(known), key, CompareOp::equal));
            if (set.table != table || set.mask != mask || entry.key != known) {
                probe = Probe(set, hash);  // the comparison changed the set
                reusable = nullptr;
                continue;
            }
            if (equal) return &entry;
        }
        probe.advance();
    }
}

// Most searches meet neither a deleted key nor another with the same hash.
SKERRY_INLINE Result<Entry*> locate(Context& cx, AnySet& set, Value key, std::int64_t hash) {
    for (Probe probe(set, hash);; probe.advance()) {
        Entry& entry = probe.entry();
        if (entry.key == key || (entry.key.empty() && entry.hash == 0)) return &entry;
        if (entry.key.empty() || entry.hash == hash) return locate_by_comparing(cx, set, key, hash);
    }
}

SKERRY_INLINE void place(AnySet& set, const Entry& entry) {
    Probe probe(set, entry.hash);
    while (!probe.entry().key.empty()) probe.advance();
    probe.entry() = entry;
}

// The entries of a set, taken from it. They still own their keys.
class Detached {
public:
    explicit Detached(AnySet& set) : table_(set.table), slots_(set.mask + 1) {
        if (table_ == set.inline_table) table_ = static_cast<Entry*>(std::memcpy(own_, table_, sizeof own_));
        for (Entry& entry : set.inline_table) entry = {};
        set.table = set.inline_table;
        set.mask = AnySet::inline_slots - 1;
    }
    Detached(const Detached&) = delete;
    Detached& operator=(const Detached&) = delete;
    ~Detached() {
        if (table_ != own_) interp::Heap::release(table_, slots_ * sizeof(Entry));
    }
    [[nodiscard]] Entry* begin() const { return table_; }
    [[nodiscard]] Entry* end() const { return table_ + slots_; }

private:
    Entry* table_;
    Size slots_;
    Entry own_[AnySet::inline_slots];
};

Status resize(Context& cx, AnySet& set, Size more_than) {
    Size slots = AnySet::inline_slots;
    while (slots <= more_than) slots *= 2;
    void* block = nullptr;
    if (slots > AnySet::inline_slots) {
        block = cx.heap.allocate(slots * sizeof(Entry));
        if (block == nullptr) return raise_no_memory(cx);
        std::memset(block, 0, slots * sizeof(Entry));
    }
    const Detached old(set);
    if (block != nullptr) set.table = static_cast<Entry*>(block);
    set.mask = slots - 1;
    set.filled = set.size;
    for (const Entry& entry : old) {
        if (!entry.key.empty()) place(set, entry);
    }
    return ok;
}

Status make_room(Context& cx, AnySet& set, Size more) {
    return (set.filled + more) * 5 >= set.mask * 3 ? resize(cx, set, (set.size + more) * 2) : ok;
}

Status merge(Context& cx, AnySet& set, const AnySet& other) {
    if (&set == &other || other.size == 0) return ok;
    TRY(make_room(cx, set, other.size));
    const bool was_empty = set.filled == 0;
    const bool same_table = was_empty && set.mask == other.mask && other.filled == other.size;
    for (Size position = 0; const Entry* entry = other.next(position);) {
        if (!was_empty) {
            TRY(set.add_hashed(cx, Ref<>(entry->key), entry->hash));
            continue;
        }
        entry->key.retain();
        set.filled = ++set.size;
        if (same_table) {
            set.table[position - 1] = *entry;
        } else {
            place(set, *entry);
        }
    }
    return ok;
}

}  // namespace

AnySet::~AnySet() {
    if (size != 0) {
        for (const Entry *entry = table, *const last = table + mask; entry <= last; ++entry) entry->key.release();
    }
    if (table != inline_table) interp::Heap::release(table, (mask + 1) * sizeof(Entry));
}

void AnySet::visit(Visitor& visit) {
    if (visit.clearing()) return clear();
    for (Size position = 0; const Entry* entry = next(position);) visit.trace(entry->key);
}

void AnySet::clear() {
    if (filled == 0 && table == inline_table) return;
    size = filled = 0;
    for (const Detached old(*this); const Entry& entry : old) entry.key.release();
}

Status AnySet::add(Context& cx, Value key) { return add_hashed(cx, key, TRY(hash_of(cx, key))); }
Result<bool> AnySet::contains(Context& cx, Value key) {
    return !TRY(locate(cx, *this, key, TRY(hash_of(cx, key))))->key.empty();
}
Result<bool> AnySet::discard(Context& cx, Value key) { return discard_hashed(cx, key, TRY(hash_of(cx, key))); }

Status AnySet::add_hashed(Context& cx, Value key, std::int64_t hash) {
    if (filled == mask) TRY(resize(cx, *this, size * 2));  // growth failed before, and one slot must stay free
    Entry& entry = *TRY(locate(cx, *this, key, hash));
    if (!entry.key.empty()) return ok;
    key.retain();
    ++size;
    if (std::exchange(entry, {key, hash}).hash != 0) return ok;
    return ++filled * 5 < mask * 3 ? ok : resize(cx, *this, size > 50000 ? size * 2 : size * 4);
}

Result<bool> AnySet::contains_hashed(Context& cx, Value key, std::int64_t hash) {
    return !TRY(locate(cx, *this, key, hash))->key.empty();
}

Result<bool> AnySet::discard_hashed(Context& cx, Value key, std::int64_t hash) {
    Entry& entry = *TRY(locate(cx, *this, key, hash));
    if (entry.key.empty()) return false;
    --size;
    std::exchange(entry, {{}, -1}).key.release();
    return true;
}

Status AnySet::update(Context& cx, Value iterable) {
    if (const AnySet* other = cast_any_set(iterable)) return merge(cx, *this, *other);
    if (!is_exactly<Dict>(iterable)) return for_each(cx, iterable, [&](const Ref<>& key) { return add(cx, key); });
    TRY(make_room(cx, *this, iterable.as<Dict>().size));
    for (Size position = 0; const Dict::Entry* entry = iterable.as<Dict>().next(position);)
        TRY(add_hashed(cx, Ref<>(entry->key), entry->hash));
    return ok;
}

New<Set> to_set(Context& cx, Value iterable) {
    Ref<Set> set = TRY(make<Set>(cx));
    TRY(set->update(cx, iterable));
    return set;
}

New<FrozenSet> to_frozen_set(Context& cx, Value iterable) {
    if (is_exactly<FrozenSet>(iterable)) return iterable.as<FrozenSet>();
    Ref<FrozenSet> set = TRY(make<FrozenSet>(cx));
    TRY(set->update(cx, iterable));
    return set;
}

}  // namespace skerry::py
