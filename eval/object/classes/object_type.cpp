// `object`, the base of all types, with the default way to copy and pickle an instance.
#include "eval/object/classes/class.hpp"
#include "eval/object/classes/descriptors.hpp"
#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

bool has_arguments(const Args& args) { return args.count > 0 || (args.keywords != nullptr && args.keywords->size > 0); }

New<> create(Context& cx, Type& type, const Args& args) {
    if (has_arguments(args)) {
        if (type.new_function != type_for<Object>.new_function) {
            return raise<TypeError>(cx, "object.__new__() takes exactly one argument (the type to instantiate)");
        }
        if (type.init_function == type_for<Object>.init_function)
            return raise<TypeError>(cx, "{}() takes no arguments", type);
    }
    if (!type.has(Type::is_abstract)) return make_instance(cx, type);
    const Ref<List> names = TRY(to_list(cx, TRY(get_attribute(cx, type, "__abstractmethods__"_name))));
    TRY(names->sort(cx));
    return raise<TypeError>(cx, "Can't instantiate abstract class {} with abstract method{} {}", type,
                            names->size() > 1 ? "s" : "", *TRY(join_strs(cx, ", "_name, names)));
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
    return equal == not_implemented ? not_implemented : Value::boolean(!TRY(is_true(cx, equal)));
}

Status set_class(Context& cx, Value self, Value value) {
    if (value.empty()) return raise<TypeError>(cx, "can't delete __class__ attribute");
    if (!is<Type>(value))
        return raise<TypeError>(cx, "__class__ must be set to a class, not '{}' object", type_name(value));
    Type& from = type_of(self);
    auto& to = value.as<Type>();
    if (!(from.has(Type::is_class) && to.has(Type::is_class)) &&
        !(from.family == Family::module && to.family == Family::module)) {
        return raise<TypeError>(cx, "__class__ assignment only supported for mutable types or ModuleType subclasses");
    }
    if (!same_layout(from, to) || from.family != to.family) {
        return raise<TypeError>(cx, "__class__ assignment: '{}' object layout differs from '{}'", to, from);
    }
    if (from.has(Type::has_dict)) TRY(instance_dict(cx, self.object()));  // shapes belong to one class
    value.retain();
    if (is<Type>(self)) self.as<Type>().version = cx.interpreter.next_version();
    Value(std::exchange(self.object().type, &to)).release();
    return ok;
}

New<> list_names(Context& cx, Value self) {
    const Ref<Dict> names = TRY(make<Dict>(cx));
    if (const Ref<> own = TRY(find_attribute(cx, self, "__dict__"_name)); is<Dict>(own)) TRY(names->update(cx, own));
    if (const Ref<> type = TRY(find_attribute(cx, self, "__class__"_name)); !type.empty())
        TRY(gather_class_names(cx, type, *names));
    return to_list(cx, names);
}

New<> member_names(Context& cx, Type& type) {
    Ref<> names = type.dict->get_name("__slotnames__"_name);
    if (names.empty()) names = TRY(call(cx, TRY(import_attribute(cx, "copyreg", "_slotnames")), type));
    if (names.is_none() || is<List>(names)) return names;
    return raise<TypeError>(cx, "{}.__slotnames__ should be a list or None, not {}", type, type_name(names));
}

// `required` asks for an error if the object holds more than its attributes and members.
New<> default_state(Context& cx, Value self, bool required) {
    const Ref<Type> type = type_of(self);
    if (required && type->instance_size > sizeof(Object))
        return raise<TypeError>(cx, "cannot pickle '{}' object", *type);
    Ref<> state = none;
    if (type->has(Type::has_dict)) {
        const Ref<Dict> attributes = TRY(copy_own_attributes(cx, self.object()));
        if (attributes->size > 0) state = attributes;
    }
    if (!type->has(Type::is_class) || type->lookup(cx, "__slots__"_name).empty()) return state;
    const Ref<> names = TRY(member_names(cx, *type));
    if (names.is_none()) return state;
    const Ref<Dict> members = TRY(make<Dict>(cx));
    TRY(for_each(cx, names, [&](const Ref<>& name) -> Status {
        const Ref<> value = TRY(find_attribute(cx, self, *TRY(attribute_name(cx, name))));
        return value.empty() ? ok : members->set(cx, name, value);
    }));
    return members->size == 0 ? New<>(state) : New<>(tuple_of(cx, state, members));
}

