#include "eval/object/classes/module.hpp"

#include "eval/object/classes/descriptors.hpp"
#include "eval/object/prelude.hpp"

namespace skerry::py {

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
    const Ref<> spec = dict.get_name("__spec__"_name).or_none();
    const Ref<> file = dict.get_name("__file__"_name);
    Ref<> name = dict.get_name("__name__"_name);
    if (name.empty()) name = "?"_name;
    if (!file.empty()) return format_str(cx, "<module {} from {}>", Repr{name}, Repr{file});
    const Ref<> origin = TRY(find_attribute(cx, spec, "origin"_name));
    if (is<Str>(origin)) return format_str(cx, "<module {} ({})>", Repr{name}, origin.as<Str>());
    const Ref<> loader = dict.get_name("__loader__"_name).or_none();
    if (!loader.is_none()) return format_str(cx, "<module {} ({})>", Repr{name}, Repr{loader});
    return format_str(cx, "<module {}>", Repr{name});
}

New<> list_names(Context& cx, Value self) {
    const Ref<> dict = TRY(get_attribute(cx, self, "__dict__"_name));
    if (!is<Dict>(dict)) return raise<TypeError>(cx, "<module>.__dict__ is not a dictionary");
    const Ref<> hook = dict.as<Dict>().get_name("__dir__"_name);
    if (!hook.empty()) return call(cx, hook);
    return to_list(cx, dict);
}

// Made on first use.
New<> get_annotations(Context& cx, Module& self) {
    const Value existing = self.dict().get_name("__annotations__"_name);
    if (!existing.empty()) return existing;
    Ref<Dict> annotations = TRY(make<Dict>(cx));
    TRY(self.dict().set(cx, "__annotations__"_name, annotations));
    return annotations;
}

Status set_annotations(Context& cx, Module& self, Value value) {
    if (!value.empty()) return self.dict().set(cx, "__annotations__"_name, value);
    const bool was_there = TRY(delete_own_attribute(cx, self, "__annotations__"_name));
    if (!was_there) return raise<AttributeError>(cx, "__annotations__");
    return ok;
}

void define_module(TypeBuilder& type) {
    type.flags(Type::subclassable | Type::weakly_referenceable);
    type.instance_dict();
    type.constructor("(*args, **kwargs)", create);
    type.method("__init__(name, doc=None)", initialize);
    type.slots.get_attribute = get_module_attribute;
    type.slots.repr = slot<represent>;
    type.method("__dir__()", list_names);
    type.property("__annotations__", get_annotations, set_annotations);
}

const BuiltinType<Module> module_type{"module", define_module};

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
    if (module.as<Module>().being_imported) return true;
    if (spec.is_none()) return false;
    const Ref<> initializing = TRY(find_attribute(cx, spec, "_initializing"_name));
    return initializing == true_value;
}

}  // namespace skerry::py
