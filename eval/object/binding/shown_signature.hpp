// The `__text_signature__` of native functions and classes, from which inspect.signature works. Each gives None where
// Python's syntax cannot say what is accepted.
#pragma once

#include "eval/object/binding/native.hpp"

namespace skerry::py {

New<> text_signature_of(Context& cx, const NativeSpec& spec, bool with_self);
New<> text_signature_of(Context& cx, const Type& type);

}  // namespace skerry::py
