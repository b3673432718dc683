// `object`, the base of all types, and the types of None, Ellipsis and NotImplemented.
#include "eval/object/classes/class.hpp"
#include "eval/object/classes/default_reduce.hpp"
#include "eval/object/classes/descriptors.hpp"
#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

bool has_arguments(const Args& args) { return args.count > 0 || (args.keywords != nullptr && args.keywords->size > 0); }

Raised raise_abstract(Context& cx, Type& type) {
    const Ref<> methods = TRY(get_attribute(cx, type, "__abstractmethods__"_name));
    const Ref<List> names = TRY(to_list(cx, methods));
    TRY(names->sort(cx));
    const Ref<Str> joined = TRY(join_strs(cx, ", "_name, names));
    const char* const plural = names->size() > 1 ? "s" : "";
    return raise<TypeError>(cx, "Can't instantiate abstract class {} with abstract method{} {}", type, plural, *joined);
}

// `__new__` and `__init__` get the same arguments. Each lets them pass only if a class overrides the other and not it.
New<> create(Context& cx, Type& type, const Args& args) {
    if (has_arguments(args)) {
        if (type.new_function != type_for<Object>.new_function) {
            return raise<TypeError>(cx, "object.__new__() takes exactly one argument (the type to instantiate)");
        }
        if (type.init_function == type_for<Object>.init_function) {
            return raise<TypeError>(cx, "{}() takes no arguments", type);
        }
    }
    if (type.has(Type::is_abstract)) return raise_abstract(cx, type);
    return make_instance(cx, type);
}

Status initialize(Context& cx, Value self, const Args& args) {
    if (!has_arguments(args)) return ok;
    const Type& type = type_of(self);
    const bool overridden = type.init_function != type_for<Object>.init_function;
    if (!overridden && type.new_function != type_for<Object>.new_function) return ok;
    return raise<TypeError>(cx, "{}.__init__() takes exactly one argument (the instance to initialize)",
                            overridden ? type_for<Object> : type);
}

New<> compare_identity(Context& cx, Value self, Value other, CompareOp op) {
    if (op == CompareOp::equal) return self == other ? true_value : not_implemented;
    if (op != CompareOp::not_equal) return not_implemented;
    const Ref<> equal = TRY(type_of(self).slots.compare(cx, self, other, CompareOp::equal));
    if (equal == not_implemented) return not_implemented;
    const bool is_equal = TRY(is_true(cx, equal));
    return Value::boolean(!is_equal);
}

Status set_class(Context& cx, Value self, Value value) {
    if (value.empty()) return raise<TypeError>(cx, "can't delete __class__ attribute");
    if (!is<Type>(value)) {
        return raise<TypeError>(cx, "__class__ must be set to a class, not '{}' object", type_name(value));
    }
    Type& from = type_of(self);
    auto& to = value.as<Type>();
    const bool are_classes = from.has(Type::is_class) && to.has(Type::is_class);
    const bool are_modules = from.family == Family::module && to.family == Family::module;
    if (!are_classes && !are_modules) {
        return raise<TypeError>(cx, "__class__ assignment only supported for mutable types or ModuleType subclasses");
    }
    if (!same_layout(from, to) || from.family != to.family) {
        return raise<TypeError>(cx, "__class__ assignment: '{}' object layout differs from '{}'", to, from);
    }
    if (from.has(Type::has_dict)) TRY(instance_dict(cx, self.object()));  // shapes belong to one class
    value.retain();
    if (is<Type>(self)) self.as<Type>().version = cx.interpreter.next_version();
    self.object().type = &to;
    Value(from).release();
    return ok;
}

New<> list_names(Context& cx, Value self) {
    const Ref<Dict> names = TRY(make<Dict>(cx));
    const Ref<> own = TRY(find_attribute(cx, self, "__dict__"_name));
    if (is<Dict>(own)) TRY(names->update(cx, own));
    const Ref<> type = TRY(find_attribute(cx, self, "__class__"_name));
    if (!type.empty()) TRY(gather_class_names(cx, type, *names));
    return to_list(cx, names);
}

