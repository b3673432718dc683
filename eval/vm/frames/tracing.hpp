// sys.settrace and sys.setprofile. While either is set, the dispatch loop uses a table that sends every instruction
// through trace_instruction first.
#pragma once

#include "eval/object/protocols/operations.hpp"
#include "eval/vm/frames/frame.hpp"

namespace skerry::py {

// For one task. Empty for None.
struct Tracers {
    Ref<> trace;
    Ref<> profile;
    bool busy = false;  // one of them is running
    // What the trace function is being told, and of which frame. Null when it is not.
    const Str* event = nullptr;
    const FrameObject* traced = nullptr;
};
// After a change to them.
void update_tracing(Context& cx);

// Each is about the innermost frame. Those that say so are called with an exception pending, which they may replace.
Status trace_entry(Context& cx);
Status trace_instruction(Context& cx);
Status trace_return(Context& cx, Value result);
// `iterator`, which the frame was looping over or delegating to, has returned. A debugger's `next` expects to be shown
// the StopIteration that CPython would have made.
Status trace_finish(Context& cx, Value iterator, Value result);
void trace_stop(Context& cx);       // pending; it tells only of a StopIteration, which the frame is about to catch
void trace_throw(Context& cx);      // pending, as a generator is entered to raise it
void trace_exception(Context& cx);  // pending
void trace_unwind(Context& cx);     // pending

// Sets f_lineno, which only a trace function may do, as it is told of a line. The loop then goes on from the frame's
// `pc`.
Status jump_to_line(Context& cx, FrameObject& frame, Value line);

// sys.call_tracing: lets a trace function make a call that is itself traced.
New<> call_with_tracing(Context& cx, Value callable, Tuple& arguments);

// Makes a call that the innermost frame asked for. If it is of a built-in function or method, a profiler is told.
New<> call_profiled(Context& cx, Value callable, const Args& args);
inline New<> call_from_frame(Context& cx, Value callable, const Args& args) {
    return cx.tracing ? call_profiled(cx, callable, args) : call_with(cx, callable, args);
}

}  // namespace skerry::py
