// Exception groups, and the splitting and merging behind `except*`.
#include "eval/object/prelude.hpp"
#include "eval/object/tables/set.hpp"

namespace skerry::py {
namespace {

// Whether every member is an Exception, and not just a BaseException. ValueError for one that is neither.
Result<bool> are_all_ordinary(Context& cx, const Tuple& members) {
    bool all_ordinary = true;
    for (Size index = 0; index < members.size; ++index) {
        if (!is<BaseException>(members[index])) {
            return raise<ValueError>(cx, "Item {} of second argument (exceptions) is not an exception", index);
        }
        if (!is<Exception>(members[index])) all_ordinary = false;
    }
    return all_ordinary;
}

// `except Exception` catches a group only if it would catch all its members.
New<> create(Context& cx, Type& requested, const Args& args) {
    if (args.count != 2) {
        return raise<TypeError>(cx, "BaseExceptionGroup.__new__() takes exactly 2 arguments ({} given)", args.count);
    }
    if (!is<Str>(args.values[0])) {
        return raise<TypeError>(cx, "BaseExceptionGroup.__new__() argument 1 must be str, not {}",
                                type_name(args.values[0]));
    }
    if (!is_sequence(args.values[1])) return raise<TypeError>(cx, "second argument (exceptions) must be a sequence");
    const Ref<Tuple> members = TRY(to_tuple(cx, args.values[1]));
    if (members->size == 0) return raise<ValueError>(cx, "second argument (exceptions) must be a non-empty sequence");
    const bool all_ordinary = TRY(are_all_ordinary(cx, *members));
    if (!all_ordinary && requested.is_subtype_of(type_for<Exception>)) {
        if (&requested == &type_for<ExceptionGroup>) {
            return raise<TypeError>(cx, "Cannot nest BaseExceptions in an ExceptionGroup");
        }
        return raise<TypeError>(cx, "Cannot nest BaseExceptions in '{}'", requested);
    }
    Type& type = all_ordinary && &requested == &type_for<BaseExceptionGroup> ? type_for<ExceptionGroup> : requested;
    const Ref<Tuple> arguments = TRY(tuple_from(cx, args.positional()));
    Ref<> group = TRY(allocate_exception(cx, type, *arguments));
    group.as<BaseExceptionGroup>().message = args.values[0].as<Str>();
    group.as<BaseExceptionGroup>().exceptions = members;
    return group;
}

// A group like `original`, with other members. None if there are none.
New<> derive_like(Context& cx, BaseException& original, List& members) {
    if (members.size() == 0) return none;
    Ref<> derived = TRY(call_method(cx, original, "derive"_name, members));
    if (!is<BaseExceptionGroup>(derived)) {
        return raise<TypeError>(cx, "derive must return an instance of BaseExceptionGroup");
    }
    auto& group = derived.as<BaseException>();
    group.traceback = original.traceback;
    group.context = original.context;
    group.cause = original.cause;
    group.suppress_context = true;
    const Ref<> notes = TRY(find_attribute(cx, original, "__notes__"_name));
    if (!notes.empty() && is_sequence(notes)) {
        const Ref<List> own_notes = TRY(to_list(cx, notes));
        TRY(set_attribute(cx, group, "__notes__"_name, own_notes));
    }
    return derived;
}

using Matcher = Result<bool> (*)(Context&, Value exception, Value condition);

// Splits a tree of groups in two of the same shape, leaving out the groups that become empty. A group that matches goes
// whole. A part with nothing in it is None. `rest` may be null, which saves deriving its groups.
Status split_by(Context& cx, Value exception, Matcher matcher, Value condition, Ref<>& match, Ref<>* rest) {
    const bool matches = TRY(matcher(cx, exception, condition));
    if (matches || !is<BaseExceptionGroup>(exception)) {
        match = matches ? exception : none;
        if (rest != nullptr) *rest = matches ? none : exception;
        return ok;
    }
    const RecursionGuard guard(cx);
    TRY(guard.check(" in exceptiongroup_split_recursive"));
    auto& group = exception.as<BaseExceptionGroup>();
    const Ref<List> matched = TRY(make<List>(cx));
    const Ref<List> others = TRY(make<List>(cx));
    for (const Value member : group.exceptions->values()) {
        Ref<> inner_match;
        Ref<> inner_rest = none;
        Ref<>* const wanted_rest = rest != nullptr ? &inner_rest : nullptr;
        TRY(split_by(cx, member, matcher, condition, inner_match, wanted_rest));
        if (!inner_match.is_none()) TRY(matched->append(cx, inner_match));
        if (!inner_rest.is_none()) TRY(others->append(cx, inner_rest));
    }
    match = TRY(derive_like(cx, group, *matched));
    if (rest != nullptr) *rest = TRY(derive_like(cx, group, *others));
    return ok;
}

Result<bool> satisfies(Context& cx, Value exception, Value predicate) {
    const Ref<> verdict = TRY(call(cx, predicate, exception));
    return is_true(cx, verdict);
}

// Exceptions are listed by their ids, since a class may define equality.
Result<bool> is_listed(Context& cx, Value exception, Value identities) {
    const Ref<> identity = TRY(make_int(cx, identity_of(exception)));
    return identities.as<Set>().contains(cx, identity);
}

Result<Matcher> matcher_for(Context& cx, Value condition) {
    if (is_callable(condition) && !is<Type>(condition)) return &satisfies;
    const Values kinds = is_exactly<Tuple>(condition) ? condition.as<Tuple>().values() : Values(&condition, 1);
    for (const Value kind : kinds) {
        if (!is_exception_class(kind)) {
            return raise<TypeError>(cx, "expected a function, exception type or tuple of exception types");
        }
    }
    return &exception_matches;
}

Status gather_leaves(Context& cx, Value exception, AnySet& identities) {
    if (!is<BaseExceptionGroup>(exception)) {
        const Ref<> identity = TRY(make_int(cx, identity_of(exception)));
        return identities.add(cx, identity);
    }
    const RecursionGuard guard(cx);
    TRY(guard.check());
    for (const Value member : exception.as<BaseExceptionGroup>().exceptions->values()) {
        TRY(gather_leaves(cx, member, identities));
    }
    return ok;
}

New<Str> describe(Context& cx, BaseExceptionGroup& self) {
    const Size count = self.exceptions->size;
    return format_str(cx, "{} ({} sub-exception{})", *self.message, count, count > 1 ? "s" : "");
}

New<> derive(Context& cx, BaseExceptionGroup& self, Value members) {
    return call(cx, type_for<BaseExceptionGroup>, self.message, members);
}

New<> split(Context& cx, Value self, Value condition) {
    const Matcher matcher = TRY(matcher_for(cx, condition));
    Ref<> match;
    Ref<> rest;
    TRY(split_by(cx, self, matcher, condition, match, &rest));
    return tuple_of(cx, match, rest);
}

New<> subgroup(Context& cx, Value self, Value condition) {
    const Matcher matcher = TRY(matcher_for(cx, condition));
    Ref<> match;
    TRY(split_by(cx, self, matcher, condition, match, nullptr));
    return match;
}

void define_base_group(TypeBuilder& type) {
    type.flags(Type::subclassable);
    type.generic();
    type.constructor("(*args, **kwargs)", create);
    type.field("message", &BaseExceptionGroup::message);
    type.field("exceptions", &BaseExceptionGroup::exceptions);
    type.slots.str = slot<describe>;
    type.method("derive(excs, /)", derive);
    type.method("split(condition, /)", split);
    type.method("subgroup(condition, /)", subgroup);
}

const BuiltinType<BaseExceptionGroup> base_group_type{"BaseExceptionGroup", type_for<BaseException>, define_base_group};

const BuiltinType<ExceptionGroup, BaseExceptionGroup> group_type{
    "ExceptionGroup", type_for<BaseExceptionGroup>, type_for<Exception>,
    [](TypeBuilder& type) { type.flags(Type::subclassable | Type::weakly_referenceable); }};

// Whether an overridden `split` has given what it should.
bool is_pair_of_parts(Value pair) {
    if (!is<Tuple>(pair) || pair.as<Tuple>().size != 2) return false;
    for (const Value part : pair.as<Tuple>().values()) {
        if (!part.is_none() && !is<BaseException>(part)) return false;
    }
    return true;
}

// A part that was split off and raised again still has the traceback and the links of its source.
bool is_part_of(const BaseException& error, const BaseException& source) {
    return error.traceback == source.traceback && error.cause == source.cause && error.context == source.context;
}

}  // namespace

Status split_for_except_star(Context& cx, Value exception, Value classes, Ref<>& match, Ref<>& rest) {
    const bool matches = TRY(exception_matches(cx, exception, classes));
    const Values kinds = is<Tuple>(classes) ? classes.as<Tuple>().values() : Values(&classes, 1);
    for (const Value kind : kinds) {
        if (kind.as<Type>().is_subtype_of(type_for<BaseExceptionGroup>)) {
            return raise<TypeError>(cx, "catching ExceptionGroups with except* is not allowed. Use except instead.");
        }
    }
    match = matches ? exception : none;
    rest = matches ? none : exception;
    if (!is<BaseExceptionGroup>(exception)) {
        if (!matches) return ok;
        const Ref<Tuple> members = TRY(tuple_of(cx, exception));
        match = TRY(call(cx, type_for<BaseExceptionGroup>, ""_name, members));
        return ok;
    }
    if (matches) return ok;
    const Ref<> pair = TRY(call_method(cx, exception, "split"_name, classes));
    if (!is_pair_of_parts(pair)) {
        return raise<TypeError>(cx, "{}.split must return a pair of exceptions or None", type_name(exception));
    }
    match = pair.as<Tuple>()[0];
    rest = pair.as<Tuple>()[1];
    return ok;
}

// What was raised again, or never caught, goes back into the shape of the original group. Anything new is put beside
// that, in a group with no message.
New<> combine_for_except_star(Context& cx, Value original, const List& raised) {
    const auto& source = original.as<BaseException>();
    const Ref<List> fresh = TRY(make<List>(cx));
    const Ref<Set> raised_again = TRY(make<Set>(cx));
    for (const Value exception : raised.items.values()) {
        if (exception.is_none()) continue;
        if (!is<BaseExceptionGroup>(original)) return exception;  // at most one clause has run
        if (is_part_of(exception.as<BaseException>(), source)) {
            TRY(gather_leaves(cx, exception, *raised_again));
        } else {
            TRY(fresh->append(cx, exception));
        }
    }
    Ref<> kept;
    TRY(split_by(cx, original, is_listed, raised_again, kept, nullptr));
    if (fresh->size() == 0) return kept;
    if (!kept.is_none()) TRY(fresh->append(cx, kept));

    return call(cx, type_for<BaseExceptionGroup>, ""_name, fresh);
}

}  // namespace skerry::py
