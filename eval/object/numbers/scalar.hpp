// C scalars in memory, by the native format codes that memoryview, array and struct share.
#pragma once

#include "eval/object/core/object.hpp"

namespace skerry::py {

// Zero for an unknown code.
int scalar_size(char code);
// The address need not be aligned.
New<> load_scalar(Context& cx, char code, const char* address);
// TypeError for a value of the wrong kind, and OverflowError for one that is out of range.
Status store_scalar(Context& cx, char code, char* address, Value value);

}  // namespace skerry::py
