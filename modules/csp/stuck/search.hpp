// Finds the tasks that nothing can ever wake. survey.hpp explains how.
#pragma once

#include "eval/object/text/str.hpp"

namespace skerry::py {

// Every task of every interpreter, as `describe_tasks` lists them, with the stuck ones marked.
New<Str> dump_tasks(Context& cx);

}  // namespace skerry::py
