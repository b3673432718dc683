#include "modules/csp/task_hooks.hpp"

#include "eval/object/prelude.hpp"
#include "eval/vm/frames/tracing.hpp"
#include "eval/vm/loading/import.hpp"

namespace skerry::py {
namespace {

// Empty if `threading` is not loaded, or has no such global, or that is None.
Value threading_global(Context& cx, const Str& name) {
    const Value threading = loaded_module(cx, "threading"_name);
    if (!is<Module>(threading)) return {};
    return threading.as<Module>().dict().get_name(name).unless_none();
}

}  // namespace

void adopt_thread_tracers(Context& cx) {
    const Value trace = threading_global(cx, "_trace_hook"_name);
    const Value profile = threading_global(cx, "_profile_hook"_name);
    if (trace.empty() && profile.empty()) return;
    auto& tracers = cx.state<Tracers>();
    tracers.trace = trace;
    tracers.profile = profile;
    update_tracing(cx);
}

Result<bool> offer_to_thread_hook(Context& cx, const PythonTask& task, Value error) {
    const Ref<> offer = threading_global(cx, "_offer_task_failure"_name);  // from the adapter
    if (offer.empty()) return false;
    const Ref<> name = TRY(make_str(cx, task.name));
    const Ref<> identity = TRY(make_int(cx, task.identity));
    const Ref<> is_taken = TRY(call(cx, offer, name, identity, error));
    return is_taken == Value::boolean(true);
}

}  // namespace skerry::py
