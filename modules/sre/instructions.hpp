// The instructions of a program, as `re._constants` numbers them, and the tests of a single character.
//
// An instruction is its opcode and then its operands. One of varying length has a skip as its first operand: the
// distance from that word to whatever follows.
#pragma once

#include "eval/syntax/unicode.hpp"
#include "modules/sre/engine.hpp"

namespace skerry::py::re {

enum Op : Word {
    failure,
    success,
    any,
    any_all,
    look,
    look_not,
    at,
    branch,
    category,
    charset,
    big_charset,
    group_ref,
    group_exists,
    in,
    info,
    jump,
    literal,
    mark,
    max_until,
    min_until,
    not_literal,
    negate,
    range,
    repeat,
    repeat_one,
    subpattern,
    min_repeat_one,
    atomic,
    possessive,
    possessive_one,
    // Then group_ref, in, literal and not_literal, for ASCII, the locale and Unicode in turn, ignoring case.
    first_ignoring,
    first_ignoring_by_locale = first_ignoring + 4,
    first_ignoring_by_unicode = first_ignoring_by_locale + 4,
    range_ignoring = first_ignoring_by_unicode + 4
};

// The operand of `at`.
enum Place : Word {
    beginning,
    beginning_of_line,
    beginning_of_text,
    word_boundary,
    no_word_boundary,
    ending,
    end_of_line,
    end_of_text,
    locale_boundary,
    no_locale_boundary,
    unicode_boundary,
    no_unicode_boundary
};

// The operand of `category` is twice one of these, plus one for its complement.
enum Category : Word {
    ascii_digit,
    ascii_space,
    ascii_word,
    ascii_line_break,
    locale_word,
    unicode_digit,
    unicode_space,
    unicode_word,
    unicode_line_break
};

// Every repeat is: the opcode, a skip, the least and the most rounds, and the body.
inline constexpr int least_operand = 2;
inline constexpr int most_operand = 3;
inline constexpr int repeat_header = 4;
// The opening `info` is: the opcode, a skip, flags, the length of the shortest match, and more that is not used.
inline constexpr int shortest_operand = 3;

// `charset` has one bitmap, of 256 characters. `big_charset` covers the first 65,536: it has the number of its bitmaps,
// a byte for each 256 characters that chooses among them, and the bitmaps.
inline constexpr Word bitmap_size = 256;
inline constexpr Word word_bits = 32;
inline constexpr Word bitmap_words = bitmap_size / word_bits;
inline constexpr Word big_charset_header = 1 + bitmap_size / sizeof(Word);

// A prepared program of N words is followed by N more: for an instruction that matches one character, the distance
// from it to a table of its answers for the first 256. Then come the tables, and last N itself.
inline constexpr char32_t table_size = 256;

SKERRY_INLINE const Word* skip(const Word* pc) { return pc + 1 + pc[1]; }

inline bool is_word(char32_t c, bool wide) {
    return c == '_' || (wide ? unicode::is_alphanumeric(c) : unicode::is_ascii_alphanumeric(c));
}

// A character as the instruction compares it.
inline char32_t folded(Word op, char32_t c) {
    if (op < first_ignoring) return c;
    return op < first_ignoring_by_unicode ? unicode::to_ascii_lower(c) : unicode::to_lower(c);
}

// The form of an instruction that heeds case.
inline Word plain(Word op) {
    constexpr Word kinds[] = {group_ref, in, literal, not_literal};
    if (op < first_ignoring || op >= range_ignoring) return op;
    return kinds[(op - first_ignoring) % std::size(kinds)];
}

inline bool in_category(Word kind, char32_t c) {
    switch (kind) {
        case ascii_digit: return unicode::is_ascii_digit(c);
        case ascii_space: return unicode::is_ascii_space(c);
        case ascii_word:
        case locale_word: return is_word(c, false);
        case ascii_line_break: return c == '\n';
        case unicode_digit: return unicode::is_decimal(c);
        case unicode_space: return unicode::is_space(c);
        case unicode_word: return is_word(c, true);
        default: return unicode::is_line_break(c);
    }
}

SKERRY_INLINE bool in_bitmap(const Word* bitmap, char32_t c) {
    return ((bitmap[c / word_bits] >> (c % word_bits)) & 1) != 0;
}

SKERRY_INLINE const std::uint8_t* bitmap_choices(const Word* operands) {
    return reinterpret_cast<const std::uint8_t*>(operands + 1);
}

SKERRY_INLINE bool in_big_charset(const Word* operands, char32_t c) {
    if (c >= bitmap_size * bitmap_size) return false;
    const Size choice = bitmap_choices(operands)[c / bitmap_size];
    return in_bitmap(operands + big_charset_header + choice * bitmap_words, c % bitmap_size);
}

SKERRY_INLINE bool in_range(const Word* bounds, char32_t c) { return bounds[0] <= c && c <= bounds[1]; }

// A set is a list of members that ends in `failure`.
inline bool in_set(const Word* set, char32_t c) {
    bool wanted = true;
    while (true) {
        const Word op = *set;
        ++set;
        bool found = false;
        switch (op) {
            case failure: return !wanted;
            case negate: wanted = !wanted; break;
            case literal:
                found = c == *set;
                ++set;
                break;
            case category:
                found = in_category(*set / 2, c) == (*set % 2 == 0);
                ++set;
                break;
            case charset:
                found = c < bitmap_size && in_bitmap(set, c);
                set += bitmap_words;
                break;
            case big_charset:
                found = in_big_charset(set, c);
                set += big_charset_header + *set * bitmap_words;
                break;
            default:
                found = in_range(set, c) || (op == range_ignoring && in_range(set, unicode::to_upper(c)));
                set += 2;
        }
        if (found) return wanted;
    }
}

// For the instructions that match one character, without their tables.
inline bool accepts_untabled(const Word* pc, char32_t c) {
    const Word op = *pc;
    if (op == literal) return c == pc[1];
    if (op == in) return in_set(pc + 2, c);
    // The compiler has folded the pattern's own characters, except where that depends on the locale.
    const bool by_locale = op >= first_ignoring_by_locale && op < first_ignoring_by_unicode;
    switch (plain(op)) {
        case any: return c != '\n';
        case any_all: return true;
        case in: return in_set(pc + 2, folded(op, c)) || (by_locale && in_set(pc + 2, unicode::to_ascii_upper(c)));
        default: {
            const char32_t expected = by_locale ? folded(op, pc[1]) : pc[1];
            const bool is_equal = folded(op, c) == expected;
            return is_equal == (plain(op) == literal);
        }
    }
}

}  // namespace skerry::py::re
