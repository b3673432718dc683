#include "modules/csp/crossing/main_module.hpp"

#include "eval/object/classes/class.hpp"
#include "eval/vm/tasks/configuration.hpp"
#include "modules/csp/crossing/registry.hpp"
#include "modules/csp/lineage.hpp"

namespace skerry::py::wire {
namespace {

// Holds the function that `__main__.__getattr__` is set to. That is immortal, and so costs an interpreter no memory.
struct Arrivals : Object {};

bool is_main(Value module_name) { return is<Str>(module_name) && module_name.as<Str>().equals("__main__"); }

// A global is what the script meant by the name. A class may have come with no function that names it.
Value find_arrival(Context& cx, const Str& name) {
    Value found_class;
    for (const auto& [identity, entry] : Registry::of(cx).entries()) {
        if (entry.is_original) continue;
        if (entry.kind == Registry::Kind::globals) {
            const Dict& globals = entry.object.as<Dict>();
            const Value found = globals.get_name(name);
            if (!found.empty() && is_main(globals.get_name("__name__"_name))) return found;
        } else if (entry.kind == Registry::Kind::type) {
            const Type& type = entry.object.as<Type>();
            const bool is_of_script = is_main(type.dict->get_name("__module__"_name));
            if (is_of_script && qualified_name_of(type).equals(name)) found_class = type;
        }
    }
    return found_class;
}

New<> get_arrival(Context& cx, Str& name) {
    // Such as `__file__`, which would make it seem that the script had been run here.
    const bool is_special = name.ascii && name.latin1().starts_with("__");
    const Value found = is_special ? Value() : find_arrival(cx, name);
    if (found.empty()) return raise<AttributeError>(cx, "module '__main__' has no attribute {}", Repr{name});
    return found;
}

const BuiltinType<Arrivals> arrivals_type{"csp._Arrivals",
                                          [](TypeBuilder& type) { type.static_method("get(name, /)", get_arrival); }};

}  // namespace

Status show_arrivals_in_main(Context& cx, Value module_name) {
    if (!is_main(module_name) || !was_spawned(cx)) return ok;
    Dict& globals = main_module(cx).dict();
    if (!globals.get_name("__getattr__"_name).empty()) return ok;
    const Ref<> finder = TRY(get_attribute(cx, type_for<Arrivals>, "get"_name));
    return globals.set(cx, "__getattr__"_name, finder);
}

}  // namespace skerry::py::wire
