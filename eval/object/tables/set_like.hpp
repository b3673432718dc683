// The operators of what acts as a set without being one, such as the keys of a dict.
#pragma once

namespace skerry::py {

class TypeBuilder;

// Adds the comparisons, `&`, `|`, `-`, `^` and `isdisjoint`. They use the type's length, iteration and membership.
void define_set_operators(TypeBuilder& type);

}  // namespace skerry::py
