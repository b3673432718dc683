// The number of a user or a group, as an argument.
#pragma once

#include <sys/types.h>

#include "eval/object/prelude.hpp"

namespace skerry::py {

// -1 mostly means no change.
struct Id {
    operator id_t() const { return number; }

    id_t number = 0;
};

inline Result<Id> to_id(Context& cx, Value given) {
    const Size number = TRY(to_int64(cx, given));
    if (number < -1 || number >= ~id_t{}) return raise<OverflowError>(cx, "id {} is out of range", number);
    return Id{static_cast<id_t>(number)};
}

template <>
struct Parameter<Id> : HeldParameter<Id> {
    Status load(const Argument& argument) { return hold(to_id(argument.cx, argument.value)); }
};

}  // namespace skerry::py
