// `_functools`: reduce, partial, cmp_to_key and the cache behind lru_cache.
#include "eval/object/classes/closure.hpp"
#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

New<> reduce(Context& cx, Value function, Value iterable, Value initial) {
    if (!is_iterable(iterable)) return raise<TypeError>(cx, "reduce() arg 2 must support iteration");
    Ref<> total = initial;
    TRY(for_each(cx, iterable, [&](const Ref<>& item) -> Status {
        total = total.empty() ? item : TRY(call(cx, function, total, item));
        return ok;
    }));
    if (total.empty()) return raise<TypeError>(cx, "reduce() of empty iterable with no initial value");
    return total;
}

struct Partial : Object {
    void visit(Visitor& visit) { visit(function, arguments, keywords); }

    Ref<> function;
    Ref<Tuple> arguments;
    Ref<Dict> keywords;
};

New<> call_partial(Context& cx, Value self, const Args& args) {
    const RecursionGuard guard(cx);
    TRY(guard.check(" while calling a Python object"));
    const Ref<> function = self.as<Partial>().function;
    const Ref<Tuple> bound = self.as<Partial>().arguments;
    const Dict& keywords = *self.as<Partial>().keywords;
    if (keywords.size == 0 && bound->size <= 1)
        return bound->size == 0 ? call_with(cx, function, args) : call_with_first(cx, function, (*bound)[0], args);
    Vector<Value> values;
    TRY(values.append(cx, bound->begin(), bound->size));
    if (keywords.size == 0) {
        TRY(values.append(cx, args.values, args.count + (args.keywords != nullptr ? args.keywords->size : 0)));
        return call_with(cx, function, {values.data(), bound->size + args.count, args.keywords});
    }
    TRY(values.append(cx, args.values, args.count));
    const Ref<Dict> merged = TRY(copy_dict(cx, keywords));
    if (args.keywords != nullptr) TRY(merged->update(cx, TRY(keywords_to_dict(cx, args))));
    return call_unpacked(cx, function, values.values(), merged.get());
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
    if (TRY(copy_own_attributes(cx, inner))->size > 0) return made;
    Ref<Dict> merged = TRY(copy_dict(cx, *inner.keywords));
    TRY(merged->update(cx, made->keywords));
    made->keywords = std::move(merged);
    made->arguments = Ref<Tuple>::from(TRY(binary_op(cx, BinaryOp::add, inner.arguments, made->arguments)));
    made->function = inner.function;
    return made;
}

Status set_partial_state(Context& cx, Partial& self, Value given) {
    const Tuple* state = cast<Tuple>(given);
    if (state == nullptr || state->size != 4 || !is_callable((*state)[0]) || !is<Tuple>((*state)[1]) ||
        !((*state)[2].is_none() || is<Dict>((*state)[2])) || !((*state)[3].is_none() || is<Dict>((*state)[3])))
        return raise<TypeError>(cx, "invalid partial state");
    const Value keywords = (*state)[2], attributes = (*state)[3];
    self.arguments = TRY(tuple_from(cx, (*state)[1].as<Tuple>().values()));
    self.keywords = keywords.is_none()           ? TRY(make<Dict>(cx))
                    : is_exactly<Dict>(keywords) ? Ref<Dict>(keywords.as<Dict>())
                                                 : TRY(copy_dict(cx, keywords.as<Dict>()));
    self.function = (*state)[0];
    return set_instance_dict(cx, self, attributes.is_none() ? Ref<>(TRY(make<Dict>(cx))) : Ref<>(attributes));
}

