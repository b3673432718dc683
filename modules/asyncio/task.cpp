// `asyncio.Task`: a future that drives a coroutine, one step for each callback of its loop.
//
// A step resumes the coroutine until it yields a future, and leaves the next step as that future's callback. A mistake,
// such as a bad yield, is thrown into the coroutine by a further step. A cancel goes to the future that is awaited; if
// there is none, or it refuses, `must_cancel` keeps the request for the next step.
#include "eval/vm/dispatch/slow_paths.hpp"
#include "eval/vm/frames/generator.hpp"
#include "modules/asyncio/future.hpp"

namespace skerry::py::asyncio {

struct Task : Future {
    void visit(Visitor& visit) {
        Future::visit(visit);
        visit(coroutine, context, awaited, name);
    }

    Ref<> coroutine;
    Ref<> context;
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
    const Ref<> step = TRY(make_step(cx, self, error));
    return call_soon(cx, self, step, {}, self.context);
}

template <class... Parts>
Status schedule_complaint(Context& cx, Task& self, std::string_view pattern, const Parts&... parts) {
    const Ref<Str> message = TRY(format_str(cx, pattern, parts...));
    const Ref<> error = TRY(call(cx, type_for<RuntimeError>, message));
    return schedule(cx, self, error);
}

// Whether it is a future whose methods cannot have been overridden.
bool is_native(Value value) { return is_exactly<Future>(value) || is_exactly<Task>(value); }

Result<bool> is_cancellation(Context& cx, Value error) {
    const Ref<> kind = TRY(cancelled_error_class(cx));
    return is_plainly_instance(cx, error, kind);
}

Result<bool> cancel_awaited(Context& cx, Task& self, Value message) {
    if (self.awaited.empty()) return false;
    const Ref<> values[] = {self.awaited, message.or_none()};
    const Ref<Tuple> keywords = TRY(tuple_of(cx, "msg"_name));
    const Ref<> is_cancelled = TRY(call_method_with(cx, "cancel"_name, {values, 1, keywords.get()}));
    return is_true(cx, is_cancelled);
}

New<> loop_of_any(Context& cx, Value future) {
    if (is_native(future)) return loop_of(cx, future.as<Future>());
    const Ref<> getter = TRY(find_attribute(cx, future, "get_loop"_name));
    if (getter.empty()) return get_attribute(cx, future, "_loop"_name);
    return call(cx, getter);
}

New<> result_of_any(Context& cx, Value future) {
    if (is_native(future)) return result_of(cx, future.as<Future>());
    return call_method(cx, future, "result"_name);
}

Status step_when_done(Context& cx, Task& self, Value future) {
    const Ref<> step = TRY(make_step(cx, self));
    const Ref<> context = self.context.or_none();
    if (is_native(future)) {
        future.as<Future>().blocking = false;
        return add_callback(cx, future.as<Future>(), step, context);
    }
    TRY(set_attribute(cx, future, "_asyncio_future_blocking"_name, false_value));
    const Shared* module = TRY(shared(cx));
    const Value values[] = {future, step, context};
    TRY(call_method_with(cx, "add_done_callback"_name, {values, 2, module->context_keyword.get()}));
    return ok;
}

// The caller holds the future.
Status await_future(Context& cx, Task& self, Value future, bool blocking) {
    const Ref<> its_loop = TRY(loop_of_any(cx, future));
    if (its_loop != self.loop) {
        return schedule_complaint(cx, self, "Task {} got Future {} attached to a different loop", Repr{self},
                                  Repr{future});
    }
    if (!blocking) {
        return schedule_complaint(cx, self, "yield was used instead of yield from in task {} with {}", Repr{self},
                                  Repr{future});
    }
    if (future == Value(self)) return schedule_complaint(cx, self, "Task cannot await on itself: {}", Repr{self});
    TRY(step_when_done(cx, self, future));
    self.awaited = future;
    if (!self.must_cancel) return ok;
    const bool is_passed_on = TRY(cancel_awaited(cx, self, self.cancel_message));
    if (is_passed_on) self.must_cancel = false;
    return ok;
}

Status after_yield(Context& cx, Task& self, Value yielded) {
    if (yielded.is_none()) return schedule(cx, self);
    if (is_native(yielded)) return await_future(cx, self, yielded, yielded.as<Future>().blocking);
    const Ref<> blocking = TRY(find_attribute(cx, yielded, "_asyncio_future_blocking"_name));
    if (!blocking.unless_none().empty()) {
        const bool is_blocking = TRY(is_true(cx, blocking));
        return await_future(cx, self, yielded, is_blocking);
    }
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
    // These stop the loop as well.
    if (is<KeyboardInterrupt>(error) || is<SystemExit>(error)) return restore_error(cx, error);
    return ok;
}

// Sends None, or throws the error if there is one. Gives what was yielded, or what was returned if it has `finished`.
New<> resume(Context& cx, Value coroutine, Value error, bool& finished) {
    if (error.empty() && (is_exactly<Coroutine>(coroutine) || is_exactly<Generator>(coroutine)))
        return slow::send(cx, coroutine, none, finished);
    Str& method = error.empty() ? "send"_name : "throw"_name;
    New<> yielded = call_method(cx, coroutine, method, error.or_none());
    finished = yielded.failed();
    if (finished) return take_stop_value(cx);
    return yielded;
}

// A cancel that was kept for this step takes the place of any other error.
Status apply_kept_cancel(Context& cx, Task& self, Ref<>& error) {
    self.must_cancel = false;
    if (!error.empty() && TRY(is_cancellation(cx, error))) return ok;
    error = TRY(make_cancelled_error(cx, self));
    return ok;
}

Status take_step(Context& cx, Task& self, Ref<> error) {
    if (self.state != Future::State::pending) {
        const Ref<Str> message =
            TRY(format_str(cx, "_step(): already done: {}, {}", Repr{self}, Repr{error.or_none()}));
        return raise_invalid_state(cx, message);
    }
    if (self.must_cancel) TRY(apply_kept_cancel(cx, self, error));
    self.awaited.reset();
    bool finished = false;
    New<> outcome = resume(cx, Ref<>(self.coroutine.or_none()), error, finished);
    if (outcome.failed()) return after_error(cx, self);
    if (!finished) return after_yield(cx, self, outcome.take());
    if (!self.must_cancel) return set_result(cx, self, outcome.take());
    // It was cancelled during its last step.
    self.must_cancel = false;
    TRY(cancel(cx, self, Ref<>(self.cancel_message)));
    return ok;
}

New<> call_step(Context& cx, Value step, const Args& args) {
    const Ref<Task> task = step.as<Step>().task;
    Ref<> error = step.as<Step>().error;
    if (task.empty() || args.count > 1 || args.keywords != nullptr)
        return raise<TypeError>(cx, "a step of a task takes at most the future that it waited for");
    const bool awaited_has_failed = args.count == 1 && result_of_any(cx, args.values[0]).failed();
    if (awaited_has_failed) {
        if (cx.killed) return Raised{};
        error = take_error(cx);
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

Result<bool> is_coroutine(Context& cx, Value candidate) {
    if (is_exactly<Coroutine>(candidate)) return true;
    const Ref<> verdict = TRY(call_library(cx, "asyncio.coroutines", "iscoroutine", candidate));
    return is_true(cx, verdict);
}

Status start(Context& cx, Task& self, Value coroutine, Value loop, Value name, Value context) {
    TRY(initialize(cx, self, loop));
    const bool can_run = TRY(is_coroutine(cx, coroutine));
    self.reports_if_pending = can_run;
    if (!can_run) return raise<TypeError>(cx, "a coroutine was expected, got {}", Repr{coroutine});
    Shared& module = *TRY(shared(cx));
    if (context.is_none()) {
        self.context = TRY(call(cx, module.copy_context));
    } else {
        self.context = context;
    }
    if (name.is_none()) {
        ++module.tasks_named;
        self.name = Value::small(module.tasks_named);
    } else {
        self.name = TRY(to_str(cx, name));
    }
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
    self.must_cancel = true;
    return true;
}

Size withdraw_cancel(Context& /*cx*/, Task& self) {
    if (self.cancel_requests > 0) --self.cancel_requests;
    return self.cancel_requests;
}

New<> get_name(Context& cx, Task& self) {
    if (self.name.is_small()) self.name = TRY(format_str(cx, "Task-{}", self.name.as_small()));
    return self.name;
}

Status set_name(Context& cx, Task& self, Value name) {
    self.name = TRY(to_str(cx, name));
    return ok;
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

New<> get_stack(Context& cx, Task& self, Value limit) {
    return call_library(cx, "asyncio.base_tasks", "_task_get_stack", self, limit);
}

New<> print_stack(Context& cx, Task& self, Value limit, Value file) {
    return call_library(cx, "asyncio.base_tasks", "_task_print_stack", self, limit, file);
}

New<Str> represent(Context& cx, Value self) {
    const Ref<> text = TRY(call_library(cx, "asyncio.base_tasks", "_task_repr", self));
    return to_str(cx, text);
}

Status refuse_result(Context& cx, Task& /*self*/, Value /*result*/) {
    return raise<RuntimeError>(cx, "Task does not support set_result operation");
}

Status refuse_exception(Context& cx, Task& /*self*/, Value /*error*/) {
    return raise<RuntimeError>(cx, "Task does not support set_exception operation");
}

void define_task(TypeBuilder& type) {
    type.flags(Type::subclassable);
    type.blank_constructor<Task>();
    type.method("__init__(coro, *, loop=None, name=None, context=None)", start);
    type.method("cancel(msg=None)", request_cancel);
    type.method("cancelling()", [](Context&, Task& self) { return self.cancel_requests; });
    type.method("uncancel()", withdraw_cancel);
    type.method("get_coro()", [](Context&, Task& self) { return self.coroutine; });
    type.method("get_name()", get_name);
    type.method("set_name(value, /)", set_name);
    type.method("get_stack(*, limit=None)", get_stack);
    type.method("print_stack(*, limit=None, file=None)", print_stack);
    type.method("set_result(result, /)", refuse_result);
    type.method("set_exception(exception, /)", refuse_exception);
    type.field("_coro", &Task::coroutine);
    type.field("_fut_waiter", &Task::awaited);
    type.field("_must_cancel", &Task::must_cancel);
    type.writable_field("_log_destroy_pending", &Task::reports_if_pending);
    type.slots.finalize = finalize;
    type.slots.repr = represent;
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
