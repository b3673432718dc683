// The option -b, which warns where bytes are taken for text.
#pragma once

#include "eval/object/prelude.hpp"

namespace skerry::py {

// An interpreter has this state only if it warns.
struct WarnsOfBytes {};

inline Status warn_of_bytes(Context& cx, const char* message) {
    if (cx.interpreter.attachments.find<WarnsOfBytes>() == nullptr) return ok;
    return warn<BytesWarning>(cx, message);
}

}  // namespace skerry::py
