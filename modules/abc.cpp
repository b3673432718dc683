// `_abc`. Each abstract base class keeps its registry and its answers in `_abc_impl`, as sets of weak references.
#include "modules/abc.hpp"

#include "eval/object/classes/class.hpp"
#include "eval/object/classes/weak_reference.hpp"
#include "eval/object/prelude.hpp"
#include "eval/object/tables/set.hpp"

namespace skerry::py {
namespace {

struct AbstractData : Object {
    void visit(Visitor& visit) { visit(registry, yes, no); }

    std::uint64_t& place_for(const Type& type) {
        constexpr int shape_bits = 16;  // which are zero in every version
        return recent[(type.version >> shape_bits) % std::size(recent)];
    }
    void forget_recent() {
        for (std::uint64_t& version : recent) version = 0;
    }

    Ref<Set> registry;
    Ref<Set> yes;            // the classes that were found to be subclasses
    Ref<Set> no;             // and those that were not, which any registration may change
    Size registrations = 0;  // when `no` was last true
    // The versions of some classes that are in `yes` or, with one added, in `no`. No other class will have them.
    std::uint64_t recent[8] = {};
};

// Of all the interpreter's abstract classes.
struct Registrations {
    // A registry leads only from the abstract class. These lead from either.
    struct Pair {
        Ref<WeakReference> base;
        Ref<WeakReference> subclass;
    };

    // Drops the pairs in which a class has died, and those whose abstract class is `cleared`.
    void sweep(Value cleared = {}) {
        Size kept = 0;
        for (Pair& pair : pairs) {
            const Value base = pair.base->get();
            if (base.empty() || base == cleared || pair.subclass->get().empty()) continue;
            std::swap(pairs[kept], pair);
            ++kept;
        }
        while (pairs.size() > kept) pairs.pop();
    }

