// collections.defaultdict: a dict that makes the value for a missing key.
#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

struct DefaultDict : Dict {
    void visit(Visitor& visit) {
        Dict::visit(visit);
        visit(factory);
    }

    Ref<> factory = none;  // empty once it has been deleted, which means the same as None
};

New<> initialize(Context& cx, DefaultDict& self, const Args& args) {
    const bool has_factory = args.count > 0;
    const Value factory = has_factory ? args.values[0] : none;
    if (!factory.is_none() && !is_callable(factory))
        return raise<TypeError>(cx, "first argument must be callable or None");
    self.factory = factory;
    return call_with_first(cx, type_for<Dict>.init_function, self, has_factory ? args.without_first() : args);
}

New<> add_missing(Context& cx, DefaultDict& self, Value key) {
    const Ref<> factory = self.factory.or_none();  // held, since the call may replace it
    if (factory.is_none()) return raise_key_error(cx, key);
    Ref<> value = TRY(call(cx, factory));
    TRY(set_item(cx, self, key, value));
    return value;
}

New<> copy(Context& cx, DefaultDict& self) { return call(cx, self.type, self.factory.or_none(), self); }

New<> reduce(Context& cx, DefaultDict& self) {
    const Ref<Tuple> arguments = TRY(tuple_of(cx, self.factory.or_none()));
    const Ref<> items = TRY(iterate_dict(cx, self, DictPart::items));
    return pack(cx, self.type, arguments, none, none, items);
}

// A factory that is a bound method of the dict shows the dict again.
New<Str> represent_factory(Context& cx, Value factory) {
    const ReprGuard guard(cx, factory);
    if (guard.repeated() && factory.is_object() && !is<Type>(factory)) return "..."_name;
    return to_repr(cx, factory);
}

New<Str> represent(Context& cx, DefaultDict& self) {
    const Ref<Str> items = TRY(type_for<Dict>.slots.repr(cx, self));
    const Ref<> factory = self.factory.or_none();
    const Ref<Str> shown_factory = TRY(represent_factory(cx, factory));
    return format_str(cx, "{}({}, {})", *self.type->name, *shown_factory, *items);
}

New<> unite(Context& cx, Value left, Value right) {
    if (!is<Dict>(left) || !is<Dict>(right)) return not_implemented;
    const auto& model = (is<DefaultDict>(left) ? left : right).as<DefaultDict>();
    Ref<> made = TRY(call(cx, model.type, model.factory.or_none(), left));
    TRY(call_method(cx, made, "update"_name, right));
    return made;
}

void define_default_dict(TypeBuilder& type) {
    type.flags(Type::subclassable);
    type.blank_constructor<DefaultDict>();
    type.method("__init__(*args, **kwargs)", initialize);
    type.writable_field("default_factory", &DefaultDict::factory);
    type.method("__missing__(key, /)", add_missing);
    type.method("copy()", copy);
    type.method("__copy__()", copy);
    type.method("__reduce__()", reduce);
    type.slots.repr = slot<represent>;
    type.slots.binary[BinaryOp::bit_or] = unite;
}

void define_module(ModuleBuilder& module) { module.add_type<DefaultDict>(); }

const BuiltinType<DefaultDict> default_dict_type{"collections.defaultdict", type_for<Dict>, define_default_dict};
const BuiltinModule collections_module{"_collections", define_module};

}  // namespace
}  // namespace skerry::py
