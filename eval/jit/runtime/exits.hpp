// Leaving machine code at a guard.
#pragma once

#include "eval/jit/back_end.hpp"

namespace skerry::py::jit {

// Gives the frames what they lack, and makes those that were inlined. The registers have been saved in the Activation.
Departure take_exit(Context* cx, const Activation* activation, std::size_t number, Unit* unit) noexcept;

}  // namespace skerry::py::jit
