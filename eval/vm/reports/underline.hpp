// The marks under a line of source in a report. Each function gives them without indentation, for the line as it is
// shown, less its own. They are empty if there is nothing to mark.
#pragma once

#include <string>

#include "eval/compile/bytecode.hpp"
#include "eval/object/exceptions/exceptions.hpp"

namespace skerry::py {

// A line of UTF-8, and the part of it that is shown.
struct ShownLine {
    [[nodiscard]] std::string_view shown() const { return text.substr(first, last - first); }

    std::string_view text;
    std::size_t first;
    std::size_t last;
};

// Marks what the instruction came from, unless that is all the line and has no operator to single out.
std::string underline_site(Context& cx, const ShownLine& line, const compile::Site& site);
std::string underline_syntax_error(const ShownLine& line, const SyntaxError& error);

}  // namespace skerry::py
