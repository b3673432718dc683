#include "eval/syntax/unicode.hpp"

#include <unicase.h>
#include <unictype.h>
#include <uniname.h>
#include <uninorm.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "eval/syntax/unicode_tables.hpp"

namespace skerry::unicode {
namespace {

bool in_category(char32_t c, std::uint32_t mask) { return uc_is_general_category_withtable(c, mask); }

// The ideographs whose names are made from their numbers.
bool is_unified_ideograph(char32_t c) {
    return c >= 0x3400 && c - 0xf900 >= 0x200 && uc_is_property_unified_ideograph(c);
}

constexpr std::string_view ideograph_prefix = "CJK UNIFIED IDEOGRAPH-";

constexpr std::string_view syllable_prefix = "HANGUL SYLLABLE ";

// Hangul syllables are named by their letters. libunistring 1.0 has one of those wrong.
constexpr char32_t first_syllable = 0xac00;
constexpr std::string_view initials[] = {"G",  "GG", "N", "D",  "DD", "R", "M", "B", "BB", "S",
                                         "SS", "",   "J", "JJ", "C",  "K", "T", "P", "H"};
constexpr std::string_view vowels[] = {"A",  "AE", "YA", "YAE", "EO", "E",  "YEO", "YE", "O",  "WA", "WAE",
                                       "OE", "YO", "U",  "WEO", "WE", "WI", "YU",  "EU", "YI", "I"};
constexpr std::string_view finals[] = {"",   "G",  "GG", "GS", "N",  "NJ", "NH", "D", "L",  "LG",
                                       "LM", "LB", "LS", "LT", "LP", "LH", "M",  "B", "BS", "S",
                                       "SS", "NG", "J",  "C",  "K",  "T",  "P",  "H"};

std::string_view name_of_syllable(char32_t c, char (&buffer)[name_capacity]) {
    const std::size_t index = c - first_syllable;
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
    return first_syllable + open_syllable * std::size(finals) + (final - finals);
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

bool is_alphabetic(char32_t c) { return c < 0x80 ? is_ascii_letter(c) : in_category(c, UC_CATEGORY_MASK_L); }
bool is_alphanumeric(char32_t c) {
    return c < 0x80 ? is_ascii_alphanumeric(c) : in_category(c, UC_CATEGORY_MASK_L | UC_CATEGORY_MASK_N);
}
bool is_decimal(char32_t c) { return decimal_value(c) >= 0; }
bool is_digit(char32_t c) { return digit_value(c) >= 0; }
bool is_numeric(char32_t c) { return c < 0x80 ? is_ascii_digit(c) : numeric_value(c).has_value(); }
bool is_lower(char32_t c) { return c < 0x80 ? is_ascii_lower(c) : uc_is_property_lowercase(c); }
bool is_upper(char32_t c) { return c < 0x80 ? is_ascii_upper(c) : uc_is_property_uppercase(c); }
bool is_title(char32_t c) { return c >= 0x80 && in_category(c, UC_CATEGORY_MASK_Lt); }
bool is_cased(char32_t c) { return c < 0x80 ? is_ascii_letter(c) : uc_is_property_cased(c); }
bool is_case_ignorable(char32_t c) { return uc_is_property_case_ignorable(c); }
bool is_printable(char32_t c) {
    return c < 0x80 ? c - ' ' < 95 : !in_category(c, UC_CATEGORY_MASK_C | UC_CATEGORY_MASK_Z);
}
bool is_identifier_start(char32_t c) { return c < 0x80 ? is_ascii_letter(c) || c == '_' : uc_is_property_xid_start(c); }
bool is_identifier_part(char32_t c) {
    return c < 0x80 ? is_ascii_alphanumeric(c) || c == '_' : uc_is_property_xid_continue(c);
}

int decimal_value(char32_t c) {
    return c < 0x80 ? (is_ascii_digit(c) ? static_cast<int>(c - '0') : -1) : uc_decimal_value(c);
}
int digit_value(char32_t c) { return c < 0x80 ? decimal_value(c) : uc_digit_value(c); }

int map_case(Case target, char32_t c, char32_t (&mapped)[longest_case_mapping]) {
    if (c < 0x80 || is_surrogate(c)) {
        mapped[0] = target == Case::lower || target == Case::folded ? to_ascii_lower(c) : to_ascii_upper(c);
        return 1;
    }
    constexpr decltype(&u32_tolower) mappings[] = {u32_tolower, u32_toupper, u32_totitle, u32_casefold};
    const std::uint32_t source = c;
    std::uint32_t room[8] = {c};
    std::size_t size = std::size(room);
    if (mappings[static_cast<int>(target)](&source, 1, nullptr, nullptr, room, &size) == nullptr) size = 1;
    std::memcpy(mapped, room, sizeof mapped);
    return static_cast<int>(size);
}

char32_t to_lower(char32_t c) { return c < 0x80 ? to_ascii_lower(c) : uc_tolower(c); }

char32_t to_upper(char32_t c) {
    char32_t mapped[longest_case_mapping];
    map_case(Case::upper, c, mapped);
    return mapped[0];
}

char32_t decode_utf8(const char*& position, const char* end) {
    const auto lead = static_cast<unsigned char>(*position);
    const int count = lead < 0x80 ? 1 : lead < 0xc2 ? 0 : lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : lead < 0xf5 ? 4 : 0;
    if (count == 0 || end - position < count) return no_character;
    char32_t c = count == 1 ? lead : lead & 0x7f >> count;
    for (int index = 1; index < count; ++index) {
        if ((position[index] & 0xc0) != 0x80) return no_character;
        c = c << 6 | (position[index] & 0x3f);
    }
    if ((count == 3 && c < 0x800) || (count == 4 && (c < 0x10000 || c > largest))) return no_character;
    position += count;
    return c;
}

std::size_t ascii_prefix_size(std::string_view bytes) {
    std::size_t size = 0;
    for (std::uint64_t word = 0; size + 8 <= bytes.size(); size += 8) {
        std::memcpy(&word, bytes.data() + size, 8);
        if ((word & 0x8080808080808080) != 0) break;
    }
    while (size < bytes.size() && static_cast<unsigned char>(bytes[size]) < 0x80) ++size;
    return size;
}

std::string_view name_of(char32_t c, char (&buffer)[name_capacity]) {
    static_assert(name_capacity >= UNINAME_MAX);
    if (is_hangul_syllable(c)) return name_of_syllable(c, buffer);
    if (!is_unified_ideograph(c)) return unicode_character_name(c, buffer) != nullptr ? buffer : "";
    std::size_t size = ideograph_prefix.copy(buffer, name_capacity);
    for (int shift = c > 0xffff ? 16 : 12; shift >= 0; shift -= 4) buffer[size++] = "0123456789ABCDEF"[c >> shift & 15];
    return {buffer, size};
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
    if (c != UNINAME_INVALID && !is_hangul_syllable(c) && name_of(c, own) == std::string_view(upper, name.size()))
        return c;
    const std::u32string_view aliased = find_alias(name);
    return aliased.empty() ? no_character : aliased[0];
}

Normalized::Normalized(NormalForm form, std::u32string_view text) {
    const uninorm_t forms[] = {UNINORM_NFC, UNINORM_NFD, UNINORM_NFKC, UNINORM_NFKD};
    // A surrogate has no decomposition and combines with nothing, but the library would replace it. So the runs
    // between surrogates are normalized one by one.
    for (std::size_t start = 0, stop = 0; start <= text.size(); start = ++stop) {
        while (stop < text.size() && !is_surrogate(text[stop])) ++stop;
        std::size_t size = 0;
        std::uint32_t* run =
            u32_normalize(forms[static_cast<int>(form)], reinterpret_cast<const std::uint32_t*>(text.data() + start),
                          stop - start, nullptr, &size);
        void* grown = run == nullptr ? nullptr : std::realloc(data_, (size_ + size + 1) * sizeof(char32_t));
        if (grown == nullptr) std::free(data_);
        data_ = static_cast<char32_t*>(grown);
        if (grown != nullptr) std::memcpy(data_ + size_, run, size * sizeof(char32_t));
        std::free(run);
        if (grown == nullptr) return;
        size_ += size;
        if (stop < text.size()) data_[size_++] = text[stop];
    }
}

Normalized::~Normalized() { std::free(data_); }

}  // namespace skerry::unicode
