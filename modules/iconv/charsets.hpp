// The East Asian encodings that have no shift states: how their bytes are grouped, which of the C library's tables is
// nearest to Python's, and the rules that make up the difference.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace skerry::py::multibyte {

// The bytes of one character, read as a big-endian number.
using Code = std::uint64_t;

// How the first bytes of a character tell its length.
enum class Layout : std::uint8_t { two_bytes, shift_jis, shift_jis_2004, cp932, euc_jp, euc_kr, gb18030 };

// Overrides the C library for `count` codes and characters in a row.
struct Rule {
    enum Kind : std::uint8_t {
        both_ways,
        decodes,
        encodes,
        no_code,
        later_code,  // not yet in this edition of the standard: both of its bytes are at fault
        no_character
    };

    Kind kind;
    std::uint32_t code;
    char32_t character = 0;
    std::uint32_t count = 1;
};

struct Charset {
    std::string_view name;
    const char* library_name;
    Layout layout;
    std::span<const Rule> rules = {};
    std::span<const Rule> more_rules = {};
    // The characters that may share one code with a mark that follows them.
    std::u32string_view pair_starts = {};
    // Another table, for the codes of three bytes that the first lacks.
    const char* supplement = nullptr;
};

// Null if there is none.
const Charset* find_charset(std::string_view name);

// The length of the character with which `bytes` start, which may be more than there are.
std::size_t character_size(Layout layout, std::string_view bytes);

// The rule that decides a code, or a character, in place of the C library. Null if there is none.
const Rule* rule_for_code(const Charset& charset, Code code);
const Rule* rule_for_character(const Charset& charset, char32_t c);

// CP932 has some characters twice. The C library writes IBM's code for them, and Python writes NEC's.
Code prefer_nec_code(Code code);

// EUC-KR spells a syllable that it has no code for in eight bytes: a filler and three letters.
Code spell_syllable(char32_t syllable);
char32_t read_spelled_syllable(Code code);  // unicode::no_character if it is not one

}  // namespace skerry::py::multibyte
