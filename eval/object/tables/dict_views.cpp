// dict.keys(), values() and items(), and the iterators over a dict.
#include "eval/object/prelude.hpp"
#include "eval/object/protocols/iterators.hpp"
#include "eval/object/tables/set_like.hpp"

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

void define_set_view(TypeBuilder& type) {
    define_view(type);
    type.slots.contains = slot<view_contains>;
    define_set_operators(type);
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
