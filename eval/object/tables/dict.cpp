// The table behind a dict. One block holds the indices and then the entries.
//
// Entries are only ever added at the end, which keeps their order, and a deleted one stays as a hole until the table is
// rebuilt. The indices are an open-addressed table whose size is a power of two, and each is as narrow as that size
// allows. At most two thirds of them are ever used, so every probe comes to an unused one.
#include <bit>

#include "eval/object/core/whole_step.hpp"
#include "eval/object/prelude.hpp"
#include "eval/object/tables/plain_keys.hpp"

namespace skerry::py {
namespace {

// What an index holds if it leads to no entry. A probe ends at an unused one, and goes on past a deleted one.
constexpr Size unused = -1;
constexpr Size deleted = -2;

// The sizes of a table, as the base-2 logarithm of its number of indices.
constexpr int smallest_log2 = 3;
constexpr int first_log2_of_16_bits = 8;
constexpr int first_log2_of_32_bits = 16;
constexpr Size most_entries = 1 << 30;

Size capacity_for(int log2) { return (Size{2} << log2) / 3; }

// The smallest table with this capacity.
int log2_for(Size capacity) {
    const std::uint64_t highest_slot = static_cast<std::uint64_t>(capacity * 3 - 1) / 2;
    return static_cast<int>(larger(smallest_log2, std::bit_width(highest_slot)));
}

int index_width_log2(int log2) {
    if (log2 < first_log2_of_16_bits) return 0;
    return log2 < first_log2_of_32_bits ? 1 : 2;
}

std::size_t index_bytes(int log2) { return std::size_t{1} << (log2 + index_width_log2(log2)); }
std::size_t block_bytes(int log2) { return index_bytes(log2) + capacity_for(log2) * sizeof(Dict::Entry); }
char* block_of(Dict::Entry* entries, int log2) { return reinterpret_cast<char*>(entries) - index_bytes(log2); }

// Walks the slots that a hash may be in. The indices run backwards from the entries. Each step mixes in more of the
// hash's high bits, so that keys which share a first slot soon part. Once those are spent, `slot * 5 + 1` reaches
// every slot.
class Probe {
public:
    SKERRY_INLINE Probe(const Dict& dict, std::int64_t hash)
        : end_(dict.entries),
          log2_(dict.log2_indices),
          mask_((std::size_t{1} << log2_) - 1),
          slot_(hash & mask_),
          rest_(hash) {}

    [[nodiscard]] SKERRY_INLINE Size index() const {
        if (log2_ < first_log2_of_16_bits) return at<std::int8_t>();
        return log2_ < first_log2_of_32_bits ? at<std::int16_t>() : at<std::int32_t>();
    }
    SKERRY_INLINE void set(Size index) const {
        if (log2_ < first_log2_of_16_bits) {
            at<std::int8_t>() = static_cast<std::int8_t>(index);
        } else if (log2_ < first_log2_of_32_bits) {
            at<std::int16_t>() = static_cast<std::int16_t>(index);
        } else {
            at<std::int32_t>() = static_cast<std::int32_t>(index);
        }
    }
    SKERRY_INLINE void advance() {
        rest_ >>= 5;
        slot_ = (slot_ * 5 + rest_ + 1) & mask_;
    }

private:
    template <class Index>
    [[nodiscard]] SKERRY_INLINE Index& at() const {
        return *(static_cast<Index*>(end_) - 1 - slot_);
    }

