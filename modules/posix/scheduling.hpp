// The settings that go with a scheduling policy.
#pragma once

#include <sched.h>

#include "eval/object/core/errors.hpp"

namespace skerry::py {

// From an `os.sched_param`.
Result<sched_param> to_policy_settings(Context& cx, Value given);

}  // namespace skerry::py
