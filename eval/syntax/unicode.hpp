// What Python needs to know of characters, by Unicode 14. Plain C++ over libunistring: nothing here touches a heap.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace skerry::unicode {

inline constexpr char32_t largest = 0x10ffff;
inline constexpr char32_t no_character = 0xffffffff;

constexpr bool is_surrogate(char32_t c) { return c - 0xd800 < 0x800; }
constexpr bool is_high_surrogate(char32_t c) { return c - 0xd800 < 0x400; }
constexpr bool is_low_surrogate(char32_t c) { return c - 0xdc00 < 0x400; }
// The two units of UTF-16 for a character above U+FFFF.
constexpr char32_t high_surrogate_of(char32_t c) { return 0xd7c0 + (c >> 10); }
constexpr char32_t low_surrogate_of(char32_t c) { return 0xdc00 + (c & 0x3ff); }
constexpr char32_t join_surrogates(char32_t high, char32_t low) { return ((high - 0xd7c0) << 10) + (low - 0xdc00); }
constexpr bool is_hangul_syllable(char32_t c) { return c >= 0xac00 && c <= 0xd7a3; }
constexpr bool is_ascii_digit(char32_t c) { return c - '0' < 10; }
constexpr bool is_ascii_lower(char32_t c) { return c - 'a' < 26; }
constexpr bool is_ascii_upper(char32_t c) { return c - 'A' < 26; }
constexpr bool is_ascii_letter(char32_t c) { return is_ascii_lower(c | 0x20); }
constexpr bool is_ascii_alphanumeric(char32_t c) { return is_ascii_letter(c) || is_ascii_digit(c); }
constexpr bool is_ascii_space(char32_t c) { return c == ' ' || c - '\t' < 5; }  // as bytes.isspace
constexpr char32_t to_ascii_lower(char32_t c) { return is_ascii_upper(c) ? c | 0x20 : c; }
constexpr char32_t to_ascii_upper(char32_t c) { return is_ascii_lower(c) ? c & ~0x20U : c; }
// -1 for any other character.
constexpr int hex_digit_value(char32_t c) {
    if (is_ascii_digit(c)) return static_cast<int>(c - '0');
    return (c | 0x20) - 'a' < 6 ? static_cast<int>((c | 0x20) - 'a' + 10) : -1;
}

// The predicates of str's methods.
constexpr bool is_space(char32_t c) {
    if (c <= ' ') return c >= 0x1c || c - '\t' < 5;
    if (c < 0x1680) return c == 0x85 || c == 0xa0;
    return c == 0x1680 || c - 0x2000 < 11 || c - 0x2028 < 2 || c == 0x202f || c == 0x205f || c == 0x3000;
}
constexpr bool is_line_break(char32_t c) { return c - '\n' < 4 || c - 0x1c < 3 || c == 0x85 || c - 0x2028 < 2; }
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

// Writes one to four bytes, and gives the count. Surrogates are encoded like any other character.
constexpr int encode_utf8(char32_t c, char* bytes) {
    if (c < 0x80) {
        bytes[0] = static_cast<char>(c);
        return 1;
    }
    const int count = c < 0x800 ? 2 : c < 0x10000 ? 3 : 4;
    for (int index = count - 1; index > 0; --index, c >>= 6) bytes[index] = static_cast<char>(0x80 | (c & 0x3f));
    bytes[0] = static_cast<char>((0xff00 >> count) | c);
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
