// The Python types of functions, methods and properties written in C++.
#include "eval/object/binding/manual.hpp"
#include "eval/object/binding/shown_signature.hpp"
#include "eval/object/classes/class.hpp"
#include "eval/object/classes/descriptors.hpp"
#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

// A module's functions belong to all interpreters, so they are bound to no module.
bool is_bound(const NativeFunction& function) { return !function.self.empty(); }

New<> doc_of(Context& cx, const NativeSpec& spec) {
    if (!spec.doc.empty()) return make_str(cx, spec.doc);
    if (spec.owner != nullptr) return manual_for_member(cx, *spec.owner, *spec.name);
    if (spec.module != nullptr) return manual_for_function(cx, *spec.module, *spec.name);
    return none;
}

New<Str> qualified(Context& cx, const Type* owner, Str& name) {
    if (owner == nullptr) return name;
    return format_str(cx, "{}.{}", qualified_name_of(*owner), name);
}

// Functions and bound methods.

New<> call_function(Context& cx, Value self, const Args& args) {
    const auto& function = self.as<NativeFunction>();
    return function.spec->call(cx, function.self, args);
}

New<> compare_functions(Context& /*cx*/, NativeFunction& self, Value other, CompareOp op) {
    if (&type_of(other) != self.type || !is_equality(op)) return not_implemented;
    const auto& right = other.as<NativeFunction>();
    return equality_answer(op, self.spec == right.spec && self.self == right.self);
}

Result<std::int64_t> hash_function(Context& /*cx*/, NativeFunction& self) {
    return valid_hash(hash_identity(self.self) ^ self.spec->name->hash());
}

// A bound method is named after the class that it was reached through, and not the one that defines it.
const Type* naming_type(const NativeFunction& function) {
    if (!is_bound(function) || function.type != &type_for<NativeFunction>) return function.spec->owner;
    if (is<Type>(function.self)) return &function.self.as<Type>();
    return &type_of(function.self);
}

New<> get_function_self(Context& cx, NativeFunction& self) {
    if (self.spec->module == nullptr) return self.self;
    return import_module(cx, self.spec->module->latin1());
}

New<> reduce_function(Context& cx, NativeFunction& self) {
    if (self.spec->owner == nullptr) return self.spec->name;
    const Value holder = is_bound(self) ? Value(self.self) : Value(self.spec->owner);
    return reduce_to_attribute(cx, holder, *self.spec->name);
}

New<Str> represent_function(Context& cx, NativeFunction& self) {
    if (!is_bound(self)) return format_str(cx, "<built-in function {}>", *self.spec->name);
    return format_str(cx, "<built-in method {} of {} object at 0x{:x}>", *self.spec->name, type_name(self.self),
                      identity_of(self.self));
}

New<Str> represent_method_wrapper(Context& cx, NativeFunction& self) {
    return format_str(cx, "<method-wrapper '{}' of {} object at 0x{:x}>", *self.spec->name, type_name(self.self),
                      identity_of(self.self));
}

void define_bound(TypeBuilder& type) {
    type.slots.call = call_function;
    type.slots.compare = slot<compare_functions>;
    type.slots.hash = slot<hash_function>;
    type.property("__name__", [](Context&, NativeFunction& self) { return self.spec->name; });
    type.property("__qualname__",
                  [](Context& cx, NativeFunction& self) { return qualified(cx, naming_type(self), *self.spec->name); });
    type.property("__doc__", [](Context& cx, NativeFunction& self) { return doc_of(cx, *self.spec); });
    type.property("__text_signature__",
                  [](Context& cx, NativeFunction& self) { return text_signature_of(cx, *self.spec, is_bound(self)); });
    type.property("__self__", get_function_self);
    type.method("__reduce__()", reduce_function);
}

void define_function(TypeBuilder& type) {
    define_bound(type);
    type.flags(Type::weakly_referenceable);
    type.property("__module__", [](Context&, NativeFunction& self) { return self.spec->module; });
    type.slots.repr = slot<represent_function>;
}

void define_method_wrapper(TypeBuilder& type) {
    define_bound(type);
    type.property("__objclass__", [](Context&, NativeFunction& self) { return self.spec->owner; });
    type.slots.repr = slot<represent_method_wrapper>;
}

const BuiltinType<NativeFunction> function_type{"builtin_function_or_method", define_function};
const BuiltinType<MethodWrapper, NativeFunction> method_wrapper_type{"method-wrapper", define_method_wrapper};

// Methods as a type holds them.

const NativeSpec& spec_of(Value method) { return *method.as<NativeMethod>().spec; }

New<Str> represent_method(Context& cx, Value self) {
    const char* kind = is_exactly<SlotWrapper>(self) ? "slot wrapper" : "method";
    return format_str(cx, "<{} '{}' of '{}' objects>", kind, *spec_of(self).name, *spec_of(self).owner);
}

New<> reduce_method(Context& cx, Value self) {
    return reduce_to_attribute(cx, spec_of(self).owner, *spec_of(self).name);
}

void define_unbound(TypeBuilder& type) {
    type.slots.repr = represent_method;
    type.property("__name__", [](Context&, Value self) { return spec_of(self).name; });
    type.property("__qualname__",
                  [](Context& cx, Value self) { return qualified(cx, spec_of(self).owner, *spec_of(self).name); });
    type.property("__objclass__", [](Context&, Value self) { return spec_of(self).owner; });
    type.property("__doc__", [](Context& cx, Value self) { return doc_of(cx, spec_of(self)); });
    type.property("__text_signature__",
                  [](Context& cx, Value self) { return text_signature_of(cx, spec_of(self), true); });
    type.method("__reduce__()", reduce_method);
}

