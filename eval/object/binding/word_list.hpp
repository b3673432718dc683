// Lists of names in one string, which keep long tables readable.
#pragma once

#include <string_view>

namespace skerry::py {

// The words are separated by single spaces. Takes the first of them off the list.
constexpr std::string_view take_word(std::string_view& words) {
    const std::string_view word = words.substr(0, words.find(' '));
    const bool is_last = word.size() == words.size();
    words.remove_prefix(is_last ? word.size() : word.size() + 1);
    return word;
}

constexpr bool lists_word(std::string_view words, std::string_view wanted) {
    while (!words.empty()) {
        if (take_word(words) == wanted) return true;
    }
    return false;
}

}  // namespace skerry::py
