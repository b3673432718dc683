// `type` itself: looking attributes up in a class, calling one, and the attributes that all classes have.
#include "eval/object/binding/shown_signature.hpp"
#include "eval/object/classes/class.hpp"
#include "eval/object/classes/descriptors.hpp"
#include "eval/object/prelude.hpp"

namespace skerry::py {

// Remembers recent answers of Type::lookup. It lives in the heap, and is freed with it.
struct LookupCache {
    static constexpr std::size_t size = 1024;
    struct Entry {
        std::uint64_t version;
        const Str* name;  // interned and owned, so that no other name can come to have its address
        Value value;
    };
    Entry entries[size];
};

namespace {

Value search(Values mro, const Str& name) {
    for (const Value ancestor : mro) {
        if (ancestor.empty()) break;  // the collector is taking it apart
        if (const Value found = ancestor.as<Type>().dict->get_name(name); !found.empty()) return found;
    }
    return {};
}

// A built-in `__new__` or `__init__` that takes no keywords leaves them to the other, if a subclass has its own.
Args arguments_for(const NativeSpec& spec, const Args& args, bool other_is_overridden) {
    const Signature& signature = spec.signature;
    const bool takes_none = spec.text.find("**") == std::string_view::npos &&
                            signature.positional_only == signature.size - (signature.rest_index >= 0 ? 1 : 0);
    return {args.values, args.count, other_is_overridden && takes_none ? nullptr : args.keywords};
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
        if (is<Type>(base) || TRY(find_attribute(cx, base, "__mro_entries__"_name)).empty()) continue;
        return raise<TypeError>(cx, "type() doesn't support MRO entry resolution; use types.new_class()");
    }
    const Ref<Type> winner = TRY(choose_metaclass(cx, metaclass, bases));
    if (winner.get() != &metaclass && winner->new_function != type_for<Type>.new_function) {
        return call_with_first(cx, TRY(get_attribute(cx, winner, "__new__"_name)), winner, args);
    }
    return create_class(cx, *winner, args.values[0].as<Str>(), bases, args.values[2].as<Dict>(),
                        TRY(keywords_to_dict(cx, args)).get());
}

Status check_mutable(Context& cx, const Type& type, const Str& name) {
    return type.has(Type::is_class)
               ? ok
               : raise<TypeError>(cx, "cannot set {} attribute of immutable type '{}'", Repr{name}, type);
}

Status check_assignment(Context& cx, const Type& type, const Str& name, Value value) {
    TRY(check_mutable(cx, type, name));
    return value.empty() ? raise<TypeError>(cx, "cannot delete '{}' attribute of immutable type '{}'", name, type) : ok;
}

Status store(Context& cx, Type& type, Str& name, Value value) {
    // Caches borrow the old value, so it must outlive them.
    const Ref<> old = type.dict->get_name(name);
    if (value.empty() && old.empty())
        return raise<AttributeError>(cx, "type object '{}' has no attribute '{}'", type, name);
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
    if (!type.has(Type::is_class) && name.equals("__module__") && is_exactly<Str>(value) &&
        TRY(same_or_equal(cx, TRY(get_attribute(cx, self, name)), value)))
        return ok;
    TRY(check_mutable(cx, type, name));
    if (const Ref<> found = type.type->lookup(cx, name); !found.empty()) {
        if (const auto set = type_of(found).slots.descriptor_set) return set(cx, found, self, value);
    }
    return store(cx, type, name, value);
}

Status check_name(Context& cx, const Type& type, const Str& attribute, Value value) {
    TRY(check_assignment(cx, type, attribute, value));
    return is<Str>(value)
               ? ok
               : raise<TypeError>(cx, "can only assign string to {}.{}, not '{}'", type, attribute, type_name(value));
}

Status set_name(Context& cx, Type& type, Value value) {
    TRY(check_name(cx, type, "__name__"_name, value));
    if (TRY(Utf8::of(cx, value.as<Str>())).view().find('\0') != std::string_view::npos) {
        return raise<ValueError>(cx, "type name must not contain null characters");
    }
    value.retain();
    type.display_name = &value.as<Str>();
    Value(std::exchange(type.name, type.display_name)).release();
    return ok;
}

Status set_bases(Context& cx, Type& type, Value value) {
    TRY(check_assignment(cx, type, "__bases__"_name, value));
    if (!is<Tuple>(value))
        return raise<TypeError>(cx, "can only assign tuple to {}.__bases__, not {}", type, type_name(value));
    if (value.as<Tuple>().size == 0)
        return raise<TypeError>(cx, "can only assign non-empty tuple to {}.__bases__, not ()", type);
    return assign_bases(cx, type, value.as<Tuple>());
}

New<> get_annotations(Context& cx, Type& type) {
    if (!type.has(Type::is_class))
        return raise<AttributeError>(cx, "type object '{}' has no attribute '__annotations__'", type);
    if (type.dict->get_name("__annotations__"_name).empty())
        TRY(store(cx, type, "__annotations__"_name, TRY(make<Dict>(cx))));
    return bind_found(cx, type.dict->get_name("__annotations__"_name), {}, type);
}

Size flags_for_python(Context& /*cx*/, Type& type) {
    static constexpr int family_bits[] = {12, 24, 12, 28, 27, 12, 26, 25, 29, 31, 30, 12};  // 12 is "ready"
    Size bits =
        1 << 12 | Size{1} << family_bits[static_cast<int>(type.family)] | (type.has(Type::is_class) ? 1 << 9 : 1 << 8);
    const std::pair<bool, int> others[] = {{type.has(Type::matches_sequence), 5}, {type.has(Type::matches_mapping), 6},
                                           {type.new_function.empty(), 7},        {type.has(Type::subclassable), 10},
                                           {type.prefix_size != 0, 14},           {type.has(Type::binds_as_method), 17},
                                           {type.has(Type::is_abstract), 20},     {type.has(Type::matches_self), 22}};
    for (const auto& [present, bit] : others) bits |= present ? 1 << bit : 0;
    return bits;
}

const BuiltinType<Type, Class> type_type{
    "type", [](TypeBuilder& type) {
        type.doc("type(object) -> the object's type\ntype(name, bases, dict, **kwds) -> a new type");
        type.flags(Type::subclassable | Type::weakly_referenceable | Type::variable_size);
        type.constructor("(*args, **kwargs)", create);
        type.method("__init__(*args, **kwargs)", [](Context& cx, Type&, const Args& args) -> Status {
            if (args.count == 1) return refuse_keywords(cx, args, "type.__init__"_name);
            return args.count == 3 ? ok : raise<TypeError>(cx, "type.__init__() takes 1 or 3 arguments");
        });
        type.slots.call = call_type;
        type.slots.get_attribute = get_type_attribute;
        type.slots.set_attribute = set_type_attribute;
        type.slots.binary[BinaryOp::bit_or] = make_union;
        type.slots.repr = [](Context& cx, Value self) -> New<Str> {
            return format_str(cx, "<class '{}'>", *TRY(full_name_of(cx, self.as<Type>())));
        };
        type.method("mro()", linearize);
        type.method("__subclasses__()", subclasses_of);
        type.method("__instancecheck__(instance, /)",
                    [](Context& cx, Value self, Value value) { return is_plainly_instance(cx, value, self); });
        type.method("__subclasscheck__(subclass, /)",
                    [](Context& cx, Value self, Value value) { return is_plainly_subclass(cx, value, self); });
        type.class_method("__prepare__(*args, **kwargs)",
                          [](Context& cx, Type&, const Args&) { return make<Dict>(cx); });
        type.method("__dir__()", [](Context& cx, Value self) -> New<> {
            const Ref<Dict> names = TRY(make<Dict>(cx));
            TRY(gather_class_names(cx, self, *names));
            return to_list(cx, names);
        });
        type.property(
            "__name__", [](Context&, Type& self) { return self.name; }, set_name);
        type.property(
            "__qualname__", [](Context&, Type& self) { return &qualified_name_of(self); },
            [](Context& cx, Type& self, Value value) -> Status {
                TRY(check_name(cx, self, "__qualname__"_name, value));
                self.class_data->qualified_name = value.as<Str>();
                return ok;
            });
        type.property(
            "__module__",
            [](Context& cx, Type& self) -> New<> {
                Ref<> name = TRY(module_name_of(cx, self));
                return name.empty() ? raise<AttributeError>(cx, "__module__") : New<>(name);
            },
            [](Context& cx, Type& self, Value value) -> Status {
                TRY(check_assignment(cx, self, "__module__"_name, value));
                return store(cx, self, "__module__"_name, value);
            });
        type.property(
            "__doc__",
            [](Context& cx, Type& self) -> New<> {
                const Value doc = self.dict->get_name("__doc__"_name).or_none();
                if (!self.has(Type::is_class)) return is<Str>(doc) ? doc : none;
                return bind_found(cx, doc, {}, self);
            },
            [](Context& cx, Type& self, Value value) -> Status {
                TRY(check_assignment(cx, self, "__doc__"_name, value));
                return store(cx, self, "__doc__"_name, value);
            });
        type.property("__annotations__", get_annotations, [](Context& cx, Type& self, Value value) -> Status {
            TRY(check_mutable(cx, self, "__annotations__"_name));
            return store(cx, self, "__annotations__"_name, value);
        });
        type.property(
            "__abstractmethods__",
            [](Context& cx, Type& self) -> New<> {
                const Value methods =
                    self.has(Type::is_class) ? self.dict->get_name("__abstractmethods__"_name) : Value();
                return methods.empty() ? raise<AttributeError>(cx, "__abstractmethods__") : New<>(methods);
            },
            [](Context& cx, Type& self, Value value) -> Status {
                TRY(check_mutable(cx, self, "__abstractmethods__"_name));
                const bool is_abstract = !value.empty() && TRY(is_true(cx, value));
                TRY(store(cx, self, "__abstractmethods__"_name, value));
                self.flags = (self.flags & ~Type::is_abstract) | (is_abstract ? Type::is_abstract : 0U);
                return ok;
            });
        type.property(
            "__bases__", [](Context&, Type& self) { return self.bases; }, set_bases);
        type.property("__mro__", [](Context&, Type& self) { return self.mro->size == 0 ? nullptr : self.mro; });
        type.field("__base__", &Type::base);
        type.property("__dict__", [](Context& cx, Type& self) { return make_mapping_proxy(cx, self.dict); });
        type.property("__flags__", flags_for_python);
        type.property("__basicsize__",
                      [](Context&, Type& self) { return self.instance_size + self.member_count * sizeof(Value); });
        type.property("__itemsize__", [](Context&, Type& self) { return self.has(Type::variable_size) ? 8 : 0; });
        type.property("__dictoffset__", [](Context&, Type& self) { return self.has(Type::has_dict) ? -1 : 0; });
        type.property("__weakrefoffset__",
                      [](Context&, Type& self) { return self.has(Type::weakly_referenceable) ? 16 : 0; });
        type.property("__text_signature__", [](Context& cx, Type& self) { return text_signature_of(cx, self); });
    }};

}  // namespace

