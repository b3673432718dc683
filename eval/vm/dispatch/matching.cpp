// What the patterns of a `match` statement ask of their subject.
#include "eval/object/prelude.hpp"
#include "eval/object/tables/set.hpp"
#include "eval/vm/dispatch/slow_paths.hpp"

namespace skerry::py::slow {
namespace {

New<> match_keys(Context& cx, Value subject, const Tuple& keys) {
    const Ref<Set> seen = TRY(make<Set>(cx));
    Ref<Tuple> values = TRY(allocate_tuple(cx, keys.size));
    for (Size index = 0; index < keys.size; ++index) {
        if (TRY(seen->contains(cx, keys[index])))
            return raise<ValueError>(cx, "mapping pattern checks duplicate key ({})", Repr{keys[index]});
        TRY(seen->add(cx, keys[index]));
        (*values)[index] = TRY(call_method(cx, subject, "get"_name, keys[index], seen));  // the set stands for "absent"
        if ((*values)[index] == seen) return none;
    }
    return values;
}

New<> match_class(Context& cx, Value subject, Value kind, Size positional, const Tuple& keywords) {
    if (!is<Type>(kind)) return raise<TypeError>(cx, "called match pattern must be a type");
    if (!TRY(is_instance(cx, subject, kind))) return none;
    const Type& type = kind.as<Type>();
    const Ref<> declared = positional > 0 ? TRY(find_attribute(cx, kind, "__match_args__"_name)) : Ref<>();
    if (!declared.empty() && !is_exactly<Tuple>(declared))
        return raise<TypeError>(cx, "{}.__match_args__ must be a tuple (got {})", type, type_name(declared));
    const Size allowed = !declared.empty() ? declared.as<Tuple>().size : type.has(Type::matches_self) ? 1 : 0;
    if (positional > allowed)
        return raise<TypeError>(cx, "{}() accepts {} positional sub-pattern{} ({} given)", type, allowed,
                                allowed == 1 ? "" : "s", positional);
    const Ref<Set> seen = TRY(make<Set>(cx));
    Ref<Tuple> values = TRY(allocate_tuple(cx, positional + keywords.size));
    for (Size index = 0; index < values->size; ++index) {
        (*values)[index] = subject;
        if (index < positional && declared.empty()) continue;
        const Value name = index < positional ? declared.as<Tuple>()[index] : keywords[index - positional];
        if (!is_exactly<Str>(name))
            return raise<TypeError>(cx, "__match_args__ elements must be strings (got {})", type_name(name));
        if (TRY(seen->contains(cx, name)))
            return raise<TypeError>(cx, "{}() got multiple sub-patterns for attribute {}", type, Repr{name});
        TRY(seen->add(cx, name));
        (*values)[index] = TRY(find_attribute(cx, subject, name.as<Str>()));
        if ((*values)[index].empty()) return none;
    }
    return values;
}

}  // namespace

New<> match(Context& cx, compile::Intrinsic which, Values arguments) {
    using compile::Intrinsic;
    const Value subject = arguments[0];
    if (which == Intrinsic::match_class)
        return match_class(cx, subject, arguments[1], TRY(to_uint64(cx, arguments[2])) & 0xffff,
                           *TRY(to_tuple(cx, arguments[3])));
    if (which == Intrinsic::match_keys) return match_keys(cx, subject, arguments[1].as<Tuple>());
    if (which == Intrinsic::without_keys) {
        Ref<Dict> rest = TRY(make<Dict>(cx));
        TRY(merge_mapping(cx, *rest, subject));
        for (const Value key : arguments[1].as<Tuple>().values()) TRY(rest->remove(cx, key));
        return rest;
    }
    const Size count = TRY(to_int64(cx, arguments[1]));
    if (which == Intrinsic::item_from_end)
        return get_item(cx, subject, TRY(make_int(cx, TRY(length_of(cx, subject)) - count)));
    if (!type_of(subject).has(which == Intrinsic::match_mapping ? Type::matches_mapping : Type::matches_sequence))
        return false_value;
    if (which == Intrinsic::match_sequence && arguments[2] == false_value)
        return Value::boolean(TRY(length_of(cx, subject)) == count);
    return Value::boolean(count == 0 || TRY(length_of(cx, subject)) >= count);
}

}  // namespace skerry::py::slow
