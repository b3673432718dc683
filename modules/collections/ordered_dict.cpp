// The methods of collections.OrderedDict. As in CPython, those that fill one go through a subclass's `__setitem__`, and
// `pop` and `popitem` call nothing that a subclass defines.
#include "modules/collections/ordered_dict.hpp"

namespace skerry::py {
namespace {

// The index of the key's entry, or -1.
Result<Size> find_entry(Context& cx, OrderedDict& self, Value key) {
    const std::int64_t hash = TRY(hash_of(cx, key));
    return self.find(cx, key, hash);
}

New<> pop(Context& cx, OrderedDict& self, Value key, Value fallback) {
    const Size entry = TRY(find_entry(cx, self, key));
    if (entry >= 0) return self.order.remove(self, entry);
    if (fallback.empty()) return raise_key_error(cx, key);
    return fallback;
}

Status assign(Context& cx, OrderedDict& self, Value key, Value value) {
    if (value.empty()) {
        TRY(pop(cx, self, key, {}));
        return ok;
    }
    const std::int64_t hash = TRY(hash_of(cx, key));
    const Size entry = TRY(self.find(cx, key, hash));
    if (entry < 0) return self.order.add(cx, self, key, hash, value);
    const Ref<> replaced = Ref<>::adopt(self.entries[entry].value);
    self.entries[entry].value = Ref<>(value).leak();
    return ok;
}

New<> pop_item(Context& cx, OrderedDict& self, bool last) {
    const KeyOrder::Link link = self.order.step(KeyOrder::ends, last);
    if (link == KeyOrder::ends) return raise<KeyError>(cx, "dictionary is empty");
    const Ref<> key = self.order[link].key;
    const Size entry = TRY(self.find(cx, key, self.order[link].hash));
    if (entry < 0) return raise_key_error(cx, key);
    Ref<Tuple> pair = TRY(tuple_of(cx, key, self.entries[entry].value));
    self.order.remove(self, entry);
    return pair;
}

Status move_to_end(Context& cx, OrderedDict& self, Value key, bool last) {
    const Size entry = TRY(find_entry(cx, self, key));
    if (entry < 0 || !self.order.move(self, entry, last)) return raise_key_error(cx, key);
    return ok;
}

New<> set_default(Context& cx, OrderedDict& self, Value key, Value fallback) {
    if (is_exactly<OrderedDict>(self)) {
        const std::int64_t hash = TRY(hash_of(cx, key));
        const Size entry = TRY(self.find(cx, key, hash));
        if (entry >= 0) return self.entries[entry].value;
        TRY(self.order.add(cx, self, key, hash, fallback));
        return fallback;
    }
    if (TRY(contains(cx, self, key))) return get_item(cx, self, key);
    TRY(set_item(cx, self, key, fallback));
    return fallback;
}

Status add_pair(Context& cx, Value target, Value pair) {
    if (is_exactly<Tuple>(pair) && pair.as<Tuple>().size == 2)
        return set_item(cx, target, pair.as<Tuple>()[0], pair.as<Tuple>()[1]);
    const Ref<> parts = TRY(iterate(cx, pair));
    const Ref<> key = TRY(next_item(cx, parts));
    if (key.empty()) return raise<ValueError>(cx, "need more than 0 values to unpack");
    const Ref<> value = TRY(next_item(cx, parts));
    if (value.empty()) return raise<ValueError>(cx, "need more than 1 value to unpack");
    if (!TRY(next_item(cx, parts)).empty()) return raise<ValueError>(cx, "too many values to unpack (expected 2)");
    return set_item(cx, target, key, value);
}

Status add_pairs(Context& cx, Value target, Value pairs) {
    return for_each(cx, pairs, [&](const Ref<>& pair) { return add_pair(cx, target, pair); });
}

Status add_by_keys(Context& cx, Value target, Value source, Value keys) {
    return for_each(cx, keys, [&](const Ref<>& key) -> Status {
        const Ref<> value = TRY(get_item(cx, source, key));
        return set_item(cx, target, key, value);
    });
}

Status add_all(Context& cx, Value target, Value source) {
    if (is_exactly<Dict>(source)) {
        // A copy, since a subclass's `__setitem__` may change the source.
        const Ref<Dict> snapshot = TRY(copy_dict(cx, source.as<Dict>()));
        return add_pairs(cx, target, TRY(iterate_dict(cx, *snapshot, DictPart::items)));
    }
    const Ref<> keys = TRY(find_attribute(cx, source, "keys"_name));
    if (!keys.empty()) return add_by_keys(cx, target, source, TRY(call(cx, keys)));
    const Ref<> items = TRY(find_attribute(cx, source, "items"_name));
    if (!items.empty()) return add_pairs(cx, target, TRY(call(cx, items)));
    return add_pairs(cx, target, source);
}

Status update(Context& cx, OrderedDict& self, Value source, Keywords keywords) {
    if (!source.empty()) TRY(add_all(cx, self, source));
    if (keywords.dict != nullptr) TRY(add_all(cx, self, keywords.dict));
    return ok;
}

New<> copy(Context& cx, OrderedDict& self) {
    const Ref<Type> type = self.type;
    Ref<> made = TRY(call(cx, type));
    // The keys are listed first, since a cache's `__getitem__` moves them.
    const Ref<List> keys = TRY(to_list(cx, TRY(iterate_in_order(cx, self, DictPart::keys))));
    TRY(add_by_keys(cx, made, self, keys));
    return made;
}

New<> from_keys(Context& cx, Type& type, Value keys, Value value) {
    Ref<> made = TRY(call(cx, type));
    TRY(for_each(cx, keys, [&](const Ref<>& key) { return set_item(cx, made, key, value); }));
    return made;
}

New<> unite(Context& cx, Value left, Value right) {
    if (!is<Dict>(left) || !is<Dict>(right)) return not_implemented;
    const Ref<Type> type = type_of(is<OrderedDict>(left) ? left : right);
    Ref<> made = TRY(call(cx, type, left));
    TRY(add_all(cx, made, right));
    return made;
}

New<> unite_in_place(Context& cx, Value self, Value other) {
    TRY(add_all(cx, self, other));
    return self;
}

Result<bool> have_same_order(Context& cx, OrderedDict& left, OrderedDict& right) {
    const Ref<> left_keys = TRY(iterate_in_order(cx, left, DictPart::keys));
    const Ref<> right_keys = TRY(iterate_in_order(cx, right, DictPart::keys));
    while (true) {
        const Ref<> left_key = TRY(next_item(cx, left_keys));
        const Ref<> right_key = TRY(next_item(cx, right_keys));
        if (left_key.empty() || right_key.empty()) return left_key == right_key;
        if (!TRY(same_or_equal(cx, left_key, right_key))) return false;
    }
}

New<> compare_dicts(Context& cx, OrderedDict& self, Value other, CompareOp op) {
    if (!is<Dict>(other) || !is_equality(op)) return not_implemented;
    bool are_equal = TRY(dicts_equal(cx, self, other.as<Dict>()));
    if (are_equal && is<OrderedDict>(other)) are_equal = TRY(have_same_order(cx, self, other.as<OrderedDict>()));
    return equality_answer(op, are_equal);
}

New<Str> represent(Context& cx, OrderedDict& self) {
    if (TRY(length_of(cx, self)) == 0) return format_str(cx, "{}()", *self.type->name);
    const ReprGuard guard(cx, self);
    if (guard.repeated()) return "..."_name;
    const Ref<List> items = TRY(to_list(cx, TRY(call_method(cx, self, "items"_name))));
    const Ref<Str> shown = TRY(to_repr(cx, items));
    return format_str(cx, "{}({})", *self.type->name, *shown);
}

New<> reduce(Context& cx, OrderedDict& self) {
    const Ref<> state = TRY(call_method(cx, self, "__getstate__"_name));
    const Ref<> items = TRY(iterate(cx, TRY(call_method(cx, self, "items"_name))));
    return tuple_of(cx, self.type, empty_tuple(), state, none, items);
}

Size size_in_memory(Context& /*cx*/, OrderedDict& self) {
    const auto own = static_cast<Size>(sizeof(OrderedDict) + (self.used + self.room) * sizeof(Dict::Entry));
    return own + self.order.size_in_memory();
}

template <DictPart part>
New<> view(Context& cx, OrderedDict& self) {
    return make_ordered_view(cx, self, part);
}

void define_ordered_dict(TypeBuilder& type) {
    type.flags(Type::subclassable | Type::weakly_referenceable);
    type.doc("A dict whose keys can be moved to either end, and whose order counts when two are compared.");
    type.instance_dict();
    type.blank_constructor<OrderedDict>();
    type.method("__init__(other=<absent>, /, **kwargs)", update);
    type.method("update(other=<absent>, /, **kwargs)", update);
    type.class_method("fromkeys(iterable, value=None)", from_keys);
    type.method("pop(key, default=<absent>)", pop);
    type.method("popitem(last=True)", pop_item);
    type.method("move_to_end(key, last=True)", move_to_end);
    type.method("setdefault(key, default=None)", set_default);
    type.method("clear()", [](Context&, OrderedDict& self) { self.order.clear(self); });
    type.method("copy()", copy);
    type.method("keys()", view<DictPart::keys>);
    type.method("values()", view<DictPart::values>);
    type.method("items()", view<DictPart::items>);
    type.method("__reversed__()",
                [](Context& cx, OrderedDict& self) { return iterate_in_order(cx, self, DictPart::keys, true); });
    type.method("__reduce__()", reduce);
    type.method("__sizeof__()", size_in_memory);
    type.slots.set_item = slot<assign>;
    type.slots.iterate = [](Context& cx, Value self) {
        return iterate_in_order(cx, self.as<OrderedDict>(), DictPart::keys);
    };
    type.slots.repr = slot<represent>;
    type.slots.compare = slot<compare_dicts>;
    type.slots.binary[BinaryOp::bit_or] = unite;
    type.slots.in_place[BinaryOp::bit_or] = unite_in_place;
}

void define_module(ModuleBuilder& module) { module.add_type<OrderedDict>(); }

const BuiltinType<OrderedDict> ordered_dict_type{"collections.OrderedDict", type_for<Dict>, define_ordered_dict};
const BuiltinModule collections_module{"_collections", define_module};

}  // namespace
}  // namespace skerry::py