    void* end_;
    int log2_;
    std::size_t mask_;
    std::size_t slot_;
    std::size_t rest_;
};

// Adds an entry for a key that is absent, where there is room.
SKERRY_INLINE void place(Dict& dict, const Dict::Entry& entry) {
    Probe probe(dict, entry.hash);
    while (probe.index() >= 0) probe.advance();
    probe.set(dict.used);
    dict.entries[dict.used] = entry;
    ++dict.used;
    --dict.room;
}

SKERRY_INLINE void mark_all_unused(char* indices, int log2) {
    // Most tables are the smallest, and with its size a constant this is a single store.
    if (log2 == smallest_log2) {
        std::memset(indices, unused, std::size_t{1} << smallest_log2);
    } else {
        std::memset(indices, unused, index_bytes(log2));
    }
}

// Moves the entries to a new block, without the holes.
Status rebuild(Context& cx, Dict& dict, Size capacity) {
    if (capacity > most_entries) return raise_no_memory(cx);
    const int log2 = log2_for(capacity);
    auto* block = static_cast<char*>(cx.heap.allocate(block_bytes(log2)));
    if (block == nullptr) return raise_no_memory(cx);
    mark_all_unused(block, log2);
    Dict::Entry* old = std::exchange(dict.entries, reinterpret_cast<Dict::Entry*>(block + index_bytes(log2)));
    const int old_log2 = std::exchange(dict.log2_indices, log2);
    const Size old_used = std::exchange(dict.used, 0);
    dict.room = capacity_for(log2);
    dict.keys_version = 0;
    if (old == nullptr) return ok;
    for (Size index = 0; index < old_used; ++index) {
        if (!old[index].key.empty()) place(dict, old[index]);
    }
    interp::Heap::release(block_of(old, old_log2), block_bytes(old_log2));
    return ok;
}

// So that a walk need not visit every deleted entry, their `hash` describes the gap that they lie in. Its low half is a
// number of deleted entries that follow, which is all of them for the gap's first entry. For its last entry, the high
// half is how many come before.
constexpr int half_bits = 32;

// Joins an entry that has just been deleted to the gaps on either side. A gap at the end is given up.
void note_gap(Dict& dict, Size index) {
    Dict::Entry* const entries = dict.entries;
    Size first = index;
    if (index > 0 && entries[index - 1].key.empty()) first = index - 1 - (entries[index - 1].hash >> half_bits);
    if (index == dict.used - 1) {
        dict.used = first;
        return;
    }
    Size last = index;
    if (entries[index + 1].key.empty()) last = index + 1 + static_cast<std::uint32_t>(entries[index + 1].hash);
    entries[first].hash = last - first;
    entries[last].hash = (last - first) << half_bits;
}

// Whether they are tuples of the very same values.
SKERRY_INLINE bool have_same_items(Value left, Value right) {
    if (!is_exactly<Tuple>(left) || !is_exactly<Tuple>(right)) return false;
    const auto& left_items = left.as<Tuple>();
    const auto& right_items = right.as<Tuple>();
    if (left_items.size != right_items.size) return false;
    for (Size index = 0; index < left_items.size; ++index) {
        if (left_items[index] != right_items[index]) return false;
    }
    return true;
}

SKERRY_INLINE bool are_equal_strs(Value left, Value right) {
    return is_exactly<Str>(left) && is_exactly<Str>(right) && left.as<Str>().equals(right.as<Str>());
}

SKERRY_INLINE bool is_hashed_by_identity(Value key) {
    return key.is_object() && key.object().type->slots.hash == type_for<Object>.slots.hash;
}

// For an exact str, a small int, or an object that is hashed by identity.
SKERRY_INLINE std::int64_t hash_without_slot(Value key, bool is_str) {
    if (is_str) return key.as<Str>().hash();
    return key.is_small() ? valid_hash(key.as_small()) : hash_identity(key);
}

// A small dict trebles, so that it is seldom rebuilt. A large one doubles, to waste less.
SKERRY_INLINE Size grown_capacity(Size size) {
    constexpr Size large = 4096;
    return size < large ? size * 3 + 1 : size * 2;
}

Status update_from_pairs(Context& cx, Dict& dict, Value source) {
    Size index = 0;
    return for_each(cx, source, [&](const Ref<>& element) -> Status {
        if (!is_iterable(element))
            return raise<TypeError>(cx, "cannot convert dictionary update sequence element #{} to a sequence", index);
        const Ref<Tuple> pair = TRY(to_tuple(cx, element));
        if (pair->size != 2) {
            return raise<ValueError>(cx, "dictionary update sequence element #{} has length {}; 2 is required", index,
                                     pair->size);
        }
        ++index;
        return dict.set(cx, (*pair)[0], (*pair)[1]);
    });
}

// Copies the bytes of the table, holes and all, and takes no counts.
Status copy_block(Context& cx, Dict& target, const Dict& source) {
    const int log2 = source.log2_indices;
    auto* block = static_cast<char*>(cx.heap.allocate(block_bytes(log2)));
    if (block == nullptr) return raise_no_memory(cx);
    std::memcpy(block, block_of(source.entries, log2), index_bytes(log2) + source.used * sizeof(Dict::Entry));
    target.entries = reinterpret_cast<Dict::Entry*>(block + index_bytes(log2));
    target.log2_indices = log2;
    target.used = source.used;
    target.room = source.room;
    target.keys_version = 0;
    return ok;
}

// For a target that has no table. No key is hashed or compared.
Status copy_table(Context& cx, Dict& target, const Dict& source) {
    if (source.size == 0) return ok;
    const bool is_sparse = source.size * 3 < capacity_for(source.log2_indices) && source.log2_indices > smallest_log2;
    if (is_sparse) {
        TRY(rebuild(cx, target, source.size));
        for (Size position = 0; const Dict::Entry* entry = source.next(position);) place(target, *entry);
    } else {
        TRY(copy_block(cx, target, source));
    }
    target.size = source.size;
    for (Size index = 0; index < target.used; ++index) {
        target.entries[index].key.retain();
        target.entries[index].value.retain();
    }
    return ok;
}

// Whether a merge is to stop at this key. See merge_mapping for `duplicate`.
SKERRY_INLINE Result<bool> note_duplicate(Context& cx, Dict& target, Value key, Ref<>* duplicate) {
    if (duplicate == nullptr) return false;
    if (!duplicate->empty()) return true;
    const Ref<> present = TRY(target.get(cx, key));
    if (present.empty()) return false;
    *duplicate = key;
    return true;
}

Status merge_through_keys(Context& cx, Dict& target, Value source, Ref<>* duplicate) {
    const Ref<> view = TRY(call_method(cx, source, "keys"_name));
    const Ref<List> keys = TRY(to_list(cx, view));
    return for_each(cx, keys, [&](const Ref<>& key) -> Status {
        if (TRY(note_duplicate(cx, target, key, duplicate))) return ok;
        const Ref<> value = TRY(get_item(cx, source, key));
        return target.set(cx, key, value);
    });
}

Status merge_entries(Context& cx, Dict& target, const Dict& other, Ref<>* duplicate) {
    if (target.entries == nullptr) return copy_table(cx, target, other);
    TRY(target.reserve(cx, larger(target.size, other.size)));
    const Size size = other.size;
    const WholeStep step(cx, size);
    for (Size position = 0; const Dict::Entry* entry = other.next(position);) {
        const std::int64_t hash = entry->hash;
        const Ref<> key = entry->key;
        const Ref<> value = entry->value;
        if (TRY(note_duplicate(cx, target, key, duplicate))) return ok;
        TRY(target.set_hashed(cx, key, hash, value));
        if (other.size != size) return raise<RuntimeError>(cx, "dict mutated during update");
    }
    return ok;
}

}  // namespace

Dict::~Dict() {
    if (entries != nullptr) clear();
}

void Dict::visit(Visitor& visit) {
    if (visit.clearing()) {
        clear();
        return;
    }
    for (Size index = 0; index < used; ++index) {
        visit.trace(entries[index].key);
        visit.trace(entries[index].value);
    }
}

// The dict is empty before anything is released, since a finalizer may use it.
void Dict::clear() {
    Entry* old = std::exchange(entries, nullptr);
    if (old == nullptr) return;
    const int old_log2 = std::exchange(log2_indices, 0);
    const Size old_used = std::exchange(used, 0);
    size = 0;
    room = 0;
    keys_version = 0;
    for (Size index = 0; index < old_used; ++index) {
        old[index].key.release();
        old[index].value.release();
    }
    interp::Heap::release(block_of(old, old_log2), block_bytes(old_log2));
}

Size Dict::find_name(const Str& name) const {
    if (entries == nullptr) return -1;
    const std::int64_t hash = name.hash();
    for (Probe probe(*this, hash);; probe.advance()) {
        const Size index = probe.index();
        if (index == unused) return -1;
        if (index == deleted) continue;
        const Entry& entry = entries[index];
        if (entry.key == name) return index;
        if (entry.hash == hash && is<Str>(entry.key) && entry.key.as<Str>().equals(name)) return index;
    }
}

// Most look-ups end without comparing any two keys that are not identical.
Result<Size> Dict::find(Context& cx, Value key, std::int64_t hash) {
    if (entries == nullptr) return Size{-1};
    for (Probe probe(*this, hash);; probe.advance()) {
        const Size index = probe.index();
        if (index == unused || (index >= 0 && entries[index].key == key)) return index;
        if (index >= 0 && entries[index].hash == hash) return find_by_comparing(cx, key, hash);
    }
}

Size Dict::find_quickly(Value key) const {
    const bool is_str = is_exactly<Str>(key);
    if (!is_str && !key.is_small() && !is_hashed_by_identity(key)) return unsure;
    if (entries == nullptr) return -1;
    const std::int64_t hash = hash_without_slot(key, is_str);
    for (Probe probe(*this, hash);; probe.advance()) {
        const Size index = probe.index();
        if (index == unused || (index >= 0 && entries[index].key == key)) return index;
        if (index < 0 || entries[index].hash != hash) continue;
        return is_str && are_equal_strs(entries[index].key, key) ? index : unsure;
    }
}

Size find_plain(const Dict& dict, Value key, std::int64_t hash) {
    if (dict.entries == nullptr) return -1;
    for (Probe probe(dict, hash);; probe.advance()) {
        const Size index = probe.index();
        if (index == unused || (index >= 0 && dict.entries[index].key == key)) return index;
        if (index < 0 || dict.entries[index].hash != hash) continue;
        const Answer is_equal = plain_equal(dict.entries[index].key, key);
        if (is_equal != Answer::no) return is_equal == Answer::yes ? index : Dict::unsure;
    }
}

// A comparison may run Python code that changes the dict. The search then starts again.
Result<Size> Dict::find_by_comparing(Context& cx, Value key, std::int64_t hash) {
    Probe probe(*this, hash);
    while (true) {
        const Size index = probe.index();
        if (index == unused) return Size{-1};
        if (index >= 0 && entries[index].key == key) return index;
        if (index < 0 || entries[index].hash != hash) {
            probe.advance();
            continue;
        }
        const Entry* const table = entries;
        const int log2 = log2_indices;
        const Value known = table[index].key;
        if (are_equal_strs(known, key) || have_same_items(known, key)) return index;
        const bool equal = TRY(compare_truth(cx, Ref<>(known), key, CompareOp::equal));
        if (entries == nullptr) return Size{-1};
        const bool has_changed =
            entries != table || log2_indices != log2 || index >= used || entries[index].key != known;
        if (has_changed) {
            probe = Probe(*this, hash);
            continue;
        }
        if (equal) return index;
        probe.advance();
    }
}

New<> Dict::get(Context& cx, Value key) {
    if (size == 0 && (key.is_small() || is_exactly<Str>(key))) return Value();
    const std::int64_t hash = TRY(hash_of(cx, key));
    const Size index = TRY(find(cx, key, hash));
    return index < 0 ? Value() : entries[index].value;
}

Status Dict::set(Context& cx, Value key, Value value) {
    const std::int64_t hash = TRY(hash_of(cx, key));
    return set_hashed(cx, key, hash, value);
}

Status Dict::set_hashed(Context& cx, Value key, std::int64_t hash, Value value) {
    const Size index = TRY(find(cx, key, hash));
    if (index < 0) return add_new(cx, key, hash, value);
    value.retain();
    const Value replaced = std::exchange(entries[index].value, value);
    replaced.release();
    return ok;
}

Status Dict::add_new(Context& cx, Value key, std::int64_t hash, Value value) {
    if (room == 0) TRY(rebuild(cx, *this, grown_capacity(size)));
    key.retain();
    value.retain();
    place(*this, {hash, key, value});
    ++size;
    keys_version = 0;
    return ok;
}

Ref<> Dict::remove_at(Size index) {
    Probe probe(*this, entries[index].hash);
    while (probe.index() != index) probe.advance();
    probe.set(deleted);
    const Entry entry = std::exchange(entries[index], {});
    --size;
    keys_version = 0;
    note_gap(*this, index);
    entry.key.release();
    return Ref<>::adopt(entry.value);
}

New<> Dict::remove(Context& cx, Value key) {
    const std::int64_t hash = TRY(hash_of(cx, key));
    const Size index = TRY(find(cx, key, hash));
    return index < 0 ? Ref<>() : remove_at(index);
}

Status Dict::reserve(Context& cx, Size total) {
    if (total <= size + room) return ok;
    return rebuild(cx, *this, larger(total, size * 2));
}

Status Dict::update(Context& cx, Value source) {
    const bool is_mapping = is_exactly<Dict>(source) || !TRY(find_attribute(cx, source, "keys"_name)).empty();
    if (is_mapping) return merge_mapping(cx, *this, source);
    return update_from_pairs(cx, *this, source);
}

Status merge_mapping(Context& cx, Dict& target, Value source, Ref<>* duplicate) {
    // A subclass with its own `__iter__` may show other keys than its table holds.
    const bool shows_its_table = is<Dict>(source) && type_of(source).slots.iterate == type_for<Dict>.slots.iterate;
    if (shows_its_table) return merge_entries(cx, target, source.as<Dict>(), duplicate);
    return merge_through_keys(cx, target, source, duplicate);
}

New<Dict> copy_dict(Context& cx, const Dict& source) {
    Ref<Dict> copy = TRY(make<Dict>(cx));
    TRY(copy_table(cx, *copy, source));
    return copy;
}

Result<bool> dicts_equal(Context& cx, Dict& left, Dict& right) {
    if (left.size != right.size) return false;
    for (Size position = 0; const Dict::Entry* entry = left.next(position);) {
        const Ref<> key = entry->key;
        const Ref<> value = entry->value;
        const Size index = TRY(right.find(cx, key, entry->hash));
        if (index < 0) return false;
        const Ref<> other = right.entries[index].value;
        if (!TRY(same_or_equal(cx, value, other))) return false;
    }
    return true;
}

}  // namespace skerry::py
