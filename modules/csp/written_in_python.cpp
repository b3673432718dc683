// csp.pmap and csp.Pool, which are written in Python. Each file is imported at the first use, so that `import csp`
// reads none.
#include "eval/object/prelude.hpp"
#include "eval/vm/loading/import.hpp"

namespace skerry::py {
namespace {

New<> parallel_map(Context& cx, Value function, Value items, Value workers) {
    const Ref<> implementation = TRY(import_attribute(cx, "_skerry.parallel_map", "pmap"));
    return call(cx, implementation, function, items, workers);
}

New<> find_late_name(Context& cx, Str& name) {
    if (name.equals("Pool")) return import_attribute(cx, "_skerry.pool", "Pool");
    return raise<AttributeError>(cx, "module 'csp' has no attribute '{}'", name);
}

New<List> list_names(Context& cx) {
    const Ref<> module = TRY(import_module(cx, "csp"_name));
    const Ref<> contents = TRY(get_attribute(cx, module, "__dict__"_name));
    Ref<List> names = TRY(to_list(cx, contents));
    TRY(names->append(cx, "Pool"_name));
    return names;
}

void define_module(ModuleBuilder& module) {
    module.function("pmap(fn, iterable, *, workers=None)\nA lazy, ordered map over a pool of interpreters.",
                    parallel_map);
    module.function("__getattr__(name, /)", find_late_name);
    module.function("__dir__()", list_names);
}

const BuiltinModule csp_module{"csp", define_module};

}  // namespace
}  // namespace skerry::py
