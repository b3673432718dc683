// Values written as Python literals, with no Python object involved.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace skerry::syntax {

// `text` is UTF-8 that may hold surrogates.
std::string str_text(std::string_view text);
std::string bytes_text(std::string_view bytes);
std::string float_text(double number);
std::string imaginary_text(double number);
std::string tuple_text(const std::vector<std::string>& items);
// "0x", "0o", "0b", or nothing for base 10.
std::string_view base_prefix(int base);

std::string joined(const std::vector<std::string>& parts, std::string_view separator);

}  // namespace skerry::syntax
