// The variables themselves are objects of `typing`, known here only by their hooks. One that has `__typing_subst__` is
// a variable, and one that has `__parameters__` holds variables. A class is left alone, even if it is generic.
#include "eval/object/classes/type_parameters.hpp"

#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

Size position_of(Values items, Value wanted) {
    for (Size index = 0; index < items.size(); ++index) {
        if (items[index] == wanted) return index;
    }
    return -1;
}

Status append_if_new(Context& cx, List& found, Value parameter) {
    if (position_of(found.items.values(), parameter) >= 0) return ok;
    return found.append(cx, parameter);
}

Status gather_parameters(Context& cx, Value argument, List& found) {
    const Ref<> hook = TRY(find_attribute(cx, argument, "__typing_subst__"_name));
    if (!hook.empty()) return append_if_new(cx, found, argument);
    const Ref<> inner = TRY(find_attribute(cx, argument, "__parameters__"_name));
    if (!is<Tuple>(inner)) return ok;
    for (const Value parameter : inner.as<Tuple>().values()) TRY(append_if_new(cx, found, parameter));
    return ok;
}

// Spreads `*tuple[int, str]` into its items. `*tuple[int, ...]` has no fixed length, and stays as it is.
Status append_spread(Context& cx, List& items, Value item) {
    if (is<Type>(item)) return items.append(cx, item);
    const Ref<> inner = TRY(find_attribute(cx, item, "__typing_unpacked_tuple_args__"_name));
    const Tuple* tuple = cast<Tuple>(inner);
    const bool is_fixed = tuple != nullptr && (tuple->size == 0 || (*tuple)[tuple->size - 1] != ellipsis);
    if (is_fixed) return items.extend(cx, inner);
    return items.append(cx, item);
}

New<Tuple> spread(Context& cx, Value key) {
    const Ref<List> items = TRY(make<List>(cx));
    const Values given = is<Tuple>(key) ? key.as<Tuple>().values() : Values(&key, 1);
    for (const Value item : given) TRY(append_spread(cx, *items, item));
    return to_tuple(cx, items);
}

// One value for each parameter. A TypeVarTuple or a ParamSpec first gathers its share of the key into one.
New<Tuple> values_for(Context& cx, Value self, const Tuple& parameters, Value key) {
    Ref<Tuple> given = TRY(spread(cx, key));
    for (const Value parameter : parameters.values()) {
        const Ref<> prepare = TRY(find_attribute(cx, parameter, "__typing_prepare_subst__"_name));
        if (prepare.or_none().is_none()) continue;
        const Ref<> prepared = TRY(call(cx, prepare, self, given));
        if (is<Tuple>(prepared)) {
            given = TRY(to_tuple(cx, prepared));
        } else {
            given = TRY(tuple_of(cx, prepared));
        }
    }
    if (given->size == parameters.size) return given;
    const char* const fault = given->size > parameters.size ? "many" : "few";
    return raise<TypeError>(cx, "Too {} arguments for {}; actual {}, expected {}", fault, Repr{self}, given->size,
                            parameters.size);
}

struct Substitution {
    [[nodiscard]] Value value_for(Value parameter) const {
        const Size index = position_of(parameters, parameter);
        return index < 0 ? parameter : values[index];
    }

    Values parameters;
    Values values;
};

// Subscripts something that holds variables with the values of those.
New<> substitute_within(Context& cx, Value argument, const Tuple& parameters, const Substitution& substitution) {
    const Ref<List> values = TRY(make<List>(cx));
    for (const Value parameter : parameters.values()) {
        const Value value = substitution.value_for(parameter);
        const bool is_variadic = type_of(parameter).slots.iterate != nullptr;
        if (is_variadic && is<Tuple>(value)) {
            TRY(values->extend(cx, value));
        } else {
            TRY(values->append(cx, value));
        }
    }
    const Ref<Tuple> key = TRY(to_tuple(cx, values));
    return get_item(cx, argument, key);
}

New<> substitute_in(Context& cx, Value argument, const Substitution& substitution) {
    const Ref<> hook = TRY(find_attribute(cx, argument, "__typing_subst__"_name));
    if (!hook.empty()) return call(cx, hook, substitution.value_for(argument));
    const Ref<> inner = TRY(find_attribute(cx, argument, "__parameters__"_name));
    if (!is<Tuple>(inner) || inner.as<Tuple>().size == 0) return argument;
    return substitute_within(cx, argument, inner.as<Tuple>(), substitution);
}

// `*Ts` becomes any number of arguments, and anything else becomes one.
Status append_substituted(Context& cx, List& result, Value argument, const Substitution& substitution) {
    if (is<Type>(argument)) return result.append(cx, argument);
    const Ref<> replaced = TRY(substitute_in(cx, argument, substitution));
    const Ref<> flag = TRY(find_attribute(cx, argument, "__typing_is_unpacked_typevartuple__"_name));
    const bool is_unpacked = TRY(is_true(cx, flag.or_none()));
    if (is_unpacked) return result.extend(cx, replaced);
    return result.append(cx, replaced);
}

}  // namespace

New<Tuple> type_parameters_of(Context& cx, const Tuple& arguments) {
    const Ref<List> found = TRY(make<List>(cx));
    for (const Value argument : arguments.values()) {
        if (is<Type>(argument)) continue;
        TRY(check_interrupts(cx));
        TRY(gather_parameters(cx, argument, *found));
    }
    return to_tuple(cx, found);
}

New<Tuple> substitute_type_parameters(Context& cx, Value self, const Tuple& arguments, Value key) {
    const Ref<Tuple> parameters = TRY(type_parameters_of(cx, arguments));
    if (parameters->size == 0) return raise<TypeError>(cx, "{} is not a generic class", Repr{self});
    const Ref<Tuple> values = TRY(values_for(cx, self, *parameters, key));
    const Substitution substitution{parameters->values(), values->values()};
    const Ref<List> result = TRY(make<List>(cx));
    for (const Value argument : arguments.values()) TRY(append_substituted(cx, *result, argument, substitution));
    return to_tuple(cx, result);
}

}  // namespace skerry::py