Raised raise_needs_argument(Context& cx, const NativeSpec& spec) {
    return raise<TypeError>(cx, "descriptor '{}' of '{}' object needs an argument", *spec.name, *spec.owner);
}

New<> call_method_descriptor(Context& cx, Value self, const Args& args) {
    const NativeSpec& spec = spec_of(self);
    const bool wraps = is_exactly<SlotWrapper>(self);
    if (args.count == 0) {
        if (wraps) return raise_needs_argument(cx, spec);
        return raise<TypeError>(cx, "unbound method {}.{}() needs an argument", *spec.owner->name, *spec.name);
    }
    if (!type_of(args.values[0]).is_subtype_of(*spec.owner)) {
        if (wraps) {
            return raise<TypeError>(cx, "descriptor '{}' requires a '{}' object but received a '{}'", *spec.name,
                                    *spec.owner, type_name(args.values[0]));
        }
        TRY(check_descriptor_applies(cx, *spec.name, *spec.owner, args.values[0]));
    }
    return spec.call(cx, args.values[0], args.without_first());
}

template <class BoundType>
New<> bind_to_instance(Context& cx, Value self, Value instance, Value /*owner*/) {
    if (instance.empty()) return self;
    const NativeSpec& spec = spec_of(self);
    TRY(check_descriptor_applies(cx, *spec.name, *spec.owner, instance));
    Ref<NativeFunction> bound = TRY(make_as<NativeFunction>(cx, type_for<BoundType>));
    bound->spec = &spec;
    bound->self = instance;
    return bound;
}

template <class BoundType>
void define_method(TypeBuilder& type) {
    define_unbound(type);
    type.flags(Type::binds_as_method);
    type.slots.call = call_method_descriptor;
    type.slots.descriptor_get = bind_to_instance<BoundType>;
}

const BuiltinType<NativeMethod> method_type{"method_descriptor", define_method<NativeFunction>};
const BuiltinType<SlotWrapper, NativeMethod> slot_wrapper_type{"wrapper_descriptor", define_method<MethodWrapper>};

New<> bind_to_class(Context& cx, Value self, Value instance, Value owner) {
    const NativeSpec& spec = spec_of(self);
    if (owner.empty()) owner = type_of(instance);
    if (!is<Type>(owner)) {
        return raise<TypeError>(cx, "descriptor '{}' for type '{}' needs a type, not a '{}' as arg 2", *spec.name,
                                *spec.owner, type_name(owner));
    }
    if (!owner.as<Type>().is_subtype_of(*spec.owner)) {
        return raise<TypeError>(cx, "descriptor '{}' requires a subtype of '{}' but received '{}'", *spec.name,
                                *spec.owner, owner.as<Type>());
    }
    return bind_native(cx, spec, owner);
}

New<> call_class_method(Context& cx, Value self, const Args& args) {
    if (args.count == 0) return raise_needs_argument(cx, spec_of(self));
    const Ref<> bound = TRY(bind_to_class(cx, self, {}, args.values[0]));
    return call_with(cx, bound, args.without_first());
}

void define_class_method(TypeBuilder& type) {
    define_unbound(type);
    type.slots.descriptor_get = bind_to_class;
    type.slots.call = call_class_method;
}

const BuiltinType<NativeClassMethod, NativeMethod> class_method_type{"classmethod_descriptor", define_class_method};

// Properties and fields.

New<> read_property(Context& cx, Value self, Value instance, Value /*owner*/) {
    if (instance.empty()) return self;
    const auto& property = self.as<NativeProperty>();
    TRY(check_descriptor_applies(cx, *property.name, *property.owner, instance));
    return property.get(cx, property, instance);
}

Status write_property(Context& cx, Value self, Value instance, Value value) {
    const auto& property = self.as<NativeProperty>();
    TRY(check_descriptor_applies(cx, *property.name, *property.owner, instance));
    if (property.set != nullptr) return property.set(cx, property, instance, value);
    const bool is_field = property.getter_function == nullptr;
    if (is_field) return raise<AttributeError>(cx, "readonly attribute");
    return raise<AttributeError>(cx, "attribute '{}' of '{}' objects is not writable", *property.name, *property.owner);
}

New<Str> represent_property(Context& cx, NativeProperty& self) {
    return format_str(cx, "<attribute '{}' of '{}' objects>", *self.name, *self.owner);
}

void define_property(TypeBuilder& type) {
    type.slots.descriptor_get = read_property;
    type.slots.descriptor_set = write_property;
    type.slots.repr = slot<represent_property>;
    type.field("__name__", &NativeProperty::name);
    type.field("__objclass__", &NativeProperty::owner);
    type.property("__doc__",
                  [](Context& cx, NativeProperty& self) { return manual_for_member(cx, *self.owner, *self.name); });
    type.property("__qualname__",
                  [](Context& cx, NativeProperty& self) { return qualified(cx, self.owner.get(), *self.name); });
}

const BuiltinType<NativeProperty> property_type{"getset_descriptor", define_property};

}  // namespace
}  // namespace skerry::py
