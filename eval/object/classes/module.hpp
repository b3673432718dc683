// Python's module. Its namespace is its instance dict, which it has from birth and never swaps.
#pragma once

#include "eval/object/core/attributes.hpp"

namespace skerry::py {

struct Module : Object {
    [[nodiscard]] Dict& dict() { return *static_cast<Dict*>(attribute_word(*this)); }

    bool being_imported = false;
};

// Whether its top level is still running, under the native import or `importlib`.
Result<bool> is_being_imported(Context& cx, Value module);

// With `__name__` set, and `__doc__`, `__package__`, `__loader__` and `__spec__` None.
New<Module> make_module(Context& cx, Str& name);

}  // namespace skerry::py