void define_partial(TypeBuilder& type) {
    type.flags(Type::subclassable | Type::weakly_referenceable | Type::has_dict);
    type.property("__dict__", get_instance_dict, [](Context& cx, Value self, Value value) {
        return value.empty() ? raise<TypeError>(cx, "cannot delete __dict__") : set_instance_dict(cx, self, value);
    });
    type.generic();
    type.doc("partial(func, *args, **keywords): func with some of its arguments given in advance.");
    type.constructor("(func, /, *args, **keywords)", make_partial);
    type.field("func", &Partial::function);
    type.field("args", &Partial::arguments);
    type.field("keywords", &Partial::keywords);
    type.method("__reduce__()", [](Context& cx, Partial& self) -> New<> {
        const Ref<Dict> attributes = TRY(instance_dict(cx, self));
        return pack(
            cx, self.type, pack(cx, self.function),
            pack(cx, self.function, self.arguments, self.keywords, attributes->size > 0 ? attributes.get() : nullptr));
    });
    type.method("__setstate__(state, /)", set_partial_state);
    type.slots.call = call_partial;
    type.slots.repr = [](Context& cx, Value value) -> New<Str> {
        const auto& self = value.as<Partial>();
        const ReprGuard guard(cx, value);
        if (guard.repeated()) return "..."_name;
        const Ref<List> arguments = TRY(list_from(cx, self.arguments->values()));
        TRY(arguments->insert(cx, 0, self.function));
        return represent_call(cx, *self.type->display_name, arguments->items.values(), Ref<Dict>(self.keywords).get());
    };
}

struct KeyWrapper : Object {
    void visit(Visitor& visit) { visit(comparator, object); }

    Ref<> comparator;
    Ref<> object;
};

New<> make_key(Context& cx, Value comparator, Value object) {
    Ref<KeyWrapper> made = TRY(make<KeyWrapper>(cx));
    made->comparator = comparator;
    made->object = object;
    return made;
}

void define_key(TypeBuilder& type) {
    type.writable_field("obj", &KeyWrapper::object);
    type.slots.hash = unhashable;
    type.slots.call = [](Context& cx, Value self, const Args& args) -> New<> {
        const Size named = args.keywords != nullptr ? args.keywords->size : 0;
        if (args.count + named != 1 || (named == 1 && !(*args.keywords)[0].as<Str>().equals("obj")))
            return raise<TypeError>(cx, "K() takes exactly one argument, obj");
        return make_key(cx, self.as<KeyWrapper>().comparator, args.values[0]);
    };
    type.slots.compare = [](Context& cx, Value self, Value other, CompareOp op) -> New<> {
        if (!is<KeyWrapper>(other)) return raise<TypeError>(cx, "other argument must be K instance");
        const Ref<> left = self.as<KeyWrapper>().object, right = other.as<KeyWrapper>().object;
        if (left.empty() || right.empty()) return raise<AttributeError>(cx, "object");
        return compare(cx, TRY(call(cx, self.as<KeyWrapper>().comparator, left, right)), Value::small(0), op);
    };
}

// The dict's own order is the order of use: a hit moves its entry to the end.
struct Cache : Object {
    void visit(Visitor& visit) { visit(function, results, info_type); }

    Ref<> function;
    Ref<Dict> results;
    Ref<> info_type;
    Size most = -1;  // negative for no limit
    Size hits = 0;
    Size misses = 0;
    Size oldest = 0;  // no live entry lies before it, unless the dict has been rebuilt since `rebuilt_at`
    const Dict::Entry* rebuilt_at = nullptr;
    bool typed = false;
};

New<> key_for(Context& cx, const Cache& self, const Args& args) {
    if (!self.typed && args.keywords == nullptr) {
        if (args.count == 1 && (is_exact_int(args.values[0]) || is_exactly<Str>(args.values[0]))) return args.values[0];
        return tuple_from(cx, args.positional());
    }
    const Values all(args.values, args.count + (args.keywords != nullptr ? args.keywords->size : 0));
    Vector<Value> parts;
    TRY(parts.append(cx, all.begin(), all.size()));
    if (args.keywords != nullptr) {
        TRY(parts.push(cx, type_for<Cache>));  // a mark that no argument equals
        TRY(parts.append(cx, args.keywords->begin(), args.keywords->size));
    }
    for (const Value value : self.typed ? all : Values()) TRY(parts.push(cx, type_of(value)));
    return tuple_from(cx, parts.values());
}

