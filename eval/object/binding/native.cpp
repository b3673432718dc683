// The Python types of functions, methods and properties written in C++.
#include "eval/object/binding/shown_signature.hpp"
#include "eval/object/classes/class.hpp"
#include "eval/object/classes/descriptors.hpp"
#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

// A module's functions belong to all interpreters, so they are bound to no module.
bool is_bound(const NativeFunction& function) { return !function.self.empty(); }

New<> doc_of(Context& cx, const NativeSpec& spec) {
    return spec.doc.empty() ? New<>(none) : New<>(make_str(cx, spec.doc));
}

New<Str> qualified(Context& cx, const Type* owner, Str& name) {
    return owner == nullptr ? New<Str>(name) : format_str(cx, "{}.{}", qualified_name_of(*owner), name);
}

void define_bound(TypeBuilder& type) {
    type.slots.call = [](Context& cx, Value self, const Args& args) {
        const auto& function = self.as<NativeFunction>();
        return function.spec->call(cx, function.self, args);
    };
    type.slots.compare = [](Context&, Value self, Value other, CompareOp op) -> New<> {
        if (&type_of(other) != &type_of(self) || !is_equality(op)) return not_implemented;
        const auto &left = self.as<NativeFunction>(), &right = other.as<NativeFunction>();
        return Value::boolean((left.spec == right.spec && left.self == right.self) == (op == CompareOp::equal));
    };
    type.slots.hash = [](Context&, Value self) -> Result<std::int64_t> {
        return valid_hash(hash_identity(self.as<NativeFunction>().self) ^ self.as<NativeFunction>().spec->name->hash());
    };
    type.property("__name__", [](Context&, NativeFunction& self) { return self.spec->name; });
    type.property("__qualname__", [](Context& cx, NativeFunction& self) {
        const Type* owner = !is_bound(self) || self.type != &type_for<NativeFunction> ? self.spec->owner
                            : is<Type>(self.self)                                     ? &self.self.as<Type>()
                                                                                      : &type_of(self.self);
        return qualified(cx, owner, *self.spec->name);
    });
    type.property("__doc__", [](Context& cx, NativeFunction& self) { return doc_of(cx, *self.spec); });
    type.property("__text_signature__",
                  [](Context& cx, NativeFunction& self) { return text_signature_of(cx, *self.spec, is_bound(self)); });
    type.property("__self__", [](Context& cx, NativeFunction& self) -> New<> {
        if (self.spec->module == nullptr) return self.self;
        return import_module(cx, self.spec->module->latin1());
    });
    type.method("__reduce__()", [](Context& cx, NativeFunction& self) -> New<> {
        if (self.spec->owner == nullptr) return self.spec->name;
        return reduce_to_attribute(cx, is_bound(self) ? Value(self.self) : Value(self.spec->owner), *self.spec->name);
    });
}

const BuiltinType<NativeFunction> function_type{
    "builtin_function_or_method", [](TypeBuilder& type) {
        define_bound(type);
        type.flags(Type::weakly_referenceable);
        type.property("__module__", [](Context&, NativeFunction& self) { return self.spec->module; });
        type.slots.repr = [](Context& cx, Value self) {
            const auto& function = self.as<NativeFunction>();
            if (!is_bound(function)) return format_str(cx, "<built-in function {}>", *function.spec->name);
            return format_str(cx, "<built-in method {} of {} object at 0x{:x}>", *function.spec->name,
                              type_name(function.self), identity_of(function.self));
        };
    }};

const BuiltinType<MethodWrapper, NativeFunction> method_wrapper_type{
    "method-wrapper", [](TypeBuilder& type) {
        define_bound(type);
        type.property("__objclass__", [](Context&, NativeFunction& self) { return self.spec->owner; });
        type.slots.repr = [](Context& cx, Value self) {
            const auto& function = self.as<NativeFunction>();
            return format_str(cx, "<method-wrapper '{}' of {} object at 0x{:x}>", *function.spec->name,
                              type_name(function.self), identity_of(function.self));
        };
    }};

const NativeSpec& spec_of(Value method) { return *method.as<NativeMethod>().spec; }

void define_unbound(TypeBuilder& type) {
    type.slots.repr = [](Context& cx, Value self) {
        const char* kind = is_exactly<SlotWrapper>(self) ? "slot wrapper" : "method";
        return format_str(cx, "<{} '{}' of '{}' objects>", kind, *spec_of(self).name, *spec_of(self).owner);
    };
    type.property("__name__", [](Context&, Value self) { return spec_of(self).name; });
    type.property("__qualname__",
                  [](Context& cx, Value self) { return qualified(cx, spec_of(self).owner, *spec_of(self).name); });
    type.property("__objclass__", [](Context&, Value self) { return spec_of(self).owner; });
    type.property("__doc__", [](Context& cx, Value self) { return doc_of(cx, spec_of(self)); });
    type.property("__text_signature__",
                  [](Context& cx, Value self) { return text_signature_of(cx, spec_of(self), true); });
    type.method("__reduce__()", [](Context& cx, Value self) {
        return reduce_to_attribute(cx, spec_of(self).owner, *spec_of(self).name);
    });
}

