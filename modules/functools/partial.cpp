// functools.partial: a function with some of its arguments given in advance.
#include "eval/object/classes/closure.hpp"
#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

struct Partial : Object {
    void visit(Visitor& visit) { visit(function, arguments, keywords); }

    Ref<> function;
    Ref<Tuple> arguments;
    Ref<Dict> keywords;
};

// The parts are held for the call, since `__setstate__` may replace them during it.
New<> call_partial(Context& cx, Value self, const Args& args) {
    const RecursionGuard guard(cx);
    TRY(guard.check(" while calling a Python object"));
    const Ref<> function = self.as<Partial>().function;
    const Ref<Tuple> bound = self.as<Partial>().arguments;
    const Dict& keywords = *self.as<Partial>().keywords;
    if (keywords.size == 0 && bound->size == 0) return call_with(cx, function, args);
    if (keywords.size == 0 && bound->size == 1) return call_with_first(cx, function, (*bound)[0], args);
    Vector<Value> values;
    TRY(values.append(cx, bound->begin(), bound->size));
    if (keywords.size == 0) {
        const Size named = args.keywords != nullptr ? args.keywords->size : 0;
        TRY(values.append(cx, args.values, args.count + named));
        return call_with(cx, function, {values.data(), bound->size + args.count, args.keywords});
    }
    TRY(values.append(cx, args.values, args.count));
    const Ref<Dict> merged = TRY(copy_dict(cx, keywords));
    if (args.keywords != nullptr) {
        const Ref<Dict> given = TRY(keywords_to_dict(cx, args));
        TRY(merged->update(cx, given));
    }
    return call_unpacked(cx, function, values.values(), merged.get());
}

// Makes a partial of a partial into one, which saves a call.
Status absorb(Context& cx, Partial& outer, const Partial& inner) {
    Ref<Dict> merged = TRY(copy_dict(cx, *inner.keywords));
    TRY(merged->update(cx, outer.keywords));
    outer.keywords = std::move(merged);
    Ref<> joined = TRY(binary_op(cx, BinaryOp::add, inner.arguments, outer.arguments));
    outer.arguments = Ref<Tuple>::from(std::move(joined));
    outer.function = inner.function;
    return ok;
}

New<> make_partial(Context& cx, Type& type, const Args& args) {
    if (args.count == 0) return raise<TypeError>(cx, "type 'partial' takes at least one argument");
    if (!is_callable(args.values[0])) return raise<TypeError>(cx, "the first argument must be callable");
    Ref<Partial> made = TRY(make_as<Partial>(cx, type));
    made->function = args.values[0];
    made->arguments = TRY(tuple_from(cx, args.positional().after(1)));
    made->keywords = TRY(keywords_to_dict(cx, args));
    if (type_of(args.values[0]).slots.call != call_partial) return made;
    auto& inner = args.values[0].as<Partial>();
    const Ref<Dict> attributes = TRY(copy_own_attributes(cx, inner));
    if (attributes->size == 0) TRY(absorb(cx, *made, inner));  // or they would be lost
    return made;
}

// What a pickle holds, in this order.
struct State {
    Value function;
    Value arguments;
    Value keywords;
    Value attributes;
};

Result<State> read_state(Context& cx, Value given) {
    const auto is_dict_or_none = [](Value value) { return value.is_none() || is<Dict>(value); };
    const Tuple* parts = cast<Tuple>(given);
    if (parts != nullptr && parts->size == 4) {
        const State state{(*parts)[0], (*parts)[1], (*parts)[2], (*parts)[3]};
        const bool has_dicts = is_dict_or_none(state.keywords) && is_dict_or_none(state.attributes);
        if (is_callable(state.function) && is<Tuple>(state.arguments) && has_dicts) return state;
    }
    return raise<TypeError>(cx, "invalid partial state");
}

New<Dict> to_exact_dict(Context& cx, Value dict_or_none) {
    if (dict_or_none.is_none()) return make<Dict>(cx);
    if (is_exactly<Dict>(dict_or_none)) return dict_or_none.as<Dict>();
    return copy_dict(cx, dict_or_none.as<Dict>());
}

Status restore(Context& cx, Partial& self, Value given) {
    const State state = TRY(read_state(cx, given));
    self.arguments = TRY(tuple_from(cx, state.arguments.as<Tuple>().values()));
    self.keywords = TRY(to_exact_dict(cx, state.keywords));
    self.function = state.function;
    Ref<> attributes = state.attributes;
    if (attributes.is_none()) attributes = TRY(make<Dict>(cx));
    return set_instance_dict(cx, self, attributes);
}

New<> reduce(Context& cx, Partial& self) {
    const Ref<Dict> attributes = TRY(instance_dict(cx, self));
    const Value kept_attributes = attributes->size > 0 ? Value(attributes) : none;
    const Ref<Tuple> state = TRY(pack(cx, self.function, self.arguments, self.keywords, kept_attributes));
    return pack(cx, self.type, pack(cx, self.function), state);
}

Status replace_attributes(Context& cx, Value self, Value value) {
    if (value.empty()) return raise<TypeError>(cx, "cannot delete __dict__");
    return set_instance_dict(cx, self, value);
}

New<Str> represent(Context& cx, Partial& self) {
    const ReprGuard guard(cx, self);
    if (guard.repeated()) return "..."_name;
    const Ref<List> arguments = TRY(list_from(cx, self.arguments->values()));
    TRY(arguments->insert(cx, 0, self.function));
    const Ref<Dict> keywords = self.keywords;  // held, since a repr may replace them
    return represent_call(cx, *self.type->display_name, arguments->items.values(), keywords.get());
}

void define_partial(TypeBuilder& type) {
    type.flags(Type::subclassable | Type::weakly_referenceable | Type::has_dict);
    type.property("__dict__", get_instance_dict, replace_attributes);
    type.generic();
    type.doc("partial(func, *args, **keywords): func with some of its arguments given in advance.");
    type.constructor("(func, /, *args, **keywords)", make_partial);
    type.field("func", &Partial::function);
    type.field("args", &Partial::arguments);
    type.field("keywords", &Partial::keywords);
    type.method("__reduce__()", reduce);
    type.method("__setstate__(state, /)", restore);
    type.slots.call = call_partial;
    type.slots.repr = slot<represent>;
}

void define_module(ModuleBuilder& module) { module.add_type<Partial>(); }

const BuiltinType<Partial> partial_type{"functools.partial", define_partial};
const BuiltinModule functools_module{"_functools", define_module};

}  // namespace
}  // namespace skerry::py
