// property, staticmethod, classmethod, the members of `__slots__`, and super.
#include "eval/object/classes/descriptors.hpp"

#include "eval/object/classes/class.hpp"
#include "eval/object/classes/closure.hpp"
#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

Result<bool> is_abstract(Context& cx, Value callable) {
    if (callable.empty()) return false;
    const Ref<> flag = TRY(find_attribute(cx, Ref<>(callable), "__isabstractmethod__"_name));
    return !flag.empty() && TRY(is_true(cx, flag));
}

Status initialize_property(Context& cx, Property& self, Value getter, Value setter, Value deleter, Value doc) {
    self.getter = getter.unless_none();
    self.setter = setter.unless_none();
    self.deleter = deleter.unless_none();
    self.doc = doc;
    self.name.reset();
    self.doc_is_getters = false;
    if (!doc.is_none() || getter.is_none()) return ok;
    const Ref<> inherited = TRY(find_attribute(cx, getter, "__doc__"_name));
    if (inherited.empty()) return ok;
    self.doc_is_getters = true;
    // A subclass's own `__doc__` would hide the field.
    if (self.type != &type_for<Property>) return set_attribute(cx, self, "__doc__"_name, inherited);
    self.doc = inherited;
    return ok;
}

Raised raise_missing_accessor(Context& cx, Property& self, Value instance, const char* accessor) {
    const Str& owner = qualified_name_of(type_of(instance));
    if (self.name.empty()) return raise<AttributeError>(cx, "property of {} object has no {}", Repr{owner}, accessor);
    return raise<AttributeError>(cx, "property {} of {} object has no {}", Repr{Ref<>(self.name)}, Repr{owner},
                                 accessor);
}

template <int replaced>
New<> copy_property(Context& cx, Property& self, Value accessor) {
    Ref<> parts[] = {self.getter.or_none(), self.setter.or_none(), self.deleter.or_none(), self.doc.or_none()};
    if (!accessor.is_none()) parts[replaced] = accessor;
    if (self.doc_is_getters && !parts[0].is_none()) parts[3] = none;
    Ref<> copy = TRY(call_with(cx, self.type, {parts, 4}));
    if (is<Property>(copy)) copy.as<Property>().name = self.name;
    return copy;
}

const BuiltinType<Property> property_type{
    "property", [](TypeBuilder& type) {
        type.flags(Type::subclassable);
        type.blank_constructor<Property>();
        type.method("__init__(fget=None, fset=None, fdel=None, doc=None)", initialize_property);
        type.slots.descriptor_get = [](Context& cx, Value self, Value instance, Value) -> New<> {
            if (instance.empty()) return self;
            const Ref<> getter = self.as<Property>().getter;
            if (getter.empty()) return raise_missing_accessor(cx, self.as<Property>(), instance, "getter");
            return call(cx, getter, instance);
        };
        type.slots.descriptor_set = [](Context& cx, Value self, Value instance, Value value) -> Status {
            const Ref<> accessor = value.empty() ? self.as<Property>().deleter : self.as<Property>().setter;
            if (accessor.empty())
                return raise_missing_accessor(cx, self.as<Property>(), instance, value.empty() ? "deleter" : "setter");
            TRY(value.empty() ? call(cx, accessor, instance) : call(cx, accessor, instance, value));
            return ok;
        };
        type.method("getter(function, /)", copy_property<0>);
        type.method("setter(function, /)", copy_property<1>);
        type.method("deleter(function, /)", copy_property<2>);
        type.method("__set_name__(owner, name, /)",
                    [](Context&, Property& self, Value, Value name) { self.name = name; });
        type.field("fget", &Property::getter);
        type.field("fset", &Property::setter);
        type.field("fdel", &Property::deleter);
        type.writable_field("__doc__", &Property::doc);
        type.property("__isabstractmethod__", [](Context& cx, Property& self) -> Result<bool> {
            return TRY(is_abstract(cx, self.getter)) || TRY(is_abstract(cx, self.setter)) ||
                   TRY(is_abstract(cx, self.deleter));
        });
    }};

