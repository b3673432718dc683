// What `select` shares with its asyncio form.
#pragma once

#include "modules/csp/channels.hpp"

namespace skerry::py {

// Whether it is a cluster's channel. A select that has one is carried out in Python, by the function named `form`.
bool is_remote(Value given);
New<> select_with_remote(Context& cx, const char* form, Values given, Value timeout, bool priority);
// None leaves the case with no channel, so that it is never ready.
Status read_case(Context& cx, Value given, channels::Case& entry);
// The `random` of channels::select.
std::uint64_t* source_of_choice(Context& cx, bool priority);
// Gives (index, value), or raises.
New<> result_of_select(Context& cx, Values given, std::span<const channels::Case> cases, channels::Selected selected);

}  // namespace skerry::py
