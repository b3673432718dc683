// Lists of names in one string, which keep long tables readable.
#pragma once

#include <string_view>

namespace skerry::py {

// The words are separated by single spaces.
constexpr bool lists_word(std::string_view words, std::string_view wanted) {
    while (true) {
        const std::size_t space = words.find(' ');
        if (words.substr(0, space) == wanted) return true;
        if (space == std::string_view::npos) return false;
        words.remove_prefix(space + 1);
    }
}

}  // namespace skerry::py
