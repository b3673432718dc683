// Searching runs of characters or bytes, in linear time whatever the needle.
#pragma once

#include <string_view>

#include "eval/object/core/value.hpp"

namespace skerry::py::text {

// Borrowed characters. Char is std::uint8_t, char16_t or char32_t.
template <class Char>
struct Run {
    Char operator[](Size index) const { return data[index]; }
    [[nodiscard]] const Char* begin() const { return data; }
    [[nodiscard]] const Char* end() const { return data + size; }
    [[nodiscard]] Run slice(Size start, Size stop) const { return {data + start, stop - start}; }
    [[nodiscard]] Run after(Size skipped) const { return {data + skipped, size - skipped}; }

    const Char* data;
    Size size;
};
using ByteRun = Run<std::uint8_t>;

inline ByteRun run_of(std::string_view bytes) {
    return {reinterpret_cast<const std::uint8_t*>(bytes.data()), static_cast<Size>(bytes.size())};
}

// These give an index, or -1. An empty needle is found at the start, or at the end.
template <class Char>
Size find(Run<Char> haystack, Run<Char> needle);
template <class Char>
Size find_last(Run<Char> haystack, Run<Char> needle);
// Occurrences that do not overlap, up to `most`. An empty needle occurs size + 1 times.
template <class Char>
Size count(Run<Char> haystack, Run<Char> needle, Size most = INT64_MAX);

// The `start` and `end` arguments of find, count and startswith.
struct Window {
    // Counts negative bounds from the end. Afterwards `start` may be past `stop`, and then nothing matches, not even
    // an empty needle.
    static Window fit(Size start, Size stop, Size length) {
        if (stop > length) stop = length;
        if (stop < 0) stop = larger(stop + length, 0);
        if (start < 0) start = larger(start + length, 0);
        return {start, stop};
    }
    [[nodiscard]] Size size() const { return stop - start; }

    Size start;
    Size stop;
};

}  // namespace skerry::py::text
