// Shows the user the exceptions that nobody caught, as CPython does, without importing anything.
#pragma once

#include "eval/object/core/errors.hpp"

namespace skerry::py {

struct Configuration;

// What the top level does with the pending exception: sets sys.last_value and its kin, hands it to sys.excepthook, and
// clears it. For SystemExit, does what that asks. Gives the exit status.
int report_uncaught(Context& cx);

// The text that the default sys.excepthook prints: tracebacks, causes, groups and notes, with a final newline.
New<Str> format_exception(Context& cx, Value exception);
// Only the entries of a traceback, under their heading. Empty text for None.
New<Str> format_traceback(Context& cx, Value traceback);
// "Did you mean": the nearest name to the one that a NameError or AttributeError missed, or empty.
New<Str> suggest_name(Context& cx, BaseException& error);

// Writes to sys.stderr, after flushing sys.stdout. Does nothing if that is None.
Status write_to_stderr(Context& cx, Str& text);

// Raises the memory limit of a program that has failed, so that it does not also silence the report. The script's own
// code may run meanwhile, so a limit remains.
void allow_for_report(Context& cx);
// Says "MemoryError" on standard error, when there is no memory to say more.
void report_no_memory(const Configuration& configuration);

}  // namespace skerry::py
