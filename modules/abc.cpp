// `_abc`. Each abstract base class keeps its registry and its answers in `_abc_impl`, as sets of weak references.
#include "eval/object/classes/class.hpp"
#include "eval/object/classes/weak_reference.hpp"
#include "eval/object/prelude.hpp"
#include "eval/object/tables/set.hpp"

namespace skerry::py {
namespace {

struct AbstractData : Object {
    void visit(Visitor& visit) { visit(registry, yes, no); }

    Ref<Set> registry, yes, no;
    Size registrations = 0;  // when `no` was last true
    // The versions of some classes that are in `yes` or, with one added, in `no`. No other class will have them.
    std::uint64_t recent[8] = {};

    std::uint64_t& place_for(const Type& type) { return recent[(type.version >> 16) % std::size(recent)]; }
    void forget_recent() {
        for (std::uint64_t& version : recent) version = 0;
    }
};

struct Registrations {
    Size count = 0;
};

New<> make_data(Context& cx, Type& /*type*/) {
    Ref<AbstractData> data = TRY(make<AbstractData>(cx));
    for (Ref<Set>* set : {&data->registry, &data->yes, &data->no}) *set = TRY(make<Set>(cx));
    return data;
}

New<AbstractData> data_of(Context& cx, Value self) {
    const Ref<> data = TRY(get_attribute(cx, self, "_abc_impl"_name));
    return is<AbstractData>(data) ? New<AbstractData>(data.as<AbstractData>())
                                  : raise<TypeError>(cx, "_abc_impl is set to a wrong type");
}

Status add_weakly(Context& cx, Set& set, Value type) {
    return set.add(cx, TRY(make_weak_reference(cx, type, TRY(get_attribute(cx, set, "discard"_name)))));
}

void set_pattern_kind(Context& cx, Type& type, std::uint32_t kind) {
    constexpr std::uint32_t both = Type::matches_sequence | Type::matches_mapping;
    if (!type.has(Type::is_class) || kind == 0 || cx.stack_is_low()) return;
    if ((type.flags & both) == kind) return;  // or a ladder of diamonds would be walked along every path
    type.flags = (type.flags & ~both) | kind;
    for (const Subclass* child = type.class_data->subclasses.first(); child != nullptr; child = child->links.next)
        set_pattern_kind(cx, *child->type, kind);
}

Status initialize_abstract(Context& cx, Type& self) {
    const Ref<Set> names = TRY(make<Set>(cx));
    const auto consider = [&](Value name, Value value) -> Status {
        const Ref<> flag = value.empty() ? Ref<>() : TRY(find_attribute(cx, value, "__isabstractmethod__"_name));
        return !flag.empty() && TRY(is_true(cx, flag)) ? names->add(cx, name) : ok;
    };
    const Ref<Dict> own = TRY(copy_dict(cx, *self.dict));
    for (Size position = 0; const Dict::Entry* entry = own->next(position);) TRY(consider(entry->key, entry->value));
    for (const Ref<Tuple> bases = self.bases; const Value base : bases->values()) {
        const Ref<> inherited = TRY(find_attribute(cx, base, "__abstractmethods__"_name));
        if (!inherited.empty())
            TRY(for_each(cx, inherited, [&](const Ref<>& name) -> Status {
                return consider(name, TRY(find_attribute(cx, self, *TRY(attribute_name(cx, name)))));
            }));
    }
    TRY(set_attribute(cx, self, "__abstractmethods__"_name, TRY(to_frozen_set(cx, names))));
    TRY(set_attribute(cx, self, "_abc_impl"_name, TRY(make_data(cx, self))));
    const Value flags = own->get_name("__abc_tpflags__"_name);
    if (!flags.is_small()) return ok;
    set_pattern_kind(cx, self,
                     (flags.as_small() & 32) != 0   ? Type::matches_sequence
                     : (flags.as_small() & 64) != 0 ? Type::matches_mapping
                                                    : 0U);
    return set_attribute(cx, self, "__abc_tpflags__"_name, {});
}

New<> register_subclass(Context& cx, Type& self, Value subclass) {
    if (!is<Type>(subclass)) return raise<TypeError>(cx, "Can only register classes");
    if (TRY(is_subclass(cx, subclass, self))) return subclass;
    if (TRY(is_subclass(cx, self, subclass))) return raise<RuntimeError>(cx, "Refusing to create an inheritance cycle");
    TRY(add_weakly(cx, *TRY(data_of(cx, self))->registry, subclass));
    ++cx.interpreter.state<Registrations>().count;
    set_pattern_kind(cx, subclass.as<Type>(), self.flags & (Type::matches_sequence | Type::matches_mapping));
    return subclass;
}

Result<bool> decide(Context& cx, Value self, AbstractData& data, Type& subclass) {
    const Ref<> opinion = TRY(call_method(cx, self, "__subclasshook__"_name, subclass));
    if (opinion.is_bool()) return opinion == true_value;
    if (opinion != not_implemented)
        return raise<AssertionError>(cx, "__subclasshook__ must return either False, True, or NotImplemented");
    if (is<Type>(self) && subclass.is_subtype_of(self.as<Type>())) return true;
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
    if (const Size count = cx.interpreter.state<Registrations>().count;
        std::exchange(data.registrations, count) != count) {
        data.forget_recent();
        data.no->clear();
    }
    const std::uint64_t version = subclass.version;
    std::uint64_t& recent = data.place_for(subclass);
    if (recent == version || recent == version + 1) return Value::boolean(recent == version);
    const Ref<> key = TRY(make_weak_reference(cx, subclass));
    if (TRY(data.yes->contains(cx, key))) return recent = version, Value(true_value);
    if (TRY(data.no->contains(cx, key))) return recent = version + 1, Value(false_value);
    return Value();
}

Result<bool> check_subclass(Context& cx, Value self, Value subclass) {
    if (!is<Type>(subclass)) return raise<TypeError>(cx, "issubclass() arg 1 must be a class");
    const Ref<AbstractData> data = TRY(data_of(cx, self));
    if (const Value known = TRY(recall(cx, *data, subclass.as<Type>())); !known.empty()) return known == true_value;
    const bool answer = TRY(decide(cx, self, *data, subclass.as<Type>()));
    TRY(add_weakly(cx, answer ? *data->yes : *data->no, subclass));
    return answer;
}

const BuiltinType<AbstractData> data_type{"_abc._abc_data", [](TypeBuilder& type) {
                                              type.constructor("()", make_data);
                                              type.method("__reduce__()", [](Context& cx, Object& self) {
                                                  return tuple_of(cx, self.type, empty_tuple());
                                              });  // a copy starts afresh
                                          }};

const BuiltinModule abc_module{
    "_abc", [](ModuleBuilder& module) {
        module.function("_abc_init(self, /)", initialize_abstract);
        module.function("_abc_register(self, subclass, /)", register_subclass);
        module.function("_abc_subclasscheck(self, subclass, /)", check_subclass);
        module.function("_abc_instancecheck(self, instance, /)", [](Context& cx, Value self, Value instance) -> New<> {
            const Ref<> claimed = TRY(get_attribute(cx, instance, "__class__"_name));
            const Value known =
                is<Type>(claimed) ? TRY(recall(cx, *TRY(data_of(cx, self)), claimed.as<Type>())) : Value();
            if (known == true_value || (known == false_value && claimed == type_of(instance))) return known;
            Ref<> answer = TRY(call_method(cx, self, "__subclasscheck__"_name, claimed));
            return claimed == type_of(instance) || TRY(is_true(cx, answer))
                       ? New<>(answer)
                       : call_method(cx, self, "__subclasscheck__"_name, type_of(instance));
        });
        module.function("get_cache_token()", [](Context& cx) { return cx.interpreter.state<Registrations>().count; });
        module.function("_get_dump(self, /)", [](Context& cx, Value self) -> New<> {
            const Ref<AbstractData> data = TRY(data_of(cx, self));
            return pack(cx, to_set(cx, data->registry), to_set(cx, data->yes), to_set(cx, data->no),
                        data->registrations);
        });
        module.function("_reset_registry(self, /)", [](Context& cx, Value self) -> Status {
            return TRY(data_of(cx, self))->registry->clear(), ok;
        });
        module.function("_reset_caches(self, /)", [](Context& cx, Value self) -> Status {
            const Ref<AbstractData> data = TRY(data_of(cx, self));
            return data->forget_recent(), data->yes->clear(), data->no->clear(), ok;
        });
    }};

}  // namespace
}  // namespace skerry::py
