// csp.pmap, csp.Pool and csp.connect, which are written in Python. Each file is imported at the first use, so that
// `import csp` reads none.
#include "eval/object/codecs/codecs.hpp"
#include "eval/object/prelude.hpp"
#include "eval/vm/loading/import.hpp"

namespace skerry::py {
namespace {

New<> parallel_map(Context& cx, Value function, Value items, Value workers) {
    const Ref<> implementation = TRY(import_attribute(cx, "_skerry.parallel_map", "pmap"));
    return call(cx, implementation, function, items, workers);
}

struct LateName {
    const char* name;
    const char* module;
};

constexpr LateName late_names[] = {
    {"Pool", "_skerry.pool"},
    {"RemoteError", "_skerry.cluster.errors"},
};

New<> connect(Context& cx, Values urls, Value credentials, Value tls, Value timeout) {
    const Ref<> implementation = TRY(import_attribute(cx, "_skerry.cluster.connection", "connect"));
    const Ref<Tuple> servers = TRY(tuple_from(cx, urls));
    return call(cx, implementation, servers, credentials, tls, timeout);
}

New<List> list_names(Context& cx) {
    const Ref<> module = TRY(import_module(cx, "csp"_name));
    const Ref<> contents = TRY(get_attribute(cx, module, "__dict__"_name));
    Ref<List> names = TRY(to_list(cx, contents));
    for (const LateName& late : late_names) {
        const Ref<Str> name = TRY(make_str(cx, late.name));
        TRY(names->append(cx, name));
    }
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
    for (const LateName& late : late_names) {
        if (name.equals(late.name)) return import_attribute(cx, late.module, late.name);
    }
    if (name.equals("__all__")) return list_public_names(cx);
    return raise<AttributeError>(cx, "module 'csp' has no attribute '{}'", name);
}

void define_module(ModuleBuilder& module) {
    module.function("pmap(fn, iterable, *, workers=None)\nA lazy, ordered map over a pool of interpreters.",
                    parallel_map);
    module.function(
        "connect(*urls, credentials=None, tls=None, timeout=5)\n"
        "Gives a Cluster, whose channels reach other machines through these NATS servers.",
        connect);
    module.function("__getattr__(name, /)", find_late_name);
    module.function("__dir__()", list_names);
}

const BuiltinModule csp_module{"csp", define_module};

}  // namespace
}  // namespace skerry::py