template <class Wrapper>
New<> wrapped_in(Context& cx, Value self) {
    const Value callable = self.as<Wrapper>().callable;
    if (callable.empty()) return raise<RuntimeError>(cx, "uninitialized {} object", type_for<Wrapper>);
    return callable;
}

template <class Wrapper>
void define_wrapper(TypeBuilder& type) {
    type.flags(Type::subclassable);
    type.instance_dict();
    type.blank_constructor<Wrapper>();
    type.method("__init__(function, /)", [](Context& cx, Wrapper& self, Value callable) -> Status {
        self.callable = callable;
        for (Str* name :
             {&"__module__"_name, &"__name__"_name, &"__qualname__"_name, &"__doc__"_name, &"__annotations__"_name}) {
            const Ref<> value = TRY(find_attribute(cx, callable, *name));
            if (!value.empty()) TRY(set_attribute(cx, self, *name, value));
        }
        return ok;
    });
    type.slots.repr = [](Context& cx, Value self) {
        return format_str(cx, "<{}({})>", type_for<Wrapper>, Repr{Ref<>(self.as<Wrapper>().callable.or_none())});
    };
    type.field("__func__", &Wrapper::callable);
    type.field("__wrapped__", &Wrapper::callable);
    type.property("__isabstractmethod__", [](Context& cx, Wrapper& self) { return is_abstract(cx, self.callable); });
}

const BuiltinType<StaticMethod> static_method_type{
    "staticmethod", [](TypeBuilder& type) {
        define_wrapper<StaticMethod>(type);
        type.slots.descriptor_get = [](Context& cx, Value self, Value, Value) {
            return wrapped_in<StaticMethod>(cx, self);
        };
        type.slots.call = [](Context& cx, Value self, const Args& args) -> New<> {
            return call_with(cx, TRY(wrapped_in<StaticMethod>(cx, self)), args);
        };
    }};

const BuiltinType<ClassMethod> class_method_type{
    "classmethod", [](TypeBuilder& type) {
        define_wrapper<ClassMethod>(type);
        type.slots.descriptor_get = [](Context& cx, Value self, Value instance, Value owner) -> New<> {
            const Ref<> callable = TRY(wrapped_in<ClassMethod>(cx, self));
            if (owner.empty()) owner = type_of(instance);
            if (cx.stack_is_low()) return RecursionGuard::raise_too_deep(cx, "");
            if (const auto get = type_of(callable).slots.descriptor_get) return get(cx, callable, owner, owner);
            return make_bound_method(cx, callable, owner);
        };
    }};

Result<Ref<>*> member_in(Context& cx, const Member& member, Value instance) {
    TRY(check_descriptor_applies(cx, *member.name, *member.owner, instance));
    return &member_of(instance.object(), member.index);
}

const BuiltinType<Member> member_type{
    "member_descriptor", [](TypeBuilder& type) {
        type.slots.descriptor_get = [](Context& cx, Value self, Value instance, Value) -> New<> {
            if (instance.empty()) return self;
            const Value value = *TRY(member_in(cx, self.as<Member>(), instance));
            if (value.empty()) return raise_attribute_error(cx, instance, *self.as<Member>().name);
            return value;
        };
        type.slots.descriptor_set = [](Context& cx, Value self, Value instance, Value value) -> Status {
            Ref<>& held = *TRY(member_in(cx, self.as<Member>(), instance));
            if (self.as<Member>().index < 0) return raise<AttributeError>(cx, "readonly attribute");
            if (value.empty() && held.empty()) return raise_with(cx, type_for<AttributeError>, self.as<Member>().name);
            held = value;
            return ok;
        };
        type.slots.repr = [](Context& cx, Value self) {
            return format_str(cx, "<member '{}' of '{}' objects>", *self.as<Member>().name, *self.as<Member>().owner);
        };
        type.field("__name__", &Member::name);
        type.field("__objclass__", &Member::owner);
        type.property("__qualname__", [](Context& cx, Member& self) {
            return format_str(cx, "{}.{}", qualified_name_of(*self.owner), *self.name);
        });
        type.method("__reduce__()",
                    [](Context& cx, Member& self) { return reduce_to_attribute(cx, self.owner, *self.name); });
    }};

