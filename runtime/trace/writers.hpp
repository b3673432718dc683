// A timeline as a file.
#pragma once

#include <iosfwd>

#include "runtime/trace/timeline.hpp"

namespace skerry::trace {

// Chrome's trace-event format.
void write_json(const Timeline& timeline, std::ostream& output);
// One self-contained page: page.html, with the data in it.
void write_page(const Timeline& timeline, std::ostream& output);

}  // namespace skerry::trace
