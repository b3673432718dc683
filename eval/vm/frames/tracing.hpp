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
};
// After a change to them.
void update_tracing(Context& cx);

// Each is about the innermost frame. Those that say so are called with an exception pending, which they may replace.
Status trace_entry(Context& cx);
Status trace_instruction(Context& cx);
Status trace_return(Context& cx, Value result);
void trace_exception(Context& cx);  // pending
void trace_unwind(Context& cx);     // pending

// Makes a call that the innermost frame asked for. If it is of a built-in function or method, a profiler is told.
New<> call_profiled(Context& cx, Value callable, const Args& args);
inline New<> call_from_frame(Context& cx, Value callable, const Args& args) {
    return cx.tracing ? call_profiled(cx, callable, args) : call_with(cx, callable, args);
}

}  // namespace skerry::py
