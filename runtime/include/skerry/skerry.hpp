// Skerry's C++ API. docs/embedding.md is its manual.
#pragma once

#include "skerry/channel.hpp"
#include "skerry/overridable.hpp"
#include "skerry/runtime.hpp"
