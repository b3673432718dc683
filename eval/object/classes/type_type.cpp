// `type` itself: calling a class, and the attributes that all classes have.
#include "eval/object/binding/manual.hpp"
#include "eval/object/binding/shown_signature.hpp"
#include "eval/object/classes/class.hpp"
#include "eval/object/classes/descriptors.hpp"
#include "eval/object/classes/hierarchy.hpp"
#include "eval/object/prelude.hpp"

namespace skerry::py {

namespace {

// A built-in `__new__` or `__init__` that takes no keywords leaves them to the other, if a subclass has its own.
Args arguments_for(const NativeSpec& spec, const Args& args, bool other_is_overridden) {
    if (!other_is_overridden) return args;
    const bool takes_none = spec.text.find("**") == std::string_view::npos && spec.signature.takes_no_keywords();
    return {args.values, args.count, takes_none ? nullptr : args.keywords};
}

// Calls `__new__`, directly if it is a built-in one that is known to suit the type.
SKERRY_INLINE New<> call_new(Context& cx, Type& type, const Args& args) {
    const NativeSpec* constructor = constructor_spec(type.new_function);
    if (constructor != nullptr && (!type.has(Type::is_class) || constructor_suits(*constructor, type))) {
        if (args.keywords == nullptr) return constructor->call(cx, type, args);
        const bool init_is_overridden = type.init_function != type.native->init_function;
        return constructor->call(cx, type, arguments_for(*constructor, args, init_is_overridden));
    }
    const Ref<> function = TRY(bind_found(cx, type.new_function, {}, type));
    return call_with_first(cx, function, type, args);
}

SKERRY_INLINE New<> call_init(Context& cx, const Type& type, Value instance, const Args& args) {
    if (type.init_function != type.native->init_function) return call_found(cx, type.init_function, instance, args);
    const NativeSpec& native = *type.init_function.as<NativeMethod>().spec;
    if (args.keywords == nullptr) return native.call(cx, instance, args);
    const bool new_is_overridden = type.new_function != type.native->new_function;
    return native.call(cx, instance, arguments_for(native, args, new_is_overridden));
}

New<> create(Context& cx, Type& metaclass, const Args& args) {
    if (args.count != 3) return raise<TypeError>(cx, "type.__new__() takes exactly 3 arguments ({} given)", args.count);
    const Type* expected[] = {&type_for<Str>, &type_for<Tuple>, &type_for<Dict>};
    for (int index = 0; index < 3; ++index) {
        if (type_of(args.values[index]).is_subtype_of(*expected[index])) continue;
        return raise<TypeError>(cx, "type.__new__() argument {} must be {}, not {}", index + 1, *expected[index],
                                type_name(args.values[index]));
    }
    auto& bases = args.values[1].as<Tuple>();
    for (const Value base : bases.values()) {
        if (is<Type>(base)) continue;
        const Ref<> resolver = TRY(find_attribute(cx, base, "__mro_entries__"_name));
        if (resolver.empty()) continue;
        return raise<TypeError>(cx, "type() doesn't support MRO entry resolution; use types.new_class()");
    }
    const Ref<Type> winner = TRY(choose_metaclass(cx, metaclass, bases));
    if (winner.get() != &metaclass && winner->new_function != type_for<Type>.new_function) {
        const Ref<> function = TRY(get_attribute(cx, winner, "__new__"_name));
        return call_with_first(cx, function, winner, args);
    }
    const Ref<Dict> keywords = TRY(keywords_to_dict(cx, args));
    return create_class(cx, *winner, args.values[0].as<Str>(), bases, args.values[2].as<Dict>(), keywords.get());
}

Status initialize(Context& cx, Type& /*self*/, const Args& args) {
    if (args.count == 1) return refuse_keywords(cx, args, "type.__init__"_name);
    if (args.count != 3) return raise<TypeError>(cx, "type.__init__() takes 1 or 3 arguments");
    return ok;
}

Status check_mutable(Context& cx, const Type& type, const Str& name) {
    if (type.has(Type::is_class)) return ok;
    return raise<TypeError>(cx, "cannot set {} attribute of immutable type '{}'", Repr{name}, type);
}

Status check_assignment(Context& cx, const Type& type, const Str& name, Value value) {
    TRY(check_mutable(cx, type, name));
    if (value.empty()) return raise<TypeError>(cx, "cannot delete '{}' attribute of immutable type '{}'", name, type);
    return ok;
}

Status store(Context& cx, Type& type, Str& name, Value value) {
    // Caches borrow the old value, so it must outlive them.
    const Ref<> old = type.dict->get_name(name);
    if (value.empty() && old.empty()) {
        return raise<AttributeError>(cx, "type object '{}' has no attribute '{}'", type, name);
    }
    const Ref<Str> key = TRY(intern(cx, name));
    if (value.empty()) {
        TRY(type.dict->remove(cx, key));
    } else {
        TRY(type.dict->set(cx, key, value));
    }
    class_changed(cx, type, key.get());
    return ok;
}

Status set_type_attribute(Context& cx, Value self, Str& name, Value value) {
    auto& type = self.as<Type>();
    // The library labels a few types that are classes in CPython with the module that they already have here.
    if (!type.has(Type::is_class) && name.equals("__module__") && is_exactly<Str>(value)) {
        const Ref<> present = TRY(get_attribute(cx, self, name));
        if (TRY(same_or_equal(cx, present, value))) return ok;
    }
    TRY(check_mutable(cx, type, name));
    if (const Ref<> found = type.type->lookup(cx, name); !found.empty()) {
        if (const auto set = type_of(found).slots.descriptor_set) return set(cx, found, self, value);
    }
    return store(cx, type, name, value);
}

Status check_name(Context& cx, const Type& type, const Str& attribute, Value value) {
    TRY(check_assignment(cx, type, attribute, value));
    if (is<Str>(value)) return ok;
    return raise<TypeError>(cx, "can only assign string to {}.{}, not '{}'", type, attribute, type_name(value));
}

Status set_name(Context& cx, Type& type, Value value) {
    TRY(check_name(cx, type, "__name__"_name, value));
    auto& name = value.as<Str>();
    TRY(check_class_name(cx, name));
    type.display_name = &name;
    replace_owned(type.name, name);
    return ok;
}

Status set_qualified_name(Context& cx, Type& type, Value value) {
    TRY(check_name(cx, type, "__qualname__"_name, value));
    type.class_data->qualified_name = value.as<Str>();
    return ok;
}

// For an attribute that lives in the class's dict, and may be replaced but not deleted.
template <NameLiteral name>
Status set_required(Context& cx, Type& type, Value value) {
    Str& key = operator""_name<name>();
    TRY(check_assignment(cx, type, key, value));
    return store(cx, type, key, value);
}

New<> get_module(Context& cx, Type& type) {
    Ref<> name = TRY(module_name_of(cx, type));
    if (name.empty()) return raise<AttributeError>(cx, "__module__");
    return name;
}

// In a built-in type, what is not a str is the descriptor for the docstrings of its instances.
New<> get_doc(Context& cx, Type& type) {
    const Value doc = type.dict->get_name("__doc__"_name).or_none();
    if (type.has(Type::is_class)) return bind_found(cx, doc, {}, type);
    if (is<Str>(doc)) return doc;
    return manual_for_type(cx, type);
}

Status set_bases(Context& cx, Type& type, Value value) {
    TRY(check_assignment(cx, type, "__bases__"_name, value));
    if (!is<Tuple>(value)) {
        return raise<TypeError>(cx, "can only assign tuple to {}.__bases__, not {}", type, type_name(value));
    }
    if (value.as<Tuple>().size == 0) {
        return raise<TypeError>(cx, "can only assign non-empty tuple to {}.__bases__, not ()", type);
    }
    return assign_bases(cx, type, value.as<Tuple>());
}

New<> get_annotations(Context& cx, Type& type) {
    if (!type.has(Type::is_class)) {
        return raise<AttributeError>(cx, "type object '{}' has no attribute '__annotations__'", type);
    }
    if (type.dict->get_name("__annotations__"_name).empty()) {
        const Ref<Dict> annotations = TRY(make<Dict>(cx));
        TRY(store(cx, type, "__annotations__"_name, annotations));
    }
    return bind_found(cx, type.dict->get_name("__annotations__"_name), {}, type);
}

Status set_annotations(Context& cx, Type& type, Value value) {
    TRY(check_mutable(cx, type, "__annotations__"_name));
    return store(cx, type, "__annotations__"_name, value);
}

New<> get_abstract_methods(Context& cx, Type& type) {
    const Value methods = type.has(Type::is_class) ? type.dict->get_name("__abstractmethods__"_name) : Value();
    if (methods.empty()) return raise<AttributeError>(cx, "__abstractmethods__");
    return methods;
}

Status set_abstract_methods(Context& cx, Type& type, Value value) {
    TRY(check_mutable(cx, type, "__abstractmethods__"_name));
    const bool is_abstract = TRY(is_true(cx, value.or_none()));
    TRY(store(cx, type, "__abstractmethods__"_name, value));
    type.flags &= ~Type::is_abstract;
    if (is_abstract) type.flags |= Type::is_abstract;
    return ok;
}

// The bits of `__flags__`. The library tests some of them, so they have CPython's values.
namespace shown_flag {
constexpr Size sequence = Size{1} << 5;
constexpr Size mapping = Size{1} << 6;
constexpr Size no_instances = Size{1} << 7;
constexpr Size immutable = Size{1} << 8;
constexpr Size heap_type = Size{1} << 9;
constexpr Size base_type = Size{1} << 10;
constexpr Size ready = Size{1} << 12;
constexpr Size collected = Size{1} << 14;
constexpr Size method_descriptor = Size{1} << 17;
constexpr Size abstract = Size{1} << 20;
constexpr Size matches_self = Size{1} << 22;
constexpr Size int_subclass = Size{1} << 24;
constexpr Size list_subclass = Size{1} << 25;
constexpr Size tuple_subclass = Size{1} << 26;
constexpr Size bytes_subclass = Size{1} << 27;
constexpr Size str_subclass = Size{1} << 28;
constexpr Size dict_subclass = Size{1} << 29;
constexpr Size exception_subclass = Size{1} << 30;
constexpr Size type_subclass = Size{1} << 31;
}  // namespace shown_flag

Size shown_flag_for(Family family) {
    switch (family) {
        case Family::integer: return shown_flag::int_subclass;
        case Family::list: return shown_flag::list_subclass;
        case Family::tuple: return shown_flag::tuple_subclass;
        case Family::bytes: return shown_flag::bytes_subclass;
        case Family::str: return shown_flag::str_subclass;
        case Family::dict: return shown_flag::dict_subclass;
        case Family::exception: return shown_flag::exception_subclass;
        case Family::type: return shown_flag::type_subclass;
        default: return 0;
    }
}

Size get_flags(Context& /*cx*/, Type& type) {
    Size flags = shown_flag::ready | shown_flag_for(type.family);
    flags |= type.has(Type::is_class) ? shown_flag::heap_type : shown_flag::immutable;
    if (type.has(Type::matches_sequence)) flags |= shown_flag::sequence;
    if (type.has(Type::matches_mapping)) flags |= shown_flag::mapping;
    if (type.new_function.empty()) flags |= shown_flag::no_instances;
    if (type.has(Type::subclassable)) flags |= shown_flag::base_type;
    if (type.prefix_size != 0) flags |= shown_flag::collected;
    if (type.has(Type::binds_as_method)) flags |= shown_flag::method_descriptor;
    if (type.has(Type::is_abstract)) flags |= shown_flag::abstract;
    if (type.has(Type::matches_self)) flags |= shown_flag::matches_self;
    return flags;
}

New<Str> represent(Context& cx, Type& type) {
    const Ref<Str> name = TRY(full_name_of(cx, type));
    return format_str(cx, "<class '{}'>", *name);
}

New<> list_names(Context& cx, Value self) {
    const Ref<Dict> names = TRY(make<Dict>(cx));
    TRY(gather_class_names(cx, self, *names));
    return to_list(cx, names);
}

Str* get_name(Context& /*cx*/, Type& type) { return type.name; }
Str* get_qualified_name(Context& /*cx*/, Type& type) { return &qualified_name_of(type); }
Tuple* get_bases(Context& /*cx*/, Type& type) { return type.bases; }

// These describe CPython's memory. Programs only ask whether they are zero, so the others are merely plausible.
void define_layout_attributes(TypeBuilder& type) {
    constexpr int item_size = sizeof(Value);
    constexpr int header_size = sizeof(Object);
    type.property("__basicsize__",
                  [](Context&, Type& self) { return self.instance_size + self.member_count * sizeof(Value); });
    type.property("__itemsize__", [](Context&, Type& self) { return self.has(Type::variable_size) ? item_size : 0; });
    type.property("__dictoffset__", [](Context&, Type& self) { return self.has(Type::has_dict) ? -1 : 0; });
    type.property("__weakrefoffset__",
                  [](Context&, Type& self) { return self.has(Type::weakly_referenceable) ? header_size : 0; });
}

void define_type(TypeBuilder& type) {
    type.flags(Type::subclassable | Type::weakly_referenceable | Type::variable_size);
    type.constructor("(*args, **kwargs)", create);
    type.method("__init__(*args, **kwargs)", initialize);
    type.slots.call = call_type;
    type.slots.get_attribute = get_type_attribute;
    type.slots.set_attribute = set_type_attribute;
    type.slots.binary[BinaryOp::bit_or] = make_union;
    type.slots.repr = slot<represent>;
    type.method("mro()", linearize);
    type.method("__subclasses__()", subclasses_of);
    type.method("__instancecheck__(instance, /)",
                [](Context& cx, Value self, Value value) { return is_plainly_instance(cx, value, self); });
    type.method("__subclasscheck__(subclass, /)",
                [](Context& cx, Value self, Value value) { return is_plainly_subclass(cx, value, self); });
    type.class_method("__prepare__(*args, **kwargs)", [](Context& cx, Type&, const Args&) { return make<Dict>(cx); });
    type.method("__dir__()", list_names);
    type.property("__name__", get_name, set_name);
    type.property("__qualname__", get_qualified_name, set_qualified_name);
    type.property("__module__", get_module, set_required<"__module__">);
    type.property("__doc__", get_doc, set_required<"__doc__">);
    type.property("__annotations__", get_annotations, set_annotations);
    type.property("__abstractmethods__", get_abstract_methods, set_abstract_methods);
    type.property("__bases__", get_bases, set_bases);
    type.property("__mro__", [](Context&, Type& self) { return self.mro->size == 0 ? nullptr : self.mro; });
    type.field("__base__", &Type::base);
    type.property("__dict__", [](Context& cx, Type& self) { return make_mapping_proxy(cx, self.dict); });
    type.property("__flags__", get_flags);
    define_layout_attributes(type);
    type.property("__text_signature__", [](Context& cx, Type& self) { return text_signature_of(cx, self); });
}

const BuiltinType<Type, Class> type_type{"type", define_type};

}  // namespace

New<> call_type(Context& cx, Value self, const Args& args) {
    auto& type = self.as<Type>();
    if (&type == &type_for<Type> && args.count != 3) {
        if (args.count != 1) return raise<TypeError>(cx, "type() takes 1 or 3 arguments");
        TRY(refuse_keywords(cx, args, *type.name));
        return type_of(args.values[0]);
    }
    if (type.new_function.empty()) return raise<TypeError>(cx, "cannot create '{}' instances", type);
    Ref<> instance = TRY(call_new(cx, type, args));
    return initialize_instance(cx, type, std::move(instance), args);
}

New<> initialize_instance(Context& cx, const Type& type, Ref<> instance, const Args& args) {
    const Type& made = type_of(instance);
    if (made.init_function == type_for<Object>.init_function && made.new_function != type_for<Object>.new_function) {
        return instance;
    }
    if (!made.is_subtype_of(type) || made.init_function.empty()) return instance;
    const Ref<> result = TRY(call_init(cx, made, instance, args));
    if (!result.is_none()) return raise<TypeError>(cx, "__init__() should return None, not '{}'", type_name(result));
    return instance;
}

Str& qualified_name_of(const Type& type) {
    return type.class_data != nullptr ? *type.class_data->qualified_name : *type.name;
}

New<> module_name_of(Context& cx, const Type& type) {
    if (type.has(Type::is_class)) return type.dict->get_name("__module__"_name);
    const std::size_t dot = type.display_name->latin1().rfind('.');
    if (dot == std::string_view::npos) return "builtins"_name;
    return intern(cx, type.display_name->latin1().substr(0, dot));
}

New<Str> full_name_of(Context& cx, const Type& type) {
    const Ref<> module = TRY(module_name_of(cx, type));
    if (!is<Str>(module) || module.as<Str>().equals("builtins")) return type.display_name;
    return format_str(cx, "{}.{}", module.as<Str>(), qualified_name_of(type));
}

Status gather_class_names(Context& cx, Value type, Dict& names) {
    const RecursionGuard guard(cx);
    TRY(guard.check());
    const Ref<> own = TRY(find_attribute(cx, type, "__dict__"_name));
    if (!own.empty()) TRY(names.update(cx, own));
    const Ref<> bases = TRY(find_attribute(cx, type, "__bases__"_name));
    if (bases.empty()) return ok;
    return for_each(cx, bases, [&](const Ref<>& base) { return gather_class_names(cx, base, names); });
}

}  // namespace skerry::py
