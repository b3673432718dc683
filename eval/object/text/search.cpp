#include "eval/object/text/search.hpp"

#include <cstring>

namespace skerry::py::text {
namespace {

// Crochemore and Perrin's two-way search. `needle(i)` and `haystack(i)` give characters, so it runs backwards too.
template <class Needle>
std::pair<Size, Size> maximal_suffix(Needle needle, Size size, bool inverted) {
    Size best = 0, period = 1;
    for (Size candidate = 1, offset = 0; candidate + offset < size;) {
        const auto theirs = needle(candidate + offset), ours = needle(best + offset);
        if (theirs == ours) {
            if (++offset == period) candidate += std::exchange(offset, 0);
        } else if ((theirs < ours) != inverted) {
            candidate += std::exchange(offset, 0) + 1;
            period = candidate - best;
        } else {
            best = candidate++;
            offset = 0;
            period = 1;
        }
    }
    return {best, period};
}

template <class Haystack, class Needle>
Size two_way(Haystack haystack, Size length, Needle needle, Size size) {
    const auto one = maximal_suffix(needle, size, false), other = maximal_suffix(needle, size, true);
    auto [cut, period] = one.first > other.first ? one : other;
    bool periodic = true;
    for (Size index = 0; index < cut && periodic; ++index) periodic = needle(index) == needle(index + period);
    if (!periodic) period = larger(cut, size - cut) + 1;
    for (Size at = 0, matched = 0; at + size <= length;) {
        Size right = larger(cut, matched);
        while (right < size && needle(right) == haystack(at + right)) ++right;
        if (right < size) {
            at += right - cut + 1;
            matched = 0;
            continue;
        }
        Size left = cut;
        while (left > matched && needle(left - 1) == haystack(at + left - 1)) --left;
        if (left <= matched) return at;
        at += period;
        matched = periodic ? size - period : 0;
    }
    return -1;
}

}  // namespace

template <class Char>
Size find(Run<Char> haystack, Run<Char> needle) {
    if (needle.size > haystack.size) return -1;
    if (needle.size == 0) return 0;
    if constexpr (sizeof(Char) == 1) {
        // memmem builds a table first, which costs more than trying each place of a short text.
        if (needle.size > 1 && haystack.size <= 48) {
            for (Size at = 0; at + needle.size <= haystack.size; ++at) {
                if (haystack[at] == needle[0] && std::memcmp(haystack.data + at, needle.data, needle.size) == 0)
                    return at;
            }
            return -1;
        }
        const void* found = needle.size == 1 ? std::memchr(haystack.data, needle[0], haystack.size)
                                             : memmem(haystack.data, haystack.size, needle.data, needle.size);
        return found == nullptr ? -1 : static_cast<const Char*>(found) - haystack.data;
    }
    return two_way([&](Size index) { return haystack[index]; }, haystack.size,
                   [&](Size index) { return needle[index]; }, needle.size);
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
    const Size found = two_way([&](Size index) { return haystack[haystack.size - 1 - index]; }, haystack.size,
                               [&](Size index) { return needle[needle.size - 1 - index]; }, needle.size);
    return found < 0 ? -1 : haystack.size - needle.size - found;
}

template <class Char>
Size count(Run<Char> haystack, Run<Char> needle, Size most) {
    if (needle.size == 0) return smaller(haystack.size + 1, most);
    Size total = 0;
    for (Size found = 0; total < most && (found = find(haystack, needle)) >= 0; ++total)
        haystack = haystack.after(found + needle.size);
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
