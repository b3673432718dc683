// The objects that type annotations evaluate to: `list[int]` and `int | str`.
#include "eval/object/classes/class.hpp"
#include "eval/object/classes/descriptors.hpp"
#include "eval/object/classes/type_parameters.hpp"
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

// For the members of a union. Aliases are compared by equality, and classes by identity.
Result<bool> is_among(Context& cx, Values members, Value wanted) {
    TRY(check_interrupts(cx));
    for (const Value member : members) {
        if (member == wanted) return true;
        if (!is<GenericAlias>(member) || !is<GenericAlias>(wanted)) continue;
        if (TRY(same_or_equal(cx, member, wanted))) return true;
    }
    return false;
}

// Also true of the aliases that `typing` makes.
Result<bool> looks_like_alias(Context& cx, Value item) {
    const Ref<> origin = TRY(find_attribute(cx, item, "__origin__"_name));
    if (origin.empty()) return false;
    const Ref<> arguments = TRY(find_attribute(cx, item, "__args__"_name));
    return !arguments.empty();
}

// A class is shown as it is written in an annotation.
New<Str> represent_argument(Context& cx, Value item) {
    if (item == ellipsis) return "..."_name;
    const bool is_alias = TRY(looks_like_alias(cx, item));
    const Ref<> name = TRY(find_attribute(cx, item, "__qualname__"_name));
    const Ref<> module = TRY(find_attribute(cx, item, "__module__"_name));
    if (is_alias || name.empty() || module.or_none().is_none()) return to_repr(cx, item);
    if (is<Str>(module) && module.as<Str>().equals("builtins")) return to_str(cx, name);
    return format_str(cx, "{}.{}", StrOf{module}, StrOf{name});
}

Status append_shown(Context& cx, List& parts, Value item) {
    const Ref<Str> shown = TRY(represent_argument(cx, item));
    return parts.append(cx, shown);
}

// Aliases.

New<GenericAlias> create_alias(Context& cx, Type& type, Value origin, Value arguments) {
    Ref<GenericAlias> alias = TRY(make_as<GenericAlias>(cx, type));
    alias->origin = origin;
    if (is<Tuple>(arguments)) {
        alias->arguments = arguments.as<Tuple>();
    } else {
        alias->arguments = TRY(tuple_of(cx, arguments));
    }
    return alias;
}

New<> alias_like(Context& cx, const GenericAlias& model, Value arguments, bool starred) {
    Ref<GenericAlias> alias = TRY(create_alias(cx, type_for<GenericAlias>, model.origin, arguments));
    alias->starred = starred;
    return alias;
}

New<Str> represent_alias(Context& cx, GenericAlias& self) {
    const Ref<List> parts = TRY(make<List>(cx));
    for (const Value argument : self.arguments->values()) TRY(append_shown(cx, *parts, argument));
    if (parts->size() == 0) TRY(parts->append(cx, "()"_name));
    const Ref<Str> origin = TRY(represent_argument(cx, self.origin));
    const Ref<Str> arguments = TRY(join_strs(cx, ", "_name, parts));
    return format_str(cx, "{}{}[{}]", self.starred ? "*" : "", *origin, *arguments);
}

bool is_own_attribute(const Str& name) {
    for (const char* own :
         {"__class__", "__origin__", "__args__", "__unpacked__", "__parameters__", "__typing_unpacked_tuple_args__",
          "__mro_entries__", "__reduce_ex__", "__reduce__", "__copy__", "__deepcopy__"}) {
        if (name.equals(own)) return true;
    }
    return false;
}

// An alias stands in for its origin, in all but a few attributes.
New<> get_alias_attribute(Context& cx, GenericAlias& self, Str& name) {
    if (cx.stack_is_low()) return RecursionGuard::raise_too_deep(cx, "");
    if (is_own_attribute(name)) return generic_get_attribute(cx, self, name);
    return get_attribute(cx, self.origin, name);
}

