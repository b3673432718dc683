// Text that was taken from a str as it lay there, as messages and frozen data keep it. Most of it is short, and a call
// of memcpy or memcmp would then take longer than the work.
#pragma once

#include <climits>
#include <cstring>

#include "eval/object/prelude.hpp"

namespace skerry::py {

// Between one and two words' worth of bytes, held as the first word and the last, which may overlap.
template <class Word>
struct TwoWords {
    static constexpr bool holds(std::size_t size) { return size >= sizeof(Word) && size <= 2 * sizeof(Word); }

    TwoWords(const char* bytes, std::size_t size) {
        std::memcpy(&first, bytes, sizeof(Word));
        std::memcpy(&last, bytes + size - sizeof(Word), sizeof(Word));
    }
    void write(char* bytes, std::size_t size) const {
        std::memcpy(bytes, &first, sizeof(Word));
        std::memcpy(bytes + size - sizeof(Word), &last, sizeof(Word));
    }
    bool operator==(const TwoWords&) const = default;

    Word first;
    Word last;
};
using ShortText = TwoWords<std::uint32_t>;
using MiddlingText = TwoWords<std::uint64_t>;

// `other` has as many bytes as `stored`.
SKERRY_INLINE bool is_same_text(std::string_view stored, const char* other) {
    const std::size_t size = stored.size();
    if (ShortText::holds(size)) return ShortText(stored.data(), size) == ShortText(other, size);
    if (MiddlingText::holds(size)) return MiddlingText(stored.data(), size) == MiddlingText(other, size);
    return std::memcmp(stored.data(), other, size) == 0;
}

// The width and `is_ascii` are the original's, so the characters need not be examined.
SKERRY_INLINE New<Str> restore_str(Context& cx, std::string_view stored, Size length, int width, bool is_ascii) {
    constexpr char32_t last_ascii = 0x7f;
    const std::size_t size = stored.size();
    if (size == 1) return latin1_character(stored[0]);
    const auto widest = static_cast<char32_t>((Size{1} << CHAR_BIT * width) - 1);
    Ref<Str> text = TRY(allocate_str(cx, length, is_ascii ? last_ascii : widest));
    auto* const target = static_cast<char*>(text->data);
    if (ShortText::holds(size)) {
        ShortText(stored.data(), size).write(target, size);
    } else if (MiddlingText::holds(size)) {
        MiddlingText(stored.data(), size).write(target, size);
    } else if (size != 0) {
        std::memcpy(target, stored.data(), size);
    }
    return text;
}

}  // namespace skerry::py