Status find_new_arguments(Context& cx, Value self, Ref<>& positional, Ref<>& keywords) {
    if (const Ref<> hook = TRY(find_special(cx, self, "__getnewargs_ex__"_name)); !hook.empty()) {
        const Ref<> pair = TRY(call(cx, hook));
        if (!is<Tuple>(pair))
            return raise<TypeError>(cx, "__getnewargs_ex__ should return a tuple, not '{}'", type_name(pair));
        if (pair.as<Tuple>().size != 2)
            return raise<ValueError>(cx, "__getnewargs_ex__ should return a tuple of len 2, not {}",
                                     pair.as<Tuple>().size);
        positional = pair.as<Tuple>()[0];
        keywords = pair.as<Tuple>()[1];
        if (!is<Tuple>(positional))
            return raise<TypeError>(cx,
                                    "first item of the tuple returned by __getnewargs_ex__ must be a tuple, not '{}'",
                                    type_name(positional));
        if (!is<Dict>(keywords))
            return raise<TypeError>(cx,
                                    "second item of the tuple returned by __getnewargs_ex__ must be a dict, not '{}'",
                                    type_name(keywords));
    } else if (const Ref<> simple_hook = TRY(find_special(cx, self, "__getnewargs__"_name)); !simple_hook.empty()) {
        positional = TRY(call(cx, simple_hook));
        if (!is<Tuple>(positional))
            return raise<TypeError>(cx, "__getnewargs__ should return a tuple, not '{}'", type_name(positional));
    }
    return ok;
}

New<> state_for_reduce(Context& cx, Value self, bool required) {
    const Ref<> hook = TRY(get_attribute(cx, self, "__getstate__"_name));
    const NativeFunction* native = cast<NativeFunction>(hook);
    if (native != nullptr && native->self == self && native->spec->owner == &type_for<Object>)
        return default_state(cx, self, required);
    return call(cx, hook);
}

New<> reduce_by_protocol(Context& cx, Value self, int protocol) {
    if (protocol < 2) return call(cx, TRY(import_attribute(cx, "copyreg", "_reduce_ex")), self, Value::small(protocol));
    const Ref<Type> type = type_of(self);
    if (type->new_function.empty()) return raise<TypeError>(cx, "cannot pickle '{}' object", *type);
    Ref<> positional, keywords;
    TRY(find_new_arguments(cx, self, positional, keywords));
    const bool with_keywords = !keywords.empty() && keywords.as<Dict>().size > 0;
    const Ref<> maker = TRY(import_attribute(cx, "copyreg", with_keywords ? "__newobj_ex__" : "__newobj__"));
    Ref<> arguments = TRY(with_keywords ? tuple_of(cx, type, positional, keywords) : tuple_of(cx, type));
    if (!with_keywords && !positional.empty()) arguments = TRY(type_for<Tuple>.slots.concat(cx, arguments, positional));
    const Ref<> state = TRY(state_for_reduce(cx, self, positional.empty() && !is<List>(self) && !is<Dict>(self)));
    const Ref<> items = is<List>(self) ? TRY(iterate(cx, self)) : Ref<>(none);
    const Ref<> pairs = is<Dict>(self) ? TRY(iterate(cx, TRY(call_method(cx, self, "items"_name)))) : Ref<>(none);
    return tuple_of(cx, maker, arguments, state, items, pairs);
}

