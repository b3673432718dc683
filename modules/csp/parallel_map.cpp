// csp.pmap, which is written in Python. Its file is imported at the first call, so that `import csp` reads none.
#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

New<> parallel_map(Context& cx, Value function, Value items, Value workers) {
    const Ref<> implementation = TRY(import_attribute(cx, "_skerry.parallel_map", "pmap"));
    return call(cx, implementation, function, items, workers);
}

void define_module(ModuleBuilder& module) {
    module.function("pmap(fn, iterable, *, workers=None)\nA lazy, ordered map over a pool of interpreters.",
                    parallel_map);
}

const BuiltinModule csp_module{"csp", define_module};

}  // namespace
}  // namespace skerry::py