New<> subscript_alias(Context& cx, GenericAlias& self, Value key) {
    const Ref<Tuple> arguments = TRY(substitute_type_parameters(cx, self, *self.arguments, key));
    return alias_like(cx, self, arguments, self.starred);
}

// The instance is told of the alias, if it takes attributes.
New<> call_alias(Context& cx, GenericAlias& self, const Args& args) {
    Ref<> made = TRY(call_with(cx, self.origin, args));
    const Status noted = set_attribute(cx, made, "__orig_class__"_name, self);
    if (noted.failed() && !catch_error<AttributeError>(cx) && !catch_error<TypeError>(cx)) return Raised{};
    return made;
}

New<> compare_aliases(Context& cx, GenericAlias& self, Value other, CompareOp op) {
    if (!is<GenericAlias>(other) || !is_equality(op)) return not_implemented;
    const auto& right = other.as<GenericAlias>();
    if (self.starred != right.starred) return equality_answer(op, false);
    const bool same_origin = TRY(same_or_equal(cx, self.origin, right.origin));
    if (!same_origin) return equality_answer(op, false);
    const bool same_arguments = TRY(same_or_equal(cx, self.arguments, right.arguments));
    return equality_answer(op, same_arguments);
}

Result<std::int64_t> hash_alias(Context& cx, GenericAlias& self) {
    const std::int64_t origin_hash = TRY(hash_of(cx, self.origin));
    const std::int64_t arguments_hash = TRY(hash_of(cx, self.arguments));
    return valid_hash(origin_hash ^ arguments_hash);
}

// `*alias` iterates over it, and gets one item: the same alias, starred.
New<> iterate_alias(Context& cx, GenericAlias& self) {
    const Ref<> starred = TRY(alias_like(cx, self, self.arguments, true));
    const Ref<Tuple> items = TRY(tuple_of(cx, starred));
    return iterate(cx, items);
}

Value unpacked_tuple_arguments(Context& /*cx*/, GenericAlias& self) {
    const bool is_unpacked_tuple = self.starred && self.origin == type_for<Tuple>;
    return is_unpacked_tuple ? Value(self.arguments) : none;
}

Raised refuse_instance_check(Context& cx, Value /*self*/, Value /*instance*/) {
    return raise<TypeError>(cx, "isinstance() argument 2 cannot be a parameterized generic");
}

Raised refuse_subclass_check(Context& cx, Value /*self*/, Value /*subclass*/) {
    return raise<TypeError>(cx, "issubclass() argument 2 cannot be a parameterized generic");
}

// No constructor makes a starred alias, so it is rebuilt as `next(map(next, map(iter, [alias])))` from the plain one.
New<> reduce_starred_alias(Context& cx, const GenericAlias& self) {
    const Ref<> next = TRY(find_builtin(cx, "next"_name));
    const Ref<> iter = TRY(find_builtin(cx, "iter"_name));
    const Ref<> plain = TRY(alias_like(cx, self, self.arguments, false));
    const Ref<Tuple> aliases = TRY(tuple_of(cx, plain));
    const Ref<> iterators = TRY(call(cx, type_for<Map>, iter, aliases));
    const Ref<> starred = TRY(call(cx, type_for<Map>, next, iterators));
    return pack(cx, next, tuple_of(cx, starred));
}

New<> reduce_alias(Context& cx, GenericAlias& self) {
    if (self.starred) return reduce_starred_alias(cx, self);
    return pack(cx, self.type, tuple_of(cx, self.origin, self.arguments));
}

New<> list_alias_names(Context& cx, GenericAlias& self) {
    const Ref<> dir = TRY(find_builtin(cx, "dir"_name));
    const Ref<> of_origin = TRY(call(cx, dir, self.origin));
    const Ref<Set> names = TRY(to_set(cx, of_origin));
    for (Str* own : {&"__origin__"_name, &"__args__"_name, &"__parameters__"_name, &"__unpacked__"_name}) {
        TRY(names->add(cx, own));
    }
    return to_list(cx, names);
}

