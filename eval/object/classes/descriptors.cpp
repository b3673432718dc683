// property, staticmethod, classmethod, and the members of `__slots__`.
#include "eval/object/classes/descriptors.hpp"

#include "eval/object/classes/class.hpp"
#include "eval/object/classes/closure.hpp"
#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

Result<bool> is_abstract(Context& cx, Value callable) {
    if (callable.empty()) return false;
    const Ref<> flag = TRY(find_attribute(cx, Ref<>(callable), "__isabstractmethod__"_name));
    if (flag.empty()) return false;
    return is_true(cx, flag);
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

// The arguments of property(), in order.
enum PropertyPart { getter_part, setter_part, deleter_part, doc_part, part_count };

template <PropertyPart replaced>
New<> copy_property(Context& cx, Property& self, Value accessor) {
    Ref<> parts[] = {self.getter.or_none(), self.setter.or_none(), self.deleter.or_none(), self.doc.or_none()};
    if (!accessor.is_none()) parts[replaced] = accessor;
    // A docstring that came from the old getter gives way to that of the new.
    if (self.doc_is_getters && !parts[getter_part].is_none()) parts[doc_part] = none;
    Ref<> copy = TRY(call_with(cx, self.type, {parts, part_count}));
    if (is<Property>(copy)) copy.as<Property>().name = self.name;
    return copy;
}

New<> read_property(Context& cx, Value self, Value instance, Value /*owner*/) {
    if (instance.empty()) return self;
    const Ref<> getter = self.as<Property>().getter;
    if (getter.empty()) return raise_missing_accessor(cx, self.as<Property>(), instance, "getter");
    return call(cx, getter, instance);
}

Status write_property(Context& cx, Value self, Value instance, Value value) {
    auto& property = self.as<Property>();
    const bool deletes = value.empty();
    const Ref<> accessor = deletes ? property.deleter : property.setter;
    if (accessor.empty()) return raise_missing_accessor(cx, property, instance, deletes ? "deleter" : "setter");
    const Value arguments[] = {instance, value};
    TRY(call_with(cx, accessor, {arguments, deletes ? 1 : 2}));
    return ok;
}

Result<bool> is_abstract_property(Context& cx, Property& self) {
    for (const Ref<>* accessor : {&self.getter, &self.setter, &self.deleter}) {
        if (TRY(is_abstract(cx, *accessor))) return true;
    }
    return false;
}

void define_property(TypeBuilder& type) {
    type.flags(Type::subclassable);
    type.blank_constructor<Property>();
    type.method("__init__(fget=None, fset=None, fdel=None, doc=None)", initialize_property);
    type.slots.descriptor_get = read_property;
    type.slots.descriptor_set = write_property;
    type.method("getter(function, /)", copy_property<getter_part>);
    type.method("setter(function, /)", copy_property<setter_part>);
    type.method("deleter(function, /)", copy_property<deleter_part>);
    type.method("__set_name__(owner, name, /)", [](Context&, Property& self, Value, Value name) { self.name = name; });
    type.field("fget", &Property::getter);
    type.field("fset", &Property::setter);
    type.field("fdel", &Property::deleter);
    type.writable_field("__doc__", &Property::doc);
    type.property("__isabstractmethod__", is_abstract_property);
}

const BuiltinType<Property> property_type{"property", define_property};

// staticmethod and classmethod.

template <class Wrapper>
New<> wrapped_in(Context& cx, Value self) {
    const Value callable = self.as<Wrapper>().callable;
    if (callable.empty()) return raise<RuntimeError>(cx, "uninitialized {} object", type_for<Wrapper>);
    return callable;
}

template <class Wrapper>
Status initialize_wrapper(Context& cx, Wrapper& self, Value callable) {
    self.callable = callable;
    Str* const copied[] = {&"__module__"_name, &"__name__"_name, &"__qualname__"_name, &"__doc__"_name,
                           &"__annotations__"_name};
    for (Str* name : copied) {
        const Ref<> value = TRY(find_attribute(cx, callable, *name));
        if (!value.empty()) TRY(set_attribute(cx, self, *name, value));
    }
    return ok;
}

template <class Wrapper>
New<Str> represent_wrapper(Context& cx, Value self) {
    const Ref<> callable = self.as<Wrapper>().callable.or_none();
    return format_str(cx, "<{}({})>", type_for<Wrapper>, Repr{callable});
}

template <class Wrapper>
void define_wrapper(TypeBuilder& type) {
    type.flags(Type::subclassable);
    type.instance_dict();
    type.blank_constructor<Wrapper>();
    type.method("__init__(function, /)", initialize_wrapper<Wrapper>);
    type.slots.repr = represent_wrapper<Wrapper>;
    type.field("__func__", &Wrapper::callable);
    type.field("__wrapped__", &Wrapper::callable);
    type.property("__isabstractmethod__", [](Context& cx, Wrapper& self) { return is_abstract(cx, self.callable); });
}

New<> call_static_method(Context& cx, Value self, const Args& args) {
    const Ref<> callable = TRY(wrapped_in<StaticMethod>(cx, self));
    return call_with(cx, callable, args);
}

void define_static_method(TypeBuilder& type) {
    define_wrapper<StaticMethod>(type);
    type.slots.descriptor_get = [](Context& cx, Value self, Value, Value) {
        return wrapped_in<StaticMethod>(cx, self);
    };
    type.slots.call = call_static_method;
}

// A wrapped descriptor is given the class as its instance, which is how a classmethod can wrap a property.
New<> bind_class_method(Context& cx, Value self, Value instance, Value owner) {
    const Ref<> callable = TRY(wrapped_in<ClassMethod>(cx, self));
    if (owner.empty()) owner = type_of(instance);
    if (cx.stack_is_low()) return RecursionGuard::raise_too_deep(cx, "");
    if (const auto get = type_of(callable).slots.descriptor_get) return get(cx, callable, owner, owner);
    return make_bound_method(cx, callable, owner);
}

void define_class_method(TypeBuilder& type) {
    define_wrapper<ClassMethod>(type);
    type.slots.descriptor_get = bind_class_method;
}

const BuiltinType<StaticMethod> static_method_type{"staticmethod", define_static_method};
const BuiltinType<ClassMethod> class_method_type{"classmethod", define_class_method};

// Members.

Result<Ref<>*> member_in(Context& cx, const Member& member, Value instance) {
    TRY(check_descriptor_applies(cx, *member.name, *member.owner, instance));
    return &member_of(instance.object(), member.index);
}

New<> read_member(Context& cx, Value self, Value instance, Value /*owner*/) {
    if (instance.empty()) return self;
    const auto& member = self.as<Member>();
    const Ref<>* const held = TRY(member_in(cx, member, instance));
    if (held->empty()) return raise_attribute_error(cx, instance, *member.name);
    return *held;
}

Status write_member(Context& cx, Value self, Value instance, Value value) {
    const auto& member = self.as<Member>();
    Ref<>* const held = TRY(member_in(cx, member, instance));
    if (member.index < 0) return raise<AttributeError>(cx, "readonly attribute");
    if (value.empty() && held->empty()) return raise_with(cx, type_for<AttributeError>, member.name);
    *held = value;
    return ok;
}

New<Str> represent_member(Context& cx, Member& self) {
    return format_str(cx, "<member '{}' of '{}' objects>", *self.name, *self.owner);
}

New<Str> qualify_member(Context& cx, Member& self) {
    return format_str(cx, "{}.{}", qualified_name_of(*self.owner), *self.name);
}

void define_member(TypeBuilder& type) {
    type.slots.descriptor_get = read_member;
    type.slots.descriptor_set = write_member;
    type.slots.repr = slot<represent_member>;
    type.field("__name__", &Member::name);
    type.field("__objclass__", &Member::owner);
    type.property("__qualname__", qualify_member);
    type.method("__reduce__()",
                [](Context& cx, Member& self) { return reduce_to_attribute(cx, self.owner, *self.name); });
}

const BuiltinType<Member> member_type{"member_descriptor", define_member};

}  // namespace

Status check_descriptor_applies(Context& cx, const Str& name, const Type& owner, Value instance) {
    if (type_of(instance).is_subtype_of(owner)) return ok;
    return raise<TypeError>(cx, "descriptor '{}' for '{}' objects doesn't apply to a '{}' object", name, owner,
                            type_name(instance));
}

New<> reduce_to_attribute(Context& cx, Value owner, Str& name) {
    const Ref<> getter = TRY(find_builtin(cx, "getattr"_name));
    const Ref<Tuple> arguments = TRY(tuple_of(cx, owner, name));
    return tuple_of(cx, getter, arguments);
}

}  // namespace skerry::py
