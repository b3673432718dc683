#include "eval/syntax/unicode_tables.hpp"

#include <unictype.h>

#include <algorithm>
#include <span>

#include "eval/syntax/unicode.hpp"

namespace skerry::unicode {
namespace {

struct Range {
    char32_t first;
    char32_t last;
};
struct WidthRange {
    char32_t first;
    char32_t last;
    char width[sizeof "Na"];
};
struct NumberRange {
    char32_t first;
    char32_t last;
    double value;
};
struct Named {
    static constexpr int longest = 4;

    std::string_view name;
    char32_t characters[longest + 1];  // filled up with zeros
};

constexpr Range version_3_2[] = {
#include <version_3_2.inc>
};
// All but the neutral characters.
constexpr WidthRange widths[] = {
#include <widths.inc>
};
constexpr NumberRange numbers[] = {
#include <numbers.inc>
};
constexpr Named aliases[] = {
#include <aliases.inc>
};
constexpr Named sequences[] = {
#include <sequences.inc>
};

// The row that holds the character, or null.
template <class Row, std::size_t count>
const Row* find_range(const Row (&rows)[count], char32_t c) {
    const Row* const found = std::partition_point(rows, rows + count, [c](const Row& row) { return row.last < c; });
    return found != rows + count && found->first <= c ? found : nullptr;
}

std::u32string_view find_name(std::span<const Named> rows, std::string_view name) {
    const auto same_letter = [](char given, char known) {
        return to_ascii_upper(given) == static_cast<char32_t>(known);
    };
    for (const Named& row : rows) {
        if (!std::ranges::equal(name, row.name, same_letter)) continue;
        // The first character may itself be NUL.
        return {row.characters, 1 + std::u32string_view(row.characters + 1).size()};
    }
    return {};
}

}  // namespace

bool is_assigned(char32_t c) { return !uc_is_general_category_withtable(c, UC_CATEGORY_MASK_Cn); }

bool was_in_version_3_2(char32_t c) { return find_range(version_3_2, c) != nullptr && is_assigned(c); }

std::optional<double> numeric_value(char32_t c) {
    const NumberRange* const row = find_range(numbers, c);
    if (row == nullptr || !is_assigned(c)) return std::nullopt;
    return row->value;
}

std::string_view east_asian_width(char32_t c) {
    if (!is_assigned(c)) return "F";  // as in Python 3.11, although Unicode says otherwise
    const WidthRange* const row = find_range(widths, c);
    return row != nullptr ? row->width : "N";
}

std::u32string_view find_alias(std::string_view name) {
    const std::u32string_view found = find_name(aliases, name);
    return !found.empty() && is_assigned(found[0]) ? found : std::u32string_view();
}

std::u32string_view find_named_sequence(std::string_view name) { return find_name(sequences, name); }

}  // namespace skerry::unicode
