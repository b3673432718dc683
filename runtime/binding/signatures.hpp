// The host's functions and modules as Python text, for error messages, `help` and stubs.
#pragma once

#include "runtime/binding/description.hpp"

namespace skerry::detail {

// A line for each overload, such as "hit(target: Entity, damage: int = 10) -> None".
std::vector<std::string> signatures_of(const Function& function, const Catalogue& catalogue);
// The signatures, and then the host's own words.
std::string documentation_of(const Function& function, const Catalogue& catalogue);
// The parameters with no types, as `inspect` reads them. Empty if there are several overloads.
std::string text_signature_of(const Function& function);

}  // namespace skerry::detail
