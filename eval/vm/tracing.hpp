// sys.settrace and sys.setprofile. While either is set, the dispatch loop uses a table that sends every instruction
// through trace_instruction first.
#pragma once

#include "eval/vm/frame.hpp"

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

}  // namespace skerry::py
