// `_asyncio`: which loop is running, and which of its tasks.
#include "modules/asyncio/future.hpp"

namespace skerry::py::asyncio {
namespace {

// For each thread or csp task.
struct Running {
    Ref<> loop;
};

New<> running_loop(Context& cx) {
    const Value loop = cx.state<Running>().loop;
    if (loop.empty()) return raise<RuntimeError>(cx, "no running event loop");
    return loop;
}

New<> register_task(Context& cx, Value task) {
    const Shared* state = TRY(shared(cx));
    return call_method(cx, state->all_tasks, "add"_name, task);
}

New<> unregister_task(Context& cx, Value task) {
    const Shared* state = TRY(shared(cx));
    return call_method(cx, state->all_tasks, "discard"_name, task);
}

Status export_task_tables(Context& cx, Module& own) {
    const Shared* state = TRY(shared(cx));
    TRY(own.dict().set(cx, "_all_tasks"_name, state->all_tasks));
    return own.dict().set(cx, "_current_tasks"_name, state->current_tasks);
}

void define_module(ModuleBuilder& module) {
    module.add_types<Future, Task>();
    module.on_import(export_task_tables);
    module.function("get_running_loop()", running_loop);
    module.function("get_event_loop()", event_loop);
    module.function("_get_event_loop(stacklevel=3)", [](Context& cx, Size) { return event_loop(cx); });
    module.function("_get_running_loop()", [](Context& cx) { return cx.state<Running>().loop; });
    module.function("_set_running_loop(loop, /)",
                    [](Context& cx, Value loop) { cx.state<Running>().loop = loop.unless_none(); });
    module.function("_register_task(task)", register_task);
    module.function("_unregister_task(task)", unregister_task);
    module.function("_enter_task(loop, task)", enter_task);
    module.function("_leave_task(loop, task)", leave_task);
}

const BuiltinModule asyncio_module{"_asyncio", define_module};

}  // namespace

Result<Shared*> shared(Context& cx) {
    auto& state = cx.interpreter.state<Shared>();
    if (!state.current_tasks.empty()) return &state;
    // The imports may let another task in, which must find all or nothing.
    Shared made;
    made.copy_context = TRY(import_attribute(cx, "_contextvars", "copy_context"));
    made.context_keyword = TRY(tuple_of(cx, "context"_name));
    made.all_tasks = TRY(call_library(cx, "_weakrefset", "WeakSet"));
    made.current_tasks = TRY(make<Dict>(cx));
    if (state.current_tasks.empty()) state = std::move(made);
    return &state;
}

New<> cancelled_error_class(Context& cx) { return import_attribute(cx, "asyncio.exceptions", "CancelledError"); }

New<> event_loop(Context& cx) {
    if (const Value loop = cx.state<Running>().loop; !loop.empty()) return loop;
    const Ref<> policy = TRY(call_library(cx, "asyncio.events", "get_event_loop_policy"));
    return call_method(cx, policy, "get_event_loop"_name);
}

Status enter_task(Context& cx, Value loop, Value task) {
    const Shared* state = TRY(shared(cx));
    Dict& current = *state->current_tasks;
    const Ref<> other = TRY(current.get(cx, loop));
    if (other.empty()) return current.set(cx, loop, task);
    return raise<RuntimeError>(cx, "Cannot enter into task {} while another task {} is being executed.", Repr{task},
                               Repr{other});
}

Status leave_task(Context& cx, Value loop, Value task) {
    const Shared* state = TRY(shared(cx));
    Dict& current = *state->current_tasks;
    const Ref<> entered = TRY(current.get(cx, loop));
    if (entered != task) {
        return raise<RuntimeError>(cx, "Leaving task {} does not match the current task {}.", Repr{task},
                                   Repr{entered.or_none()});
    }
    TRY(current.remove(cx, loop));
    return ok;
}

}  // namespace skerry::py::asyncio
