// csp.pmap and csp.Pool, which are written in Python. Each file is imported at the first use, so that `import csp`
// reads none.
#include "eval/object/codecs/codecs.hpp"
#include "eval/object/prelude.hpp"
#include "eval/vm/loading/import.hpp"

namespace skerry::py {
namespace {

New<> parallel_map(Context& cx, Value function, Value items, Value workers) {
    const Ref<> implementation = TRY(import_attribute(cx, "_skerry.parallel_map", "pmap"));
    return call(cx, implementation, function, items, workers);
}

New<List> list_names(Context& cx) {
    const Ref<> module = TRY(import_module(cx, "csp"_name));
    const Ref<> contents = TRY(get_attribute(cx, module, "__dict__"_name));
    Ref<List> names = TRY(to_list(cx, contents));
    TRY(names->append(cx, "Pool"_name));
    return names;
}

New<List> list_public_names(Context& cx) {
    const Ref<List> names = TRY(list_names(cx));
    Ref<List> chosen = TRY(make<List>(cx));
    for (const Value name : names->items) {
        const bool is_public = is<Str>(name) && !lossless_utf8(name.as<Str>()).starts_with('_');
        if (is_public) TRY(chosen->append(cx, name));
    }
    return chosen;
}

New<> find_late_name(Context& cx, Str& name) {
    if (name.equals("Pool")) return import_attribute(cx, "_skerry.pool", "Pool");
    if (name.equals("__all__")) return list_public_names(cx);
    return raise<AttributeError>(cx, "module 'csp' has no attribute '{}'", name);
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
