// The methods of dict and of mappingproxy.
#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

struct MappingProxy : Object {
    void visit(Visitor& visit) { visit(mapping); }

    Ref<> mapping;
};

Status update(Context& cx, Dict& self, Value source, Keywords keywords) {
    if (!source.empty()) TRY(self.update(cx, source));
    return keywords.dict != nullptr ? merge_mapping(cx, self, keywords.dict) : ok;
}

New<> subscript(Context& cx, Dict& self, Value key) {
    Ref<> value = TRY(self.get(cx, key));
    if (!value.empty()) return value;
    const Value hook = is_exactly<Dict>(self) ? Value() : self.type->lookup(cx, "__missing__"_name);
    return hook.empty() ? raise_key_error(cx, key) : call_found(cx, hook, self, {&key, 1});
}

Status assign(Context& cx, Dict& self, Value key, Value value) {
    if (!value.empty()) return self.set(cx, key, value);
    return TRY(self.remove(cx, key)).empty() ? raise_key_error(cx, key) : ok;
}

New<Str> represent(Context& cx, Dict& self) {
    const ReprGuard guard(cx, self);
    if (guard.repeated()) return "{...}"_name;
    StrBuilder text(cx);
    TRY(text.append('{'));
    for (Size position = 0; const Dict::Entry* entry = self.next(position);) {
        const Ref<> key = entry->key, value = entry->value;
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
    if (const Size index = TRY(self.find(cx, key, hash)); index >= 0) return self.entries[index].value;
    TRY(self.add_new(cx, key, hash, fallback));
    return fallback;
}

template <DictPart part>
New<> view(Context& cx, Dict& self) {
    return make_dict_view(cx, self, part);
}

const BuiltinType<Dict> dict_type{
    "dict", [](TypeBuilder& type) {
        type.flags(Type::subclassable | Type::matches_mapping | Type::matches_self);
        type.generic();
        type.blank_constructor<Dict>();
        type.method("__init__(iterable=<absent>, /, **kwargs)", update);
        type.slots.get_item = slot<subscript>;
        type.slots.set_item = slot<assign>;
        type.slots.repr = slot<represent>;
        type.slots.length = [](Context&, Value self) -> Result<Size> { return self.as<Dict>().size; };
        type.slots.contains = [](Context& cx, Value self, Value key) -> Result<bool> {
            return TRY(self.as<Dict>().find(cx, key, TRY(hash_of(cx, key)))) >= 0;
        };
        type.slots.iterate = [](Context& cx, Value self) { return iterate_dict(cx, self.as<Dict>(), DictPart::keys); };
        type.slots.compare = [](Context& cx, Value self, Value other, CompareOp op) -> New<> {
            if (!is<Dict>(other) || !is_equality(op)) return not_implemented;
            return Value::boolean(TRY(dicts_equal(cx, self.as<Dict>(), other.as<Dict>())) == (op == CompareOp::equal));
        };
        type.slots.binary[BinaryOp::bit_or] = [](Context& cx, Value left, Value right) -> New<> {
            if (!is<Dict>(left) || !is<Dict>(right)) return not_implemented;
            Ref<Dict> result = TRY(copy(cx, left.as<Dict>()));
            TRY(result->update(cx, right));
            return result;
        };
        type.slots.in_place[BinaryOp::bit_or] = [](Context& cx, Value self, Value other) -> New<> {
            TRY(self.as<Dict>().update(cx, other));
            return self;
        };
        type.method("get(key, default=None, /)", [](Context& cx, Dict& self, Value key, Value fallback) -> New<> {
            Ref<> value = TRY(self.get(cx, key));
            if (value.empty()) return fallback;
            return value;
        });
        type.shortcut(NativeSpec::Shortcut::get);
        type.method("pop(key, default=<absent>, /)", [](Context& cx, Dict& self, Value key, Value fallback) -> New<> {
            Ref<> value = self.size == 0 ? Ref<>() : TRY(self.remove(cx, key));
            if (!value.empty()) return value;
            return fallback.empty() ? raise_key_error(cx, key) : New<>(fallback);
        });
        type.method("popitem()", [](Context& cx, Dict& self) -> New<> {
            if (self.size == 0) return raise<KeyError>(cx, "popitem(): dictionary is empty");
            Ref<> pair = TRY(tuple_of(cx, self.entries[self.used - 1].key, self.entries[self.used - 1].value));
            self.remove_at(self.used - 1);
            return pair;
        });
        type.method("setdefault(key, default=None, /)", set_default);
        type.method("update(other=<absent>, /, **kwargs)", update);
        type.method("copy()", copy);
        type.method("clear()", [](Context&, Dict& self) { self.clear(); });
        type.method("keys()", view<DictPart::keys>);
        type.method("values()", view<DictPart::values>);
        type.method("items()", view<DictPart::items>);
        type.method("__reversed__()",
                    [](Context& cx, Dict& self) { return iterate_dict(cx, self, DictPart::keys, true); });
        type.method("__sizeof__()",
                    [](Context&, Dict& self) { return sizeof(Dict) + (self.used + self.room) * sizeof(Dict::Entry); });
        type.class_method("fromkeys(iterable, value=None, /)",
                          [](Context& cx, Type& kind, Value keys, Value value) -> New<> {
                              Ref<> made = TRY(call(cx, kind));
                              TRY(for_each(cx, keys, [&](const Ref<>& key) { return set_item(cx, made, key, value); }));
                              return made;
                          });
    }};

Value inner(Value proxy) { return is_exactly<MappingProxy>(proxy) ? Value(proxy.as<MappingProxy>().mapping) : proxy; }

// What goes to another operand's methods. The dict of a type is copied, so that they cannot change it.
New<> exposed(Context& cx, Value proxy) {
    if (!is_exactly<MappingProxy>(proxy) || !is_exactly<Dict>(inner(proxy))) return inner(proxy);
    return copy_dict(cx, inner(proxy).as<Dict>());
}

template <NameLiteral name>
New<> forward(Context& cx, MappingProxy& self) {
    return call_method(cx, self.mapping, operator""_name<name>());
}

const BuiltinType<MappingProxy> proxy_type{
    "mappingproxy", [](TypeBuilder& type) {
        type.flags(Type::matches_mapping);
        type.generic();
        type.constructor("(mapping)",
                         [](Context& cx, Type&, Value mapping) { return make_mapping_proxy(cx, mapping); });
        type.slots.get_item = [](Context& cx, Value self, Value key) { return get_item(cx, inner(self), key); };
        type.slots.length = [](Context& cx, Value self) { return length_of(cx, inner(self)); };
        type.slots.contains = [](Context& cx, Value self, Value key) { return contains(cx, inner(self), key); };
        type.slots.iterate = [](Context& cx, Value self) { return iterate(cx, inner(self)); };
        type.slots.str = [](Context& cx, Value self) { return to_str(cx, inner(self)); };
        type.slots.repr = [](Context& cx, Value self) { return format_str(cx, "mappingproxy({})", Repr{inner(self)}); };
        type.slots.compare = [](Context& cx, Value self, Value other, CompareOp op) -> New<> {
            return compare(cx, TRY(exposed(cx, self)), other, op);
        };
        type.slots.binary[BinaryOp::bit_or] = [](Context& cx, Value left, Value right) -> New<> {
            return binary_op(cx, BinaryOp::bit_or, TRY(exposed(cx, left)), TRY(exposed(cx, right)));
        };
        type.slots.in_place[BinaryOp::bit_or] = [](Context& cx, Value, Value) -> New<> {
            return raise<TypeError>(cx, "'|=' is not supported by mappingproxy; use '|' instead");
        };
        type.method("get(key, default=None, /)", [](Context& cx, MappingProxy& self, Value key, Value fallback) {
            return call_method(cx, self.mapping, "get"_name, key, fallback);
        });
        type.method("keys()", forward<"keys">);
        type.method("values()", forward<"values">);
        type.method("items()", forward<"items">);
        type.method("copy()", forward<"copy">);
        type.method("__reversed__()", forward<"__reversed__">);
    }};

}  // namespace

New<> make_mapping_proxy(Context& cx, Value mapping) {
    if (type_of(mapping).slots.get_item == nullptr || is<List>(mapping) || is<Tuple>(mapping)) {
        return raise<TypeError>(cx, "mappingproxy() argument must be a mapping, not {}", type_name(mapping));
    }
    Ref<MappingProxy> proxy = TRY(make<MappingProxy>(cx));
    proxy->mapping = inner(mapping);
    return proxy;
}

}  // namespace skerry::py