Status initialize_super(Context& cx, Super& self, Value given_type, Value given_instance) {
    Ref<> type = given_type;
    Ref<> instance = given_instance;
    if (type.empty()) TRY(find_super_arguments(cx, type, instance));
    if (!is<Type>(type)) return raise<TypeError>(cx, "super() argument 1 must be a type, not {}", type_name(type));
    instance = instance.unless_none();
    self.instance_type = instance.empty() ? Ref<Type>() : TRY(type_searched_by_super(cx, type.as<Type>(), instance));
    self.after = type.as<Type>();
    self.instance = instance;
    return ok;
}

New<> get_super_attribute(Context& cx, Super& self, Str& name) {
    if (!self.instance_type.empty() && !name.equals("__class__")) {
        const Value found = lookup_after(cx, *self.instance_type, *self.after, name);
        const Ref<> instance = self.instance == self.instance_type ? Value() : Value(self.instance);
        if (!found.empty()) return bind_found(cx, found, instance, *self.instance_type);
    }
    return generic_get_attribute(cx, self, name);
}

const BuiltinType<Super> super_type{
    "super", [](TypeBuilder& type) {
        type.flags(Type::subclassable);
        type.blank_constructor<Super>();
        type.method("__init__(type=<absent>, object=<absent>, /)", initialize_super);
        type.slots.get_attribute = slot<get_super_attribute>;
        type.slots.descriptor_get = [](Context& cx, Value self, Value instance, Value) -> New<> {
            const auto& unbound = self.as<Super>();
            if (instance.empty() || !unbound.instance.empty() || unbound.after.empty()) return self;
            return call(cx, type_of(self), unbound.after, instance);
        };
        type.slots.repr = [](Context& cx, Value self) {
            const auto& super = self.as<Super>();
            const Str& after = super.after.empty() ? "NULL"_name : *super.after->display_name;
            if (super.instance_type.empty()) return format_str(cx, "<super: <class '{}'>, NULL>", after);
            return format_str(cx, "<super: <class '{}'>, <{} object>>", after, *super.instance_type);
        };
        type.field("__thisclass__", &Super::after);
        type.field("__self__", &Super::instance);
        type.field("__self_class__", &Super::instance_type);
    }};

}  // namespace

New<Type> type_searched_by_super(Context& cx, Type& after, Value instance) {
    if (is<Type>(instance) && instance.as<Type>().is_subtype_of(after)) return instance.as<Type>();
    if (type_of(instance).is_subtype_of(after)) return type_of(instance);
    const Ref<> claimed = TRY(find_attribute(cx, instance, "__class__"_name));
    if (is<Type>(claimed) && claimed.as<Type>().is_subtype_of(after)) return claimed.as<Type>();
    return raise<TypeError>(cx, "super(type, obj): obj must be an instance or subtype of type");
}

Status check_descriptor_applies(Context& cx, const Str& name, const Type& owner, Value instance) {
    if (type_of(instance).is_subtype_of(owner)) return ok;
    return raise<TypeError>(cx, "descriptor '{}' for '{}' objects doesn't apply to a '{}' object", name, owner,
                            type_name(instance));
}

New<> reduce_to_attribute(Context& cx, Value owner, Str& name) {
    return tuple_of(cx, TRY(find_builtin(cx, "getattr"_name)), TRY(tuple_of(cx, owner, name)));
}

}  // namespace skerry::py
