// csp.FrozenMapping with its views, and csp.FrozenSet. Keys and members are read out whole, as the ordinary hashable
// objects that they were.
#include "eval/object/numbers/complex.hpp"
#include "eval/object/tables/plain_keys.hpp"
#include "eval/object/tables/set.hpp"
#include "eval/object/tables/set_like.hpp"
#include "modules/csp/frozen/frozen.hpp"

namespace skerry::py::frozen {
namespace {

struct KeysView;
struct ValuesView;
struct ItemsView;

// Whether they are plainly equal, without a copy. If not, they may still be, as 1 and 1.0 are.
SKERRY_INLINE bool is_same_leaf(Item item, Value key) {
    if (!item.is_node()) return item.unboxed() == key;
    const Node& node = item.node();
    if (node.kind != Kind::str || !is_exactly<Str>(key)) return false;
    const auto& text = key.as<Str>();
    if (text.length != node.size || text.width != node.width) return false;
    return is_same_text(text_of(node), static_cast<const char*>(text.data));
}

// Likewise.
bool is_same_tuple(Item item, Value key) {
    if (!item.is_node() || item.node().kind != Kind::tuple || !is_exactly<Tuple>(key)) return false;
    const auto& parts = key.as<Tuple>();
    if (parts.size != item.node().size) return false;
    for (Size index = 0; index < parts.size; ++index) {
        if (!is_same_leaf(item.node().contents<Item>()[index], parts[index])) return false;
    }
    return true;
}

bool equals_small_int(Item item, Value key) {
    if (!item.is_node()) return plain_equal(item.unboxed(), key) == Answer::yes;
    if (item.node().kind != Kind::complex) return false;
    const ComplexNumber number = *item.node().contents<ComplexNumber>();
    return number.imaginary == 0 && number.real == static_cast<double>(key.as_small());
}

// For a str or a small int this runs no Python code, on which compiled code relies.
[[gnu::noinline]] Result<bool> is_equal_key(Context& cx, Item item, Value key) {
    if (is_exactly<Str>(key)) return false;
    if (key.is_small()) return equals_small_int(item, key);
    if (is_same_tuple(item, key)) return true;
    const Ref<> copy = TRY(copy_whole(cx, item));
    return same_or_equal(cx, copy, key);
}

// Null if the key is absent.
SKERRY_INLINE Result<const Table::Entry*> find(Context& cx, Value proxy, Value key) {
    const std::int64_t hash = TRY(hash_of(cx, key));
    const Table table(*proxy.as<Proxy>().node);
    for (Table::Probe probe(table, hash); probe.slot() != 0; probe.advance()) {
        const Table::Entry* const entry = &table.entries[probe.slot() - 1];
        if (entry->hash != hash) continue;
        if (is_same_leaf(entry->key, key) || TRY(is_equal_key(cx, entry->key, key))) return entry;
    }
    return static_cast<const Table::Entry*>(nullptr);
}

Result<bool> has_key(Context& cx, Value self, Value key) {
    const Table::Entry* entry = TRY(find(cx, self, key));
    return entry != nullptr;
}

New<> value_or(Context& cx, Value self, Value key, Value fallback) {
    const Table::Entry* entry = TRY(find(cx, self, key));
    if (entry == nullptr) return fallback;
    return read(cx, *self.as<Proxy>().hold, entry->value);
}

New<> subscript(Context& cx, Value self, Value key) {
    const Table::Entry* entry = TRY(find(cx, self, key));
    if (entry == nullptr) return raise_key_error(cx, key);
    return read(cx, *self.as<Proxy>().hold, entry->value);
}

Result<bool> has_entry(Context& cx, Value self, Value key, Value value) {
    const Ref<> own_value = TRY(value_or(cx, self, key, {}));
    if (own_value.empty()) return false;
    return same_or_equal(cx, own_value, value);
}

Result<bool> has_pair(Context& cx, Value self, Value item) {
    const Tuple* pair = cast<Tuple>(item);
    if (pair == nullptr || pair->size != 2) return false;
    return has_entry(cx, self, (*pair)[0], (*pair)[1]);
}

New<> key_at(Context& cx, const Proxy& self, Size index) {
    return copy_whole(cx, Table(*self.node).entries[index].key);
}

New<> value_at(Context& cx, const Proxy& self, Size index) {
    return read(cx, *self.hold, Table(*self.node).entries[index].value);
}

New<> pair_at(Context& cx, const Proxy& self, Size index) {
    const Ref<> key = TRY(key_at(cx, self, index));
    const Ref<> value = TRY(value_at(cx, self, index));
    return tuple_of(cx, key, value);
}

template <class View>
New<> view_of(Context& cx, Value mapping) {
    const auto& self = mapping.as<Proxy>();
    return make_proxy(cx, type_for<View>, *self.hold, *self.node);
}

// `other` is a dict or a frozen mapping.
Result<bool> are_equal(Context& cx, const Proxy& self, Value other) {
    const Dict* dict = cast<Dict>(other);
    if (dict == nullptr && other.as<Proxy>().node == self.node) return true;
    const Size other_size = dict != nullptr ? dict->size : other.as<Proxy>().node->size;
    if (other_size != self.node->size) return false;
    for (Size index = 0; index < self.node->size; ++index) {
        TRY(check_interrupts(cx));
        const Ref<> key = TRY(key_at(cx, self, index));
        const Ref<> theirs = TRY(dict != nullptr ? other.as<Dict>().get(cx, key) : value_or(cx, other, key, {}));
        if (theirs.empty()) return false;
        const Ref<> ours = TRY(value_at(cx, self, index));
        if (!TRY(same_or_equal(cx, ours, theirs))) return false;
    }
    return true;
}

New<> compare_mapping(Context& cx, Value self, Value other, CompareOp op) {
    if (!is_equality(op) || !(is<Dict>(other) || is_exactly<Mapping>(other))) return not_implemented;
    const bool is_equal = TRY(are_equal(cx, self.as<Proxy>(), other));
    return equality_answer(op, is_equal);
}

void define_mapping(TypeBuilder& type) {
    define_collection<key_at>(type, "Mapping");
    define_container(type, {"clear", "pop", "popitem", "setdefault", "update"});
    type.doc("A dict that csp.freeze has made read-only.");
    type.flags(Type::matches_mapping | Type::keyed_only);
    type.slots.get_item = subscript;
    type.slots.contains = has_key;
    type.slots.compare = compare_mapping;
    type.method("get(key, default=None, /)", value_or);
    type.method("keys()", view_of<KeysView>);
    type.method("values()", view_of<ValuesView>);
    type.method("items()", view_of<ItemsView>);
}

// As with a set, a mutable set may be asked for in place of a frozenset.
Result<bool> has_member(Context& cx, Value self, Value member) {
    if (!member.is_object() || member.object().type->native != &type_for<py::Set>) return has_key(cx, self, member);
    const Ref<> hashable = TRY(to_frozen_set(cx, member));
    return has_key(cx, self, hashable);
}

void define_set(TypeBuilder& type) {
    define_collection<key_at>(type, "Set");
    define_container(type, {"add", "clear", "difference_update", "discard", "intersection_update", "pop", "remove",
                            "symmetric_difference_update", "update"});
    define_set_operators(type);
    type.doc("A set or frozenset that csp.freeze has made read-only.");
    type.slots.contains = has_member;
}

New<Str> represent_view(Context& cx, Value self) {
    const Ref<List> elements = TRY(to_list(cx, self));
    return format_str(cx, "{}({})", *type_of(self).name, Repr{elements});
}

void define_keys(TypeBuilder& type) {
    define_collection<key_at>(type, "KeysView");
    define_set_operators(type);
    type.slots.contains = has_key;
    type.slots.repr = represent_view;
}

void define_values(TypeBuilder& type) {
    define_collection<value_at>(type, "ValuesView");
    type.slots.repr = represent_view;
}

void define_items(TypeBuilder& type) {
    define_collection<pair_at>(type, "ItemsView");
    define_set_operators(type);
    type.slots.contains = has_pair;
    type.slots.repr = represent_view;
}

const BuiltinType<Mapping, Proxy> mapping_type{"csp.FrozenMapping", define_mapping};
const BuiltinType<Set, Proxy> set_type{"csp.FrozenSet", define_set};
const BuiltinType<KeysView, Proxy> keys_type{"csp.frozen_keys", define_keys};
const BuiltinType<ValuesView, Proxy> values_type{"csp.frozen_values", define_values};
const BuiltinType<ItemsView, Proxy> items_type{"csp.frozen_items", define_items};

}  // namespace
}  // namespace skerry::py::frozen