const BuiltinType<Object> object_type{
    "object", [](TypeBuilder& type) {
        type.doc("The base class of the class hierarchy.");
        type.flags(Type::subclassable);
        type.constructor("(*args, **kwargs)", create);
        type.method("__init__(*args, **kwargs)", initialize);
        type.slots.get_attribute = generic_get_attribute;
        type.slots.set_attribute = generic_set_attribute;
        type.slots.compare = compare_identity;
        type.slots.hash = [](Context&, Value self) -> Result<std::int64_t> { return hash_identity(self); };
        type.slots.str = [](Context& cx, Value self) { return type_of(self).slots.repr(cx, self); };
        type.slots.repr = [](Context& cx, Value self) -> New<Str> {
            return format_str(cx, "<{} object at 0x{:x}>", *TRY(full_name_of(cx, type_of(self))), identity_of(self));
        };
        type.property(
            "__class__", [](Context&, Value self) { return &type_of(self); }, set_class);
        type.method("__dir__()", list_names);
        type.method("__format__(format_spec, /)", [](Context& cx, Value self, Str& specification) -> New<Str> {
            if (specification.length > 0)
                return raise<TypeError>(cx, "unsupported format string passed to {}.__format__", type_name(self));
            return to_str(cx, self);
        });
        type.method("__sizeof__()", [](Context&, Value self) { return type_of(self).instance_size; });
        type.method("__getstate__()", [](Context& cx, Value self) { return default_state(cx, self, false); });
        type.method("__reduce__()", [](Context& cx, Value self) { return reduce_by_protocol(cx, self, 0); });
        type.method("__reduce_ex__(protocol, /)", [](Context& cx, Value self, int protocol) {
            const bool overridden =
                type_of(self).lookup(cx, "__reduce__"_name) != type_for<Object>.dict->get_name("__reduce__"_name);
            return overridden ? call_method(cx, self, "__reduce__"_name) : reduce_by_protocol(cx, self, protocol);
        });
        type.class_method("__subclasshook__(*args)", [](Context&, Type&, Values) { return not_implemented; });
        type.class_method("__init_subclass__(*args, **kwargs)",
                          [](Context& cx, Type& self, const Args& args) -> Status {
                              if (!has_arguments(args)) return ok;
                              if (args.count > 0)
                                  return raise<TypeError>(cx, "{}.__init_subclass__() takes no arguments ({} given)",
                                                          qualified_name_of(self), args.count);
                              return raise<TypeError>(cx, "{}.__init_subclass__() takes no keyword arguments",
                                                      qualified_name_of(self));
                          });
    }};

template <std::uint64_t bits, NameLiteral text>
void define_singleton(TypeBuilder& type) {
    type.constructor("()", [](Context&, Type&) { return Value::from_bits(bits); });
    type.slots.repr = [](Context&, Value) -> New<Str> { return operator""_name<text>(); };
    if (bits != none.bits()) type.method("__reduce__()", [](Context&, Value) { return &operator""_name<text>(); });
}

const BuiltinType<NoneType, Object> none_type{"NoneType", [](TypeBuilder& type) {
                                                  define_singleton<none.bits(), "None">(type);
                                                  type.slots.truth = [](Context&, Value) -> Result<bool> {
                                                      return false;
                                                  };
                                              }};

const BuiltinType<EllipsisType, Object> ellipsis_type{"ellipsis", define_singleton<ellipsis.bits(), "Ellipsis">};

const BuiltinType<NotImplementedType, Object> not_implemented_type{
    "NotImplementedType", [](TypeBuilder& type) {
        define_singleton<not_implemented.bits(), "NotImplemented">(type);
        type.slots.truth = [](Context& cx, Value) -> Result<bool> {
            TRY(warn<DeprecationWarning>(cx, "NotImplemented should not be used in a boolean context"));
            return true;
        };
    }};

}  // namespace
}  // namespace skerry::py
