// The table behind a set. Its size is a power of two, and it grows once three fifths of its slots are or have been in
// use. One slot always stays unused, so every probe ends.
#include "eval/object/tables/set.hpp"

#include "eval/object/prelude.hpp"
#include "eval/object/protocols/simulated_hash.hpp"
#include "eval/object/tables/plain_keys.hpp"

namespace skerry::py {
namespace {

using Entry = AnySet::Entry;

// Looks at a few neighbouring slots, which are cheap to reach, and then jumps by more of the hash's high bits.
class Probe {
public:
    SKERRY_INLINE Probe(const AnySet& set, std::int64_t hash) : table_(set.table), mask_(set.mask), rest_(hash) {
        if (interp::current_simulation() != nullptr) [[unlikely]] {
            rest_ = known_alias(hash);
        }
        land(rest_);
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
        constexpr std::size_t neighbours = 9;
        start_ = slot & mask_;
        slot_ = start_;
        last_ = start_ + neighbours <= mask_ ? start_ + neighbours : start_;
    }

    Entry* table_;
    std::size_t mask_;
    std::size_t rest_;
    std::size_t start_ = 0;
    std::size_t slot_ = 0;
    std::size_t last_ = 0;
};

// The key's entry, or else the free one where it belongs. A comparison may run Python code that changes the set, and
// the search then starts again.
[[gnu::noinline]] Result<Entry*> locate_by_comparing(Context& cx, AnySet& set, Value key, std::int64_t hash) {
    Entry* reusable = nullptr;
    Probe probe(set, hash);
    while (true) {
        Entry& entry = probe.entry();
        if (entry.key == key) return &entry;
        if (entry.key.empty() && entry.hash == AnySet::never_used) {
            const bool can_reuse = reusable != nullptr && reusable->key.empty();  // a comparison may have filled it
            return can_reuse ? reusable : &entry;
        }
        if (entry.key.empty()) {
            reusable = &entry;
        } else if (entry.hash == hash) {
            const Entry* const table = set.table;
            const Size mask = set.mask;
            const Value known = entry.key;
            const bool equal = TRY(compare_truth(cx, Ref<>(known), key, CompareOp::equal));
            if (set.table != table || set.mask != mask || entry.key != known) {
                probe = Probe(set, hash);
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
        if (entry.key == key || (entry.key.empty() && entry.hash == AnySet::never_used)) return &entry;
        if (entry.key.empty() || entry.hash == hash) return locate_by_comparing(cx, set, key, hash);
    }
}

SKERRY_INLINE Result<bool> holds_key(Context& cx, AnySet& set, Value key, std::int64_t hash) {
    const Entry* const entry = TRY(locate(cx, set, key, hash));
    return !entry->key.empty();
}

// Adds an entry for a key that is absent, to a table with no vacated slots.
SKERRY_INLINE void place(AnySet& set, const Entry& entry) {
    Probe probe(set, entry.hash);
    while (!probe.entry().key.empty()) probe.advance();
    probe.entry() = entry;
}

// The entries of a set, taken from it. They still own their keys.
class Detached {
public:
    explicit Detached(AnySet& set) : table_(set.table), slots_(set.mask + 1) {
        if (table_ == set.inline_table) {
            std::memcpy(own_, table_, sizeof own_);
            table_ = own_;
        }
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

SKERRY_INLINE bool would_be_crowded(const AnySet& set, Size more) { return (set.filled + more) * 5 >= set.mask * 3; }

Status make_room(Context& cx, AnySet& set, Size more) {
    if (!would_be_crowded(set, more)) return ok;
    return resize(cx, set, (set.size + more) * 2);
}

// For a set that has room, and has never held a key. The keys are known to differ, so none is compared.
void copy_entries(AnySet& set, const AnySet& other) {
    const bool same_table = set.mask == other.mask && other.filled == other.size;
    for (Size position = 0; const Entry* entry = other.next(position);) {
        entry->key.retain();
        if (same_table) {
            set.table[position - 1] = *entry;
        } else {
            place(set, *entry);
        }
    }
    set.size = other.size;
    set.filled = other.size;
}

// For another set or a dict, whose keys need not be hashed again.
template <class Table>
Status add_keys_of(Context& cx, AnySet& set, const Table& source) {
    for (Size position = 0; const auto* entry = source.next(position);) {
        const Ref<> key = entry->key;
        TRY(set.add_hashed(cx, key, entry->hash));
    }
    return ok;
}

Status merge(Context& cx, AnySet& set, const AnySet& other) {
    if (&set == &other || other.size == 0) return ok;
    TRY(make_room(cx, set, other.size));
    if (set.filled != 0) return add_keys_of(cx, set, other);
    copy_entries(set, other);
    return ok;
}

}  // namespace

AnySet::~AnySet() {
    if (size != 0) {
        const Entry* const last = table + mask;
        for (const Entry* entry = table; entry <= last; ++entry) entry->key.release();
    }
    if (table != inline_table) interp::Heap::release(table, (mask + 1) * sizeof(Entry));
}

void AnySet::visit(Visitor& visit) {
    if (visit.clearing()) {
        clear();
        return;
    }
    for (Size position = 0; const Entry* entry = next(position);) visit.trace(entry->key);
}

void AnySet::clear() {
    if (filled == 0 && table == inline_table) return;
    size = 0;
    filled = 0;
    const Detached old(*this);  // first, since a finalizer may use the set
    for (const Entry& entry : old) entry.key.release();
}

Status AnySet::add(Context& cx, Value key) {
    const std::int64_t hash = TRY(hash_of(cx, key));
    return add_hashed(cx, key, hash);
}

Result<bool> AnySet::contains(Context& cx, Value key) {
    const std::int64_t hash = TRY(hash_of(cx, key));
    return holds_key(cx, *this, key, hash);
}

Result<bool> AnySet::discard(Context& cx, Value key) {
    const std::int64_t hash = TRY(hash_of(cx, key));
    return discard_hashed(cx, key, hash);
}

Entry* locate_plain(const AnySet& set, Value key, std::int64_t hash) {
    Entry* reusable = nullptr;
    for (Probe probe(set, hash);; probe.advance()) {
        Entry& entry = probe.entry();
        if (entry.key == key) return &entry;
        if (entry.key.empty() && entry.hash == AnySet::never_used) return reusable != nullptr ? reusable : &entry;
        if (entry.key.empty()) {
            reusable = &entry;
        } else if (entry.hash == hash) {
            const Answer is_equal = plain_equal(entry.key, key);
            if (is_equal != Answer::no) return is_equal == Answer::yes ? &entry : nullptr;
        }
    }
}

Status add_at(Context& cx, AnySet& set, Entry& entry, Value key, std::int64_t hash) {
    key.retain();
    ++set.size;
    const bool was_vacated = entry.hash != AnySet::never_used;
    entry = {key, hash};
    if (was_vacated) return ok;
    ++set.filled;
    if (!would_be_crowded(set, 0)) return ok;
    constexpr Size large = 50000;
    return resize(cx, set, set.size > large ? set.size * 2 : set.size * 4);
}

Status AnySet::add_hashed(Context& cx, Value key, std::int64_t hash) {
    if (interp::current_simulation() != nullptr) make_alias(key, hash);
    if (filled == mask) TRY(resize(cx, *this, size * 2));  // growth failed before, and one slot must stay free
    Entry& entry = *TRY(locate(cx, *this, key, hash));
    if (!entry.key.empty()) return ok;
    return add_at(cx, *this, entry, key, hash);
}

Result<bool> AnySet::contains_hashed(Context& cx, Value key, std::int64_t hash) {
    return holds_key(cx, *this, key, hash);
}

Result<bool> AnySet::discard_hashed(Context& cx, Value key, std::int64_t hash) {
    Entry& entry = *TRY(locate(cx, *this, key, hash));
    if (entry.key.empty()) return false;
    vacate(entry);
    return true;
}

Status AnySet::update(Context& cx, Value iterable) {
    if (const AnySet* other = cast_any_set(iterable)) return merge(cx, *this, *other);
    if (!is_exactly<Dict>(iterable)) return for_each(cx, iterable, [&](const Ref<>& key) { return add(cx, key); });
    const auto& dict = iterable.as<Dict>();
    TRY(make_room(cx, *this, dict.size));
    return add_keys_of(cx, *this, dict);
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
