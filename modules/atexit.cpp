// `atexit`: the functions that an interpreter calls as it ends.
#include "eval/object/prelude.hpp"
#include "eval/vm/tasks/configuration.hpp"
#include "eval/vm/tasks/tasks.hpp"

namespace skerry::py {
namespace {

// Each is a function, its arguments and its keywords.
Vector<Ref<Tuple>>& entries_of(Context& cx) { return cx.interpreter.state<ExitFunctions>().entries; }

New<> register_function(Context& cx, Value function, Values arguments, Keywords keywords) {
    if (!is_callable(function)) return raise<TypeError>(cx, "the first argument must be callable");
    const Ref<Tuple> entry = TRY(pack(cx, function, tuple_from(cx, arguments), keywords.dict));
    TRY(entries_of(cx).push(cx, entry));
    return function;
}

Status unregister_function(Context& cx, Value function) {
    Vector<Ref<Tuple>>& entries = entries_of(cx);
    Vector<Ref<Tuple>> kept;
    // By index, since comparing may run code that changes the entries.
    for (Size index = 0; index < entries.size(); ++index) {
        const Ref<Tuple> entry = entries[index];
        const bool matches = TRY(same_or_equal(cx, (*entry)[0], function));
        if (!matches) TRY(kept.push(cx, entry));
    }
    entries.swap(kept);
    return ok;
}

void define_module(ModuleBuilder& module) {
    module.function("register(func, /, *args, **kwargs)", register_function);
    module.function("unregister(func, /)", unregister_function);
    module.function("_run_exitfuncs()", run_exit_functions);
    module.function("_clear()", [](Context& cx) { entries_of(cx).clear(); });
    module.function("_ncallbacks()", [](Context& cx) { return entries_of(cx).size(); });
}

const BuiltinModule atexit_module{"atexit", define_module};

}  // namespace
}  // namespace skerry::py
