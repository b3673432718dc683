// The import statement. Finding and running modules is native, and needs no file of the library's; `importlib` is
// attached when a program first asks for it, and takes over the search only once its finders or hooks are changed.
// See also import_module in object/upcalls.hpp.
//
// Adapters: after a library module named in import/adapters.cpp has run, `adapt(module)` is called from the module
// `_skerry.adapt_NAME` in modules/lib.
#pragma once

#include "eval/object/module.hpp"

namespace skerry::py {

// `import name` or `from name import ...`, through `__import__` of these builtins if that has been replaced.
// `from_list` is None or a tuple, and `locals` may be empty.
New<> import_name(Context& cx, Value builtins, Dict& globals, Value locals, Value name, Value from_list, Value level);
// One name of `from module import ...`.
New<> import_from(Context& cx, Value module, Str& name);
// `from module import *`. `locals` is a mapping.
Status import_star(Context& cx, Value module, Value locals);

// Imports by absolute name, and gives the module itself.
New<> import_module(Context& cx, Str& name);
// What sys.modules holds under this name, or empty. Imports nothing.
Value loaded_module(Context& cx, const Str& name);

// These run in `__main__`. `skerry -m name`: also puts the module's file in sys.argv[0].
Status run_module_as_main(Context& cx, std::string_view name);
// `skerry folder` or `skerry archive.zip`, whose path the caller has put first in sys.path.
Status run_path_entry_as_main(Context& cx);
// `skerry script.py`, given the script's bytes: sets `__file__`, compiles through the code cache, and runs.
Status run_script_as_main(Context& cx, std::string_view path, std::string_view source);

}  // namespace skerry::py
