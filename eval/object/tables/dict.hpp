// Python's dict: entries in the order of insertion, found through a separate table of small indices.
#pragma once

#include "eval/object/core/object.hpp"

namespace skerry::py {

struct Dict : Object {
    // Owns its key and value, which are both empty once it is deleted.
    struct Entry {
        std::int64_t hash;
        Value key;
        Value value;
    };

    ~Dict();
    void visit(Visitor& visit);

    // A key that is an exact str or a small int is hashed and compared without its type's slots.
    New<> get(Context& cx, Value key);  // empty if absent
    Status set(Context& cx, Value key, Value value);
    New<> remove(Context& cx, Value key);  // the value, or empty if absent
    // The entry's index, or -1.
    Result<Size> find(Context& cx, Value key, std::int64_t hash);
    // The same, or `unsure` where that would take hashing or comparing.
    static constexpr Size unsure = -2;
    [[nodiscard]] Size find_quickly(Value key) const;
    [[gnu::noinline]] Result<Size> find_by_comparing(Context& cx, Value key, std::int64_t hash);
    Status set_hashed(Context& cx, Value key, std::int64_t hash, Value value);
    Status add_new(Context& cx, Value key, std::int64_t hash, Value value);  // just after `find` has missed

    // For namespaces. These run no Python code and cannot fail: they match any key that is a str with these characters.
    [[nodiscard]] Size find_name(const Str& name) const;
    [[nodiscard]] Value get_name(const Str& name) const {
        const Size index = find_name(name);
        return index < 0 ? Value() : entries[index].value;
    }

    // Steps through the entries, from a position of 0; null at the end. Safe if the dict changes between steps.
    [[nodiscard]] const Entry* next(Size& position) const {
        while (position < used) {
            const Entry& entry = entries[position++];
            if (!entry.key.empty()) return &entry;
            position += static_cast<std::uint32_t>(entry.hash);  // deleted entries that follow: see note_gap
        }
        return nullptr;
    }

    // As dict.update with one argument: a mapping, or an iterable of pairs.
    Status update(Context& cx, Value source);
    Status reserve(Context& cx, Size total);
    void clear();
    // Takes out the entry at this index, and gives its value.
    Ref<> remove_at(Size index);

    Size size = 0;
    Size used = 0;  // entries, with the deleted ones
    Entry* entries = nullptr;
    // An inline cache stamps this with ObjectSpace::next_version and then keeps pointers to values. Whatever adds or
    // removes a key, or moves the entries, sets it back to zero.
    std::uint64_t keys_version = 0;
    std::uint32_t room = 0;         // how many more keys can be added before the table is rebuilt
    std::uint8_t log2_indices = 0;  // the index table shares the entries' block
};

// An exact dict with the same entries. It calls no Python code, and only reads the source, which may be immortal.
New<Dict> copy_dict(Context& cx, const Dict& source);
Result<bool> dicts_equal(Context& cx, Dict& left, Dict& right);
// Adds the items of anything that has `keys`. Given `duplicate`, stops at a key that is present, and stores it there.
Status merge_mapping(Context& cx, Dict& target, Value source, Ref<>* duplicate = nullptr);

enum class DictPart : std::uint8_t { keys, values, items };
New<> iterate_dict(Context& cx, Dict& dict, DictPart part, bool reversed = false);
New<> make_dict_view(Context& cx, Dict& dict, DictPart part);
// types.MappingProxyType(mapping)
New<> make_mapping_proxy(Context& cx, Value mapping);

}  // namespace skerry::py
