// The names of characters. libunistring lists most; those of ideographs and Hangul syllables are made by rule.
#include <unictype.h>
#include <uniname.h>

#include <algorithm>

#include "eval/syntax/unicode.hpp"
#include "eval/syntax/unicode_tables.hpp"

namespace skerry::unicode {
namespace {

// The ideographs whose names are made from their numbers.
bool is_unified_ideograph(char32_t c) {
    constexpr char32_t first_ideograph = 0x3400;
    // A few in the block of compatibility ideographs are unified, but have names of their own.
    const bool is_in_compatibility_block = is_between(c, U'\uf900', U'\ufaff');
    return c >= first_ideograph && !is_in_compatibility_block && uc_is_property_unified_ideograph(c);
}

constexpr std::string_view ideograph_prefix = "CJK UNIFIED IDEOGRAPH-";

constexpr std::string_view syllable_prefix = "HANGUL SYLLABLE ";

// Hangul syllables are named by their letters. libunistring 1.0 has one of those wrong.
constexpr std::string_view initials[] = {"G",  "GG", "N", "D",  "DD", "R", "M", "B", "BB", "S",
                                         "SS", "",   "J", "JJ", "C",  "K", "T", "P", "H"};
constexpr std::string_view vowels[] = {"A",  "AE", "YA", "YAE", "EO", "E",  "YEO", "YE", "O",  "WA", "WAE",
                                       "OE", "YO", "U",  "WEO", "WE", "WI", "YU",  "EU", "YI", "I"};
constexpr std::string_view finals[] = {"",   "G",  "GG", "GS", "N",  "NJ", "NH", "D", "L",  "LG",
                                       "LM", "LB", "LS", "LT", "LP", "LH", "M",  "B", "BS", "S",
                                       "SS", "NG", "J",  "C",  "K",  "T",  "P",  "H"};

std::string_view name_of_syllable(char32_t c, char (&buffer)[name_capacity]) {
    const std::size_t index = c - first_hangul_syllable;
    const std::size_t open_syllable = index / std::size(finals);
    const std::string_view parts[] = {syllable_prefix, initials[open_syllable / std::size(vowels)],
                                      vowels[open_syllable % std::size(vowels)], finals[index % std::size(finals)]};
    std::size_t size = 0;
    for (const std::string_view part : parts) size += part.copy(buffer + size, part.size());
    return {buffer, size};
}

char32_t syllable_named(std::string_view letters) {
    constexpr std::string_view vowel_letters = "AEIOUWY";
    const std::size_t vowel_start = letters.find_first_of(vowel_letters);
    if (vowel_start == std::string_view::npos) return no_character;
    const std::size_t vowel_end = letters.find_last_of(vowel_letters) + 1;
    const auto* const initial = std::ranges::find(initials, letters.substr(0, vowel_start));
    const auto* const vowel = std::ranges::find(vowels, letters.substr(vowel_start, vowel_end - vowel_start));
    const auto* const final = std::ranges::find(finals, letters.substr(vowel_end));
    if (initial == std::end(initials) || vowel == std::end(vowels) || final == std::end(finals)) return no_character;
    const std::size_t open_syllable = (initial - initials) * std::size(vowels) + (vowel - vowels);
    return first_hangul_syllable + open_syllable * std::size(finals) + (final - finals);
}

std::string_view name_of_ideograph(char32_t c, char (&buffer)[name_capacity]) {
    const std::size_t start = ideograph_prefix.copy(buffer, name_capacity);
    const std::size_t size = start + (c > largest_basic ? 5 : 4);
    for (std::size_t end = size; end > start; --end) {
        buffer[end - 1] = "0123456789ABCDEF"[c % 16];
        c /= 16;
    }
    return {buffer, size};
}

char32_t ideograph_numbered(std::string_view digits) {
    if (digits.size() != 4 && digits.size() != 5) return no_character;
    char32_t c = 0;
    for (const char digit : digits) {
        if (hex_digit_value(digit) < 0 || is_ascii_lower(digit)) return no_character;
        c = c * 16 + hex_digit_value(digit);
    }
    return is_unified_ideograph(c) ? c : no_character;
}

}  // namespace

std::string_view name_of(char32_t c, char (&buffer)[name_capacity]) {
    static_assert(name_capacity >= UNINAME_MAX);
    if (is_hangul_syllable(c)) return name_of_syllable(c, buffer);
    if (is_unified_ideograph(c)) return name_of_ideograph(c, buffer);
    return unicode_character_name(c, buffer) != nullptr ? buffer : "";
}

char32_t character_named(std::string_view name) {
    // Python takes the names that are made by rule only in capitals.
    if (name.starts_with(ideograph_prefix)) return ideograph_numbered(name.substr(ideograph_prefix.size()));
    if (name.starts_with(syllable_prefix)) return syllable_named(name.substr(syllable_prefix.size()));
    if (name.size() >= name_capacity) return no_character;
    char upper[name_capacity] = {};
    std::ranges::transform(name, upper, [](char letter) { return static_cast<char>(to_ascii_upper(letter)); });
    // libunistring also takes some aliases and loose spellings, so only a character's own name counts here.
    const ucs4_t c = unicode_name_character(upper);
    char own[name_capacity];
    const bool is_listed = c != UNINAME_INVALID && !is_hangul_syllable(c);
    if (is_listed && name_of(c, own) == std::string_view(upper, name.size())) return c;
    const std::u32string_view aliased = find_alias(name);
    return aliased.empty() ? no_character : aliased[0];
}

}  // namespace skerry::unicode
