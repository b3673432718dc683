// What the compiler can know of a value: a set of the few exact types that it treats specially. No instance of these
// can change its type, so what is known stays true whatever Python code runs.
#pragma once

#include <cstdint>

#include "eval/object/core/type.hpp"

namespace skerry::py::jit {

using Kinds = std::uint32_t;

namespace kind {

inline constexpr Kinds empty = 1U << 0;
inline constexpr Kinds none = 1U << 1;
inline constexpr Kinds boolean = 1U << 2;
inline constexpr Kinds small = 1U << 3;
inline constexpr Kinds real = 1U << 4;       // a float that is no NaN
inline constexpr Kinds singleton = 1U << 5;  // NotImplemented or Ellipsis
// The rest are objects.
inline constexpr Kinds big = 1U << 6;  // an int that is not small
inline constexpr Kinds str = 1U << 7;
inline constexpr Kinds bytes = 1U << 8;
inline constexpr Kinds byte_array = 1U << 9;
inline constexpr Kinds tuple = 1U << 10;
inline constexpr Kinds list = 1U << 11;
inline constexpr Kinds dict = 1U << 12;
inline constexpr Kinds set = 1U << 13;
inline constexpr Kinds frozen_set = 1U << 14;
inline constexpr Kinds cell = 1U << 15;
inline constexpr Kinds range_iterator = 1U << 16;
inline constexpr Kinds list_iterator = 1U << 17;
inline constexpr Kinds tuple_iterator = 1U << 18;
inline constexpr Kinds str_iterator = 1U << 19;
inline constexpr Kinds function = 1U << 20;
inline constexpr Kinds generator = 1U << 21;
inline constexpr Kinds other = 1U << 22;

inline constexpr Kinds unboxed = big - 1;
inline constexpr Kinds any = (other << 1) - 1;
inline constexpr Kinds object = any & ~unboxed;
inline constexpr Kinds value = any & ~empty;
inline constexpr Kinds number = small | real;
inline constexpr Kinds integer = small | big;
// The type alone decides what their attributes are.
inline constexpr Kinds without_attributes = (function - 1) & ~(empty | singleton);

}  // namespace kind

constexpr bool is_within(Kinds kinds, Kinds allowed) { return (kinds & ~allowed) == 0; }
// The same, but false for none at all, which is the feedback of what has never run.
constexpr bool is_only(Kinds kinds, Kinds allowed) { return kinds != 0 && is_within(kinds, allowed); }
constexpr bool may_be(Kinds kinds, Kinds wanted) { return (kinds & wanted) != 0; }
constexpr Kinds first_of(Kinds kinds) { return kinds & -kinds; }

Kinds kind_of(Value value);
// For one kind of object, but not `other`.
Type& type_of_kind(Kinds one);

}  // namespace skerry::py::jit
