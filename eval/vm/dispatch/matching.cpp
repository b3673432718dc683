// What the patterns of a `match` statement ask of their subject. One that takes values out gives a tuple of them, or
// None if the subject does not match.
#include "eval/object/prelude.hpp"
#include "eval/object/tables/set.hpp"
#include "eval/vm/dispatch/slow_paths.hpp"

namespace skerry::py::slow {
namespace {

New<> match_sequence(Context& cx, Value subject, Value length, bool may_be_longer) {
    const Size wanted = TRY(to_int64(cx, length));
    if (!type_of(subject).has(Type::matches_sequence)) return false_value;
    if (may_be_longer && wanted == 0) return true_value;
    const Size actual = TRY(length_of(cx, subject));
    return Value::boolean(may_be_longer ? actual >= wanted : actual == wanted);
}

// The subject need not know negative indices.
New<> item_from_end(Context& cx, Value subject, Value distance) {
    const Size back = TRY(to_int64(cx, distance));
    const Size length = TRY(length_of(cx, subject));
    const Ref<> index = TRY(make_int(cx, length - back));
    return get_item(cx, subject, index);
}

New<> match_mapping(Context& cx, Value subject, Value least_length) {
    const Size wanted = TRY(to_int64(cx, least_length));
    if (!type_of(subject).has(Type::matches_mapping)) return false_value;
    if (wanted == 0) return true_value;
    const Size actual = TRY(length_of(cx, subject));
    return Value::boolean(actual >= wanted);
}

// Asks with `get`, so that a defaultdict gains no key.
New<> match_keys(Context& cx, Value subject, const Tuple& keys) {
    const Ref<Set> seen = TRY(make<Set>(cx));
    const Value absent = seen;  // no mapping can hold it
    Ref<Tuple> values = TRY(allocate_tuple(cx, keys.size));
    for (Size index = 0; index < keys.size; ++index) {
        const Value key = keys[index];
        const bool is_repeated = TRY(seen->contains(cx, key));
        if (is_repeated) return raise<ValueError>(cx, "mapping pattern checks duplicate key ({})", Repr{key});
        TRY(seen->add(cx, key));
        Ref<> value = TRY(call_method(cx, subject, "get"_name, key, absent));
        if (value == absent) return none;
        (*values)[index] = std::move(value);
    }
    return values;
}

New<> without_keys(Context& cx, Value subject, const Tuple& keys) {
    Ref<Dict> rest = TRY(make<Dict>(cx));
    TRY(merge_mapping(cx, *rest, subject));
    for (const Value key : keys.values()) TRY(rest->remove(cx, key));
    return rest;
}

// The class's `__match_args__`, which must have a name for each of so many positional patterns. Empty if there are no
// such patterns, or the one stands for the subject itself, as in `int(n)`.
New<Tuple> positional_names(Context& cx, Type& type, Size count) {
    if (count == 0) return Ref<Tuple>();
    Ref<> declared = TRY(find_attribute(cx, type, "__match_args__"_name));
    if (!declared.empty() && !is_exactly<Tuple>(declared))
        return raise<TypeError>(cx, "{}.__match_args__ must be a tuple (got {})", type, type_name(declared));
    Size allowed = type.has(Type::matches_self) ? 1 : 0;
    if (!declared.empty()) allowed = declared.as<Tuple>().size;
    if (count <= allowed) return Ref<Tuple>::from(std::move(declared));
    const char* const plural = allowed == 1 ? "" : "s";
    return raise<TypeError>(cx, "{}() accepts {} positional sub-pattern{} ({} given)", type, allowed, plural, count);
}

// Empty if the subject has no such attribute.
New<> attribute_for_pattern(Context& cx, Value subject, const Type& type, Value name, Set& seen) {
    if (!is_exactly<Str>(name))
        return raise<TypeError>(cx, "__match_args__ elements must be strings (got {})", type_name(name));
    const bool is_repeated = TRY(seen.contains(cx, name));
    if (is_repeated) return raise<TypeError>(cx, "{}() got multiple sub-patterns for attribute {}", type, Repr{name});
    TRY(seen.add(cx, name));
    return find_attribute(cx, subject, name.as<Str>());
}

New<> match_class(Context& cx, Value subject, Value kind, Value positional_count, Value keyword_names) {
    // Both are constants, which `code.replace` may have changed.
    const Size positional = static_cast<compile::Register>(TRY(to_uint64(cx, positional_count)));
    const Ref<Tuple> keywords = TRY(to_tuple(cx, keyword_names));
    if (!is<Type>(kind)) return raise<TypeError>(cx, "called match pattern must be a type");
    const bool is_of_kind = TRY(is_instance(cx, subject, kind));
    if (!is_of_kind) return none;
    auto& type = kind.as<Type>();
    const Ref<Tuple> declared = TRY(positional_names(cx, type, positional));
    const Ref<Set> seen = TRY(make<Set>(cx));
    Ref<Tuple> values = TRY(allocate_tuple(cx, positional + keywords->size));
    for (Size index = 0; index < values->size; ++index) {
        const bool is_positional = index < positional;
        if (is_positional && declared.empty()) {
            (*values)[index] = subject;
            continue;
        }
        const Value name = is_positional ? (*declared)[index] : (*keywords)[index - positional];
        Ref<> value = TRY(attribute_for_pattern(cx, subject, type, name, *seen));
        if (value.empty()) return none;
        (*values)[index] = std::move(value);
    }
    return values;
}

}  // namespace

New<> match(Context& cx, compile::Intrinsic which, Values arguments) {
    using compile::Intrinsic;
    const Value subject = arguments[0];
    switch (which) {
        case Intrinsic::match_sequence: return match_sequence(cx, subject, arguments[1], arguments[2] != false_value);
        case Intrinsic::item_from_end: return item_from_end(cx, subject, arguments[1]);
        case Intrinsic::match_mapping: return match_mapping(cx, subject, arguments[1]);
        case Intrinsic::match_keys: return match_keys(cx, subject, arguments[1].as<Tuple>());
        case Intrinsic::without_keys: return without_keys(cx, subject, arguments[1].as<Tuple>());
        default: return match_class(cx, subject, arguments[1], arguments[2], arguments[3]);
    }
}

}  // namespace skerry::py::slow
