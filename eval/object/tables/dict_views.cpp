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

    Ref<Dict> dict;  // empty once exhausted
    Ref<Tuple> pair;
    Size position;
    Size expected_size;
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
    for (position = smaller(position, dict.used); position > 0;) {
        if (!dict.entries[--position].key.empty()) return &dict.entries[position];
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
    if (entry != nullptr && self.remaining-- > 0) {
        return self.part == DictPart::items ? New<>(next_pair(cx, self.pair, entry->key, entry->value))
                                            : part_of(cx, *entry, self.part);
    }
    self.dict.reset();
    self.pair.reset();
    return entry == nullptr ? New<>(Value()) : raise<RuntimeError>(cx, "dictionary keys changed during iteration");
}

void define_iterator(TypeBuilder& type) {
    type.iterator(slot<next>);
    type.method("__length_hint__()", [](Context&, DictIterator& self) {
        return !self.dict.empty() && self.dict->size == self.expected_size ? self.remaining : 0;
    });
    type.method("__reduce__()", [](Context& cx, DictIterator& self) -> New<> {
        const Ref<List> rest = TRY(make<List>(cx));
        for (Size position = self.position;
             const Dict::Entry* entry = self.dict.empty() ? nullptr : step(*self.dict, position, self.reversed);) {
            TRY(rest->append(cx, TRY(part_of(cx, *entry, self.part))));
        }
        return reduce_iterator(cx, rest);
    });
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

void define_view(TypeBuilder& type) {
    type.slots.length = [](Context&, Value self) -> Result<Size> { return self.as<DictView>().dict->size; };
    type.slots.iterate = [](Context& cx, Value self) {
        return iterate_dict(cx, *self.as<DictView>().dict, self.as<DictView>().part);
    };
    type.slots.repr = [](Context& cx, Value self) -> New<Str> {
        const ReprGuard guard(cx, self);
        if (guard.repeated()) return "..."_name;
        return format_str(cx, "{}({})", type_name(self), Repr{TRY(to_list(cx, self))});
    };
    type.method("__reversed__()",
                [](Context& cx, DictView& self) { return iterate_dict(cx, *self.dict, self.part, true); });
    type.property("mapping", [](Context& cx, DictView& self) { return make_mapping_proxy(cx, self.dict); });
}

Result<bool> view_contains(Context& cx, DictView& self, Value item) {
    if (self.part == DictPart::keys) return !TRY(self.dict->get(cx, item)).empty();
    if (!is<Tuple>(item) || item.as<Tuple>().size != 2) return false;
    const Ref<> value = TRY(self.dict->get(cx, item.as<Tuple>()[0]));
    return !value.empty() && TRY(same_or_equal(cx, value, item.as<Tuple>()[1]));
}

bool is_set_view(Value value) {
    return is_exactly<ViewOf<DictPart::keys>>(value) || is_exactly<ViewOf<DictPart::items>>(value);
}

// Whether `container` answers `expected` for every item.
Result<bool> all_membership(Context& cx, Value items, Value container, bool expected) {
    for (const Ref<> iterator = TRY(iterate(cx, items));;) {
        const Ref<> item = TRY(next_item(cx, iterator));
        if (item.empty()) return true;
        if (TRY(contains(cx, container, item)) != expected) return false;
    }
}

New<> compare_views(Context& cx, Value self, Value other, CompareOp op) {
    if (cast_any_set(other) == nullptr && !is_set_view(other)) return not_implemented;
    const bool backwards = op == CompareOp::greater || op == CompareOp::greater_equal;
    const bool sizes_allow =
        holds(op == CompareOp::not_equal ? CompareOp::equal : op, TRY(length_of(cx, self)), TRY(length_of(cx, other)));
    const bool answer =
        sizes_allow && TRY(all_membership(cx, backwards ? other : self, backwards ? self : other, true));
    return Value::boolean(answer != (op == CompareOp::not_equal));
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
    type.slots.binary[BinaryOp::bit_and] = [](Context& cx, Value left, Value right) -> New<> {
        if (!is_set_view(left)) std::swap(left, right);
        Ref<Set> common = TRY(make<Set>(cx));
        TRY(for_each(cx, right, [&](const Ref<>& item) -> Status {
            return TRY(contains(cx, left, item)) ? common->add(cx, item) : ok;
        }));
        return common;
    };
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
    Ref<DictIterator> iterator = TRY(make_as<DictIterator>(cx, *types[static_cast<int>(part)][reversed ? 1 : 0]));
    iterator->dict = dict;
    iterator->position = reversed ? dict.used : 0;
    iterator->expected_size = iterator->remaining = dict.size;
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
