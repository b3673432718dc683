// Which import made an object, such as `dataclasses.MISSING` or `secrets.choice`. Every interpreter that imports the
// module has one of its own under that name, which is not so for what was assigned to the module later.
#pragma once

#include "eval/object/classes/module.hpp"

namespace skerry::py {

struct ObjectOrigin {
    Ref<Str> module_name;
    Ref<Str> name;
};

// Call once a module's top level has run. Plain data, classes and ordinary functions are left out.
void note_origins(Context& cx, Str& module_name, Value module);
// Null unless the module still holds the object under that name. Good until Python code next runs.
const ObjectOrigin* origin_of(Context& cx, Value object);

}  // namespace skerry::py
