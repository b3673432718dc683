// `asyncio.Future`.
#include "modules/asyncio/future.hpp"

#include "eval/vm/frames/generator.hpp"

namespace skerry::py::asyncio {
namespace {

using State = Future::State;

// What `await future` delegates to.
struct Awaiter : Object {
    void visit(Visitor& visit) { visit(future); }

    Ref<Future> future;  // empty once it has ended
};

Str& state_name(const Future& self) {
    return self.state == State::pending    ? "PENDING"_name
           : self.state == State::finished ? "FINISHED"_name
                                           : "CANCELLED"_name;
}

Status require_pending(Context& cx, Future& self) {
    TRY(loop_of(cx, self));
    if (self.state == State::pending) return ok;
    return raise_invalid_state(cx, TRY(format_str(cx, "{}: {}", state_name(self), Repr{self})));
}

Status require_finished(Context& cx, Future& self, Str& complaint) {
    if (self.state == State::pending) return raise_invalid_state(cx, complaint);
    if (self.state == State::cancelled) return raise_object(cx, TRY(make_cancelled_error(cx, self)));
    self.unnoticed = false;
    return ok;
}

Status settle(Context& cx, Future& self, State state) {
    self.state = state;
    const Vector<Ref<>> due = std::move(self.callbacks);
    for (Size index = 0; index < due.size(); index += 2) TRY(call_soon(cx, self, due[index], self, due[index + 1]));
    return ok;
}

Result<Size> remove_callback(Context& cx, Future& self, Value unwanted) {
    TRY(loop_of(cx, self));
    Vector<Ref<>> kept;
    Size removed = 0;
    for (Size index = 0; index < self.callbacks.size(); index += 2) {
        const Ref<> pair[] = {self.callbacks[index], self.callbacks[index + 1]};
        if (TRY(same_or_equal(cx, pair[0], unwanted))) {
            ++removed;
        } else {
            TRY(kept.append(cx, pair, 2));
        }
    }
    // A comparison may have settled it or emptied the list.
    if (removed > 0 && !self.callbacks.empty()) self.callbacks.swap(kept);
    return removed;
}

New<> list_callbacks(Context& cx, Future& self) {
    if (self.callbacks.empty()) return none;
    const Ref<List> pairs = TRY(make<List>(cx));
    for (Size index = 0; index < self.callbacks.size(); index += 2)
        TRY(pairs->append(cx, TRY(tuple_of(cx, self.callbacks[index], self.callbacks[index + 1]))));
    return pairs;
}

New<> await(Context& cx, Value self) {
    TRY(loop_of(cx, self.as<Future>()));
    Ref<Awaiter> awaiter = TRY(make<Awaiter>(cx));
    awaiter->future = self.as<Future>();
    return awaiter;
}

New<> advance(Context& cx, Value self) {
    Ref<Future>& future = self.as<Awaiter>().future;
    if (future.empty()) return Value();
    if (future->state != State::pending) {
        const Ref<> result = TRY(result_of(cx, *std::exchange(future, {})));
        return result.is_none() ? New<>(Value()) : raise_stop_iteration(cx, result);
    }
    if (std::exchange(future->blocking, true)) return raise<RuntimeError>(cx, "await wasn't used with future");
    return future;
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
    type.method("exception()", [](Context& cx, Future& self) -> New<> {
        TRY(require_finished(cx, self, "Exception is not set."_name));
        return self.error;
    });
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
    type.slots.await = type.slots.iterate = await;
    type.slots.finalize = report_if_unnoticed;
    type.slots.repr = [](Context& cx, Value self) -> New<Str> {
        TRY(loop_of(cx, self.as<Future>()));
        return to_str(cx, TRY(call(cx, TRY(import_attribute(cx, "asyncio.base_futures", "_future_repr")), self)));
    };
}

void define_awaiter(TypeBuilder& type) {
    type.iterator(advance);
    type.method("send(value, /)", [](Context& cx, Awaiter& self, Value) -> New<> {
        const Ref<> yielded = TRY(advance(cx, self));
        return yielded.empty() ? raise_stop_iteration(cx, none) : New<>(yielded);
    });
    type.method("throw(typ, val=None, tb=None, /)",
                [](Context& cx, Awaiter& self, Value kind, Value value, Value traceback) -> Status {
                    Ref<> error = TRY(exception_to_throw(cx, kind, value, traceback));
                    self.future.reset();
                    return restore_error(cx, std::move(error));
                });
    type.method("close()", [](Context&, Awaiter& self) { self.future.reset(); });
}

const BuiltinType<Future> future_type{"_asyncio.Future", define_future};
const BuiltinType<Awaiter> awaiter_type{"_asyncio.FutureIter", define_awaiter};

}  // namespace

Status initialize(Context& cx, Future& self, Value loop) {
    const Ref<> chosen = loop.is_none() ? TRY(event_loop(cx)) : Ref<>(loop);
    self.state = State::pending;
    self.blocking = self.unnoticed = false;
    self.loop = chosen;
    self.callbacks.clear();
    for (Ref<>* each : {&self.result, &self.error, &self.cancel_message, &self.cancel_error}) each->reset();
    if (TRY(is_true(cx, TRY(call_method(cx, chosen, "get_debug"_name)))))
        self.source_traceback = TRY(call(cx, TRY(import_attribute(cx, "traceback", "extract_stack"))));
    return ok;
}

New<> loop_of(Context& cx, Future& self) {
    return self.loop.empty() ? raise<RuntimeError>(cx, "Future object is not initialized.") : New<>(self.loop);
}

Status call_soon(Context& cx, Future& self, Value callback, Value argument, Value context) {
    const Ref<> loop = TRY(loop_of(cx, self));
    const Ref<> held = context.or_none();
    const Value values[] = {loop, callback, argument.empty() ? Value(held) : argument, held};
    TRY(call_method_with(cx, "call_soon"_name,
                         {values, argument.empty() ? 2 : 3, TRY(shared(cx))->context_keyword.get()}));
    return ok;
}

Status add_callback(Context& cx, Future& self, Value callback, Value context) {
    TRY(loop_of(cx, self));
    Ref<> pair[] = {callback, context};
    if (context.is_none()) pair[1] = TRY(call(cx, TRY(shared(cx))->copy_context));
    if (self.state != State::pending) return call_soon(cx, self, callback, self, pair[1]);
    return self.callbacks.append(cx, pair, 2);
}

Status set_result(Context& cx, Future& self, Value result) {
    TRY(require_pending(cx, self));
    self.result = result;
    return settle(cx, self, State::finished);
}

Status set_exception(Context& cx, Future& self, Value error) {
    TRY(require_pending(cx, self));
    const Ref<> made = is_exception_class(error) ? TRY(call(cx, error)) : Ref<>(error);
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
    const Ref<> kind = TRY(import_attribute(cx, "asyncio.exceptions", "CancelledError"));
    return exception_to_throw(cx, kind, message.empty() ? Ref<>(none) : TRY(tuple_of(cx, message)), none);
}

Raised raise_invalid_state(Context& cx, Value message) {
    const Ref<> kind = TRY(import_attribute(cx, "asyncio.exceptions", "InvalidStateError"));
    return raise_object(cx, TRY(exception_to_throw(cx, kind, message, none)));
}

Status report(Context& cx, Future& self, Dict& details) {
    if (!self.source_traceback.empty()) TRY(details.set(cx, "source_traceback"_name, self.source_traceback));
    TRY(call_method(cx, TRY(loop_of(cx, self)), "call_exception_handler"_name, details));
    return ok;
}

Status report_if_unnoticed(Context& cx, Value self) {
    auto& future = self.as<Future>();
    if (!std::exchange(future.unnoticed, false)) return ok;
    const Ref<Dict> details = TRY(make<Dict>(cx));
    TRY(details->set(cx, "message"_name, TRY(format_str(cx, "{} exception was never retrieved", *future.type->name))));
    TRY(details->set(cx, "exception"_name, future.error.or_none()));
    TRY(details->set(cx, "future"_name, self));
    return report(cx, future, *details);
}

}  // namespace skerry::py::asyncio
