// What the files of `_asyncio` share. The module stands in for the slow parts of the library's `asyncio`.
//
// A loop, a callback or a subclass may run any code, including `__init__` again, so nothing read from a future is
// borrowed across a call.
#pragma once

#include "eval/object/prelude.hpp"

namespace skerry::py::asyncio {

struct Future : Object {
    enum class State : std::uint8_t { pending, cancelled, finished };

    void visit(Visitor& visit) {
        visit(loop, result, error, error_traceback, cancel_message, cancel_error, source_traceback);
        callbacks.visit(visit);
    }

    Ref<> loop;               // empty until `__init__`
    Vector<Ref<>> callbacks;  // each is followed by its context
    Ref<> result;
    Ref<> error;
    Ref<> error_traceback;  // as it was when the error was set, since each raise adds to it
    Ref<> cancel_message;
    Ref<> cancel_error;  // the CancelledError that ended a task, until someone asks for it
    Ref<> source_traceback;
    State state = State::pending;
    bool blocking = false;   // it has just been yielded by an `await`
    bool unnoticed = false;  // nobody has asked for its exception
};

struct Task;

// What the module keeps for an interpreter.
struct Shared {
    Ref<> copy_context;
    Ref<Tuple> context_keyword;
    Ref<> all_tasks;          // a WeakSet
    Ref<Dict> current_tasks;  // by loop
    Size tasks_named = 0;
};
// Fills it in on first use.
Result<Shared*> shared(Context& cx);

// Calls a function of a library module, which is imported if need be.
template <class... Arguments>
New<> call_library(Context& cx, std::string_view module, std::string_view name, const Arguments&... arguments) {
    const Ref<> function = TRY(import_attribute(cx, module, name));
    return call(cx, function, arguments...);
}

New<> cancelled_error_class(Context& cx);
New<> event_loop(Context& cx);
Status enter_task(Context& cx, Value loop, Value task);
Status leave_task(Context& cx, Value loop, Value task);

Status initialize(Context& cx, Future& self, Value loop);
New<> loop_of(Context& cx, Future& self);
// loop.call_soon(callback, argument, context=context), where the argument may be empty.
Status call_soon(Context& cx, Future& self, Value callback, Value argument, Value context);
Status add_callback(Context& cx, Future& self, Value callback, Value context);
Status set_result(Context& cx, Future& self, Value result);
Status set_exception(Context& cx, Future& self, Value error);
Result<bool> cancel(Context& cx, Future& self, Value message);
New<> result_of(Context& cx, Future& self);
New<> make_cancelled_error(Context& cx, Future& self);
Raised raise_invalid_state(Context& cx, Value message);
// Tells the loop's exception handler, with `details` and where the future was made.
Status report(Context& cx, Future& self, Dict& details);
Status report_if_unnoticed(Context& cx, Value self);

}  // namespace skerry::py::asyncio
