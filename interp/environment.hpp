// The process's environment, which any thread may change while others read it.
//
// The C library reads it with no lock, in mktime, getaddrinfo, newlocale, dlopen and much else, and so may the host. No
// lock of ours could cover all that, so it is the changes that are made safe, which setenv's and unsetenv's are not:
// - No array or string that `environ` has led to is ever freed.
// - Each step is one store of a pointer, and never of a null.
// - An entry moves only towards the end, and is in its new place before it leaves the old, so a reader cannot miss it.
#pragma once

#include <string_view>
#include <vector>

namespace skerry::interp {

// The name must not be empty, or hold "=".
void set_variable(std::string_view name, std::string_view value);
void unset_variable(std::string_view name);
// Each "name=value" at one moment, and then a null.
std::vector<char*> environment_now();

}  // namespace skerry::interp
