// types.MappingProxyType: a read-only view of any mapping.
#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

struct MappingProxy : Object {
    void visit(Visitor& visit) { visit(mapping); }

    Ref<> mapping;
};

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

New<> compare_proxy(Context& cx, Value self, Value other, CompareOp op) {
    const Ref<> mapping = TRY(exposed(cx, self));
    return compare(cx, mapping, other, op);
}

New<> unite(Context& cx, Value left, Value right) {
    const Ref<> left_mapping = TRY(exposed(cx, left));
    const Ref<> right_mapping = TRY(exposed(cx, right));
    return binary_op(cx, BinaryOp::bit_or, left_mapping, right_mapping);
}

New<> refuse_to_unite_in_place(Context& cx, Value /*self*/, Value /*other*/) {
    return raise<TypeError>(cx, "'|=' is not supported by mappingproxy; use '|' instead");
}

New<> get(Context& cx, MappingProxy& self, Value key, Value fallback) {
    return call_method(cx, self.mapping, "get"_name, key, fallback);
}

void define_proxy(TypeBuilder& type) {
    type.flags(Type::matches_mapping);
    type.generic();
    type.constructor("(mapping)", [](Context& cx, Type&, Value mapping) { return make_mapping_proxy(cx, mapping); });
    type.slots.get_item = [](Context& cx, Value self, Value key) { return get_item(cx, inner(self), key); };
    type.slots.length = [](Context& cx, Value self) { return length_of(cx, inner(self)); };
    type.slots.contains = [](Context& cx, Value self, Value key) { return contains(cx, inner(self), key); };
    type.slots.iterate = [](Context& cx, Value self) { return iterate(cx, inner(self)); };
    type.slots.str = [](Context& cx, Value self) { return to_str(cx, inner(self)); };
    type.slots.repr = [](Context& cx, Value self) { return format_str(cx, "mappingproxy({})", Repr{inner(self)}); };
    type.slots.compare = compare_proxy;
    type.slots.binary[BinaryOp::bit_or] = unite;
    type.slots.in_place[BinaryOp::bit_or] = refuse_to_unite_in_place;
    type.method("get(key, default=None, /)", get);
    type.method("keys()", forward<"keys">);
    type.method("values()", forward<"values">);
    type.method("items()", forward<"items">);
    type.method("copy()", forward<"copy">);
    type.method("__reversed__()", forward<"__reversed__">);
}

const BuiltinType<MappingProxy> proxy_type{"mappingproxy", define_proxy};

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
