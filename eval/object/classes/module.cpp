// Modules, and the simple namespace.
#include "eval/object/classes/descriptors.hpp"
#include "eval/object/prelude.hpp"

namespace skerry::py {

struct SimpleNamespace : Object {};

namespace {

Status initialize(Context& cx, Module& self, Str& name, Value doc) {
    Dict& dict = self.dict();
    TRY(dict.set(cx, "__name__"_name, name));
    TRY(dict.set(cx, "__doc__"_name, doc));
    for (Str* key : {&"__package__"_name, &"__loader__"_name, &"__spec__"_name}) TRY(dict.set(cx, key, none));
    return ok;
}

New<Module> create(Context& cx, Type& type, const Args& /*args*/) {
    Ref<Module> module = TRY(make_as<Module>(cx, type));
    TRY(instance_dict(cx, *module));
    return module;
}

New<Str> represent(Context& cx, Module& self) {
    Dict& dict = self.dict();
    const Ref<> spec = dict.get_name("__spec__"_name).or_none(), file = dict.get_name("__file__"_name);
    Ref<> name = dict.get_name("__name__"_name);
    if (name.empty()) name = "?"_name;
    if (!file.empty()) return format_str(cx, "<module {} from {}>", Repr{name}, Repr{file});
    const Ref<> origin = TRY(find_attribute(cx, spec, "origin"_name));
    if (is<Str>(origin)) return format_str(cx, "<module {} ({})>", Repr{name}, origin.as<Str>());
    const Ref<> loader = dict.get_name("__loader__"_name).or_none();
    if (!loader.is_none()) return format_str(cx, "<module {} ({})>", Repr{name}, Repr{loader});
    return format_str(cx, "<module {}>", Repr{name});
}

const BuiltinType<Module> module_type{
    "module", [](TypeBuilder& type) {
        type.flags(Type::subclassable | Type::weakly_referenceable);
        type.instance_dict();
        type.constructor("(*args, **kwargs)", create);
        type.method("__init__(name, doc=None)", initialize);
        type.slots.get_attribute = get_module_attribute;
        type.slots.repr = slot<represent>;
        type.method("__dir__()", [](Context& cx, Value self) -> New<> {
            const Ref<> dict = TRY(get_attribute(cx, self, "__dict__"_name));
            if (!is<Dict>(dict)) return raise<TypeError>(cx, "<module>.__dict__ is not a dictionary");
            const Ref<> hook = dict.as<Dict>().get_name("__dir__"_name);
            return hook.empty() ? New<>(to_list(cx, dict)) : call(cx, hook);
        });
        type.property(
            "__annotations__",
            [](Context& cx, Module& self) -> New<> {
                if (self.dict().get_name("__annotations__"_name).empty())
                    TRY(self.dict().set(cx, "__annotations__"_name, TRY(make<Dict>(cx))));
                return self.dict().get_name("__annotations__"_name);
            },
            [](Context& cx, Module& self, Value value) -> Status {
                if (!value.empty()) return self.dict().set(cx, "__annotations__"_name, value);
                return TRY(delete_own_attribute(cx, self, "__annotations__"_name))
                           ? ok
                           : raise<AttributeError>(cx, "__annotations__");
            });
    }};

New<Str> represent_namespace(Context& cx, SimpleNamespace& self) {
    const Str& name = self.type == &type_for<SimpleNamespace> ? "namespace"_name : type_name(self);
    const ReprGuard guard(cx, self);
    if (guard.repeated()) return format_str(cx, "{}(...)", name);
    const Ref<List> parts = TRY(make<List>(cx));
    const Ref<Dict> attributes = TRY(copy_own_attributes(cx, self));
    for (Size position = 0; const Dict::Entry* entry = attributes->next(position);) {
        if (is<Str>(entry->key))
            TRY(parts->append(cx, TRY(format_str(cx, "{}={}", entry->key.as<Str>(), Repr{entry->value}))));
    }
    return format_str(cx, "{}({})", name, *TRY(join_strs(cx, ", "_name, parts)));
}

const BuiltinType<SimpleNamespace> namespace_type{
    "types.SimpleNamespace", [](TypeBuilder& type) {
        type.flags(Type::subclassable);
        type.instance_dict();
        type.blank_constructor<SimpleNamespace>();
        type.method("__init__(*args, **kwargs)", [](Context& cx, Object& self, const Args& args) -> Status {
            if (args.count > 0) return raise<TypeError>(cx, "no positional arguments expected");
            return TRY(instance_dict(cx, self))->update(cx, TRY(keywords_to_dict(cx, args)));
        });
        type.slots.repr = slot<represent_namespace>;
        type.slots.compare = [](Context& cx, Value self, Value other, CompareOp op) -> New<> {
            if (!is<SimpleNamespace>(other) || !is_equality(op)) return not_implemented;
            return compare(cx, TRY(instance_dict(cx, self.object())), TRY(instance_dict(cx, other.object())), op);
        };
        type.method("__reduce__()", [](Context& cx, Object& self) -> New<> {
            return tuple_of(cx, self.type, empty_tuple(), TRY(instance_dict(cx, self)));
        });
    }};

}  // namespace

New<Module> make_module(Context& cx, Str& name) {
    Ref<Module> module = TRY(create(cx, type_for<Module>, {}));
    TRY(initialize(cx, *module, name, none));
    return module;
}

New<> get_module_attribute(Context& cx, Value self, Str& name) {
    New<> found = generic_find_attribute(cx, self, name);
    if (found.failed()) {
        if (!catch_error<AttributeError>(cx)) return found;
    } else if (Ref<> value = found.take(); !value.empty()) {
        return value;
    }
    const Dict& dict = self.as<Module>().dict();
    if (const Ref<> hook = dict.get_name("__getattr__"_name); !hook.empty()) return call(cx, hook, name);
    const Ref<> module_name = dict.get_name("__name__"_name);
    if (!is<Str>(module_name)) return raise<AttributeError>(cx, "module has no attribute '{}'", name);
    if (TRY(is_being_imported(cx, self))) {
        return raise<AttributeError>(
            cx, "partially initialized module '{}' has no attribute '{}' (most likely due to a circular import)",
            module_name.as<Str>(), name);
    }
    return raise<AttributeError>(cx, "module '{}' has no attribute '{}'", module_name.as<Str>(), name);
}

Result<bool> is_being_imported(Context& cx, Value module) {
    if (!is<Module>(module)) return false;
    const Ref<> spec = module.as<Module>().dict().get_name("__spec__"_name).or_none();
    return module.as<Module>().being_imported ||
           (!spec.is_none() && TRY(find_attribute(cx, spec, "_initializing"_name)) == true_value);
}

New<> make_namespace(Context& cx) { return make<SimpleNamespace>(cx); }

}  // namespace skerry::py
