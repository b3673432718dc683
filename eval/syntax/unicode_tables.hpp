// What libunistring lacks, or has wrong, from the Unicode Character Database. See cmake/unicode_tables.cmake.
//
// The database may be newer than Unicode 14, so its characters count only where libunistring knows them.
#pragma once

#include <optional>
#include <string_view>

namespace skerry::unicode {

bool is_assigned(char32_t c);
bool was_in_version_3_2(char32_t c);

std::optional<double> numeric_value(char32_t c);
std::string_view east_asian_width(char32_t c);

// Both take any case, and are empty if there is no such name.
std::u32string_view find_alias(std::string_view name);
std::u32string_view find_named_sequence(std::string_view name);

}  // namespace skerry::unicode
