// Runs the programs that the library's `re._compiler` makes, by backtracking on an explicit stack.
#pragma once

#include "eval/object/core/vector.hpp"

namespace skerry::py::re {

inline constexpr int magic = 20220615;
using Word = std::uint32_t;
inline constexpr Word unbounded = 0xffffffff;

// Gives whether every jump and group number stays in bounds, so that running the program is safe. If so, it makes the
// program ready for `search`.
Result<bool> prepare(Context& cx, Vector<Word>& program, Size groups);
// A copy of a prepared program, with tables that make the tests of one character quick.
Status add_tables(Context& cx, const Vector<Word>& source, Size groups, Vector<Word>& program);

struct Subject {
    const void* data;
    int width;
    Size start;  // where the search may begin
    Size end;
};

enum class Anchor : std::uint8_t { none, start, both };

// `marks` gets two positions for each group, from group 0, with -1 where it took no part; and then `lastindex`.
// With `must_advance`, an empty match at the start does not count.
Result<bool> search(Context& cx, const Vector<Word>& program, Size groups, const Subject& subject, Anchor anchor,
                    bool must_advance, Vector<Size>& marks);

}  // namespace skerry::py::re
