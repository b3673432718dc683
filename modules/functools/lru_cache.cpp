// The cache behind functools.lru_cache.
#include "eval/object/classes/closure.hpp"
#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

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

// A lone int or str is its own key. Otherwise the key is a tuple of the values, any keywords, and perhaps the types.
New<> key_for(Context& cx, const Cache& self, const Args& args) {
    if (!self.typed && args.keywords == nullptr) {
        const bool is_own_key = args.count == 1 && (is_exact_int(args.values[0]) || is_exactly<Str>(args.values[0]));
        if (is_own_key) return args.values[0];
        return tuple_from(cx, args.positional());
    }
    const Size named = args.keywords != nullptr ? args.keywords->size : 0;
    const Values all(args.values, args.count + named);
    Vector<Value> parts;
    TRY(parts.append(cx, all.begin(), all.size()));
    if (args.keywords != nullptr) {
        TRY(parts.push(cx, type_for<Cache>));  // a mark that no argument equals
        TRY(parts.append(cx, args.keywords->begin(), named));
    }
    if (self.typed) {
        for (const Value value : all) TRY(parts.push(cx, type_of(value)));
    }
    return tuple_from(cx, parts.values());
}

// The search for the first entry goes on from where the last one ended, if the dict is still as that left it.
void evict_oldest(Cache& self) {
    Dict& results = *self.results;
    const bool has_moved = self.rebuilt_at != results.entries || self.oldest >= results.used;
    const bool is_stale = has_moved || (self.oldest > 0 && !results.entries[self.oldest - 1].key.empty());
    if (is_stale) self.oldest = 0;
    self.rebuilt_at = results.entries;
    if (results.next(self.oldest) != nullptr) results.remove_at(self.oldest - 1);
}

New<> call_cached(Context& cx, Cache& self, const Args& args) {
    if (self.most == 0) {
        ++self.misses;
        return call_with(cx, self.function, args);
    }
    const Ref<> key = TRY(key_for(cx, self, args));
    const std::int64_t hash = TRY(hash_of(cx, key));
    Dict& results = *self.results;
    const Size index = TRY(results.find(cx, key, hash));
    if (index >= 0) {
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
    if (!most.is_none()) {
        const Size limit = TRY(to_int64(cx, most));
        made->most = larger(limit, 0);
    }
    made->typed = typed;
    return made;
}

New<> describe(Context& cx, Cache& self) {
    const Ref<> most = self.most < 0 ? Ref<>(none) : TRY(make_int(cx, self.most));
    return call(cx, self.info_type, Value::small(self.hits), Value::small(self.misses), most,
                Value::small(self.results->size));
}

void clear(Context& /*cx*/, Cache& self) {
    self.hits = 0;
    self.misses = 0;
    self.results->clear();
}

// Another interpreter gets an empty cache around the same function.
New<> remake(Context& cx, Cache& self) {
    const Ref<> most = self.most < 0 ? Ref<>(none) : TRY(make_int(cx, self.most));
    return pack(cx, self.type, pack(cx, self.function, most, self.typed, self.info_type), instance_dict(cx, self));
}

New<> bind_to_instance(Context& cx, Value self, Value instance, Value /*owner*/) {
    if (instance.empty()) return self;
    return make_bound_method(cx, self, instance);
}

void define_cache(TypeBuilder& type) {
    type.flags(Type::weakly_referenceable | Type::binds_as_method);
    type.instance_dict();
    type.constructor("(user_function, maxsize, typed, cache_info_type)", make_cache);
    type.method("cache_info()", describe);
    type.method("cache_clear()", clear);
    type.method("__reduce__()", [](Context& cx, Value self) { return get_attribute(cx, self, "__qualname__"_name); });
    type.method("_remake_for_crossing()", remake);
    type.method("__copy__()", [](Context&, Value self) { return self; });
    type.method("__deepcopy__(memo, /)", [](Context&, Value self, Value) { return self; });
    type.slots.call = slot<call_cached>;
    type.slots.descriptor_get = bind_to_instance;
}

void define_module(ModuleBuilder& module) { module.add_type<Cache>(); }

const BuiltinType<Cache> cache_type{"functools._lru_cache_wrapper", define_cache};
const BuiltinModule functools_module{"_functools", define_module};

}  // namespace
}  // namespace skerry::py
