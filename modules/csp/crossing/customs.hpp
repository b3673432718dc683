// The way in which the instances of each type cross, unless `copyreg` names another.
//
// A type of Skerry's own may have one of two methods, which give what `__reduce__` does. `_reduce_for_crossing` is for
// a value. `_remake_for_crossing` is for something with an identity, of which each interpreter is to have just one.
// The library's types that need more than pickle's way have a rule in modules/lib/_skerry/crossing.py.
#pragma once

#include "eval/object/prelude.hpp"

namespace skerry::py::wire {

enum class Way : std::uint8_t {
    attributes,  // no Python code is run
    exception,
    socket,
    pickle,
    reduce,
    remake,
    rule,
    expendable,  // see Expendable in crossing.py
};

struct Custom {
    Way way = Way::pickle;
    const char* rule = nullptr;  // the name of the function
};

Custom custom_for(Context& cx, const Type& type);

// Whether an instance is no more than its built-in value or items, its members and its attributes.
bool has_known_layout(const Type& type);
// Whether it derives from an immutable built-in, whose value is given when an instance is created.
bool has_builtin_value(const Type& type);

}  // namespace skerry::py::wire