bool Type::inherits_from(const Type& other) const {
    for (const Value ancestor : mro->values()) {
        if (ancestor == other) return true;
    }
    // While `mro()` runs there is only the chain of bases to go by.
    for (const Type* link = mro->size == 0 ? base : nullptr; link != nullptr; link = link->base) {
        if (link == &other) return true;
    }
    return false;
}

SKERRY_INLINE static LookupCache::Entry& entry_for(LookupCache& cache, const Type& type, Size first, const Str& name) {
    return cache.entries[(((type.version >> 16) + first) ^ name.cached_hash) % LookupCache::size];
}

// Searches the MRO from this place on. A version has room for the place in its low bits.
[[gnu::noinline]] static Value search_and_cache(Context& cx, const Type& type, Size first, const Str& name) {
    LookupCache*& cache = cx.interpreter.lookup_cache;
    if (cache == nullptr && type.has(Type::is_class)) [[unlikely]] {
        if (void* room = cx.heap.allocate(sizeof(LookupCache))) cache = new (room) LookupCache{};
    }
    if (cache == nullptr || !name.interned || first > UINT16_MAX) [[unlikely]]
        return search(type.mro->values().after(first), name);
    LookupCache::Entry& entry = entry_for(*cache, type, first, name);
    Value(name).retain();
    Value(entry.name).release();
    entry = {type.version + first, &name, search(type.mro->values().after(first), name)};
    return entry.value;
}

