#include "eval/syntax/unicode.hpp"

#include <unicase.h>
#include <unictype.h>
#include <uninorm.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <memory>

#include "eval/syntax/unicode_tables.hpp"

namespace skerry::unicode {
namespace {

// ASCII is answered for here, which spares a call of the library.
constexpr bool is_ascii(char32_t c) { return c <= largest_ascii; }

bool in_category(char32_t c, std::uint32_t mask) { return uc_is_general_category_withtable(c, mask); }

// How many bytes a character of UTF-8 has that starts with this one, which is not ASCII. Zero if none does.
int size_from_lead(unsigned char lead) {
    constexpr unsigned char first_of_two = 0xc2;
    constexpr unsigned char first_of_three = 0xe0;
    constexpr unsigned char first_of_four = 0xf0;
    constexpr unsigned char last_of_four = 0xf4;
    if (lead < first_of_two || lead > last_of_four) return 0;
    if (lead < first_of_three) return 2;
    return lead < first_of_four ? 3 : 4;
}

// Whether each full case mapping is sure to be the simple one, which the library finds far sooner. The rest are in
// SpecialCasing.txt, or fold to something other than the lower case of their upper case.
bool has_simple_cases(char32_t c) {
    if (c < U'\u13a0') {
        return c != U'ß' && c != U'İ' && c != U'ı' && c != U'\u0149' && c != U'\u01f0' && c != U'\u0345' &&
               c != U'\u0390' && c != U'\u03b0' && c != U'\u0587';
    }
    const bool is_cherokee = c <= U'\u13ff' || is_between(c, U'\uab70', U'\uabbf');
    const bool may_expand = is_between(c, U'\u1e96', U'\u1e9e') || is_between(c, U'\u1f50', U'\u1fff') ||
                            is_between(c, U'\ufb00', U'\ufb17');
    return !is_cherokee && !may_expand;
}

char32_t map_simple_case(Case target, char32_t c) {
    switch (target) {
        case Case::lower: return uc_tolower(c);
        case Case::upper: return uc_toupper(c);
        case Case::title: return uc_totitle(c);
        case Case::folded: break;
    }
    return uc_tolower(uc_toupper(c));
}

// Appends the normal form of a run to a block from malloc, and leaves room for one character more. False if there is
// no memory, and then the block is as it was.
bool append_normalized(NormalForm form, std::u32string_view run, char32_t*& block, std::size_t& size) {
    const uninorm_t forms[] = {UNINORM_NFC, UNINORM_NFD, UNINORM_NFKC, UNINORM_NFKD};
    const auto* const source = reinterpret_cast<const std::uint32_t*>(run.data());
    std::size_t added = 0;
    const std::unique_ptr<std::uint32_t, void (*)(void*)> normal(
        u32_normalize(forms[static_cast<int>(form)], source, run.size(), nullptr, &added), std::free);
    if (normal == nullptr) return false;
    void* const grown = std::realloc(block, (size + added + 1) * sizeof(char32_t));
    if (grown == nullptr) return false;
    block = static_cast<char32_t*>(grown);
    std::memcpy(block + size, normal.get(), added * sizeof(char32_t));
    size += added;
    return true;
}

}  // namespace

bool is_alphabetic(char32_t c) { return is_ascii(c) ? is_ascii_letter(c) : in_category(c, UC_CATEGORY_MASK_L); }
bool is_alphanumeric(char32_t c) {
    return is_ascii(c) ? is_ascii_alphanumeric(c) : in_category(c, UC_CATEGORY_MASK_L | UC_CATEGORY_MASK_N);
}
bool is_decimal(char32_t c) { return decimal_value(c) >= 0; }
bool is_digit(char32_t c) { return digit_value(c) >= 0; }
bool is_numeric(char32_t c) { return is_ascii(c) ? is_ascii_digit(c) : numeric_value(c).has_value(); }
bool is_lower(char32_t c) { return is_ascii(c) ? is_ascii_lower(c) : uc_is_property_lowercase(c); }
bool is_upper(char32_t c) { return is_ascii(c) ? is_ascii_upper(c) : uc_is_property_uppercase(c); }
bool is_title(char32_t c) { return !is_ascii(c) && in_category(c, UC_CATEGORY_MASK_Lt); }
bool is_cased(char32_t c) { return is_ascii(c) ? is_ascii_letter(c) : uc_is_property_cased(c); }
bool is_case_ignorable(char32_t c) { return uc_is_property_case_ignorable(c); }
bool is_printable(char32_t c) {
    return is_ascii(c) ? is_ascii_printable(c) : !in_category(c, UC_CATEGORY_MASK_C | UC_CATEGORY_MASK_Z);
}
bool is_identifier_start(char32_t c) {
    return is_ascii(c) ? is_ascii_letter(c) || c == '_' : uc_is_property_xid_start(c);
}
bool is_identifier_part(char32_t c) {
    return is_ascii(c) ? is_ascii_alphanumeric(c) || c == '_' : uc_is_property_xid_continue(c);
}

int decimal_value(char32_t c) {
    if (!is_ascii(c)) return uc_decimal_value(c);
    return is_ascii_digit(c) ? static_cast<int>(c - '0') : -1;
}
int digit_value(char32_t c) { return is_ascii(c) ? decimal_value(c) : uc_digit_value(c); }

int map_case(Case target, char32_t c, char32_t (&mapped)[longest_case_mapping]) {
    if (is_ascii(c) || is_surrogate(c)) {
        mapped[0] = target == Case::lower || target == Case::folded ? to_ascii_lower(c) : to_ascii_upper(c);
        return 1;
    }
    if (has_simple_cases(c)) {
        mapped[0] = map_simple_case(target, c);
        return 1;
    }
    constexpr decltype(&u32_tolower) mappings[] = {u32_tolower, u32_toupper, u32_totitle, u32_casefold};
    const std::uint32_t source = c;
    std::uint32_t room[8] = {c};
    std::size_t size = std::size(room);
    const auto mapping = mappings[static_cast<int>(target)];
    const bool is_mapped = mapping(&source, 1, nullptr, nullptr, room, &size) != nullptr;
    if (!is_mapped) size = 1;
    std::memcpy(mapped, room, sizeof mapped);
    return static_cast<int>(size);
}

char32_t to_lower(char32_t c) { return is_ascii(c) ? to_ascii_lower(c) : uc_tolower(c); }

char32_t to_upper(char32_t c) {
    char32_t mapped[longest_case_mapping];
    map_case(Case::upper, c, mapped);
    return mapped[0];
}

char32_t decode_utf8(const char*& position, const char* end) {
    const auto lead = static_cast<unsigned char>(*position);
    if (is_ascii(lead)) {
        ++position;
        return lead;
    }
    const int count = size_from_lead(lead);
    if (count == 0 || end - position < count) return no_character;
    char32_t c = lead & (largest_ascii >> count);
    for (int index = 1; index < count; ++index) {
        const auto byte = static_cast<unsigned char>(position[index]);
        if ((byte & ~continuation_mask) != continuation_mark) return no_character;
        c = c << continuation_bits | (byte & continuation_mask);
    }
    const bool is_shortest_form = utf8_size(c) == count;
    if (!is_shortest_form || c > largest) return no_character;
    position += count;
    return c;
}

// A word at a time, as far as that goes.
std::size_t ascii_prefix_size(std::string_view bytes) {
    constexpr std::uint64_t top_bit_of_each_byte = 0x8080808080808080;
    std::size_t size = 0;
    for (std::uint64_t word = 0; size + sizeof word <= bytes.size(); size += sizeof word) {
        std::memcpy(&word, bytes.data() + size, sizeof word);
        if ((word & top_bit_of_each_byte) != 0) break;
    }
    while (size < bytes.size() && is_ascii(static_cast<unsigned char>(bytes[size]))) ++size;
    return size;
}

// A surrogate has no decomposition and combines with nothing, but the library would replace it. So the runs between
// surrogates are normalized one by one.
Normalized::Normalized(NormalForm form, std::u32string_view text) {
    while (true) {
        const std::u32string_view run(text.begin(), std::ranges::find_if(text, is_surrogate));
        if (!append_normalized(form, run, data_, size_)) {
            std::free(data_);
            data_ = nullptr;
            return;
        }
        if (run.size() == text.size()) return;
        data_[size_] = text[run.size()];
        ++size_;
        text.remove_prefix(run.size() + 1);
    }
}

Normalized::~Normalized() { std::free(data_); }

}  // namespace skerry::unicode