    Size count = 0;
    Vector<Pair> pairs;
};

// The versions of the classes change, so that a copy that was made of either is known to be out of date.
Status note_registration(Context& cx, Type& base, Type& subclass) {
    auto& all = cx.interpreter.state<Registrations>();
    ++all.count;
    if (all.pairs.size() == all.pairs.capacity()) {
        all.sweep();
        // As many must be added before the next sweep as have survived this one, so the work is linear.
        TRY(all.pairs.reserve(cx, 2 * all.pairs.size()));
    }
    Registrations::Pair pair;
    pair.base = TRY(make_weak_reference(cx, base));
    pair.subclass = TRY(make_weak_reference(cx, subclass));
    for (Type* const each : {&base, &subclass}) {
        if (each->has(Type::is_class)) class_changed(cx, *each, &"_abc_impl"_name);
    }
    return all.pairs.push(cx, std::move(pair));
}

New<> make_data(Context& cx, Type& /*type*/) {
    Ref<AbstractData> data = TRY(make<AbstractData>(cx));
    data->registry = TRY(make<Set>(cx));
    data->yes = TRY(make<Set>(cx));
    data->no = TRY(make<Set>(cx));
    return data;
}

New<AbstractData> data_of(Context& cx, Value self) {
    const Ref<> data = TRY(get_attribute(cx, self, "_abc_impl"_name));
    if (!is<AbstractData>(data)) return raise<TypeError>(cx, "_abc_impl is set to a wrong type");
    return data.as<AbstractData>();
}

// The reference takes itself out of the set when the class dies.
Status add_weakly(Context& cx, Set& set, Value type) {
    const Ref<> discard = TRY(get_attribute(cx, set, "discard"_name));
    const Ref<> reference = TRY(make_weak_reference(cx, type, discard));
    return set.add(cx, reference);
}

// Says whether `match` takes a class and its subclasses as sequences or as mappings. Zero changes nothing.
void set_pattern_kind(Context& cx, Type& type, std::uint32_t kind) {
    constexpr std::uint32_t both = Type::matches_sequence | Type::matches_mapping;
    if (!type.has(Type::is_class) || kind == 0 || cx.stack_is_low()) return;
    if ((type.flags & both) == kind) return;  // or a ladder of diamonds would be walked along every path
    type.flags = (type.flags & ~both) | kind;
    for (const Subclass* child = type.class_data->subclasses.first(); child != nullptr; child = child->links.next)
        set_pattern_kind(cx, *child->type, kind);
}

// From the bits of `__abc_tpflags__`, which are CPython's.
std::uint32_t pattern_kind_for(Size flags) {
    constexpr Size sequence_bit = 1 << 5;
    constexpr Size mapping_bit = 1 << 6;
    if ((flags & sequence_bit) != 0) return Type::matches_sequence;
    if ((flags & mapping_bit) != 0) return Type::matches_mapping;
    return 0;
}

// The value may be empty.
Status add_if_abstract(Context& cx, Set& names, Value name, Value value) {
    if (value.empty()) return ok;
    const Ref<> flag = TRY(find_attribute(cx, value, "__isabstractmethod__"_name));
    if (flag.empty() || !TRY(is_true(cx, flag))) return ok;
    return names.add(cx, name);
}

// Adds those of a base's abstract methods that the class has not overridden with concrete ones.
Status add_inherited(Context& cx, Set& names, Type& self, Value base) {
    const Ref<> inherited = TRY(find_attribute(cx, base, "__abstractmethods__"_name));
    if (inherited.empty()) return ok;
    return for_each(cx, inherited, [&](const Ref<>& name) -> Status {
        const auto checked_name = TRY(attribute_name(cx, name));
        const Ref<> value = TRY(find_attribute(cx, self, *checked_name));
        return add_if_abstract(cx, names, name, value);
    });
}

New<FrozenSet> abstract_names(Context& cx, Type& self, const Dict& own) {
    const Ref<Set> names = TRY(make<Set>(cx));
    for (Size position = 0; const Dict::Entry* entry = own.next(position);)
        TRY(add_if_abstract(cx, *names, entry->key, entry->value));
    const Ref<Tuple> bases = self.bases;
    for (const Value base : bases->values()) TRY(add_inherited(cx, *names, self, base));
    return to_frozen_set(cx, names);
}

Status initialize_abstract(Context& cx, Type& self) {
    const Ref<Dict> own = TRY(copy_dict(cx, *self.dict));  // a copy, since looking at an attribute may run anything
    const Ref<FrozenSet> names = TRY(abstract_names(cx, self, *own));
    TRY(set_attribute(cx, self, "__abstractmethods__"_name, names));
    const Ref<> data = TRY(make_data(cx, self));
    TRY(set_attribute(cx, self, "_abc_impl"_name, data));
    const Value flags = own->get_name("__abc_tpflags__"_name);
    if (!flags.is_small()) return ok;
    set_pattern_kind(cx, self, pattern_kind_for(flags.as_small()));
    return set_attribute(cx, self, "__abc_tpflags__"_name, {});
}

// A built-in type may name its class of collections.abc in `_abc_base`, in place of being registered with it. That
// spares each interpreter that meets the type an import.
bool names_as_base(const Type& subclass, Value abstract) {
    if (subclass.has(Type::is_class) || !is<Type>(abstract)) return false;
    const Str* name = cast<Str>(subclass.dict->get_name("_abc_base"_name));
    if (name == nullptr || !name->equals(*abstract.as<Type>().name)) return false;
    const Str* module = cast<Str>(abstract.as<Type>().dict->get_name("__module__"_name));
    return module != nullptr && module->equals("collections.abc");
}

// Asks the hook, then the real bases, and then each class that is registered with this one or derived from it.
Result<bool> decide(Context& cx, Value self, AbstractData& data, Type& subclass) {
    const Ref<> opinion = TRY(call_method(cx, self, "__subclasshook__"_name, subclass));
    if (opinion.is_bool()) return opinion == true_value;
    if (opinion != not_implemented)
        return raise<AssertionError>(cx, "__subclasshook__ must return either False, True, or NotImplemented");
    if (is<Type>(self) && subclass.is_subtype_of(self.as<Type>())) return true;
    if (names_as_base(subclass, self)) return true;
    const Ref<List> others = TRY(to_list(cx, data.registry));
    for (Ref<>& other : others->items) other = other.as<WeakReference>().get();
    const Ref<> children = TRY(call_method(cx, self, "__subclasses__"_name));
    if (!is<List>(children)) return raise<TypeError>(cx, "__subclasses__() must return a list");
    TRY(others->extend(cx, children));
    for (const Value other : others->items) {
        if (!other.empty() && TRY(is_subclass(cx, subclass, other))) return true;
    }
    return false;
}

// The answer that was given before, as a bool; empty if there is none.
Result<Value> recall(Context& cx, AbstractData& data, Type& subclass) {
    const Size registrations = cx.interpreter.state<Registrations>().count;
    if (data.registrations != registrations) {
        data.registrations = registrations;
        data.forget_recent();
        data.no->clear();
    }
    const std::uint64_t version = subclass.version;
    std::uint64_t& recent = data.place_for(subclass);
    if (recent == version || recent == version + 1) return Value::boolean(recent == version);
    const Ref<> key = TRY(make_weak_reference(cx, subclass));
    if (TRY(data.yes->contains(cx, key))) {
        recent = version;
        return Value(true_value);
    }
    if (TRY(data.no->contains(cx, key))) {
        recent = version + 1;
        return Value(false_value);
    }
    return Value();
}

Result<bool> check_subclass(Context& cx, Value self, Value subclass) {
    if (!is<Type>(subclass)) return raise<TypeError>(cx, "issubclass() arg 1 must be a class");
    const Ref<AbstractData> data = TRY(data_of(cx, self));
    const Value known = TRY(recall(cx, *data, subclass.as<Type>()));
    if (!known.empty()) return known == true_value;
    const bool answer = TRY(decide(cx, self, *data, subclass.as<Type>()));
    TRY(add_weakly(cx, answer ? *data->yes : *data->no, subclass));
    return answer;
}

// An instance may claim another `__class__` than its type. Either will do.
New<> check_instance(Context& cx, Value self, Value instance) {
    const Ref<> claimed = TRY(get_attribute(cx, instance, "__class__"_name));
    if (is<Type>(claimed)) {
        const Ref<AbstractData> data = TRY(data_of(cx, self));
        const Value known = TRY(recall(cx, *data, claimed.as<Type>()));
        if (known == true_value || (known == false_value && claimed == type_of(instance))) return known;
    }
    Ref<> answer = TRY(call_method(cx, self, "__subclasscheck__"_name, claimed));
    if (claimed == type_of(instance) || TRY(is_true(cx, answer))) return answer;
    return call_method(cx, self, "__subclasscheck__"_name, type_of(instance));
}

New<> dump(Context& cx, Value self) {
    const Ref<AbstractData> data = TRY(data_of(cx, self));
    return pack(cx, to_set(cx, data->registry), to_set(cx, data->yes), to_set(cx, data->no), data->registrations);
}

Status reset_registry(Context& cx, Value self) {
    const Ref<AbstractData> data = TRY(data_of(cx, self));
    data->registry->clear();
    cx.interpreter.state<Registrations>().sweep(self);
    return ok;
}

Status reset_caches(Context& cx, Value self) {
    const Ref<AbstractData> data = TRY(data_of(cx, self));
    data->forget_recent();
    data->yes->clear();
    data->no->clear();
    return ok;
}

void define_data(TypeBuilder& type) {
    type.constructor("()", make_data);
    // A copy starts afresh.
    type.method("__reduce__()", [](Context& cx, Object& self) { return tuple_of(cx, self.type, empty_tuple()); });
}

void define_module(ModuleBuilder& module) {
    module.function("_abc_init(self, /)", initialize_abstract);
    module.function("_abc_register(self, subclass, /)", register_subclass);
    module.function("_abc_subclasscheck(self, subclass, /)", check_subclass);
    module.function("_abc_instancecheck(self, instance, /)", check_instance);
    module.function("get_cache_token()", [](Context& cx) { return cx.interpreter.state<Registrations>().count; });
    module.function("_get_dump(self, /)", dump);
    module.function("_reset_registry(self, /)", reset_registry);
    module.function("_reset_caches(self, /)", reset_caches);
}

const BuiltinType<AbstractData> data_type{"_abc._abc_data", define_data};
const BuiltinModule abc_module{"_abc", define_module};

}  // namespace

New<> register_subclass(Context& cx, Type& self, Value subclass) {
    if (!is<Type>(subclass)) return raise<TypeError>(cx, "Can only register classes");
    if (TRY(is_subclass(cx, subclass, self))) return subclass;
    if (TRY(is_subclass(cx, self, subclass))) return raise<RuntimeError>(cx, "Refusing to create an inheritance cycle");
    const Ref<AbstractData> data = TRY(data_of(cx, self));
    TRY(add_weakly(cx, *data->registry, subclass));
    TRY(note_registration(cx, self, subclass.as<Type>()));
    set_pattern_kind(cx, subclass.as<Type>(), self.flags & (Type::matches_sequence | Type::matches_mapping));
    return subclass;
}

New<List> registrations_of(Context& cx, const Type& type) {
    Ref<List> found = TRY(make<List>(cx));
    for (const Registrations::Pair& pair : cx.interpreter.state<Registrations>().pairs) {
        const Value base = pair.base->get();
        const Value subclass = pair.subclass->get();
        if (base.empty() || subclass.empty() || (base != type && subclass != type)) continue;
        TRY(found->append(cx, TRY(tuple_of(cx, base, subclass))));
    }
    return found;
}

}  // namespace skerry::py
