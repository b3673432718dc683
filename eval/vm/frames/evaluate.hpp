// Running a code object, as `exec`, `eval` and `import` do.
#pragma once

#include "eval/vm/frames/function.hpp"

namespace skerry::py {

// `locals` is any mapping. `closure` must hold a Cell for each free variable of the code. Builtins come from
// `globals["__builtins__"]`, or else from the calling frame or the interpreter.
New<> evaluate(Context& cx, Code& code, Dict& globals, Value locals, Tuple* closure = nullptr);

// Runs a class body or a module, given as a function.
New<> call_with_namespace(Context& cx, Function& function, Value locals);

// The builtins of the innermost frame, or the interpreter's.
Value current_builtins(Context& cx);

}  // namespace skerry::py
