#include "runtime/trace/output.hpp"

#include <ostream>

namespace skerry::trace {
namespace {

constexpr std::size_t surrogate_size = 3;

// Python's text may hold a lone surrogate, whose three bytes are not UTF-8.
bool starts_with_surrogate(std::string_view text) {
    constexpr char lead = '\xed';
    constexpr int upper_half = 0x20;  // in the second byte
    return text.size() >= surrogate_size && text[0] == lead && (text[1] & upper_half) != 0;
}

// "<" is escaped so that no text can end a script.
void append_escaped(std::string& quoted, unsigned char byte) {
    constexpr std::string_view hex_digits = "0123456789abcdef";
    const bool needs_escape = byte < ' ' || byte == '"' || byte == '\\' || byte == '<';
    if (!needs_escape) {
        quoted += static_cast<char>(byte);
        return;
    }
    quoted += "\\u00";
    quoted += hex_digits[byte / hex_digits.size()];
    quoted += hex_digits[byte % hex_digits.size()];
}

}  // namespace

std::string quote(std::string_view text) {
    std::string quoted(1, '"');
    while (!text.empty()) {
        if (starts_with_surrogate(text)) {
            quoted += "\\ufffd";
            text.remove_prefix(surrogate_size);
        } else {
            append_escaped(quoted, text.front());
            text.remove_prefix(1);
        }
    }
    quoted += '"';
    return quoted;
}

void Output::flush() {
    stream_.write(room_, next_ - room_);
    next_ = room_;
}

void Output::put_long(std::string_view raw) {
    flush();
    stream_ << raw;
}

}  // namespace skerry::trace