New<Str> represent(Context& cx, Value self) {
    const Ref<Str> name = TRY(full_name_of(cx, type_of(self)));
    return format_str(cx, "<{} object at 0x{:x}>", *name, identity_of(self));
}

New<Str> format(Context& cx, Value self, Str& specification) {
    if (specification.length > 0) {
        return raise<TypeError>(cx, "unsupported format string passed to {}.__format__", type_name(self));
    }
    return to_str(cx, self);
}

New<> reduce_ex(Context& cx, Value self, int protocol) {
    const Value reducer = type_of(self).lookup(cx, "__reduce__"_name);
    const bool is_overridden = reducer != type_for<Object>.dict->get_name("__reduce__"_name);
    if (is_overridden) return call_method(cx, self, "__reduce__"_name);
    return default_reduce(cx, self, protocol);
}

Status initialize_subclass(Context& cx, Type& self, const Args& args) {
    if (!has_arguments(args)) return ok;
    const Str& name = qualified_name_of(self);
    if (args.count > 0) {
        return raise<TypeError>(cx, "{}.__init_subclass__() takes no arguments ({} given)", name, args.count);
    }
    return raise<TypeError>(cx, "{}.__init_subclass__() takes no keyword arguments", name);
}

Type* get_class(Context& /*cx*/, Value self) { return &type_of(self); }

void define_object(TypeBuilder& type) {
    type.doc("What every class derives from. An instance of it has an identity and nothing else.");
    type.flags(Type::subclassable);
    type.constructor("(*args, **kwargs)", create);
    type.method("__init__(*args, **kwargs)", initialize);
    type.slots.get_attribute = generic_get_attribute;
    type.slots.set_attribute = generic_set_attribute;
    type.slots.compare = compare_identity;
    type.slots.hash = [](Context&, Value self) -> Result<std::int64_t> { return hash_identity(self); };
    type.slots.str = [](Context& cx, Value self) { return type_of(self).slots.repr(cx, self); };
    type.slots.repr = represent;
    type.property("__class__", get_class, set_class);
    type.method("__dir__()", list_names);
    type.method("__format__(format_spec, /)", format);
    type.method("__sizeof__()", [](Context&, Value self) { return type_of(self).instance_size; });
    type.method("__getstate__()", default_state);
    type.method("__reduce__()", [](Context& cx, Value self) { return default_reduce(cx, self, 0); });
    type.method("__reduce_ex__(protocol, /)", reduce_ex);
    type.class_method("__subclasshook__(*args)", [](Context&, Type&, Values) { return not_implemented; });
    type.class_method("__init_subclass__(*args, **kwargs)", initialize_subclass);
}

const BuiltinType<Object> object_type{"object", define_object};

template <std::uint64_t bits, NameLiteral text>
void define_singleton(TypeBuilder& type) {
    type.constructor("()", [](Context&, Type&) { return Value::from_bits(bits); });
    type.slots.repr = [](Context&, Value) -> New<Str> { return operator""_name<text>(); };
    if (bits != none.bits()) type.method("__reduce__()", [](Context&, Value) { return &operator""_name<text>(); });
}

void define_none(TypeBuilder& type) {
    define_singleton<none.bits(), "None">(type);
    type.slots.truth = [](Context&, Value) -> Result<bool> { return false; };
}

Result<bool> truth_of_not_implemented(Context& cx, Value /*self*/) {
    TRY(warn<DeprecationWarning>(cx, "NotImplemented should not be used in a boolean context"));
    return true;
}

void define_not_implemented(TypeBuilder& type) {
    define_singleton<not_implemented.bits(), "NotImplemented">(type);
    type.slots.truth = truth_of_not_implemented;
}

const BuiltinType<NoneType, Object> none_type{"NoneType", define_none};
const BuiltinType<EllipsisType, Object> ellipsis_type{"ellipsis", define_singleton<ellipsis.bits(), "Ellipsis">};
const BuiltinType<NotImplementedType, Object> not_implemented_type{"NotImplementedType", define_not_implemented};

}  // namespace
}  // namespace skerry::py
