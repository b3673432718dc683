// Publication turns the definitions of all built-in types and modules into immortal objects, once a process: most
// at start-up, and some large modules at their first import.
#pragma once

#include <string_view>
#include <vector>

#include "eval/object/core/object.hpp"

namespace skerry::py {

// Call before making an interpreter; any thread may, any number of times. Returns the definition that could not be
// published, or an empty string.
std::string_view publish_builtins();

// Makes a value and all that it holds immortal, with any lazy hash filled in. Only during publication.
void freeze(Value value);

// A fresh instance of a built-in module for this interpreter, not yet in sys.modules. Empty if there is no such module.
New<Module> instantiate_builtin_module(Context& cx, const Str& name);
bool is_builtin_module(const Str& name);
// Whether this is a built-in module that sets something up when it is imported.
bool has_initializer(const Str& name);
// In sorted order.
Values builtin_module_names();
// Every built-in type that has been published so far, for `__subclasses__`.
std::vector<Value> builtin_types();

}  // namespace skerry::py
