// How wide the characters of a str are. There are four ranges: ASCII, Latin-1, 16 bits, and more. Each ends just below
// a power of two, so characters or-ed together (their "bits") are in the same range as the largest of them.
#pragma once

#include "eval/object/text/str.hpp"
#include "eval/syntax/unicode.hpp"

namespace skerry::py::text {

// No more characters than this, so that their size in bytes can be doubled without overflow.
inline constexpr Size longest_str = INT64_MAX / 16;

inline int width_for(char32_t bits) {
    if (bits <= unicode::largest_latin1) return 1;
    return bits <= unicode::largest_basic ? 2 : 4;
}

// The bits of a whole str, with no look at its characters.
inline char32_t range_of(const Str& text) {
    if (text.ascii) return unicode::largest_ascii;
    if (text.width == 1) return unicode::largest_latin1;
    constexpr char32_t all_bits = 0x1fffff;
    return text.width == 2 ? unicode::largest_basic : all_bits;
}

// As Str::with_characters.
template <class Action>
decltype(auto) with_width(const void* characters, int width, Action action) {
    void* const first = const_cast<void*>(characters);
    if (width == 1) return action(static_cast<std::uint8_t*>(first));
    if (width == 2) return action(static_cast<char16_t*>(first));
    return action(static_cast<char32_t*>(first));
}

inline char32_t bits_in(const void* characters, Size length, int width) {
    if (width == 1) {
        const std::string_view bytes(static_cast<const char*>(characters), length);
        const bool is_ascii = unicode::ascii_prefix_size(bytes) == bytes.size();
        return is_ascii ? unicode::largest_ascii : unicode::largest_latin1;
    }
    return with_width(characters, width, [&](auto* first) {
        char32_t bits = 0;
        for (Size index = 0; index < length; ++index) bits |= first[index];
        return bits;
    });
}

inline char* address_in(const Str& text, Size index) { return static_cast<char*>(text.data) + index * text.width; }

}  // namespace skerry::py::text