New<> call_method_descriptor(Context& cx, Value self, const Args& args) {
    const NativeSpec& spec = spec_of(self);
    const bool wraps = is_exactly<SlotWrapper>(self);
    if (args.count == 0) {
        if (wraps)
            return raise<TypeError>(cx, "descriptor '{}' of '{}' object needs an argument", *spec.name, *spec.owner);
        return raise<TypeError>(cx, "unbound method {}.{}() needs an argument", *spec.owner->name, *spec.name);
    }
    if (!type_of(args.values[0]).is_subtype_of(*spec.owner)) {
        if (wraps)
            return raise<TypeError>(cx, "descriptor '{}' requires a '{}' object but received a '{}'", *spec.name,
                                    *spec.owner, type_name(args.values[0]));
        TRY(check_descriptor_applies(cx, *spec.name, *spec.owner, args.values[0]));
    }
    return spec.call(cx, args.values[0], args.without_first());
}

template <class BoundType>
void define_method(TypeBuilder& type) {
    define_unbound(type);
    type.flags(Type::binds_as_method);
    type.slots.call = call_method_descriptor;
    type.slots.descriptor_get = [](Context& cx, Value self, Value instance, Value) -> New<> {
        if (instance.empty()) return self;
        TRY(check_descriptor_applies(cx, *spec_of(self).name, *spec_of(self).owner, instance));
        Ref<NativeFunction> bound = TRY(make_as<NativeFunction>(cx, type_for<BoundType>));
        bound->spec = &spec_of(self);
        bound->self = instance;
        return bound;
    };
}

const BuiltinType<NativeMethod> method_type{"method_descriptor", define_method<NativeFunction>};
const BuiltinType<SlotWrapper, NativeMethod> slot_wrapper_type{"wrapper_descriptor", define_method<MethodWrapper>};

New<> bind_to_class(Context& cx, Value self, Value instance, Value owner) {
    const NativeSpec& spec = spec_of(self);
    if (owner.empty()) owner = type_of(instance);
    if (!is<Type>(owner))
        return raise<TypeError>(cx, "descriptor '{}' for type '{}' needs a type, not a '{}' as arg 2", *spec.name,
                                *spec.owner, type_name(owner));
    if (!owner.as<Type>().is_subtype_of(*spec.owner)) {
        return raise<TypeError>(cx, "descriptor '{}' requires a subtype of '{}' but received '{}'", *spec.name,
                                *spec.owner, owner.as<Type>());
    }
    return bind_native(cx, spec, owner);
}

const BuiltinType<NativeClassMethod, NativeMethod> class_method_type{
    "classmethod_descriptor", [](TypeBuilder& type) {
        define_unbound(type);
        type.slots.descriptor_get = bind_to_class;
        type.slots.call = [](Context& cx, Value self, const Args& args) -> New<> {
            if (args.count == 0)
                return raise<TypeError>(cx, "descriptor '{}' of '{}' object needs an argument", *spec_of(self).name,
                                        *spec_of(self).owner);
            return call_with(cx, TRY(bind_to_class(cx, self, {}, args.values[0])), args.without_first());
        };
    }};

const BuiltinType<NativeProperty> property_type{
    "getset_descriptor", [](TypeBuilder& type) {
        type.slots.descriptor_get = [](Context& cx, Value self, Value instance, Value) -> New<> {
            if (instance.empty()) return self;
            const auto& property = self.as<NativeProperty>();
            TRY(check_descriptor_applies(cx, *property.name, *property.owner, instance));
            return property.get(cx, property, instance);
        };
        type.slots.descriptor_set = [](Context& cx, Value self, Value instance, Value value) -> Status {
            const auto& property = self.as<NativeProperty>();
            TRY(check_descriptor_applies(cx, *property.name, *property.owner, instance));
            if (property.set != nullptr) return property.set(cx, property, instance, value);
            if (property.getter_function == nullptr) return raise<AttributeError>(cx, "readonly attribute");
            return raise<AttributeError>(cx, "attribute '{}' of '{}' objects is not writable", *property.name,
                                         *property.owner);
        };
        type.slots.repr = [](Context& cx, Value self) {
            return format_str(cx, "<attribute '{}' of '{}' objects>", *self.as<NativeProperty>().name,
                              *self.as<NativeProperty>().owner);
        };
        type.field("__name__", &NativeProperty::name);
        type.field("__objclass__", &NativeProperty::owner);
        type.property("__qualname__",
                      [](Context& cx, NativeProperty& self) { return qualified(cx, self.owner.get(), *self.name); });
    }};

}  // namespace
}  // namespace skerry::py
