// The rules are the differences between glibc 2.36 and Python 3.11. tests/process/codecs_in_full.py compares every
// code.
#include "modules/iconv/charsets.hpp"

#include <algorithm>

#include "eval/syntax/unicode.hpp"

namespace skerry::py::multibyte {
namespace {

using enum Rule::Kind;

constexpr Rule shift_jis[] = {{no_character, 0, 0xffe0, 3}};
constexpr Rule cp932[] = {{both_ways, 0x80, 0x80}, {both_ways, 0xa0, 0xf8f0}, {both_ways, 0xfd, 0xf8f1, 3},
                          {no_character, 0, 0xa5}, {no_character, 0, 0x2014}, {no_character, 0, 0x203e}};
constexpr Rule euc_jp[] = {{decodes, 0x8fa2b7, '~'}};
constexpr Rule shift_jis_2004[] = {
    {both_ways, 0x815c, 0x2015}, {both_ways, 0x815f, '\\'}, {both_ways, 0x81b0, '~'}, {both_ways, 0x81d4, 0x2985, 2}};
constexpr Rule euc_jis_2004[] = {{both_ways, 0xa1bd, 0x2015}, {both_ways, 0xa2d6, 0x2985, 2}, {decodes, 0x8fa2b7, '~'}};

// JIS X 0213 as it was in 2000.
constexpr Rule shift_jis_2000[] = {{both_ways, 0xfc5a, 0x9b1d}, {later_code, 0x879f}, {later_code, 0x889e},
                                   {later_code, 0x9873},        {later_code, 0x989e}, {later_code, 0xeaa5},
                                   {later_code, 0xeff8, 0, 5}};
constexpr Rule euc_jis_2000[] = {{both_ways, 0x8ffdbb, 0x9b1d}, {later_code, 0xaea1}, {later_code, 0xaffe},
                                 {later_code, 0xcfd4},          {later_code, 0xcffe}, {later_code, 0xf4a7},
                                 {later_code, 0xfefa, 0, 5}};

constexpr Rule euc_kr[] = {{no_code, 0xa2e8}, {no_character, 0, 0x20a9}};
constexpr Rule johab[] = {
    {no_code, 0xd9e8},         {no_character, 0, 0x20a9},    {decodes, 0x8441, 0x3000},   {decodes, 0x8442, 0x3131, 2},
    {decodes, 0x8445, 0x3134}, {decodes, 0x8448, 0x3137},    {decodes, 0x8449, 0x3139},   {decodes, 0x8451, 0x3141},
    {decodes, 0x8453, 0x3142}, {decodes, 0x8455, 0x3145, 4}, {decodes, 0x8459, 0x314a, 5}};

// GB 18030 as it was in 2000, when these codes of two bytes stood for characters for private use.
constexpr Rule gb18030[] = {
    {both_ways, 0xa6d9, 0xe78d, 7},     {both_ways, 0xa6ec, 0xe794, 2},     {both_ways, 0xa6f3, 0xe796},
    {both_ways, 0xa8bc, 0xe7c7},        {both_ways, 0xfe51, 0xe816, 3},     {both_ways, 0xfe59, 0xe81e},
    {both_ways, 0xfe61, 0xe826},        {both_ways, 0xfe66, 0xe82b, 2},     {both_ways, 0xfe6c, 0xe831, 2},
    {both_ways, 0xfe76, 0xe83b},        {both_ways, 0xfe7e, 0xe843},        {both_ways, 0xfe90, 0xe854, 2},
    {both_ways, 0xfea0, 0xe864},        {both_ways, 0x8135f437, 0x1e3f},    {both_ways, 0x82359037, 0x9fb4, 3},
    {both_ways, 0x82359130, 0x9fb7, 5}, {both_ways, 0x84318236, 0xfe10, 4}, {both_ways, 0x84318330, 0xfe14, 6},
    {both_ways, 0x95329031, 0x20087},   {both_ways, 0x95329033, 0x20089},   {both_ways, 0x95329730, 0x200cc},
    {both_ways, 0x9536b937, 0x215d7},   {both_ways, 0x9630ba35, 0x2298f},   {both_ways, 0x9635b630, 0x241fe}};

// Kana, Cyrillic and numbers, where the C library has characters for private use.
constexpr Rule big5_extension[] = {
    {both_ways, 0xc6a1, 0x30fe},     {both_ways, 0xc6a2, 0x309d, 2},  {both_ways, 0xc6a4, 0x3005},
    {both_ways, 0xc6a5, 0x3041, 83}, {both_ways, 0xc6f8, 0x30a1, 7},  {both_ways, 0xc740, 0x30a8, 63},
    {both_ways, 0xc7a1, 0x30e7, 16}, {both_ways, 0xc7b1, 0x414, 2},   {both_ways, 0xc7b3, 0x401},
    {both_ways, 0xc7b4, 0x416, 7},   {both_ways, 0xc7bb, 0x423, 19},  {both_ways, 0xc7ce, 0x451},
    {both_ways, 0xc7cf, 0x436, 26},  {both_ways, 0xc7e9, 0x2460, 10}, {both_ways, 0xc7f3, 0x2474, 10},
    {no_code, 0xc7fd, 0, 0x102}};
constexpr Rule big5[] = {
    {both_ways, 0xa145, 0x2022}, {both_ways, 0xa14e, 0xff64}, {both_ways, 0xa1c2, 0x203e}, {both_ways, 0xa1e3, 0x223c},
    {both_ways, 0xa1f2, 0x2641}, {both_ways, 0xa1f3, 0x2609}, {both_ways, 0xa244, 0xa5},   {both_ways, 0xa246, 0xa2, 2},
    {both_ways, 0xa241, 0xff0f}, {both_ways, 0xa242, 0xff3c}, {no_code, 0xa3e1},           {no_code, 0xf9d6, 0, 41}};
constexpr Rule cp950[] = {{encodes, 0xa145, 0x2022}, {encodes, 0xa14e, 0xff64}, {encodes, 0xa1c2, 0x203e},
                          {encodes, 0xa1e3, 0x223c}, {encodes, 0xa1f2, 0x2641}, {encodes, 0xa1f3, 0x2609},
                          {encodes, 0xa244, 0xa5},   {encodes, 0xa246, 0xa2, 2}};
constexpr Rule big5hkscs[] = {{both_ways, 0xa15a, 0x2574}, {both_ways, 0xa1c3, 0xffe3}, {both_ways, 0xa1c5, 0x2cd},
                              {decodes, 0xa1fe, 0xff0f},   {decodes, 0xa240, 0xff3c},   {decodes, 0xa2cc, 0x5341},
                              {decodes, 0xa2ce, 0x5345},   {no_code, 0x877a, 0, 0x66}};

constexpr std::u32string_view japanese_pair_starts = U"æɔəɚʌ˥˩かきくけこカキクケコセツトㇷ";

constexpr Charset charsets[] = {
    {"shift_jis", "SJIS", Layout::shift_jis, shift_jis},
    {"cp932", "CP932", Layout::cp932, cp932},
    {"euc_jp", "EUC-JP", Layout::euc_jp, euc_jp},
    {"shift_jis_2004", "SHIFT_JISX0213", Layout::shift_jis_2004, shift_jis_2004, {}, japanese_pair_starts},
    {"shift_jisx0213", "SHIFT_JISX0213", Layout::shift_jis_2004, shift_jis_2004, shift_jis_2000, japanese_pair_starts},
    {"euc_jis_2004", "EUC-JISX0213", Layout::euc_jp, euc_jis_2004, {}, japanese_pair_starts, "EUC-JP"},
    {"euc_jisx0213", "EUC-JISX0213", Layout::euc_jp, euc_jis_2004, euc_jis_2000, japanese_pair_starts, "EUC-JP"},
    {"euc_kr", "EUC-KR", Layout::euc_kr, euc_kr},
    {"cp949", "CP949", Layout::two_bytes},
    {"johab", "JOHAB", Layout::two_bytes, johab},
    {"gb2312", "GB2312", Layout::two_bytes},
    {"gbk", "GBK", Layout::two_bytes},
    {"gb18030", "GB18030", Layout::gb18030, gb18030},
    {"big5", "BIG5", Layout::two_bytes, big5, big5_extension},
    {"cp950", "CP950", Layout::two_bytes, cp950, big5_extension},
    {"big5hkscs", "BIG5HKSCS", Layout::two_bytes, big5hkscs, {}, U"Êê"}};

template <class Test>
const Rule* find_rule(const Charset& charset, Test applies) {
    for (const Rule& rule : charset.rules) {
        if (applies(rule)) return &rule;
    }
    for (const Rule& rule : charset.more_rules) {
        if (applies(rule)) return &rule;
    }
    return nullptr;
}

constexpr std::uint8_t euc_third_set = 0x8f;
constexpr std::string_view euc_filler = "\xa4\xd4";  // starts a syllable that is spelled out

// The lead bytes of Shift JIS lie on both sides of its katakana, which take one byte.
constexpr std::uint8_t last_lead_of_1997 = 0xea;
constexpr std::uint8_t last_extended_lead = 0xfc;

std::size_t shift_jis_size(std::uint8_t byte, std::uint8_t last_lead) {
    constexpr std::uint8_t first_lead = 0x81;
    constexpr std::uint8_t last_before_katakana = 0x9f;
    constexpr std::uint8_t first_after_katakana = 0xe0;
    const bool is_lead = unicode::is_between(byte, first_lead, last_before_katakana) ||
                         unicode::is_between(byte, first_after_katakana, last_lead);
    return is_lead ? 2 : 1;
}

// Shift JIS has 188 second bytes, from 0x40 on but without 0x7f. These count its codes without the gaps.
constexpr Code cells_in_row = 188;
constexpr Code first_cell = 0x40;
constexpr Code skipped_cell = 0x7f;

Code ordinal_of(Code code) {
    const Code cell = code & 0xff;
    return (code >> 8) * cells_in_row + cell - first_cell - (cell > skipped_cell ? 1 : 0);
}

Code code_at(Code ordinal) {
    const Code cell = ordinal % cells_in_row + first_cell;
    return (ordinal / cells_in_row) << 8 | (cell >= skipped_cell ? cell + 1 : cell);
}

// The letters of Hangul, in the order in which Unicode combines them. The filler stands for no final letter.
constexpr char32_t filler = U'\u3164';
constexpr std::u32string_view initials = U"ㄱㄲㄴㄷㄸㄹㅁㅂㅃㅅㅆㅇㅈㅉㅊㅋㅌㅍㅎ";
constexpr std::u32string_view vowels = U"ㅏㅐㅑㅒㅓㅔㅕㅖㅗㅘㅙㅚㅛㅜㅝㅞㅟㅠㅡㅢㅣ";
constexpr std::u32string_view finals = U"\u3164ㄱㄲㄳㄴㄵㄶㄷㄹㄺㄻㄼㄽㄾㄿㅀㅁㅂㅄㅅㅆㅇㅈㅊㅋㅌㅍㅎ";
constexpr Code letter_to_code = 0xa4a1 - U'ㄱ';
constexpr int letter_bits = 16;

}  // namespace

const Charset* find_charset(std::string_view name) {
    const Charset* const found = std::ranges::find(charsets, name, &Charset::name);
    return found != std::end(charsets) ? found : nullptr;
}

std::size_t character_size(Layout layout, std::string_view bytes) {
    const auto lead = static_cast<unsigned char>(bytes[0]);
    if (lead <= unicode::largest_ascii) return 1;
    switch (layout) {
        case Layout::shift_jis: return shift_jis_size(lead, last_lead_of_1997);
        case Layout::shift_jis_2004:
        case Layout::cp932: return shift_jis_size(lead, last_extended_lead);
        case Layout::euc_jp: return lead == euc_third_set ? 3 : 2;
        case Layout::euc_kr: return bytes.starts_with(euc_filler) ? sizeof(Code) : 2;
        case Layout::gb18030: return bytes.size() > 1 && unicode::is_ascii_digit(bytes[1]) ? 4 : 2;
        case Layout::two_bytes: break;
    }
    return 2;
}

const Rule* rule_for_code(const Charset& charset, Code code) {
    return find_rule(charset, [code](const Rule& rule) {
        return code - rule.code < rule.count && rule.kind != encodes && rule.kind != no_character;
    });
}

const Rule* rule_for_character(const Charset& charset, char32_t c) {
    return find_rule(charset, [c](const Rule& rule) {
        return c - rule.character < rule.count &&
               (rule.kind == both_ways || rule.kind == encodes || rule.kind == no_character);
    });
}

Code prefer_nec_code(Code code) {
    struct Copy {
        Code first;
        Code last;
        Code first_of_nec;
    };
    constexpr Copy copies[] = {{0xfa40, 0xfa49, 0xeeef}, {0xfa55, 0xfa57, 0xeefa}, {0xfa5c, 0xfc4b, 0xed40}};
    for (const Copy& copy : copies) {
        if (code < copy.first || code > copy.last) continue;
        const Code offset = ordinal_of(code) - ordinal_of(copy.first);
        return code_at(ordinal_of(copy.first_of_nec) + offset);
    }
    return code;
}

Code spell_syllable(char32_t syllable) {
    const std::size_t index = syllable - unicode::first_hangul_syllable;
    const std::size_t open_syllable = index / finals.size();
    const char32_t letters[] = {filler, initials[open_syllable / vowels.size()], vowels[open_syllable % vowels.size()],
                                finals[index % finals.size()]};
    Code code = 0;
    for (const char32_t letter : letters) code = code << letter_bits | (letter + letter_to_code);
    return code;
}

char32_t read_spelled_syllable(Code code) {
    std::size_t index = 0;
    int shift = 2 * letter_bits;
    for (const std::u32string_view letters : {initials, vowels, finals}) {
        const Code letter_code = static_cast<std::uint16_t>(code >> shift);
        const std::size_t place = letters.find(static_cast<char32_t>(letter_code - letter_to_code));
        if (place == std::u32string_view::npos) return unicode::no_character;
        index = index * letters.size() + place;
        shift -= letter_bits;
    }
    return unicode::first_hangul_syllable + index;
}

}  // namespace skerry::py::multibyte
