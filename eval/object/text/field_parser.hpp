// The grammar of str.format: literal text, and fields such as `{name.attribute[key]!conversion:specification}`.
#pragma once

#include "eval/object/text/str.hpp"

namespace skerry::py::fields {

// Part of the format string. The functions that take from one move its start.
struct Stretch {
    [[nodiscard]] bool empty() const { return start >= stop; }

    Size start = 0;
    Size stop = 0;
};

// Literal text, and the replacement field after it if there is one.
struct Markup {
    Stretch literal;
    bool has_field = false;
    Stretch name;
    Stretch specification;
    char32_t conversion = 0;
};

Result<Markup> take_markup(Context& cx, const Str& text, Stretch& rest);

// What a field's name starts with: an int if it is all digits, otherwise a str, which may be empty.
New<> take_first_key(Context& cx, Str& text, Stretch& rest);
// One `.name` or `[key]` of those that follow.
New<> take_step(Context& cx, Str& text, Stretch& rest, bool& is_attribute);

}  // namespace skerry::py::fields
