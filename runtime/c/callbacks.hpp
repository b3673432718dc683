// The host's callbacks and modules, in the forms that the C++ API takes.
#pragma once

#include "runtime/c/boundary.hpp"
#include "skerry/options.hpp"

namespace skerry::c {

using Writer = decltype(Options::on_stdout);
using Loader = decltype(Options::module_loader);

// These move the data into the result. A null callback gives an empty one.
Writer adapt(skerry_writer writer, HostData& data);
Loader adapt(skerry_loader loader, HostData& data);

const Module& module_in(const skerry_module* handle);

}  // namespace skerry::c
