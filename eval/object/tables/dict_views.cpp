// dict.keys(), values() and items(), and the iterators over a dict.
#include "eval/object/prelude.hpp"
#include "eval/object/protocols/iterators.hpp"
#include "eval/object/tables/set.hpp"

namespace skerry::py {
namespace {

struct DictView : Object {
    void visit(Visitor& visit) { visit(dict); }

    Ref<Dict> dict;
    DictPart part;
};

template <DictPart part>
struct ViewOf;
template <DictPart part, bool reversed>
struct IteratorOf;

struct DictIterator : Object {
    void visit(Visitor& visit) { visit(dict, pair); }

    Ref<Dict> dict;   // empty once exhausted
    Ref<Tuple> pair;  // for next_pair
    Size position;
    Size expected_size;  // -1 once the size has changed, so that it goes on failing
    Size remaining;
    DictPart part;
    bool reversed;
};

New<> part_of(Context& cx, const Dict::Entry& entry, DictPart part) {
    if (part == DictPart::items) return tuple_of(cx, entry.key, entry.value);
    return part == DictPart::keys ? entry.key : entry.value;
}

const Dict::Entry* step(const Dict& dict, Size& position, bool reversed) {
    if (!reversed) return dict.next(position);
    position = smaller(position, dict.used);
    while (position > 0) {
        --position;
        if (!dict.entries[position].key.empty()) return &dict.entries[position];
    }
    return nullptr;
}

New<> next(Context& cx, DictIterator& self) {
    if (self.dict.empty()) return Value();
    if (self.dict->size != self.expected_size) {
        self.expected_size = -1;
        return raise<RuntimeError>(cx, "dictionary changed size during iteration");
    }
    const Dict::Entry* entry = step(*self.dict, self.position, self.reversed);
    if (entry != nullptr && self.remaining > 0) {
        --self.remaining;
        if (self.part == DictPart::items) return next_pair(cx, self.pair, entry->key, entry->value);
        return part_of(cx, *entry, self.part);
    }
    self.dict.reset();
    self.pair.reset();
    if (entry != nullptr) return raise<RuntimeError>(cx, "dictionary keys changed during iteration");
    return Value();
}

Size count_remaining(Context& /*cx*/, DictIterator& self) {
    return !self.dict.empty() && self.dict->size == self.expected_size ? self.remaining : 0;
}

New<> reduce(Context& cx, DictIterator& self) {
    const Ref<List> rest = TRY(make<List>(cx));
    if (self.dict.empty()) return reduce_iterator(cx, rest);
    for (Size position = self.position; const Dict::Entry* entry = step(*self.dict, position, self.reversed);) {
        Ref<> item = TRY(part_of(cx, *entry, self.part));
        TRY(rest->append(cx, std::move(item)));
    }
    return reduce_iterator(cx, rest);
}

void define_iterator(TypeBuilder& type) {
    type.iterator(slot<next>);
    type.method("__length_hint__()", count_remaining);
    type.method("__reduce__()", reduce);
}

const BuiltinType<IteratorOf<DictPart::keys, false>, DictIterator> keys_iterator{"dict_keyiterator", define_iterator};
const BuiltinType<IteratorOf<DictPart::values, false>, DictIterator> values_iterator{"dict_valueiterator",
                                                                                     define_iterator};
const BuiltinType<IteratorOf<DictPart::items, false>, DictIterator> items_iterator{"dict_itemiterator",
                                                                                   define_iterator};
const BuiltinType<IteratorOf<DictPart::keys, true>, DictIterator> reverse_keys{"dict_reversekeyiterator",
                                                                               define_iterator};
const BuiltinType<IteratorOf<DictPart::values, true>, DictIterator> reverse_values{"dict_reversevalueiterator",
                                                                                   define_iterator};
const BuiltinType<IteratorOf<DictPart::items, true>, DictIterator> reverse_items{"dict_reverseitemiterator",
                                                                                 define_iterator};

New<> iterate_view(Context& cx, DictView& self) { return iterate_dict(cx, *self.dict, self.part); }

New<Str> represent(Context& cx, Value self) {
    const ReprGuard guard(cx, self);
    if (guard.repeated()) return "..."_name;
    const Ref<List> items = TRY(to_list(cx, self));
    return format_str(cx, "{}({})", type_name(self), Repr{items});
}

void define_view(TypeBuilder& type) {
    type.slots.length = [](Context&, Value self) -> Result<Size> { return self.as<DictView>().dict->size; };
    type.slots.iterate = slot<iterate_view>;
    type.slots.repr = represent;
    type.method("__reversed__()",
                [](Context& cx, DictView& self) { return iterate_dict(cx, *self.dict, self.part, true); });
    type.property("mapping", [](Context& cx, DictView& self) { return make_mapping_proxy(cx, self.dict); });
}

Result<bool> view_contains(Context& cx, DictView& self, Value item) {
    if (self.part == DictPart::keys) {
        const Ref<> value = TRY(self.dict->get(cx, item));
        return !value.empty();
    }
    const Tuple* pair = cast<Tuple>(item);
    if (pair == nullptr || pair->size != 2) return false;
    const Ref<> value = TRY(self.dict->get(cx, (*pair)[0]));
    if (value.empty()) return false;
    return same_or_equal(cx, value, (*pair)[1]);
}

bool is_set_view(Value value) {
    return is_exactly<ViewOf<DictPart::keys>>(value) || is_exactly<ViewOf<DictPart::items>>(value);
}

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

New<> compare_views(Context& cx, Value self, Value other, CompareOp op) {
    if (cast_any_set(other) == nullptr && !is_set_view(other)) return not_implemented;
    const SetComparison comparison{op};
    const Size own_size = TRY(length_of(cx, self));
    const Size other_size = TRY(length_of(cx, other));
    if (!comparison.sizes_allow(own_size, other_size)) return comparison.answer(false);
    const Value subset = comparison.is_backwards() ? other : self;
    const Value superset = comparison.is_backwards() ? self : other;
    const bool is_within = TRY(all_membership(cx, subset, superset, true));
    return comparison.answer(is_within);
}

// The view is only asked for members, so its other items need not be hashable.
New<> intersect(Context& cx, Value left, Value right) {
    if (!is_set_view(left)) std::swap(left, right);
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

void define_set_view(TypeBuilder& type) {
    define_view(type);
    type.slots.contains = slot<view_contains>;
    type.slots.compare = compare_views;
    type.slots.binary[BinaryOp::subtract] = combine<"difference_update">;
    type.slots.binary[BinaryOp::bit_or] = combine<"update">;
    type.slots.binary[BinaryOp::bit_xor] = combine<"symmetric_difference_update">;
    type.slots.binary[BinaryOp::bit_and] = intersect;
    type.method("isdisjoint(other, /)",
                [](Context& cx, Value self, Value other) { return all_membership(cx, other, self, false); });
}

const BuiltinType<ViewOf<DictPart::keys>, DictView> keys_type{"dict_keys", define_set_view};
const BuiltinType<ViewOf<DictPart::values>, DictView> values_type{"dict_values", define_view};
const BuiltinType<ViewOf<DictPart::items>, DictView> items_type{"dict_items", define_set_view};

}  // namespace

New<> iterate_dict(Context& cx, Dict& dict, DictPart part, bool reversed) {
    Type* const types[][2] = {{&keys_iterator.type, &reverse_keys.type},
                              {&values_iterator.type, &reverse_values.type},
                              {&items_iterator.type, &reverse_items.type}};
    Type& type = *types[static_cast<int>(part)][reversed ? 1 : 0];
    Ref<DictIterator> iterator = TRY(make_as<DictIterator>(cx, type));
    iterator->dict = dict;
    iterator->position = reversed ? dict.used : 0;
    iterator->expected_size = dict.size;
    iterator->remaining = dict.size;
    iterator->part = part;
    iterator->reversed = reversed;
    return iterator;
}

New<> make_dict_view(Context& cx, Dict& dict, DictPart part) {
    Type* const types[] = {&keys_type.type, &values_type.type, &items_type.type};
    Ref<DictView> view = TRY(make_as<DictView>(cx, *types[static_cast<int>(part)]));
    view->dict = dict;
    view->part = part;
    return view;
}

}  // namespace skerry::py
