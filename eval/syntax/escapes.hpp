// The backslash escapes of string and bytes literals.
#pragma once

#include <cstdint>
#include <string_view>

namespace skerry::syntax {

struct Escape {
    enum class Kind : std::uint8_t { character, nothing, unknown, malformed };

    Kind kind;
    std::size_t size;  // with the backslash. An unknown escape is the backslash alone, which stands for itself.
    char32_t character = 0;
    const char* complaint = nullptr;  // if malformed
};

// The text starts with a backslash. An octal escape may give more than a byte holds.
Escape read_escape(std::string_view text, bool in_bytes);

}  // namespace skerry::syntax
