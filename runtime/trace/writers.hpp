// A timeline as a file.
#pragma once

#include <iosfwd>

#include "runtime/trace/timeline.hpp"

namespace skerry::trace {

// Chrome's trace-event format.
void write_json(const Timeline& timeline, std::ostream& stream);
// One self-contained page: the files of page/, with the data in it.
void write_page(const Timeline& timeline, std::ostream& stream);

}  // namespace skerry::trace
