// What Python needs to know of characters, by Unicode 14. Plain C++ over libunistring: nothing here touches a heap.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace skerry::unicode {

inline constexpr char32_t largest = 0x10ffff;
inline constexpr char32_t largest_ascii = 0x7f;
inline constexpr char32_t largest_latin1 = 0xff;
inline constexpr char32_t largest_basic = 0xffff;  // of the Basic Multilingual Plane
inline constexpr char32_t replacement_character = 0xfffd;
inline constexpr char32_t no_character = 0xffffffff;

// One comparison does, since what is below `first` wraps round to a large number.
[[gnu::always_inline]] constexpr bool is_between(char32_t c, char32_t first, char32_t last) {
    return c - first <= last - first;
}

// UTF-16 writes a character above U+FFFF as two surrogates, each with ten bits of its distance from U+10000.
inline constexpr char32_t first_supplementary = 0x10000;
inline constexpr char32_t first_high_surrogate = 0xd800;
inline constexpr char32_t first_low_surrogate = 0xdc00;
inline constexpr char32_t last_surrogate = 0xdfff;
inline constexpr int surrogate_bits = 10;

constexpr bool is_surrogate(char32_t c) { return is_between(c, first_high_surrogate, last_surrogate); }
constexpr bool is_high_surrogate(char32_t c) { return is_between(c, first_high_surrogate, first_low_surrogate - 1); }
constexpr bool is_low_surrogate(char32_t c) { return is_between(c, first_low_surrogate, last_surrogate); }
constexpr char32_t high_surrogate_of(char32_t c) {
    return first_high_surrogate + ((c - first_supplementary) >> surrogate_bits);
}
constexpr char32_t low_surrogate_of(char32_t c) { return first_low_surrogate + c % (1U << surrogate_bits); }
constexpr char32_t join_surrogates(char32_t high, char32_t low) {
    return first_supplementary + ((high - first_high_surrogate) << surrogate_bits) + (low - first_low_surrogate);
}

inline constexpr char32_t first_hangul_syllable = 0xac00;
inline constexpr char32_t last_hangul_syllable = 0xd7a3;
constexpr bool is_hangul_syllable(char32_t c) { return is_between(c, first_hangul_syllable, last_hangul_syllable); }

inline constexpr char32_t ascii_case_bit = 'a' - 'A';
constexpr bool is_ascii_digit(char32_t c) { return is_between(c, '0', '9'); }
constexpr bool is_ascii_lower(char32_t c) { return is_between(c, 'a', 'z'); }
constexpr bool is_ascii_upper(char32_t c) { return is_between(c, 'A', 'Z'); }
constexpr bool is_ascii_letter(char32_t c) { return is_ascii_lower(c | ascii_case_bit); }
constexpr bool is_ascii_alphanumeric(char32_t c) { return is_ascii_letter(c) || is_ascii_digit(c); }
constexpr bool is_ascii_printable(char32_t c) { return is_between(c, ' ', '~'); }
constexpr bool is_ascii_space(char32_t c) { return c == ' ' || is_between(c, '\t', '\r'); }  // as bytes.isspace
constexpr char32_t to_ascii_lower(char32_t c) { return is_ascii_upper(c) ? c | ascii_case_bit : c; }
constexpr char32_t to_ascii_upper(char32_t c) { return is_ascii_lower(c) ? c & ~ascii_case_bit : c; }
// -1 for any other character.
constexpr int hex_digit_value(char32_t c) {
    if (is_ascii_digit(c)) return static_cast<int>(c - '0');
    const char32_t letter = c | ascii_case_bit;
    return is_between(letter, 'a', 'f') ? static_cast<int>(letter - 'a' + 10) : -1;
}
// What follows the backslash for a backslash, a line feed, a carriage return or a tab. Zero for any other character.
constexpr char32_t escape_letter(char32_t c) {
    switch (c) {
        case '\\': return '\\';
        case '\n': return 'n';
        case '\r': return 'r';
        case '\t': return 't';
        default: return 0;
    }
}