void define_alias(TypeBuilder& type) {
    type.flags(Type::subclassable | Type::weakly_referenceable | Type::keyed_only);
    type.constructor("(origin, args, /)", create_alias);
    type.slots.repr = slot<represent_alias>;
    type.slots.binary[BinaryOp::bit_or] = make_union;
    type.slots.get_attribute = slot<get_alias_attribute>;
    type.slots.get_item = slot<subscript_alias>;
    type.slots.call = slot<call_alias>;
    type.slots.compare = slot<compare_aliases>;
    type.slots.hash = slot<hash_alias>;
    type.slots.iterate = slot<iterate_alias>;
    type.field("__origin__", &GenericAlias::origin);
    type.field("__args__", &GenericAlias::arguments);
    type.field("__unpacked__", &GenericAlias::starred);
    type.property("__parameters__",
                  [](Context& cx, GenericAlias& self) { return type_parameters_of(cx, *self.arguments); });
    type.property("__typing_unpacked_tuple_args__", unpacked_tuple_arguments);
    type.method("__mro_entries__(bases, /)",
                [](Context& cx, GenericAlias& self, Value) { return tuple_of(cx, self.origin); });
    type.method("__instancecheck__(instance, /)", refuse_instance_check);
    type.method("__subclasscheck__(subclass, /)", refuse_subclass_check);
    type.method("__reduce__()", reduce_alias);
    type.method("__dir__()", list_alias_names);
}

const BuiltinType<GenericAlias> alias_type{"types.GenericAlias", define_alias};

// Unions.

New<Str> represent_union(Context& cx, UnionType& self) {
    const Ref<List> parts = TRY(make<List>(cx));
    for (const Value member : self.members->values()) {
        const Value as_written = member == type_for<NoneType> ? none : member;
        TRY(append_shown(cx, *parts, as_written));
    }
    return join_strs(cx, " | "_name, parts);
}

// The order of the members counts for neither equality nor the hash.
New<> compare_unions(Context& cx, UnionType& self, Value other, CompareOp op) {
    if (!is<UnionType>(other) || !is_equality(op)) return not_implemented;
    const Ref<> left = TRY(to_set(cx, self.members));
    const Ref<> right = TRY(to_set(cx, union_members(other)));
    return compare(cx, left, right, op);
}

Result<std::int64_t> hash_union(Context& cx, UnionType& self) {
    const Ref<> members = TRY(to_frozen_set(cx, self.members));
    return hash_of(cx, members);
}

// The new members are joined with `|`, since some may be objects of `typing` with a union of their own.
New<> subscript_union(Context& cx, UnionType& self, Value key) {
    const Ref<Tuple> members = TRY(substitute_type_parameters(cx, self, *self.members, key));
    if (members->size == 0) return raise<TypeError>(cx, "Cannot take a Union of no types.");
    Ref<> result = (*members)[0];
    for (const Value member : members->values().after(1)) result = TRY(binary_op(cx, BinaryOp::bit_or, result, member));
    return result;
}

void define_union(TypeBuilder& type) {
    type.flags(Type::keyed_only);
    type.slots.binary[BinaryOp::bit_or] = make_union;
    type.slots.repr = slot<represent_union>;
    type.slots.compare = slot<compare_unions>;
    type.slots.hash = slot<hash_union>;
    type.slots.get_item = slot<subscript_union>;
    type.field("__args__", &UnionType::members);
    type.property("__parameters__", [](Context& cx, UnionType& self) { return type_parameters_of(cx, *self.members); });
}

const BuiltinType<UnionType> union_type{"types.UnionType", define_union};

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
        const Values added = nested != nullptr ? nested->values() : Values(&operand, 1);
        for (const Value member : added) {
            // The members of one operand already differ from each other.
            const Values earlier(members->items.data(), earlier_count);
            const bool is_repeated = TRY(is_among(cx, earlier, member));
            if (!is_repeated) TRY(members->append(cx, member));
        }
    }
    if (members->size() == 1) return members->items[0];
    Ref<UnionType> made = TRY(make<UnionType>(cx));
    made->members = TRY(to_tuple(cx, members));
    return made;
}

}  // namespace skerry::py
