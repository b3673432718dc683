// csp.stuck and csp.dump. They take the GIL of one interpreter after another, on the caller's own thread.
#include "modules/csp/stuck/search.hpp"

#include "eval/object/prelude.hpp"
#include "eval/object/sequences/struct_sequence.hpp"
#include "eval/vm/tasks/blocking.hpp"
#include "eval/vm/tasks/last_stack.hpp"
#include "interp/machine.hpp"
#include "modules/csp/stuck/survey.hpp"

namespace skerry::py {
namespace {

using Interpreters = std::vector<std::shared_ptr<interp::GilDomain>>;

struct StuckTask;

struct Finding {
    std::string name;
    std::uint64_t interpreter;
    std::string stack;
    std::string wait;
};

// The caller takes its own GIL back only to answer an interrupt, since each time may cost it a wait.
template <class Action>
Status inspect_each(Context& cx, const Interpreters& interpreters, Action action) {
    auto next = interpreters.begin();
    while (next != interpreters.end()) {
        {
            const WithoutGil released(cx);
            do {
                auto& interpreter = static_cast<PythonInterpreter&>(**next);
                interpreter.gil.inspect([&] { action(interpreter); });
                ++next;
            } while (next != interpreters.end() && cx.task->pending() == 0);
        }
        TRY(check_interrupts(cx));
    }
    return ok;
}

// `found` is called for each stuck task, with its GIL.
template <class Found>
Status search(Context& cx, Found found) {
    Survey survey;
    Interpreters with_suspects;
    TRY(inspect_each(cx, cx.interpreter.core->machine.interpreters(), [&](PythonInterpreter& interpreter) {
        if (survey.add_interpreter(interpreter)) with_suspects.push_back(interpreter.shared_from_this());
    }));
    if (with_suspects.empty()) return ok;
    survey.settle_channels();
    TRY(inspect_each(cx, with_suspects, [&](PythonInterpreter& interpreter) { survey.confirm(interpreter); }));
    survey.acquit_the_rest();
    return inspect_each(cx, with_suspects, [&](PythonInterpreter& interpreter) {
        for (const PythonTask* task : survey.mark_stuck(interpreter)) found(interpreter, *task);
    });
}

New<List> list_stuck_tasks(Context& cx) {
    // Garbage that holds a channel would make the answer depend on when the collector last ran.
    if (cx.interpreter.collector.enabled) collect(cx);
    std::vector<Finding> findings;
    TRY(search(cx, [&](const PythonInterpreter& home, const PythonTask& task) {
        findings.push_back({task.name, home.id, current_stack(*task.context), describe_wait(task)});
    }));
    Ref<List> tasks = TRY(make<List>(cx));
    for (const Finding& each : findings) {
        const Ref<Tuple> task =
            TRY(pack_struct_sequence<StuckTask>(cx, std::string_view(each.name), each.interpreter,
                                                std::string_view(each.stack), std::string_view(each.wait)));
        TRY(tasks->append(cx, task));
    }
    return tasks;
}

void define_stuck_task(TypeBuilder& type) {
    type.doc("A task that nothing can wake: its name, its interpreter's id, its stack, and what it waits for.");
    define_struct_sequence(type, "name interpreter where waits");
}

void define_module(ModuleBuilder& module) {
    module.add_type<StuckTask>();
    module.function("stuck()\nThe tasks, in any interpreter, that nothing can ever wake.", list_stuck_tasks);
    module.function("dump()\nEvery task, where it is, what it waits for, and whether it is stuck.", dump_tasks);
}

const BuiltinType<StuckTask, StructSequence> stuck_task_type{"csp.StuckTask", type_for<Tuple>, define_stuck_task};
const BuiltinModule csp_module{"csp", define_module};

}  // namespace

New<Str> dump_tasks(Context& cx) {
    TRY(search(cx, [](const PythonInterpreter& /*home*/, const PythonTask& /*task*/) {}));
    return describe_tasks(cx, "tasks");
}

}  // namespace skerry::py