SKERRY_INLINE static Value cached_search(Context& cx, const Type& type, Size first, const Str& name) {
    if (LookupCache* cache = cx.interpreter.lookup_cache; cache != nullptr && first <= UINT16_MAX) {
        const LookupCache::Entry& entry = entry_for(*cache, type, first, name);
        if (entry.version == type.version + first && entry.name == &name) [[likely]]
            return entry.value;
    }
    return search_and_cache(cx, type, first, name);
}

Value Type::lookup(Context& cx, const Str& attribute) const { return cached_search(cx, *this, 0, attribute); }

Value lookup_after(Context& cx, const Type& type, const Type& after, const Str& name) {
    const Values mro = type.mro->values();
    for (Size index = 0; index < mro.size(); ++index) {
        if (mro[index] == after) return cached_search(cx, type, index + 1, name);
    }
    return {};
}

New<> find_type_attribute(Context& cx, Type& type, Str& name) {
    const Ref<> of_metaclass = type.type->lookup(cx, name);
    if (!of_metaclass.empty() && type_of(of_metaclass).slots.descriptor_set != nullptr &&
        type_of(of_metaclass).slots.descriptor_get != nullptr) {
        return bind_found(cx, of_metaclass, type, *type.type);
    }
    if (const Value found = type.lookup(cx, name); !found.empty()) return bind_found(cx, found, {}, type);
    return of_metaclass.empty() ? New<>(of_metaclass) : bind_found(cx, of_metaclass, type, *type.type);
}

