#include "eval/object/text/search.hpp"

#include <cstring>

namespace skerry::py::text {
namespace {

// Crochemore and Perrin's two-way search takes linear time and no memory. It cuts the needle at a critical point, where
// no repetition that spans the cut is shorter than the needle's own period. At each place it matches the right part
// forwards and then the left part backwards. A mismatch on the right lets it move past all that matched there, and one
// on the left lets it move by the period.
//
// `needle(index)` and `haystack(index)` give the characters, so that the same code searches backwards.

struct Suffix {
    Size start;
    Size period;
};

// The suffix that sorts last, by the order of the characters or by its inverse.
template <class Needle>
Suffix maximal_suffix(Needle needle, Size size, bool inverted) {
    Suffix best{0, 1};
    Size candidate = 1;
    Size offset = 0;  // the candidate and the best agree for this many characters
    while (candidate + offset < size) {
        const auto theirs = needle(candidate + offset);
        const auto ours = needle(best.start + offset);
        if (theirs == ours) {
            ++offset;
            if (offset < best.period) continue;
            candidate += best.period;
        } else if ((theirs < ours) != inverted) {
            candidate += offset + 1;
            best.period = candidate - best.start;
        } else {
            best = {candidate, 1};
            ++candidate;
        }
        offset = 0;
    }
    return best;
}

struct Cut {
    Size position;
    Size shift;     // how far to move once the right part has matched
    bool periodic;  // the shift is the whole needle's period, so what overlaps after it is known to match
};

// The shorter of the two maximal suffixes starts at a critical point.
template <class Needle>
Cut critical_cut(Needle needle, Size size) {
    const Suffix ascending = maximal_suffix(needle, size, false);
    const Suffix descending = maximal_suffix(needle, size, true);
    const auto [position, period] = ascending.start > descending.start ? ascending : descending;
    for (Size index = 0; index < position; ++index) {
        if (needle(index) != needle(index + period)) return {position, larger(position, size - position) + 1, false};
    }
    return {position, period, true};
}

template <class Haystack, class Needle>
Size two_way(Haystack haystack, Size length, Needle needle, Size size) {
    const Cut cut = critical_cut(needle, size);
    Size matched = 0;  // how much of the needle's start is known to match here
    for (Size at = 0; at + size <= length;) {
        Size right = larger(cut.position, matched);
        while (right < size && needle(right) == haystack(at + right)) ++right;
        if (right < size) {
            at += right - cut.position + 1;
            matched = 0;
            continue;
        }
        Size left = cut.position;
        while (left > matched && needle(left - 1) == haystack(at + left - 1)) --left;
        if (left <= matched) return at;
        at += cut.shift;
        matched = cut.periodic ? size - cut.shift : 0;
    }
    return -1;
}

// The needle is not empty.
SKERRY_INLINE Size find_bytes(ByteRun haystack, ByteRun needle) {
    // memmem builds a table first, which costs more than trying each place of a short text.
    constexpr Size longest_tried_by_hand = 48;
    if (needle.size > 1 && haystack.size <= longest_tried_by_hand) {
        for (Size at = 0; at + needle.size <= haystack.size; ++at) {
            if (haystack[at] == needle[0] && std::memcmp(haystack.data + at, needle.data, needle.size) == 0) return at;
        }
        return -1;
    }
    const void* found = needle.size == 1 ? std::memchr(haystack.data, needle[0], haystack.size)
                                         : memmem(haystack.data, haystack.size, needle.data, needle.size);
    return found == nullptr ? -1 : static_cast<const std::uint8_t*>(found) - haystack.data;
}

template <class Char>
auto forwards(const Run<Char>& run) {
    return [&run](Size index) { return run[index]; };
}

template <class Char>
auto backwards(const Run<Char>& run) {
    return [&run](Size index) { return run[run.size - 1 - index]; };
}

}  // namespace

template <class Char>
Size find(Run<Char> haystack, Run<Char> needle) {
    if (needle.size > haystack.size) return -1;
    if (needle.size == 0) return 0;
    if constexpr (sizeof(Char) == 1) {
        return find_bytes(haystack, needle);
    } else {
        return two_way(forwards(haystack), haystack.size, forwards(needle), needle.size);
    }
}

template <class Char>
Size find_last(Run<Char> haystack, Run<Char> needle) {
    if (needle.size > haystack.size) return -1;
    if (needle.size == 0) return haystack.size;
    if (needle.size == 1) {
        Size at = haystack.size - 1;
        while (at >= 0 && haystack[at] != needle[0]) --at;
        return at;
    }
    const Size found = two_way(backwards(haystack), haystack.size, backwards(needle), needle.size);
    return found < 0 ? -1 : haystack.size - needle.size - found;
}

template <class Char>
Size count(Run<Char> haystack, Run<Char> needle, Size most) {
    if (needle.size == 0) return smaller(haystack.size + 1, most);
    Size total = 0;
    while (total < most) {
        const Size found = find(haystack, needle);
        if (found < 0) break;
        haystack = haystack.after(found + needle.size);
        ++total;
    }
    return total;
}

#define INSTANTIATE(Char)                          \
    template Size find(Run<Char>, Run<Char>);      \
    template Size find_last(Run<Char>, Run<Char>); \
    template Size count(Run<Char>, Run<Char>, Size);
INSTANTIATE(std::uint8_t)
INSTANTIATE(char16_t)
INSTANTIATE(char32_t)

}  // namespace skerry::py::text
