// csp.stats, with which a program looks at its own interpreter.
#include "eval/object/prelude.hpp"
#include "eval/vm/reports/report.hpp"
#include "eval/vm/tasks/tasks.hpp"

namespace skerry::py {
namespace {

New<> statistics(Context& cx) {
    PythonInterpreter& own = PythonInterpreter::of(cx);
    const interp::Gil::Counters counters = own.gil.counters();
    const double seconds_waited = static_cast<double>(counters.waited) / interp::second;
    const Ref<> pairs = TRY(pack(
        cx, pack(cx, "gil_switches", counters.switch_number), pack(cx, "forced_switches", counters.forced_switches),
        pack(cx, "gil_wait_seconds", seconds_waited), pack(cx, "tasks", own.live_tasks),
        pack(cx, "memory_bytes", cx.heap.used()), pack(cx, "peak_memory_bytes", cx.heap.peak())));
    return call(cx, type_for<Dict>, pairs);
}

void define_module(ModuleBuilder& module) { module.function("stats()\nThis interpreter's counters.", statistics); }

const BuiltinModule csp_module{"csp", define_module};

}  // namespace
}  // namespace skerry::py
