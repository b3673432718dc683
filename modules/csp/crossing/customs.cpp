#include "modules/csp/crossing/customs.hpp"

#include "eval/object/tables/set.hpp"
#include "eval/vm/frames/function.hpp"
#include "modules/csp/crossing/registry.hpp"
#include "modules/socket/socket.hpp"

namespace skerry::py::wire {
namespace {

struct Rule {
    std::string_view module;  // empty for `builtins`
    std::string_view type;
    const char* function;
};

constexpr Rule rules[] = {
    {"", "dict_items", "view"},
    {"", "dict_keys", "view"},
    {"", "dict_values", "view"},
    {"_contextvars", "Context", "context"},
    {"_csv", "Dialect", "dialect"},
    {"_struct", "Struct", "structure"},
    {"_weakrefset", "WeakSet", "weak_set"},
    {"argparse", "Action", "argument_parser"},
    {"argparse", "_ActionsContainer", "argument_parser"},
    {"collections", "odict_items", "view"},
    {"collections", "odict_keys", "view"},
    {"collections", "odict_values", "view"},
    {"functools", "KeyWrapper", "comparison_key"},
    {"functools", "cached_property", "cached_property"},
    {"http.cookiejar", "CookieJar", "cookie_jar"},
    {"json.decoder", "JSONDecoder", "json_decoder"},
    {"logging", "Handler", "log_handler"},
    {"random", "SystemRandom", "system_random"},
    {"weakref", "WeakKeyDictionary", "weak_mapping"},
    {"weakref", "WeakMethod", "weak_method"},
    {"weakref", "WeakValueDictionary", "weak_mapping"},
};

// By the version of the type, which changes with any method that could matter.
struct RecentCustoms {
    static constexpr std::size_t count = 32;

    std::uint64_t versions[count] = {};
    Custom customs[count];
};

bool is_named(const Type& type, std::string_view module, std::string_view name) {
    if (!type.name->equals(name)) return false;
    const Str* const own_module = cast<Str>(type.dict->get_name("__module__"_name));
    return own_module != nullptr ? own_module->equals(module) : module.empty();
}

bool inherits(Context& cx, const Type& type, const Type& base, Str& name) {
    return type.lookup(cx, name) == base.lookup(cx, name);
}

bool inherits_reduce(Context& cx, const Type& type, const Type& base) {
    return inherits(cx, type, base, "__reduce_ex__"_name) && inherits(cx, type, base, "__reduce__"_name);
}

bool inherits_state(Context& cx, const Type& type, const Type& base) {
    return inherits(cx, type, base, "__getstate__"_name) && inherits(cx, type, base, "__setstate__"_name);
}

// That of a named tuple gives its items, which the receiver can put in a tuple without calling `__new__`.
bool has_usual_arguments(Context& cx, const Type& type) {
    if (!inherits(cx, type, *type.native, "__getnewargs_ex__"_name)) return false;
    if (inherits(cx, type, *type.native, "__getnewargs__"_name)) return true;
    const Function* const method = cast<Function>(type.lookup(cx, "__getnewargs__"_name));
    return method != nullptr && method->code->in_library &&
           method->code->qualified_name->equals("namedtuple.<locals>.__getnewargs__");
}

// A subclass that says how it is pickled is taken at its word.
const char* rule_for(Context& cx, const Type& type) {
    for (const Value ancestor : type.mro->values()) {
        const Type& base = ancestor.as<Type>();
        for (const Rule& rule : rules) {
            if (!is_named(base, rule.module, rule.type)) continue;
            const bool is_inherited = inherits_reduce(cx, type, base) && inherits_state(cx, type, base);
            return is_inherited ? rule.function : nullptr;
        }
    }
    return nullptr;
}

// Pickle would call the `__init__` of such a subclass with the arguments of its base.
bool is_derived_container(const Type& type) {
    if (!type.has(Type::is_class)) return false;
    const Type& base = *type.native;
    return &base == &type_for<Set> || &base == &type_for<FrozenSet> || is_named(base, "collections", "OrderedDict") ||
           is_named(base, "collections", "defaultdict") || is_named(base, "collections", "deque");
}

Custom choose_custom(Context& cx, const Type& type) {
    if (!type.lookup(cx, "_reduce_for_crossing"_name).empty()) return {Way::reduce};
    if (is_named(type, "_skerry.crossing", "Expendable")) return {Way::expendable};
    if (const char* const rule = rule_for(cx, type)) return {Way::rule, rule};
    if (!inherits_reduce(cx, type, *type.native)) return {Way::pickle};
    if (type.family == Family::exception) return {Way::exception};
    // The library's `socket` has a `__getstate__` that only refuses.
    if (type.native == &type_for<Socket>) return {Way::socket};
    if (!inherits_state(cx, type, *type.native)) return {Way::pickle};
    if (!type.lookup(cx, "_remake_for_crossing"_name).empty()) return {Way::remake};
    if (!has_usual_arguments(cx, type)) return {Way::pickle};
    if (is_derived_container(type)) return {Way::rule, "derived_container"};
    return {has_known_layout(type) ? Way::attributes : Way::pickle};
}

}  // namespace

Custom custom_for(Context& cx, const Type& type) {
    auto& recent = cx.interpreter.state<RecentCustoms>();
    const std::size_t place = version_of(type) % RecentCustoms::count;
    if (recent.versions[place] != type.version) {
        recent.customs[place] = choose_custom(cx, type);
        recent.versions[place] = type.version;
    }
    return recent.customs[place];
}

bool has_builtin_value(const Type& type) {
    return type.family == Family::integer || type.family == Family::real || type.family == Family::str ||
           type.family == Family::bytes || type.native == &type_for<Tuple>;
}

bool has_known_layout(const Type& type) {
    if (is_descriptor(type)) return true;
    if (!type.has(Type::is_class)) return false;
    const Type* const base = type.native;
    return base == &type_for<Object> || base == &type_for<List> || base == &type_for<Dict> || has_builtin_value(type);
}

}  // namespace skerry::py::wire
