// The objects that type annotations evaluate to: `list[int]` and `int | str`.
#include "eval/object/classes/class.hpp"
#include "eval/object/classes/descriptors.hpp"
#include "eval/object/prelude.hpp"
#include "eval/object/protocols/iterators.hpp"
#include "eval/object/tables/set.hpp"

namespace skerry::py {

struct GenericAlias : Object {
    void visit(Visitor& visit) {
        visit(origin);
        visit(arguments);
    }

    Ref<> origin;
    Ref<Tuple> arguments;
    bool starred = false;
};

struct UnionType : Object {
    void visit(Visitor& visit) { visit(members); }

    Ref<Tuple> members;
};

namespace {

Size position_of(Values items, Value wanted) {
    for (Size index = 0; index < items.size(); ++index) {
        if (items[index] == wanted) return index;
    }
    return -1;
}

// For the members of a union.
Result<bool> is_among(Context& cx, Values members, Value wanted) {
    TRY(check_interrupts(cx));
    for (const Value member : members) {
        if (member == wanted) return true;
        if (is<GenericAlias>(member) && is<GenericAlias>(wanted) && TRY(same_or_equal(cx, member, wanted))) return true;
    }
    return false;
}

New<Str> represent_argument(Context& cx, Value item) {
    if (item == ellipsis) return "..."_name;
    const bool is_alias = !TRY(find_attribute(cx, item, "__origin__"_name)).empty() &&
                          !TRY(find_attribute(cx, item, "__args__"_name)).empty();
    const Ref<> name = TRY(find_attribute(cx, item, "__qualname__"_name));
    const Ref<> module = TRY(find_attribute(cx, item, "__module__"_name));
    if (is_alias || name.empty() || module.or_none().is_none()) return to_repr(cx, item);
    if (is<Str>(module) && module.as<Str>().equals("builtins")) return to_str(cx, name);
    return format_str(cx, "{}.{}", StrOf{module}, StrOf{name});
}

New<Tuple> parameters_of(Context& cx, const Tuple& arguments) {
    const Ref<List> found = TRY(make<List>(cx));
    for (const Value argument : arguments.values()) {
        if (is<Type>(argument)) continue;
        TRY(check_interrupts(cx));
        const bool is_variable = !TRY(find_attribute(cx, argument, "__typing_subst__"_name)).empty();
        const Ref<> inner =
            TRY(is_variable ? New<>(tuple_of(cx, argument)) : find_attribute(cx, argument, "__parameters__"_name));
        for (const Value parameter : is<Tuple>(inner) ? inner.as<Tuple>().values() : Values()) {
            if (position_of(found->items.values(), parameter) < 0) TRY(found->append(cx, parameter));
        }
    }
    return to_tuple(cx, found);
}

// Spreads `*tuple[int, str]` into its items.
New<Tuple> spread(Context& cx, Value key) {
    const Ref<List> items = TRY(make<List>(cx));
    for (const Value item : is<Tuple>(key) ? key.as<Tuple>().values() : Values(&key, 1)) {
        const Ref<> inner =
            is<Type>(item) ? Ref<>() : TRY(find_attribute(cx, item, "__typing_unpacked_tuple_args__"_name));
        const Tuple* fixed = cast<Tuple>(inner);
        const bool spreads = fixed != nullptr && (fixed->size == 0 || (*fixed)[fixed->size - 1] != ellipsis);
        TRY(spreads ? items->extend(cx, inner) : items->append(cx, item));
    }
    return to_tuple(cx, items);
}

New<Tuple> substitute(Context& cx, Value self, const Tuple& arguments, Value key) {
    const Ref<Tuple> parameters = TRY(parameters_of(cx, arguments));
    if (parameters->size == 0) return raise<TypeError>(cx, "{} is not a generic class", Repr{self});
    Ref<Tuple> given = TRY(spread(cx, key));
    for (const Value parameter : parameters->values()) {
        const Ref<> prepare = TRY(find_attribute(cx, parameter, "__typing_prepare_subst__"_name));
        if (prepare.or_none().is_none()) continue;
        const Ref<> prepared = TRY(call(cx, prepare, self, given));
        given = TRY(is<Tuple>(prepared) ? to_tuple(cx, prepared) : tuple_of(cx, prepared));
    }
    if (given->size != parameters->size) {
        return raise<TypeError>(cx, "Too {} arguments for {}; actual {}, expected {}",
                                given->size > parameters->size ? "many" : "few", Repr{self}, given->size,
                                parameters->size);
    }
    const auto value_for = [&](Value parameter) {
        const Size index = position_of(parameters->values(), parameter);
        return index < 0 ? parameter : Value((*given)[index]);
    };
    const Ref<List> result = TRY(make<List>(cx));
    for (const Value argument : arguments.values()) {
        Ref<> replaced = argument;
        if (!is<Type>(argument)) {
            const Ref<> hook = TRY(find_attribute(cx, argument, "__typing_subst__"_name));
            const Ref<> inner = hook.empty() ? TRY(find_attribute(cx, argument, "__parameters__"_name)) : Ref<>();
            if (!hook.empty()) replaced = TRY(call(cx, hook, value_for(argument)));
            if (is<Tuple>(inner) && inner.as<Tuple>().size > 0) {
                const Ref<List> values = TRY(make<List>(cx));
                for (const Value parameter : inner.as<Tuple>().values()) {
                    const Value value = value_for(parameter);
                    TRY(type_of(parameter).slots.iterate != nullptr && is<Tuple>(value) ? values->extend(cx, value)
                                                                                        : values->append(cx, value));
                }
                replaced = TRY(get_item(cx, argument, TRY(to_tuple(cx, values))));
            }
        }
        const Ref<> unpacks = is<Type>(argument)
                                  ? Ref<>()
                                  : TRY(find_attribute(cx, argument, "__typing_is_unpacked_typevartuple__"_name));
        TRY(!unpacks.empty() && TRY(is_true(cx, unpacks)) ? result->extend(cx, replaced)
                                                          : result->append(cx, replaced));
    }
    return to_tuple(cx, result);
}

New<GenericAlias> create_alias(Context& cx, Type& type, Value origin, Value arguments) {
    Ref<GenericAlias> alias = TRY(make_as<GenericAlias>(cx, type));
    alias->origin = origin;
    alias->arguments = is<Tuple>(arguments) ? Ref<Tuple>(arguments.as<Tuple>()) : TRY(tuple_of(cx, arguments));
    return alias;
}

New<> alias_like(Context& cx, const GenericAlias& model, Value arguments, bool starred) {
    Ref<GenericAlias> alias = TRY(create_alias(cx, type_for<GenericAlias>, model.origin, arguments));
    alias->starred = starred;
    return alias;
}

New<Str> represent_alias(Context& cx, GenericAlias& self) {
    const Ref<List> parts = TRY(make<List>(cx));
    for (const Value argument : self.arguments->values()) TRY(parts->append(cx, TRY(represent_argument(cx, argument))));
    if (parts->size() == 0) TRY(parts->append(cx, "()"_name));
    return format_str(cx, "{}{}[{}]", self.starred ? "*" : "", *TRY(represent_argument(cx, self.origin)),
                      *TRY(join_strs(cx, ", "_name, parts)));
}

bool is_own_attribute(const Str& name) {
    for (const char* own :
         {"__class__", "__origin__", "__args__", "__unpacked__", "__parameters__", "__typing_unpacked_tuple_args__",
          "__mro_entries__", "__reduce_ex__", "__reduce__", "__copy__", "__deepcopy__"}) {
        if (name.equals(own)) return true;
    }
    return false;
}

const BuiltinType<GenericAlias> alias_type{
    "types.GenericAlias", [](TypeBuilder& type) {
        type.flags(Type::subclassable | Type::weakly_referenceable | Type::keyed_only);
        type.constructor("(origin, args, /)", create_alias);
        type.slots.repr = slot<represent_alias>;
        type.slots.binary[BinaryOp::bit_or] = make_union;
        type.slots.get_attribute = [](Context& cx, Value self, Str& name) -> New<> {
            if (cx.stack_is_low()) return RecursionGuard::raise_too_deep(cx, "");
            return is_own_attribute(name) ? generic_get_attribute(cx, self, name)
                                          : get_attribute(cx, self.as<GenericAlias>().origin, name);
        };
        type.slots.get_item = [](Context& cx, Value self, Value key) -> New<> {
            const auto& alias = self.as<GenericAlias>();
            return alias_like(cx, alias, TRY(substitute(cx, self, *alias.arguments, key)), alias.starred);
        };
        type.slots.call = [](Context& cx, Value self, const Args& args) -> New<> {
            Ref<> made = TRY(call_with(cx, self.as<GenericAlias>().origin, args));
            if (set_attribute(cx, made, "__orig_class__"_name, self).failed() && !catch_error<AttributeError>(cx) &&
                !catch_error<TypeError>(cx))
                return Raised{};
            return made;
        };
        type.slots.compare = [](Context& cx, Value self, Value other, CompareOp op) -> New<> {
            if (!is<GenericAlias>(other) || !is_equality(op)) return not_implemented;
            const auto &left = self.as<GenericAlias>(), &right = other.as<GenericAlias>();
            const bool equal = left.starred == right.starred && TRY(same_or_equal(cx, left.origin, right.origin)) &&
                               TRY(same_or_equal(cx, left.arguments, right.arguments));
            return Value::boolean(equal == (op == CompareOp::equal));
        };
        type.slots.hash = [](Context& cx, Value self) -> Result<std::int64_t> {
            return valid_hash(TRY(hash_of(cx, self.as<GenericAlias>().origin)) ^
                              TRY(hash_of(cx, self.as<GenericAlias>().arguments)));
        };
        type.slots.iterate = [](Context& cx, Value self) -> New<> {
            const auto& alias = self.as<GenericAlias>();
            return iterate(cx, TRY(tuple_of(cx, TRY(alias_like(cx, alias, alias.arguments, true)))));
        };
        type.field("__origin__", &GenericAlias::origin);
        type.field("__args__", &GenericAlias::arguments);
        type.field("__unpacked__", &GenericAlias::starred);
        type.property("__parameters__",
                      [](Context& cx, GenericAlias& self) { return parameters_of(cx, *self.arguments); });
        type.property("__typing_unpacked_tuple_args__", [](Context&, GenericAlias& self) {
            return self.starred && self.origin == type_for<Tuple> ? Value(self.arguments) : none;
        });
        type.method("__mro_entries__(bases, /)",
                    [](Context& cx, GenericAlias& self, Value) { return tuple_of(cx, self.origin); });
        type.method("__instancecheck__(instance, /)", [](Context& cx, Value, Value) {
            return raise<TypeError>(cx, "isinstance() argument 2 cannot be a parameterized generic");
        });
        type.method("__subclasscheck__(subclass, /)", [](Context& cx, Value, Value) {
            return raise<TypeError>(cx, "issubclass() argument 2 cannot be a parameterized generic");
        });
        type.method("__reduce__()", [](Context& cx, GenericAlias& self) -> New<> {
            if (!self.starred) return tuple_of(cx, self.type, TRY(tuple_of(cx, self.origin, self.arguments)));
            // `next(map(next, map(iter, [alias])))`, with the alias not starred.
            const Ref<> next = TRY(find_builtin(cx, "next"_name));
            const Ref<> once = TRY(call(cx, type_for<Map>, next,
                                        TRY(call(cx, type_for<Map>, TRY(find_builtin(cx, "iter"_name)),
                                                 TRY(pack(cx, alias_like(cx, self, self.arguments, false)))))));
            return tuple_of(cx, next, TRY(tuple_of(cx, once)));
        });
        type.method("__dir__()", [](Context& cx, GenericAlias& self) -> New<> {
            const Ref<Set> names = TRY(to_set(cx, TRY(call(cx, TRY(find_builtin(cx, "dir"_name)), self.origin))));
            for (Str* own : {&"__origin__"_name, &"__args__"_name, &"__parameters__"_name, &"__unpacked__"_name})
                TRY(names->add(cx, own));
            return to_list(cx, names);
        });
    }};

const BuiltinType<UnionType> union_type{
    "types.UnionType", [](TypeBuilder& type) {
        type.flags(Type::keyed_only);
        type.slots.binary[BinaryOp::bit_or] = make_union;
        type.slots.repr = [](Context& cx, Value self) -> New<Str> {
            const Ref<List> parts = TRY(make<List>(cx));
            for (const Value member : union_members(self)->values()) {
                TRY(parts->append(cx, TRY(represent_argument(cx, member == type_for<NoneType> ? none : member))));
            }
            return join_strs(cx, " | "_name, parts);
        };
        type.slots.compare = [](Context& cx, Value self, Value other, CompareOp op) -> New<> {
            if (!is<UnionType>(other) || !is_equality(op)) return not_implemented;
            return compare(cx, TRY(to_set(cx, union_members(self))), TRY(to_set(cx, union_members(other))), op);
        };
        type.slots.hash = [](Context& cx, Value self) -> Result<std::int64_t> {
            return hash_of(cx, TRY(to_frozen_set(cx, union_members(self))));
        };
        type.slots.get_item = [](Context& cx, Value self, Value key) -> New<> {
            const Ref<Tuple> members = TRY(substitute(cx, self, *union_members(self), key));
            if (members->size == 0) return raise<TypeError>(cx, "Cannot take a Union of no types.");
            Ref<> result = (*members)[0];
            for (const Value member : members->values().after(1))
                result = TRY(binary_op(cx, BinaryOp::bit_or, result, member));
            return result;
        };
        type.field("__args__", &UnionType::members);
        type.property("__parameters__", [](Context& cx, UnionType& self) { return parameters_of(cx, *self.members); });
    }};

}  // namespace

New<> make_generic_alias(Context& cx, Value origin, Value arguments) {
    return create_alias(cx, type_for<GenericAlias>, origin, arguments);
}

Tuple* union_members(Value value) {
    return is_exactly<UnionType>(value) ? value.as<UnionType>().members.get() : nullptr;
}

New<> make_union(Context& cx, Value left, Value right) {
    const Ref<List> members = TRY(make<List>(cx));
    for (Value operand : {left, right}) {
        if (operand.is_none()) operand = type_for<NoneType>;
        const Tuple* nested = union_members(operand);
        if (nested == nullptr && !is<Type>(operand) && !is<GenericAlias>(operand)) return not_implemented;
        const Size earlier_count = members->size();
        for (const Value member : nested != nullptr ? nested->values() : Values(&operand, 1)) {
            // The members of one operand already differ from each other.
            const Values earlier(members->items.data(), earlier_count);
            if (!TRY(is_among(cx, earlier, member))) TRY(members->append(cx, member));
        }
    }
    if (members->size() == 1) return members->items[0];
    Ref<UnionType> made = TRY(make<UnionType>(cx));
    made->members = TRY(to_tuple(cx, members));
    return made;
}

}  // namespace skerry::py
