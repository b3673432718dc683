// `asyncio.Future`, and the iterator that awaits one. A future is settled once, and then has its loop run its
// callbacks.
#include "modules/asyncio/future.hpp"

#include "eval/vm/frames/generator.hpp"

namespace skerry::py::asyncio {
namespace {

using State = Future::State;

// In `Future::callbacks`: the function, and then its context.
constexpr Size items_per_callback = 2;

// What `await future` delegates to.
struct Awaiter : Object {
    void visit(Visitor& visit) { visit(future); }

    Ref<Future> future;  // empty once it has ended
};

Str& state_name(const Future& self) {
    if (self.state == State::pending) return "PENDING"_name;
    return self.state == State::finished ? "FINISHED"_name : "CANCELLED"_name;
}

Status require_pending(Context& cx, Future& self) {
    TRY(loop_of(cx, self));
    if (self.state == State::pending) return ok;
    const Ref<Str> message = TRY(format_str(cx, "{}: {}", state_name(self), Repr{self}));
    return raise_invalid_state(cx, message);
}

Status require_finished(Context& cx, Future& self, Str& complaint) {
    if (self.state == State::pending) return raise_invalid_state(cx, complaint);
    if (self.state == State::cancelled) {
        const Ref<> error = TRY(make_cancelled_error(cx, self));
        return raise_object(cx, error);
    }
    self.unnoticed = false;
    return ok;
}

Status settle(Context& cx, Future& self, State state) {
    self.state = state;
    const Vector<Ref<>> due = std::move(self.callbacks);
    for (Size index = 0; index < due.size(); index += items_per_callback)
        TRY(call_soon(cx, self, due[index], self, due[index + 1]));
    return ok;
}

Result<Size> remove_callback(Context& cx, Future& self, Value unwanted) {
    TRY(loop_of(cx, self));
    Vector<Ref<>> kept;
    Size removed = 0;
    for (Size index = 0; index < self.callbacks.size(); index += items_per_callback) {
        const Ref<> pair[] = {self.callbacks[index], self.callbacks[index + 1]};
        if (TRY(same_or_equal(cx, pair[0], unwanted))) {
            ++removed;
        } else {
            TRY(kept.append(cx, pair, items_per_callback));
        }
    }
    // A comparison may have settled it or emptied the list.
    if (removed > 0 && !self.callbacks.empty()) self.callbacks.swap(kept);
    return removed;
}

New<> list_callbacks(Context& cx, Future& self) {
    if (self.callbacks.empty()) return none;
    const Ref<List> pairs = TRY(make<List>(cx));
    for (Size index = 0; index < self.callbacks.size(); index += items_per_callback) {
        const Ref<> pair = TRY(tuple_of(cx, self.callbacks[index], self.callbacks[index + 1]));
        TRY(pairs->append(cx, pair));
    }
    return pairs;
}

New<> exception_of(Context& cx, Future& self) {
    TRY(require_finished(cx, self, "Exception is not set."_name));
    return self.error;
}

New<Str> represent(Context& cx, Value self) {
    TRY(loop_of(cx, self.as<Future>()));
    const Ref<> text = TRY(call_library(cx, "asyncio.base_futures", "_future_repr", self));
    return to_str(cx, text);
}

New<> await(Context& cx, Value self) {
    TRY(loop_of(cx, self.as<Future>()));
    Ref<Awaiter> awaiter = TRY(make<Awaiter>(cx));
    awaiter->future = self.as<Future>();
    return awaiter;
}

New<> take_result(Context& cx, Awaiter& self) {
    const Ref<Future> ended = std::move(self.future);
    return result_of(cx, *ended);
}

// Yields the future itself to the task, once, and then returns its result.
New<> advance(Context& cx, Value self) {
    auto& awaiter = self.as<Awaiter>();
    if (awaiter.future.empty()) return Value();
    Future& future = *awaiter.future;
    if (future.state != State::pending) {
        const Ref<> result = TRY(take_result(cx, awaiter));
        if (result.is_none()) return Value();
        return raise_stop_iteration(cx, result);
    }
    if (future.blocking) return raise<RuntimeError>(cx, "await wasn't used with future");
    future.blocking = true;
    return future;
}

New<> send_to_awaiter(Context& cx, Awaiter& self, Value /*ignored*/) {
    Ref<> yielded = TRY(advance(cx, self));
    if (yielded.empty()) return raise_stop_iteration(cx, none);
    return yielded;
}

Status throw_into_awaiter(Context& cx, Awaiter& self, Value kind, Value value, Value traceback) {
    Ref<> error = TRY(exception_to_throw(cx, kind, value, traceback));
    self.future.reset();
    return restore_error(cx, std::move(error));
}

template <bool Future::*flag>
Status set_flag(Context& cx, Future& self, Value value) {
    if (value.empty()) return raise<AttributeError>(cx, "cannot delete attribute");
    const bool truth = TRY(is_true(cx, value));
    if (truth && flag == &Future::unnoticed) return raise<ValueError>(cx, "_log_traceback can only be set to False");
    self.*flag = truth;
    return ok;
}

void define_future(TypeBuilder& type) {
    type.flags(Type::subclassable | Type::weakly_referenceable);
    type.instance_dict();
    type.generic();
    type.blank_constructor<Future>();
    type.method("__init__(*, loop=None)", initialize);
    type.method("get_loop()", loop_of);
    type.method("done()", [](Context&, Future& self) { return self.state != State::pending; });
    type.method("cancelled()", [](Context&, Future& self) { return self.state == State::cancelled; });
    type.method("result()", result_of);
    type.method("exception()", exception_of);
    type.method("set_result(result, /)", set_result);
    type.method("set_exception(exception, /)", set_exception);
    type.method("cancel(msg=None)", cancel);
    type.method("add_done_callback(fn, /, *, context=None)", add_callback);
    type.method("remove_done_callback(fn, /)", remove_callback);
    type.method("_make_cancelled_error()", make_cancelled_error);
    type.property("_state", [](Context&, Future& self) { return Value(state_name(self)); });
    type.property("_callbacks", list_callbacks);
    type.property(
        "_asyncio_future_blocking", [](Context&, Future& self) { return self.blocking; }, set_flag<&Future::blocking>);
    type.property(
        "_log_traceback", [](Context&, Future& self) { return self.unnoticed; }, set_flag<&Future::unnoticed>);
    type.field("_loop", &Future::loop);
    type.field("_result", &Future::result);
    type.field("_exception", &Future::error);
    type.field("_source_traceback", &Future::source_traceback);
    type.writable_field("_cancel_message", &Future::cancel_message);
    type.slots.await = await;
    type.slots.iterate = await;
    type.slots.finalize = report_if_unnoticed;
    type.slots.repr = represent;
}

void define_awaiter(TypeBuilder& type) {
    type.iterator(advance);
    type.method("send(value, /)", send_to_awaiter);
    type.method("throw(typ, val=None, tb=None, /)", throw_into_awaiter);
    type.method("close()", [](Context&, Awaiter& self) { self.future.reset(); });
}

const BuiltinType<Future> future_type{"_asyncio.Future", define_future};
const BuiltinType<Awaiter> awaiter_type{"_asyncio.FutureIter", define_awaiter};

}  // namespace

Status initialize(Context& cx, Future& self, Value loop) {
    Ref<> chosen = loop;
    if (loop.is_none()) chosen = TRY(event_loop(cx));
    self.state = State::pending;
    self.blocking = false;
    self.unnoticed = false;
    self.loop = chosen;
    self.callbacks.clear();
    for (Ref<>* each : {&self.result, &self.error, &self.cancel_message, &self.cancel_error}) each->reset();
    const Ref<> debug = TRY(call_method(cx, chosen, "get_debug"_name));
    if (TRY(is_true(cx, debug))) self.source_traceback = TRY(call_library(cx, "traceback", "extract_stack"));
    return ok;
}

New<> loop_of(Context& cx, Future& self) {
    if (self.loop.empty()) return raise<RuntimeError>(cx, "Future object is not initialized.");
    return self.loop;
}

Status call_soon(Context& cx, Future& self, Value callback, Value argument, Value context) {
    const Ref<> loop = TRY(loop_of(cx, self));
    const Ref<> held_context = context.or_none();
    const Shared* module = TRY(shared(cx));
    // The context comes straight after the positional values, of which the loop is the first.
    const Value values[] = {loop, callback, argument.empty() ? Value(held_context) : argument, held_context};
    const Size positional_count = argument.empty() ? 2 : 3;
    TRY(call_method_with(cx, "call_soon"_name, {values, positional_count, module->context_keyword.get()}));
    return ok;
}

Status add_callback(Context& cx, Future& self, Value callback, Value context) {
    TRY(loop_of(cx, self));
    Ref<> pair[] = {callback, context};
    if (context.is_none()) {
        const Shared* module = TRY(shared(cx));
        pair[1] = TRY(call(cx, module->copy_context));
    }
    if (self.state != State::pending) return call_soon(cx, self, callback, self, pair[1]);
    return self.callbacks.append(cx, pair, items_per_callback);
}

Status set_result(Context& cx, Future& self, Value result) {
    TRY(require_pending(cx, self));
    self.result = result;
    return settle(cx, self, State::finished);
}

Status set_exception(Context& cx, Future& self, Value error) {
    TRY(require_pending(cx, self));
    Ref<> made = error;
    if (is_exception_class(error)) made = TRY(call(cx, error));
    // That call may have settled it.
    TRY(require_pending(cx, self));
    if (!is<BaseException>(made)) return raise<TypeError>(cx, "invalid exception object");
    if (is_exactly<StopIteration>(made))
        return raise<TypeError>(cx, "StopIteration interacts badly with generators and cannot be raised into a Future");
    self.error = made;
    self.error_traceback = made.as<BaseException>().traceback;
    self.unnoticed = true;
    return settle(cx, self, State::finished);
}

Result<bool> cancel(Context& cx, Future& self, Value message) {
    TRY(loop_of(cx, self));
    self.unnoticed = false;
    if (self.state != State::pending) return false;
    self.cancel_message = message;
    TRY(settle(cx, self, State::cancelled));
    return true;
}

New<> result_of(Context& cx, Future& self) {
    TRY(require_finished(cx, self, "Result is not set."_name));
    const Ref<> error = self.error;
    if (error.empty()) return self.result.or_none();
    error.as<BaseException>().traceback = self.error_traceback;
    return raise_object(cx, error);
}

New<> make_cancelled_error(Context& cx, Future& self) {
    if (!self.cancel_error.empty()) return std::exchange(self.cancel_error, {});
    const Ref<> message = self.cancel_message.unless_none();
    const Ref<> kind = TRY(cancelled_error_class(cx));
    if (message.empty()) return exception_to_throw(cx, kind, none, none);
    const Ref<> arguments = TRY(tuple_of(cx, message));
    return exception_to_throw(cx, kind, arguments, none);
}

Raised raise_invalid_state(Context& cx, Value message) {
    const Ref<> kind = TRY(import_attribute(cx, "asyncio.exceptions", "InvalidStateError"));
    const Ref<> error = TRY(exception_to_throw(cx, kind, message, none));
    return raise_object(cx, error);
}

Status report(Context& cx, Future& self, Dict& details) {
    if (!self.source_traceback.empty()) TRY(details.set(cx, "source_traceback"_name, self.source_traceback));
    const Ref<> loop = TRY(loop_of(cx, self));
    TRY(call_method(cx, loop, "call_exception_handler"_name, details));
    return ok;
}

Status report_if_unnoticed(Context& cx, Value self) {
    auto& future = self.as<Future>();
    if (!future.unnoticed) return ok;
    future.unnoticed = false;
    const Ref<Dict> details = TRY(make<Dict>(cx));
    const Ref<Str> message = TRY(format_str(cx, "{} exception was never retrieved", *future.type->name));
    TRY(details->set(cx, "message"_name, message));
    TRY(details->set(cx, "exception"_name, future.error.or_none()));
    TRY(details->set(cx, "future"_name, self));
    return report(cx, future, *details);
}

}  // namespace skerry::py::asyncio
