// The methods of dict.
#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

Status update(Context& cx, Dict& self, Value source, Keywords keywords) {
    if (!source.empty()) TRY(self.update(cx, source));
    if (keywords.dict != nullptr) TRY(merge_mapping(cx, self, keywords.dict));
    return ok;
}

New<> subscript(Context& cx, Dict& self, Value key) {
    Ref<> value = TRY(self.get(cx, key));
    if (!value.empty()) return value;
    const Value hook = is_exactly<Dict>(self) ? Value() : self.type->lookup(cx, "__missing__"_name);
    if (hook.empty()) return raise_key_error(cx, key);
    return call_found(cx, hook, self, {&key, 1});
}

Status assign(Context& cx, Dict& self, Value key, Value value) {
    if (!value.empty()) return self.set(cx, key, value);
    const Ref<> removed = TRY(self.remove(cx, key));
    if (removed.empty()) return raise_key_error(cx, key);
    return ok;
}

New<Str> represent(Context& cx, Dict& self) {
    const ReprGuard guard(cx, self);
    if (guard.repeated()) return "{...}"_name;
    StrBuilder text(cx);
    TRY(text.append('{'));
    for (Size position = 0; const Dict::Entry* entry = self.next(position);) {
        const Ref<> key = entry->key;
        const Ref<> value = entry->value;
        if (text.length() > 1) TRY(text.append_latin1(", "));
        TRY(text.append_repr(key));
        TRY(text.append_latin1(": "));
        TRY(text.append_repr(value));
    }
    TRY(text.append('}'));
    return text.finish();
}

New<Dict> copy(Context& cx, Dict& self) {
    Ref<Dict> result = TRY(make<Dict>(cx));
    TRY(merge_mapping(cx, *result, self));
    return result;
}

New<> set_default(Context& cx, Dict& self, Value key, Value fallback) {
    const std::int64_t hash = TRY(hash_of(cx, key));
    const Size index = TRY(self.find(cx, key, hash));
    if (index >= 0) return self.entries[index].value;
    TRY(self.add_new(cx, key, hash, fallback));
    return fallback;
}

template <DictPart part>
New<> view(Context& cx, Dict& self) {
    return make_dict_view(cx, self, part);
}

Result<bool> has_key(Context& cx, Dict& self, Value key) {
    const std::int64_t hash = TRY(hash_of(cx, key));
    const Size index = TRY(self.find(cx, key, hash));
    return index >= 0;
}

New<> compare_dicts(Context& cx, Dict& self, Value other, CompareOp op) {
    if (!is<Dict>(other) || !is_equality(op)) return not_implemented;
    const bool are_equal = TRY(dicts_equal(cx, self, other.as<Dict>()));
    return Value::boolean(are_equal == (op == CompareOp::equal));
}

New<> unite(Context& cx, Value left, Value right) {
    if (!is<Dict>(left) || !is<Dict>(right)) return not_implemented;
    Ref<Dict> result = TRY(copy(cx, left.as<Dict>()));
    TRY(result->update(cx, right));
    return result;
}

New<> unite_in_place(Context& cx, Dict& self, Value other) {
    TRY(self.update(cx, other));
    return self;
}

New<> get(Context& cx, Dict& self, Value key, Value fallback) {
    Ref<> value = TRY(self.get(cx, key));
    if (value.empty()) return fallback;
    return value;
}

New<> pop(Context& cx, Dict& self, Value key, Value fallback) {
    Ref<> value = self.size == 0 ? Ref<>() : TRY(self.remove(cx, key));
    if (!value.empty()) return value;
    if (fallback.empty()) return raise_key_error(cx, key);
    return fallback;
}

New<> pop_item(Context& cx, Dict& self) {
    if (self.size == 0) return raise<KeyError>(cx, "popitem(): dictionary is empty");
    const Size last = self.used - 1;  // which is never a deleted entry
    Ref<> pair = TRY(tuple_of(cx, self.entries[last].key, self.entries[last].value));
    self.remove_at(last);
    return pair;
}

New<> from_keys(Context& cx, Type& type, Value keys, Value value) {
    Ref<> made = TRY(call(cx, type));
    TRY(for_each(cx, keys, [&](const Ref<>& key) { return set_item(cx, made, key, value); }));
    return made;
}

void define_dict(TypeBuilder& type) {
    type.flags(Type::subclassable | Type::matches_mapping | Type::matches_self);
    type.generic();
    type.blank_constructor<Dict>();
    type.method("__init__(iterable=<absent>, /, **kwargs)", update);
    type.slots.get_item = slot<subscript>;
    type.slots.set_item = slot<assign>;
    type.slots.repr = slot<represent>;
    type.slots.length = [](Context&, Value self) -> Result<Size> { return self.as<Dict>().size; };
    type.slots.contains = slot<has_key>;
    type.slots.iterate = [](Context& cx, Value self) { return iterate_dict(cx, self.as<Dict>(), DictPart::keys); };
    type.slots.compare = slot<compare_dicts>;
    type.slots.binary[BinaryOp::bit_or] = unite;
    type.slots.in_place[BinaryOp::bit_or] = slot<unite_in_place>;
    type.method("get(key, default=None, /)", get);
    type.shortcut(NativeSpec::Shortcut::get);
    type.method("pop(key, default=<absent>, /)", pop);
    type.method("popitem()", pop_item);
    type.method("setdefault(key, default=None, /)", set_default);
    type.method("update(other=<absent>, /, **kwargs)", update);
    type.method("copy()", copy);
    type.method("clear()", [](Context&, Dict& self) { self.clear(); });
    type.method("keys()", view<DictPart::keys>);
    type.method("values()", view<DictPart::values>);
    type.method("items()", view<DictPart::items>);
    type.method("__reversed__()", [](Context& cx, Dict& self) { return iterate_dict(cx, self, DictPart::keys, true); });
    type.method("__sizeof__()",
                [](Context&, Dict& self) { return sizeof(Dict) + (self.used + self.room) * sizeof(Dict::Entry); });
    type.class_method("fromkeys(iterable, value=None, /)", from_keys);
}

const BuiltinType<Dict> dict_type{"dict", define_dict};

}  // namespace
}  // namespace skerry::py
