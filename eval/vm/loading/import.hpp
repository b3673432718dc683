// The import statement. Finding and running modules is native, and needs no file of the library's; `importlib` is
// attached when a program first asks for it, and takes over the search only once its finders or hooks are changed.
// See also import_module in object/core/running_program.hpp.
//
// Adapters: after a library module named in import.cpp has run, `adapt(module)` is called from the module
// `_skerry.adapt_NAME` in modules/lib.
#pragma once

#include "eval/object/classes/module.hpp"
#include "eval/vm/frames/code.hpp"

namespace skerry::py {

// `import name` or `from name import ...`, through `__import__` of these builtins. `locals` may be empty.
New<> import_name(Context& cx, Value builtins, Dict& globals, Value locals, Value name, Value from_list, Value level);
// One name of `from module import ...`.
New<> import_from(Context& cx, Value module, Str& name);
// `from module import *`. `locals` is a mapping.
Status import_star(Context& cx, Value module, Value locals);

// Imports by absolute name, and gives the module itself.
New<> import_module(Context& cx, Str& name);
// What sys.modules holds under this name, or empty. Imports nothing.
Value loaded_module(Context& cx, const Str& name);

// What importlib needs to agree with the statement.
// Calls `action()` as the one task that is importing this name, after waiting for any other.
New<> call_as_importer(Context& cx, Str& name, Value action);
// Applies Skerry's adapter, if the module that has just run under this name is one of the library's that has one.
Status adapt_module(Context& cx, Str& name, Module& module);
// (file or None, folders of a package) for the module `leaf` in this folder.
New<> locate_module(Context& cx, Str& folder, Str& leaf);
bool is_library_file(Context& cx, const Str& path);

// Compiles the bytes of a file, or takes the code from the cache that all interpreters share.
New<Code> compile_file(Context& cx, std::string_view source, Str& path);

}  // namespace skerry::py
