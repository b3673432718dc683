// Encoding an object as a recipe, in the form that `__reduce__` gives, from which the receiver makes its own.
#include "eval/object/classes/class.hpp"
#include "eval/object/classes/weak_reference.hpp"
#include "modules/csp/crossing/encoder.hpp"

namespace skerry::py::wire {
namespace {

constexpr int pickle_protocol = 4;

// The places in a recipe. The first two are required.
enum RecipeStep : std::uint8_t { maker, arguments, state, list_items, dict_items, state_setter, most_steps };

New<> recipe_that_calls(Context& cx, Value callable, auto... values) {
    return pack(cx, callable, tuple_of(cx, Value(values).or_none()...));
}

New<> recipe_from_rule(Context& cx, const char* name, Value item) {
    const Ref<> rule = TRY(import_attribute(cx, "_skerry.crossing", name));
    return call(cx, rule, item);
}

// The copy refers to the copy of the object, which lives only if something else that crossed holds it. So a callback
// would be called for deaths that the program never caused, and stays behind.
New<> reduce_weak_reference(Context& cx, WeakReference& reference) {
    const bool is_proxy = !is_exactly<WeakReference>(reference);
    const Ref<> target = reference.get();
    if (target.empty()) return recipe_from_rule(cx, "dead_reference", Value::boolean(is_proxy));
    const Ref<> make_reference = TRY(import_attribute(cx, "_weakref", is_proxy ? "proxy" : "ref"));
    return recipe_that_calls(cx, make_reference, target);
}

// It stays a view of the mapping, if that crosses too.
New<> reduce_mapping_proxy(Context& cx, Object& proxy) {
    Value mapping;
    Visitor finder([](Object& referent, void* found) { *static_cast<Value*>(found) = referent; }, &mapping);
    proxy.type->visit_instance(proxy, finder);
    return recipe_that_calls(cx, proxy.type, mapping);
}

// A recipe for the built-in objects that pickle refuses, or would find by name. Empty for anything else.
New<> reduce_builtin(Context& cx, Value item) {
    Type& type = type_of(item);
    if (!type.immortal()) return Value();
    if (is_exactly<BoundMethod>(item)) {
        const auto& method = item.as<BoundMethod>();
        return recipe_that_calls(cx, type, method.function, method.self);
    }
    if (const Tuple* members = union_members(item)) {
        const Ref<> reduce = TRY(import_attribute(cx, "_functools", "reduce"));
        const Ref<> unite = TRY(import_attribute(cx, "_operator", "or_"));
        return recipe_that_calls(cx, reduce, unite, members);
    }
    if (is_exactly<WeakReference>(item) || is_exactly<WeakProxy>(item) || is_exactly<CallableWeakProxy>(item))
        return reduce_weak_reference(cx, item.as<WeakReference>());
    if (type.name == &"mappingproxy"_name) return reduce_mapping_proxy(cx, item.object());
    if (type.name == &"complex"_name) return pack(cx, type, call_method(cx, item, "__getnewargs__"_name));
    return Value();
}

// Drops the pending exception if it is one by which an object says that it cannot be pickled.
bool catch_refusal(Context& cx) {
    if (catch_error<TypeError>(cx)) return true;
    if (cx.killed || !type_of(cx.raised).name->equals("PicklingError")) return false;
    cx.raised.reset();
    return true;
}

}  // namespace

Status Encoder::by_custom(Value item, Custom custom, Value reducer) {
    Ref<> recipe;
    switch (custom.way) {
        case Way::attributes: return plain_instance(item, type_of(item));
        case Way::exception: return exception_object(item.as<BaseException>());
        case Way::socket: return socket_object(item);
        case Way::pickle: return by_pickle(item, reducer);
        case Way::remake: return remade(item);
        case Way::expendable: {
            const Ref<> contents = TRY(get_attribute(cx_, item, "value"_name));
            return value_or_repr(contents);
        }
        case Way::reduce: recipe = TRY(call_method(cx_, item, "_reduce_for_crossing"_name)); break;
        case Way::rule: recipe = TRY(recipe_from_rule(cx_, custom.rule, item)); break;
    }
    return by_recipe(reduced, item, recipe);
}

Status Encoder::by_pickle(Value item, Value reducer) {
    const Ref<> builtin_recipe = TRY(reduce_builtin(cx_, item));
    if (!builtin_recipe.empty()) return by_recipe(reduced, item, builtin_recipe);
    // `sys.version_info` and its like are named as their types are, which make no other instances.
    Type& type = type_of(item);
    const bool is_of_sys = type.immortal() && type.dict->get_name("__module__"_name) == "sys"_name;
    if (is_of_sys && TRY(as_importable(item, "sys"_name, *type.name))) return ok;
    if (!is<BaseException>(item)) return by_own_recipe(item, reducer);
    // An exception whose own recipe fails can still go as any other does.
    const Checkpoint before = checkpoint();
    if (!by_own_recipe(item, reducer).failed()) return ok;
    TRY(recover(before));
    return exception_object(item.as<BaseException>());
}

Status Encoder::by_own_recipe(Value item, Value reducer) {
    New<> pickled = reducer.empty() ? call_method(cx_, item, "__reduce_ex__"_name, Value::small(pickle_protocol))
                                    : call(cx_, reducer, item);
    if (pickled.failed() && catch_refusal(cx_)) return by_name_or_refuse(item);
    const Ref<> recipe = TRY(pickled);
    if (is<Str>(recipe)) return by_global_name(item, recipe.as<Str>());
    // The receiver may call the functions of such a recipe at once, so they cannot wait for their globals.
    const bool was_putting_off = std::exchange(puts_off_globals_, false);
    const Status status = by_recipe(reduced, item, recipe);
    puts_off_globals_ = was_putting_off;
    return status;
}

// For an enum whose members are dates, say. Only a metaclass can make a class hand out instances that it has kept.
Result<bool> Encoder::as_member_of_open_class(Value item) {
    const Type& type = type_of(item);
    if (is_exactly<Type>(type) || !type.has(Type::has_dict)) return false;
    const Ref<> recipe = TRY(recipe_from_rule(cx_, "enum_member", item));
    if (recipe.is_none()) return false;
    TRY(by_recipe(reduced, item, recipe));
    return true;
}

Status Encoder::remade(Value item) {
    if (TRY(as_made_by_import(item))) return ok;
    if (is_callable(item)) {
        // It may stand in for a method.
        const Ref<> module_name = TRY(find_attribute(cx_, item, "__module__"_name));
        const Ref<> name = TRY(find_attribute(cx_, item, "__qualname__"_name));
        if (is<Str>(name) && TRY(as_importable(item, module_name, name.as<Str>()))) return ok;
    }
    const Type& type = type_of(item);
    const Ref<> method = type.lookup(cx_, "_remake_for_crossing"_name);
    const Ref<> recipe = TRY(call_found(cx_, method, item));
    return by_recipe(singular, item, recipe);
}

// The class may hold this very instance, as an enum does, and then brings it along.
Status Encoder::after_its_class(Value item, Type& type) {
    TRY(start(after_others, {}, false));
    TRY(value(Ref<>(type)));
    TRY(value({}));
    return value(item);
}

// An object that pickles as a name, such as a TypeVar, matters by its identity. If the receiver cannot import it, it
// gets one copy.
Status Encoder::by_global_name(Value item, Str& name) {
    const Ref<> module_name = TRY(find_attribute(cx_, item, "__module__"_name));
    if (TRY(as_importable(item, module_name, name))) return ok;
    if (TRY(as_made_by_import(item))) return ok;
    Type& type = type_of(item);
    if (type.native != &type_for<Object>) return refuse(item);
    const Ref<> saved = TRY(call(cx_, type_for<Object>.lookup(cx_, "__getstate__"_name), item));
    const Ref<> recipe = TRY(pack(cx_, type_for<Object>.new_function, tuple_of(cx_, type), saved));
    return by_recipe(singular, item, recipe);
}

// A `__reduce__` that makes a new object each time, and gives that as a part, would fill all memory. Objects that were
// there before cannot be nested more deeply than the heap has room for them.
Status Encoder::check_recipe_depth() {
    constexpr Size always_allowed = 1000;
    constexpr Size never_allowed = 1'000'000;
    constexpr Size smallest_object = 48;
    if (recipe_depth_ < always_allowed) return ok;
    if (deepest_recipe_ == 0)
        deepest_recipe_ = smaller(always_allowed + static_cast<Size>(cx_.heap.used()) / smallest_object, never_allowed);
    if (recipe_depth_ < deepest_recipe_) return ok;
    return RecursionGuard::raise_too_deep(cx_, " while encoding a message");
}

Status Encoder::by_recipe(Tag tag, Value item, Value recipe) {
    const Tuple* steps = cast<Tuple>(recipe);
    if (steps == nullptr || steps->size <= arguments || steps->size > most_steps || !is<Tuple>((*steps)[arguments]))
        return raise<TypeError>(cx_, "{}.__reduce__ must return a string or a tuple of 2 to 6 items", type_name(item));
    TRY(check_recipe_depth());
    ++recipe_depth_;
    const Status status = recipe_steps(tag, item, *steps);
    --recipe_depth_;
    return status;
}

Status Encoder::recipe_steps(Tag tag, Value item, const Tuple& steps) {
    const auto step = [&](Size index) { return index < steps.size ? steps[index].unless_none() : Value(); };
    const Size own = TRY(start_unbuilt(tag, item));
    TRY(value(step(maker)));
    TRY(part(step(arguments), [] { return ".__reduce__()[1]"; }));
    if (!must_be_built(item, own)) return ok;
    if (tag == singular) identity(registry().entry_for(item));
    TRY(drained(step(list_items)));
    TRY(drained(step(dict_items)));
    TRY(recipe_state(step(state)));
    TRY(value(step(state_setter)));

    // No recipe covers what was added to an exception as it was raised.
    const BaseException* error = cast<BaseException>(item);
    flag(error != nullptr);
    if (error == nullptr) return ok;
    return exception_links(*error);
}

// Writes a list of what the iterator gives, or the empty value if there is no iterator.
Status Encoder::drained(Value iterator) {
    if (iterator.empty()) return value({});
    const Ref<List> all = TRY(to_list(cx_, iterator));
    return value(all);
}

// A dict is written as attributes, so that the path to a culprit reads as one.
Status Encoder::recipe_state(Value saved) {
    const bool is_dict = is_exactly<Dict>(saved);
    flag(is_dict);
    if (is_dict) return entries(saved.as<Dict>(), Labels::attributes);
    return part(saved, [] { return ".__getstate__()"; });
}

}  // namespace skerry::py::wire
