// The methods of BaseException, for the exception types that build on them.
#pragma once

#include "eval/object/binding/binding.hpp"
#include "eval/object/exceptions/exceptions.hpp"

namespace skerry::py {

// `__init__`: stores the positional arguments, and refuses keywords.
Status initialize_exception(Context& cx, BaseException& self, const Args& args);
// `__str__`
New<Str> describe_exception(Context& cx, BaseException& self);
// What `__reduce__` gives: (type, arguments, state), without the state if that is empty.
New<> reduce_exception_with(Context& cx, BaseException& self, Value arguments, const Dict& state);

// Starts the definition of a type whose struct adds fields, and which so inherits no constructor.
void define_exception_with_fields(TypeBuilder& type);

}  // namespace skerry::py
