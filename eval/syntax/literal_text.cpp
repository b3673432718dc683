#include "eval/syntax/literal_text.hpp"

#include <charconv>
#include <cmath>
#include <cstdio>

#include "eval/syntax/characters.hpp"

namespace skerry::syntax {
namespace {

constexpr char32_t last_ascii = 0x7f;
constexpr char32_t last_byte = 0xff;
constexpr char32_t last_of_basic_plane = 0xffff;

std::string hex_escape(char32_t character) {
    char text[sizeof "\\U00000000"];
    const auto code = static_cast<unsigned>(character);
    if (character <= last_byte) {
        std::snprintf(text, sizeof text, "\\x%02x", code);
    } else if (character <= last_of_basic_plane) {
        std::snprintf(text, sizeof text, "\\u%04x", code);
    } else {
        std::snprintf(text, sizeof text, "\\U%08x", code);
    }
    return text;
}

// Empty if the character stands for itself.
std::string escape_for(char32_t character, char quote, bool in_bytes) {
    if (character == static_cast<char32_t>(quote)) return {'\\', quote};
    if (character == '\\') return "\\\\";
    if (character == '\n') return "\\n";
    if (character == '\r') return "\\r";
    if (character == '\t') return "\\t";
    const bool is_shown = unicode::is_printable(character) && (!in_bytes || character <= last_ascii);
    return is_shown ? std::string() : hex_escape(character);
}

std::string quoted(std::string_view text, bool is_bytes) {
    const bool has_single = text.find('\'') != std::string_view::npos;
    const bool has_double = text.find('"') != std::string_view::npos;
    const char quote = has_single && !has_double ? '"' : '\'';
    std::string shown(1, quote);
    const char* position = text.data();
    while (position != text.end()) {
        const char* const start = position;
        char32_t character = static_cast<unsigned char>(*start);
        if (is_bytes) {
            ++position;
        } else {
            character = unicode::decode_utf8(position, text.end());
        }
        const std::string escape = escape_for(character, quote, is_bytes);
        shown += escape.empty() ? std::string_view(start, position) : escape;
    }
    return shown + quote;
}

// The shortest digits that read back as the number, in the notation that `repr` chooses.
std::string shortest_digits(double number) {
    constexpr double least_plain = 1e-4;
    constexpr double least_with_exponent = 1e16;
    // Infinity has no literal, but this one overflows to it.
    if (std::isinf(number)) return number > 0 ? "1e309" : "-1e309";
    const double size = std::fabs(number);
    const bool is_plain = size == 0 || (size >= least_plain && size < least_with_exponent);
    const auto format = is_plain ? std::chars_format::fixed : std::chars_format::scientific;
    char room[sizeof "-0.00012345678901234567e-308"];
    const auto written = std::to_chars(room, room + sizeof room, number, format);
    return {room, written.ptr};
}

}  // namespace

std::string str_text(std::string_view text) { return quoted(text, false); }

std::string bytes_text(std::string_view bytes) { return 'b' + quoted(bytes, true); }

std::string float_text(double number) {
    std::string text = shortest_digits(number);
    if (text.find_first_of(".e") == std::string::npos) text += ".0";
    return text;
}

std::string imaginary_text(double number) { return shortest_digits(number) + 'j'; }

std::string tuple_text(const std::vector<std::string>& items) {
    return '(' + joined(items, ", ") + (items.size() == 1 ? ",)" : ")");
}

std::string_view base_prefix(int base) {
    switch (base) {
        case binary_base: return "0b";
        case octal_base: return "0o";
        case hexadecimal_base: return "0x";
        default: return "";
    }
}

std::string joined(const std::vector<std::string>& parts, std::string_view separator) {
    std::string text;
    for (std::size_t index = 0; index < parts.size(); ++index) {
        if (index > 0) text += separator;
        text += parts[index];
    }
    return text;
}

}  // namespace skerry::syntax
