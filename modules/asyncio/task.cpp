// `asyncio.Task`: a future that drives a coroutine, one step for each callback of its loop.
#include "eval/vm/dispatch/slow_paths.hpp"
#include "eval/vm/frames/generator.hpp"
#include "modules/asyncio/future.hpp"

namespace skerry::py::asyncio {

struct Task : Future {
    void visit(Visitor& visit) {
        Future::visit(visit);
        visit(coroutine, context, awaited, name);
    }

    Ref<> coroutine, context;
    Ref<> awaited;
    Ref<> name;  // or its number, until someone asks
    Size cancel_requests = 0;
    bool must_cancel = false;
    bool reports_if_pending = true;
};

namespace {

// A callback that takes the task one step on. Given a future, it throws in the exception of that.
struct Step : Object {
    void visit(Visitor& visit) { visit(task, error); }

    Ref<Task> task;
    Ref<> error;
};

New<Step> make_step(Context& cx, Task& task, Value error = {}) {
    Ref<Step> step = TRY(make<Step>(cx));
    step->task = task;
    step->error = error;
    return step;
}

Status schedule(Context& cx, Task& self, Value error = {}) {
    return call_soon(cx, self, TRY(make_step(cx, self, error)), {}, self.context);
}

template <class... Parts>
Status schedule_complaint(Context& cx, Task& self, std::string_view pattern, const Parts&... parts) {
    return schedule(cx, self, TRY(call(cx, type_for<RuntimeError>, TRY(format_str(cx, pattern, parts...)))));
}

// Whether it is a future whose methods cannot have been overridden.
bool is_native(Value value) { return is_exactly<Future>(value) || is_exactly<Task>(value); }

Result<bool> is_cancellation(Context& cx, Value error) {
    return is_plainly_instance(cx, error, TRY(import_attribute(cx, "asyncio.exceptions", "CancelledError")));
}

Result<bool> cancel_awaited(Context& cx, Task& self, Value message) {
    const Ref<> values[] = {self.awaited, message.or_none()};
    if (values[0].empty()) return false;
    return is_true(cx, TRY(call_method_with(cx, "cancel"_name, {values, 1, TRY(tuple_of(cx, "msg"_name)).get()})));
}

New<> foreign_loop(Context& cx, Value future) {
    const Ref<> getter = TRY(find_attribute(cx, future, "get_loop"_name));
    return getter.empty() ? get_attribute(cx, future, "_loop"_name) : call(cx, getter);
}

Status await_future(Context& cx, Task& self, Value future, bool blocking) {
    if (TRY(is_native(future) ? loop_of(cx, future.as<Future>()) : foreign_loop(cx, future)) != self.loop)
        return schedule_complaint(cx, self, "Task {} got Future {} attached to a different loop", Repr{self},
                                  Repr{future});
    if (!blocking)
        return schedule_complaint(cx, self, "yield was used instead of yield from in task {} with {}", Repr{self},
                                  Repr{future});
    if (future == Value(self)) return schedule_complaint(cx, self, "Task cannot await on itself: {}", Repr{self});
    const Ref<> step = TRY(make_step(cx, self));
    const Ref<> values[] = {future, step, self.context.or_none()};
    if (is_native(future)) {
        future.as<Future>().blocking = false;
        TRY(add_callback(cx, future.as<Future>(), values[1], values[2]));
    } else {
        TRY(set_attribute(cx, future, "_asyncio_future_blocking"_name, false_value));
        TRY(call_method_with(cx, "add_done_callback"_name, {values, 2, TRY(shared(cx))->context_keyword.get()}));
    }
    self.awaited = future;
    if (self.must_cancel && TRY(cancel_awaited(cx, self, self.cancel_message))) self.must_cancel = false;
    return ok;
}

Status after_yield(Context& cx, Task& self, Value yielded) {
    if (yielded.is_none()) return schedule(cx, self);
    if (is_native(yielded)) return await_future(cx, self, yielded, yielded.as<Future>().blocking);
    const Ref<> blocking = TRY(find_attribute(cx, yielded, "_asyncio_future_blocking"_name));
    if (!blocking.unless_none().empty()) return await_future(cx, self, yielded, TRY(is_true(cx, blocking)));
    if (!is_exactly<Generator>(yielded)) return schedule_complaint(cx, self, "Task got bad yield: {}", Repr{yielded});
    return schedule_complaint(cx, self, "yield was used instead of yield from for generator in task {} with {}",
                              Repr{self}, Repr{yielded});
}

Status after_error(Context& cx, Task& self) {
    if (cx.killed) return Raised{};
    const Ref<> error = take_error(cx);
    if (TRY(is_cancellation(cx, error))) {
        self.cancel_error = error;
        TRY(cancel(cx, self, none));
        return ok;
    }
    TRY(set_exception(cx, self, error));
    return is<KeyboardInterrupt>(error) || is<SystemExit>(error) ? restore_error(cx, error) : ok;
}

New<> resume(Context& cx, Value coroutine, Value error, bool& finished) {
    if (error.empty() && (is_exactly<Coroutine>(coroutine) || is_exactly<Generator>(coroutine)))
        return slow::send(cx, coroutine, none, finished);
    New<> yielded = call_method(cx, coroutine, error.empty() ? "send"_name : "throw"_name, error.or_none());
    finished = yielded.failed();
    return finished ? take_stop_value(cx) : std::move(yielded);
}

Status take_step(Context& cx, Task& self, Ref<> error) {
    if (self.state != Future::State::pending)
        return raise_invalid_state(
            cx, TRY(format_str(cx, "_step(): already done: {}, {}", Repr{self}, Repr{error.or_none()})));
    if (std::exchange(self.must_cancel, false) && (error.empty() || !TRY(is_cancellation(cx, error))))
        error = TRY(make_cancelled_error(cx, self));
    self.awaited.reset();
    bool finished = false;
    New<> outcome = resume(cx, Ref<>(self.coroutine.or_none()), error, finished);
    if (outcome.failed()) return after_error(cx, self);
    if (!finished) return after_yield(cx, self, outcome.take());
    if (!std::exchange(self.must_cancel, false)) return set_result(cx, self, outcome.take());
    TRY(cancel(cx, self, Ref<>(self.cancel_message)));
    return ok;
}

New<> call_step(Context& cx, Value step, const Args& args) {
    const Ref<Task> task = step.as<Step>().task;
    Ref<> error = step.as<Step>().error;
    if (task.empty() || args.count > 1 || args.keywords != nullptr)
        return raise<TypeError>(cx, "a step of a task takes at most the future that it waited for");
    if (args.count == 1) {
        const Value future = args.values[0];
        if ((is_native(future) ? result_of(cx, future.as<Future>()) : call_method(cx, future, "result"_name))
                .failed()) {
            if (cx.killed) return Raised{};
            error = take_error(cx);
        }
    }
    const Ref<> loop = TRY(loop_of(cx, *task));
    TRY(enter_task(cx, loop, task));
    const Status stepped = take_step(cx, *task, std::move(error));
    {
        const ErrorAside aside(cx);
        TRY(leave_task(cx, loop, task));
    }
    TRY(stepped);
    return none;
}

Status start(Context& cx, Task& self, Value coroutine, Value loop, Value name, Value context) {
    TRY(initialize(cx, self, loop));
    self.reports_if_pending =
        is_exactly<Coroutine>(coroutine) ||
        TRY(is_true(cx, TRY(call(cx, TRY(import_attribute(cx, "asyncio.coroutines", "iscoroutine")), coroutine))));
    if (!self.reports_if_pending) return raise<TypeError>(cx, "a coroutine was expected, got {}", Repr{coroutine});
    Shared& module = *TRY(shared(cx));
    self.context = context.is_none() ? TRY(call(cx, module.copy_context)) : Ref<>(context);
    self.name = name.is_none() ? Ref<>(Value::small(++module.tasks_named)) : TRY(to_str(cx, name));
    self.coroutine = coroutine;
    self.awaited.reset();
    self.cancel_requests = 0;
    self.must_cancel = false;
    TRY(schedule(cx, self));
    TRY(call_method(cx, module.all_tasks, "add"_name, self));
    return ok;
}

Result<bool> request_cancel(Context& cx, Task& self, Value message) {
    self.unnoticed = false;
    if (self.state != Future::State::pending) return false;
    ++self.cancel_requests;
    if (TRY(cancel_awaited(cx, self, message))) return true;
    self.cancel_message = message;
    return self.must_cancel = true;
}

Status finalize(Context& cx, Value self) {
    auto& task = self.as<Task>();
    if (task.state != Future::State::pending || !task.reports_if_pending || task.loop.empty())
        return report_if_unnoticed(cx, self);
    const Ref<Dict> details = TRY(make<Dict>(cx));
    TRY(details->set(cx, "task"_name, self));
    TRY(details->set(cx, "message"_name, "Task was destroyed but it is pending!"_name));
    return report(cx, task, *details);
}

template <class... Arguments>
New<> in_library(Context& cx, std::string_view function, const Arguments&... arguments) {
    return call(cx, TRY(import_attribute(cx, "asyncio.base_tasks", function)), arguments...);
}

void define_task(TypeBuilder& type) {
    type.flags(Type::subclassable);
    type.blank_constructor<Task>();
    type.method("__init__(coro, *, loop=None, name=None, context=None)", start);
    type.method("cancel(msg=None)", request_cancel);
    type.method("cancelling()", [](Context&, Task& self) { return self.cancel_requests; });
    type.method("uncancel()",
                [](Context&, Task& self) { return self.cancel_requests = larger(self.cancel_requests - 1, 0); });
    type.method("get_coro()", [](Context&, Task& self) { return self.coroutine; });
    type.method("get_name()", [](Context& cx, Task& self) -> New<> {
        if (self.name.is_small()) self.name = TRY(format_str(cx, "Task-{}", self.name.as_small()));
        return self.name;
    });
    type.method("set_name(value, /)", [](Context& cx, Task& self, Value name) -> Status {
        self.name = TRY(to_str(cx, name));
        return ok;
    });
    type.method("get_stack(*, limit=None)",
                [](Context& cx, Task& self, Value limit) { return in_library(cx, "_task_get_stack", self, limit); });
    type.method("print_stack(*, limit=None, file=None)", [](Context& cx, Task& self, Value limit, Value file) {
        return in_library(cx, "_task_print_stack", self, limit, file);
    });
    type.method("set_result(result, /)", [](Context& cx, Task&, Value) -> Status {
        return raise<RuntimeError>(cx, "Task does not support set_result operation");
    });
    type.method("set_exception(exception, /)", [](Context& cx, Task&, Value) -> Status {
        return raise<RuntimeError>(cx, "Task does not support set_exception operation");
    });
    type.field("_coro", &Task::coroutine);
    type.field("_fut_waiter", &Task::awaited);
    type.field("_must_cancel", &Task::must_cancel);
    type.writable_field("_log_destroy_pending", &Task::reports_if_pending);
    type.slots.finalize = finalize;
    type.slots.repr = [](Context& cx, Value self) -> New<Str> {
        return to_str(cx, TRY(in_library(cx, "_task_repr", self)));
    };
}

void define_step(TypeBuilder& type) {
    type.slots.call = call_step;
    type.field("__self__", &Step::task);
    type.property("__name__", [](Context&, Step&) { return Value("Task.task_wakeup"_name); });
}

const BuiltinType<Task> task_type{"_asyncio.Task", type_for<Future>, define_task};
const BuiltinType<Step> step_type{"_asyncio.TaskStep", define_step};

}  // namespace
}  // namespace skerry::py::asyncio
