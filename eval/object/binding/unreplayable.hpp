// The native code that a simulation refuses, since no seed could make it do the same again.
#pragma once

#include "eval/object/core/errors.hpp"
#include "interp/simulation/current.hpp"

namespace skerry::py {

// RuntimeError: "<what> cannot be replayed, so it is not allowed in a simulation".
Raised raise_unreplayable(Context& cx, std::string_view what);

inline Status require_replayable(Context& cx, std::string_view what) {
    return interp::current_simulation() != nullptr ? raise_unreplayable(cx, what) : ok;
}

// What the function, or the type's member, would bring in. Empty if a simulation may call it.
std::string_view unreplayable_subject(std::string_view module, std::string_view member);

}  // namespace skerry::py
