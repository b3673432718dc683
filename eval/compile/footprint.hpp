// How much memory compiled code takes, for the memory limit.
#pragma once

#include "eval/compile/bytecode.hpp"

namespace skerry::compile {

// With the blocks nested in it.
std::size_t footprint_of(const CodeBlock& block);

}  // namespace skerry::compile