// The predicates of str's methods.
constexpr bool is_space(char32_t c) {
    if (c <= ' ') return c >= U'\x1c' || is_between(c, '\t', '\r');
    if (c < U'\u1680') return c == U'\x85' || c == U'\xa0';
    return c == U'\u1680' || is_between(c, U'\u2000', U'\u200a') || is_between(c, U'\u2028', U'\u2029') ||
           c == U'\u202f' || c == U'\u205f' || c == U'\u3000';
}
constexpr bool is_line_break(char32_t c) {
    return is_between(c, '\n', '\r') || is_between(c, U'\x1c', U'\x1e') || c == U'\x85' ||
           is_between(c, U'\u2028', U'\u2029');
}
bool is_alphabetic(char32_t c);
bool is_alphanumeric(char32_t c);
bool is_decimal(char32_t c);
bool is_digit(char32_t c);
bool is_numeric(char32_t c);
bool is_lower(char32_t c);
bool is_upper(char32_t c);
bool is_title(char32_t c);
bool is_cased(char32_t c);
bool is_case_ignorable(char32_t c);
bool is_printable(char32_t c);
bool is_identifier_start(char32_t c);  // with the underscore
bool is_identifier_part(char32_t c);

int decimal_value(char32_t c);  // -1 if it has none
int digit_value(char32_t c);    // -1 if it has none

// A full case mapping, which ignores context and language.
enum class Case : std::uint8_t { lower, upper, title, folded };
inline constexpr int longest_case_mapping = 3;
int map_case(Case target, char32_t c, char32_t (&mapped)[longest_case_mapping]);  // gives the count
// The first character of the full mapping.
char32_t to_lower(char32_t c);
char32_t to_upper(char32_t c);

// In UTF-8, a character's first byte starts with as many ones as it has bytes. Each of the others is a mark and six
// bits.
inline constexpr int longest_utf8 = 4;
inline constexpr unsigned continuation_mark = 0x80;
inline constexpr unsigned continuation_mask = 0x3f;
inline constexpr int continuation_bits = 6;

constexpr int utf8_size(char32_t c) {
    constexpr char32_t largest_in_two_bytes = 0x7ff;
    if (c <= largest_ascii) return 1;
    if (c <= largest_in_two_bytes) return 2;
    return c <= largest_basic ? 3 : 4;
}
// Writes one to four bytes, and gives the count. Surrogates are encoded like any other character.
constexpr int encode_utf8(char32_t c, char* bytes) {
    if (c <= largest_ascii) {
        bytes[0] = static_cast<char>(c);
        return 1;
    }
    const int count = utf8_size(c);
    for (int index = count - 1; index > 0; --index) {
        bytes[index] = static_cast<char>(continuation_mark | (c & continuation_mask));
        c >>= continuation_bits;
    }
    const unsigned leading_ones = ~(0xffU >> count);
    bytes[0] = static_cast<char>(leading_ones | c);
    return count;
}
// Reads one character from a non-empty range and steps over it. Accepts surrogates. For malformed bytes it gives
// no_character and does not move.
char32_t decode_utf8(const char*& position, const char* end);
// How many bytes at the start are below 0x80.
std::size_t ascii_prefix_size(std::string_view bytes);

// Names. `buffer` backs the result, which is empty for a character with no name.
inline constexpr std::size_t name_capacity = 256;
std::string_view name_of(char32_t c, char (&buffer)[name_capacity]);
// As `\N{name}`: any case, aliases too. no_character if there is none.
char32_t character_named(std::string_view name);

enum class NormalForm : std::uint8_t { nfc, nfd, nfkc, nfkd };

// Text in a normal form.
class Normalized {
public:
    Normalized(NormalForm form, std::u32string_view text);
    Normalized(const Normalized&) = delete;
    Normalized& operator=(const Normalized&) = delete;
    ~Normalized();

    [[nodiscard]] bool out_of_memory() const { return data_ == nullptr; }
    [[nodiscard]] std::u32string_view view() const { return {data_, size_}; }

private:
    char32_t* data_ = nullptr;
    std::size_t size_ = 0;
};

}  // namespace skerry::unicode
