// types.SimpleNamespace: an object that is nothing but its attributes.
#include "eval/object/classes/descriptors.hpp"
#include "eval/object/prelude.hpp"

namespace skerry::py {

struct SimpleNamespace : Object {};

namespace {

Status initialize(Context& cx, SimpleNamespace& self, const Args& args) {
    if (args.count > 0) return raise<TypeError>(cx, "no positional arguments expected");
    const Ref<Dict> attributes = TRY(instance_dict(cx, self));
    const Ref<Dict> keywords = TRY(keywords_to_dict(cx, args));
    return attributes->update(cx, keywords);
}

New<Str> represent(Context& cx, SimpleNamespace& self) {
    const Str& name = self.type == &type_for<SimpleNamespace> ? "namespace"_name : type_name(self);
    const ReprGuard guard(cx, self);
    if (guard.repeated()) return format_str(cx, "{}(...)", name);
    const Ref<List> parts = TRY(make<List>(cx));
    const Ref<Dict> attributes = TRY(copy_own_attributes(cx, self));
    for (Size position = 0; const Dict::Entry* entry = attributes->next(position);) {
        if (!is<Str>(entry->key)) continue;
        const Ref<Str> part = TRY(format_str(cx, "{}={}", entry->key.as<Str>(), Repr{entry->value}));
        TRY(parts->append(cx, part));
    }
    const Ref<Str> joined = TRY(join_strs(cx, ", "_name, parts));
    return format_str(cx, "{}({})", name, *joined);
}

New<> compare_namespaces(Context& cx, SimpleNamespace& self, Value other, CompareOp op) {
    if (!is<SimpleNamespace>(other) || !is_equality(op)) return not_implemented;
    const Ref<Dict> left = TRY(instance_dict(cx, self));
    const Ref<Dict> right = TRY(instance_dict(cx, other.object()));
    return compare(cx, left, right, op);
}

New<> reduce(Context& cx, SimpleNamespace& self) {
    const Ref<Dict> attributes = TRY(instance_dict(cx, self));
    return tuple_of(cx, self.type, empty_tuple(), attributes);
}

void define_namespace(TypeBuilder& type) {
    type.flags(Type::subclassable);
    type.instance_dict();
    type.blank_constructor<SimpleNamespace>();
    type.method("__init__(*args, **kwargs)", initialize);
    type.slots.repr = slot<represent>;
    type.slots.compare = slot<compare_namespaces>;
    type.method("__reduce__()", reduce);
}

const BuiltinType<SimpleNamespace> namespace_type{"types.SimpleNamespace", define_namespace};

}  // namespace

New<> make_namespace(Context& cx) { return make<SimpleNamespace>(cx); }

}  // namespace skerry::py
