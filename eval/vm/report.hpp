// Shows the user the exceptions that nobody caught, as CPython does, without importing anything.
#pragma once

#include "eval/object/errors.hpp"

namespace skerry::py {

// What the top level does with the pending exception: sets sys.last_value and its kin if asked, hands it to
// sys.excepthook, and clears it. The caller deals with SystemExit and with a kill first. Fails, with the exception
// pending, only if the hook itself raises SystemExit or is killed.
Status report_uncaught(Context& cx, bool remember = true);

// The text that the default sys.excepthook prints: tracebacks, causes, groups and notes, with a final newline.
New<Str> format_exception(Context& cx, Value exception);

// Writes that text to `file`, which has a `write` method, and flushes it.
Status print_exception(Context& cx, Value exception, Value file);

}  // namespace skerry::py