void evict_oldest(Cache& self) {
    Dict& results = *self.results;
    if (std::exchange(self.rebuilt_at, results.entries) != results.entries || self.oldest >= results.used ||
        (self.oldest > 0 && !results.entries[self.oldest - 1].key.empty()))
        self.oldest = 0;
    if (results.next(self.oldest) != nullptr) results.remove_at(self.oldest - 1);
}

New<> call_cached(Context& cx, Cache& self, const Args& args) {
    if (self.most == 0) return ++self.misses, call_with(cx, self.function, args);
    const Ref<> key = TRY(key_for(cx, self, args));
    const std::int64_t hash = TRY(hash_of(cx, key));
    Dict& results = *self.results;
    if (const Size index = TRY(results.find(cx, key, hash)); index >= 0) {
        ++self.hits;
        if (self.most < 0 || index == results.used - 1) return results.entries[index].value;
        const Ref<> stored_key = results.entries[index].key;
        Ref<> result = results.remove_at(index);
        TRY(results.set_hashed(cx, stored_key, hash, result));
        return result;
    }
    ++self.misses;
    Ref<> result = TRY(call_with(cx, self.function, args));
    TRY(results.set_hashed(cx, key, hash, result));
    if (self.most > 0 && results.size > self.most) evict_oldest(self);
    return result;
}

New<> make_cache(Context& cx, Type& type, Value function, Value most, bool typed, Value info_type) {
    if (!is_callable(function)) return raise<TypeError>(cx, "the first argument must be callable");
    if (!most.is_none() && !has_index(most)) return raise<TypeError>(cx, "maxsize should be integer or None");
    Ref<Cache> made = TRY(make_as<Cache>(cx, type));
    made->function = function;
    made->results = TRY(make<Dict>(cx));
    made->info_type = info_type;
    made->most = most.is_none() ? -1 : larger(TRY(to_int64(cx, most)), 0);
    made->typed = typed;
    return made;
}

void define_cache(TypeBuilder& type) {
    type.flags(Type::weakly_referenceable | Type::binds_as_method);
    type.instance_dict();
    type.constructor("(user_function, maxsize, typed, cache_info_type)", make_cache);
    type.method("cache_info()", [](Context& cx, Cache& self) -> New<> {
        const Ref<> most = self.most < 0 ? Ref<>(none) : TRY(make_int(cx, self.most));
        return call(cx, self.info_type, Value::small(self.hits), Value::small(self.misses), most,
                    Value::small(self.results->size));
    });
    type.method("cache_clear()", [](Context&, Cache& self) {
        self.hits = self.misses = 0;
        self.results->clear();
    });
    type.method("__reduce__()", [](Context& cx, Value self) { return get_attribute(cx, self, "__qualname__"_name); });
    type.method("__copy__()", [](Context&, Value self) { return self; });
    type.method("__deepcopy__(memo, /)", [](Context&, Value self, Value) { return self; });
    type.slots.call = slot<call_cached>;
    type.slots.descriptor_get = [](Context& cx, Value self, Value instance, Value) {
        return instance.empty() ? New<>(self) : New<>(make_bound_method(cx, self, instance));
    };
}

void define_module(ModuleBuilder& module) {
    module.add_types<Partial, Cache>();
    module.function("reduce(function, iterable, initial=<absent>, /)", reduce);
    module.function("cmp_to_key(mycmp)", [](Context& cx, Value comparator) { return make_key(cx, comparator, {}); });
}

const BuiltinType<Partial> partial_type{"functools.partial", define_partial};
const BuiltinType<KeyWrapper> key_type{"functools.KeyWrapper", define_key};
const BuiltinType<Cache> cache_type{"functools._lru_cache_wrapper", define_cache};
const BuiltinModule functools_module{"_functools", define_module};

}  // namespace
}  // namespace skerry::py
