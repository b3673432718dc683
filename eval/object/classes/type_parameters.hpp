// The type variables among the arguments of `dict[K, list[V]]` or `list[T] | None`, and filling them in.
#pragma once

#include "eval/object/core/result.hpp"

namespace skerry::py {

// Each variable once, in the order of first appearance, however deep it lies.
New<Tuple> type_parameters_of(Context& cx, const Tuple& arguments);
// The arguments of `self[key]`, where `arguments` are those of `self`.
New<Tuple> substitute_type_parameters(Context& cx, Value self, const Tuple& arguments, Value key);

}  // namespace skerry::py