New<> get_type_attribute(Context& cx, Value self, Str& name) {
    Ref<> value = TRY(find_type_attribute(cx, self.as<Type>(), name));
    if (value.empty())
        return raise<AttributeError>(cx, "type object '{}' has no attribute '{}'", self.as<Type>(), name);
    return value;
}

New<> call_type(Context& cx, Value self, const Args& args) {
    auto& type = self.as<Type>();
    if (&type == &type_for<Type> && args.count != 3) {
        if (args.count != 1) return raise<TypeError>(cx, "type() takes 1 or 3 arguments");
        TRY(refuse_keywords(cx, args, type.name[0]));
        return type_of(args.values[0]);
    }
    if (type.new_function.empty()) return raise<TypeError>(cx, "cannot create '{}' instances", type);
    Ref<> instance;
    const NativeSpec* constructor = constructor_spec(type.new_function);
    if (constructor != nullptr && (!type.has(Type::is_class) || constructor_suits(*constructor, type))) {
        instance = TRY(constructor->call(
            cx, type,
            args.keywords == nullptr
                ? args
                : arguments_for(*constructor, args, type.init_function != type.native->init_function)));
    } else {
        instance = TRY(call_with_first(cx, TRY(bind_found(cx, type.new_function, {}, type)), type, args));
    }
    return initialize_instance(cx, type, std::move(instance), args);
}

New<> initialize_instance(Context& cx, const Type& type, Ref<> instance, const Args& args) {
    const Type& made = type_of(instance);
    if (made.init_function == type_for<Object>.init_function && made.new_function != type_for<Object>.new_function)
        return instance;
    if (!made.is_subtype_of(type) || made.init_function.empty()) return instance;
    const NativeSpec* native =
        made.init_function == made.native->init_function ? made.init_function.as<NativeMethod>().spec : nullptr;
    const Ref<> result =
        TRY(native == nullptr
                ? call_found(cx, made.init_function, instance, args)
                : native->call(cx, instance,
                               args.keywords == nullptr
                                   ? args
                                   : arguments_for(*native, args, made.new_function != made.native->new_function)));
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
    if (const Ref<> own = TRY(find_attribute(cx, type, "__dict__"_name)); !own.empty()) TRY(names.update(cx, own));
    const Ref<> bases = TRY(find_attribute(cx, type, "__bases__"_name));
    if (bases.empty()) return ok;
    return for_each(cx, bases, [&](const Ref<>& base) { return gather_class_names(cx, base, names); });
}

}  // namespace skerry::py
