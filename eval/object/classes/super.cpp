// super(type, object), whose attributes are those that come after `type` in the MRO of the object.
#include "eval/object/classes/descriptors.hpp"
#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

Status initialize(Context& cx, Super& self, Value given_type, Value given_instance) {
    Ref<> type = given_type;
    Ref<> instance = given_instance;
    if (type.empty()) TRY(find_super_arguments(cx, type, instance));
    if (!is<Type>(type)) return raise<TypeError>(cx, "super() argument 1 must be a type, not {}", type_name(type));
    instance = instance.unless_none();
    if (instance.empty()) {
        self.instance_type.reset();
    } else {
        self.instance_type = TRY(type_searched_by_super(cx, type.as<Type>(), instance));
    }
    self.after = type.as<Type>();
    self.instance = instance;
    return ok;
}

New<> get_super_attribute(Context& cx, Super& self, Str& name) {
    if (self.instance_type.empty() || name.equals("__class__")) return generic_get_attribute(cx, self, name);
    const Value found = lookup_after(cx, *self.instance_type, *self.after, name);
    if (found.empty()) return generic_get_attribute(cx, self, name);
    // In a class method the object is the class itself, and there is no instance to bind to.
    const Ref<> instance = self.instance == self.instance_type ? Value() : Value(self.instance);
    return bind_found(cx, found, instance, *self.instance_type);
}

// Only super(type), with one argument, is still to be bound.
New<> bind(Context& cx, Value self, Value instance, Value /*owner*/) {
    const auto& unbound = self.as<Super>();
    if (instance.empty() || !unbound.instance.empty() || unbound.after.empty()) return self;
    return call(cx, type_of(self), unbound.after, instance);
}

New<Str> represent(Context& cx, Super& self) {
    const Str& after = self.after.empty() ? "NULL"_name : *self.after->display_name;
    if (self.instance_type.empty()) return format_str(cx, "<super: <class '{}'>, NULL>", after);
    return format_str(cx, "<super: <class '{}'>, <{} object>>", after, *self.instance_type);
}

void define_super(TypeBuilder& type) {
    type.flags(Type::subclassable);
    type.blank_constructor<Super>();
    type.method("__init__(type=<absent>, object=<absent>, /)", initialize);
    type.slots.get_attribute = slot<get_super_attribute>;
    type.slots.descriptor_get = bind;
    type.slots.repr = slot<represent>;
    type.field("__thisclass__", &Super::after);
    type.field("__self__", &Super::instance);
    type.field("__self_class__", &Super::instance_type);
}

const BuiltinType<Super> super_type{"super", define_super};

}  // namespace

New<Type> type_searched_by_super(Context& cx, Type& after, Value instance) {
    if (is<Type>(instance) && instance.as<Type>().is_subtype_of(after)) return instance.as<Type>();
    if (type_of(instance).is_subtype_of(after)) return type_of(instance);
    const Ref<> claimed = TRY(find_attribute(cx, instance, "__class__"_name));
    if (is<Type>(claimed) && claimed.as<Type>().is_subtype_of(after)) return claimed.as<Type>();
    return raise<TypeError>(cx, "super(type, obj): obj must be an instance or subtype of type");
}

}  // namespace skerry::py
