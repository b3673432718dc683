// `binascii`: bytes as hexadecimal, Base64, uuencoded and quoted-printable text, and checksums.
#include <zlib.h>

#include <array>

#include "eval/object/numbers/int/boxed_int.hpp"
#include "eval/object/prelude.hpp"
#include "eval/syntax/unicode.hpp"

namespace skerry::py {
namespace {

// As a parameter type: a bytes-like object, or a str of ASCII.
struct Ascii {
    std::string_view text;
};

}  // namespace

template <>
struct Parameter<Ascii> : Parameter<const Buffer&> {
    Status load(const Argument& argument) {
        str = cast<Str>(argument.value);
        if (str == nullptr) return Parameter<const Buffer&>::load(argument);
        if (!str->ascii) return raise<ValueError>(argument.cx, "string argument should contain only ASCII characters");
        return ok;
    }
    [[nodiscard]] Ascii get() const { return {str != nullptr ? str->latin1() : held.view()}; }

    const Str* str = nullptr;
};

namespace {

struct Error;
struct Incomplete;

// Base64 and uuencoding both write three bytes as four digits of six bits.
constexpr unsigned digit_bits = 6;
constexpr unsigned digit_mask = (1 << digit_bits) - 1;
constexpr Size most_uu_bytes = 45;  // to a line
constexpr std::size_t uu_line_room = 64;

// Bytes whose greatest size is known beforehand.
class Output {
public:
    Status open(Context& cx, std::size_t most) {
        bytes_ = TRY(allocate_bytes(cx, static_cast<Size>(most)));
        return ok;
    }
    void put(unsigned byte) {
        bytes_->data[size_] = static_cast<char>(byte);
        ++size_;
    }
    void put(std::string_view text) { size_ += static_cast<Size>(text.copy(bytes_->data + size_, text.size())); }
    New<> finish(Context& cx) { return truncate_bytes(cx, std::move(bytes_), size_); }

private:
    Ref<Bytes> bytes_;
    Size size_ = 0;
};

// Zero outside the bytes.
unsigned byte_at(std::string_view bytes, std::size_t index) {
    return index < bytes.size() ? static_cast<std::uint8_t>(bytes[index]) : 0;
}

unsigned triple_at(std::string_view bytes, std::size_t index) {
    return byte_at(bytes, index) << 16 | byte_at(bytes, index + 1) << 8 | byte_at(bytes, index + 2);
}

unsigned digit_of(unsigned triple, unsigned part) { return (triple >> (digit_bits * (3 - part))) & digit_mask; }

New<> to_hex(Context& cx, const Buffer& bytes, Value separator, int group) {
    const Ref<Str> digits = TRY(bytes_to_hex(cx, bytes.view(), separator, group));
    return make_bytes(cx, digits->latin1());
}

New<> from_hex(Context& cx, Ascii digits) {
    if (digits.text.size() % 2 != 0) return raise<Error>(cx, "Odd-length string");
    Output out;
    TRY(out.open(cx, digits.text.size() / 2));
    for (std::size_t index = 0; index < digits.text.size(); index += 2) {
        const int high = unicode::hex_digit_value(digits.text[index]);
        const int low = unicode::hex_digit_value(digits.text[index + 1]);
        if (high < 0 || low < 0) return raise<Error>(cx, "Non-hexadecimal digit found");
        out.put(high << 4 | low);
    }
    return out.finish(cx);
}

New<> to_base64(Context& cx, const Buffer& data, bool newline) {
    constexpr char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    const std::string_view bytes = data.view();
    Output out;
    TRY(out.open(cx, (bytes.size() + 2) / 3 * 4 + (newline ? 1 : 0)));
    for (std::size_t index = 0; index < bytes.size(); index += 3) {
        const unsigned bits = triple_at(bytes, index);
        for (unsigned part = 0; part < 4; ++part)
            out.put(index + part > bytes.size() ? '=' : digits[digit_of(bits, part)]);
    }
    if (newline) out.put('\n');
    return out.finish(cx);
}

// -1 for what is not a digit.
constexpr int base64_value(char digit) {
    constexpr int letters = 26;
    constexpr int value_of_plus = 62;
    if (unicode::is_ascii_letter(digit)) return digit >= 'a' ? digit - 'a' + letters : digit - 'A';
    if (unicode::is_ascii_digit(digit)) return digit - '0' + 2 * letters;
    if (digit == '+') return value_of_plus;
    if (digit == '/') return value_of_plus + 1;
    return -1;
}

constexpr auto base64_values = [] {
    std::array<std::int8_t, 256> values{};
    for (unsigned byte = 0; byte < values.size(); ++byte)
        values[byte] = static_cast<std::int8_t>(base64_value(static_cast<char>(byte)));
    return values;
}();

// Takes groups of four digits from the start, as far as those go. That is nearly all of most data.
void take_whole_groups(std::string_view& text, Output& out) {
    for (; text.size() >= 4; text.remove_prefix(4)) {
        int triple = 0;  // negative if any is no digit
        for (const char digit : text.substr(0, 4))
            triple = triple << digit_bits | base64_values[static_cast<std::uint8_t>(digit)];
        if (triple < 0) return;
        const char bytes[] = {static_cast<char>(triple >> 16), static_cast<char>(triple >> 8),
                              static_cast<char>(triple)};
        out.put({bytes, sizeof bytes});
    }
}

Raised refuse_digit_count(Context& cx, Size digits) {
    if (digits % 4 > 1) return raise<Error>(cx, "Incorrect padding");
    return raise<Error>(
        cx, "Invalid base64-encoded string: number of data characters ({}) cannot be 1 more than a multiple of 4",
        digits);
}

Raised refuse_base64_character(Context& cx, bool is_digit) {
    return raise<Error>(cx, is_digit ? "Discontinuous padding not allowed" : "Only base64 data is allowed");
}

// The data ends at padding that completes a group of two or three digits. Unless `strict`, any other padding is
// skipped, like all that is not a digit.
New<> from_base64(Context& cx, Ascii data, bool strict) {
    if (strict && data.text.starts_with('=')) return raise<Error>(cx, "Leading padding not allowed");
    Output out;
    TRY(out.open(cx, data.text.size() / 4 * 3 + 3));
    std::string_view rest = data.text;
    take_whole_groups(rest, out);
    Size digits = std::ssize(data.text) - std::ssize(rest);
    Size pads = 0;
    unsigned bits = 0;
    bool padded = false;
    for (const char& digit : rest) {
        if (digit == '=') {
            padded = true;
            if (digits % 4 < 2) continue;
            ++pads;
            if (digits % 4 + pads < 4) continue;
            if (strict && &digit != &data.text.back()) return raise<Error>(cx, "Excess data after padding");
            return out.finish(cx);
        }
        const int value = base64_values[static_cast<std::uint8_t>(digit)];
        if (strict && (value < 0 || padded)) return refuse_base64_character(cx, value >= 0);
        if (value < 0) continue;
        pads = 0;
        bits = bits << digit_bits | value;
        // Each digit but the first of a group completes a byte, with four, two and no bits left over.
        if (digits % 4 != 0) out.put(bits >> (6 - digits % 4 * 2));
        ++digits;
    }
    if (digits % 4 == 0) return out.finish(cx);
    return refuse_digit_count(cx, digits);
}

New<> to_uu(Context& cx, const Buffer& data, bool backtick) {
    if (data.size() > most_uu_bytes) return raise<Error>(cx, "At most 45 bytes at once");
    Output out;
    TRY(out.open(cx, uu_line_room));
    const auto put = [&](unsigned value) { out.put(value == 0 && backtick ? '`' : ' ' + value); };
    put(data.size());
    for (Size index = 0; index < data.size(); index += 3) {
        const unsigned bits = triple_at(data.view(), index);
        for (unsigned part = 0; part < 4; ++part) put(digit_of(bits, part));
    }
    out.put('\n');
    return out.finish(cx);
}

// The first digit is the count of bytes. Digits missing at the end are spaces, which mail may have stripped.
New<> from_uu(Context& cx, Ascii data) {
    Output out;
    TRY(out.open(cx, uu_line_room));
    unsigned bytes_left = (byte_at(data.text, 0) - ' ') & digit_mask;
    unsigned bits = 0;
    unsigned bits_held = 0;
    std::size_t index = 1;
    for (; bytes_left > 0; ++index) {
        unsigned digit = index < data.text.size() ? byte_at(data.text, index) : ' ';
        if (digit == '\n' || digit == '\r') digit = ' ';
        if (digit < ' ' || digit > '`') return raise<Error>(cx, "Illegal char");
        bits = bits << digit_bits | ((digit - ' ') & digit_mask);
        bits_held += digit_bits;
        if (bits_held < 8) continue;
        bits_held -= 8;
        out.put(bits >> bits_held);
        --bytes_left;
    }
    if (data.text.find_first_not_of(" `\r\n", index) != std::string_view::npos)
        return raise<Error>(cx, "Trailing garbage");
    return out.finish(cx);
}

New<> from_quoted_printable(Context& cx, Ascii data, bool header) {
    const std::string_view text = data.text;
    Output out;
    TRY(out.open(cx, text.size()));
    for (std::size_t index = 0; index < text.size();) {
        const char first = text[index];
        ++index;
        const unsigned second = byte_at(text, index);
        const int high = unicode::hex_digit_value(second);
        const int low = unicode::hex_digit_value(byte_at(text, index + 1));
        if (first != '=') {
            out.put(header && first == '_' ? ' ' : first);
        } else if (index == text.size() || second == '\n' || second == '\r') {
            index = std::min(text.find('\n', index), text.size()) + 1;  // a soft line break
        } else if (high >= 0 && low >= 0) {
            out.put(high << 4 | low);
            index += 2;
        } else {
            out.put('=');
            if (second == '=') ++index;
        }
    }
    return out.finish(cx);
}

// Says which bytes quoted-printable text cannot hold as they are.
struct QuotingRules {
    [[nodiscard]] bool breaks_at(std::size_t index) const {
        if (!is_text) return false;
        const unsigned byte = byte_at(bytes, index);
        return byte == '\n' || (byte == '\r' && byte_at(bytes, index + 1) == '\n');
    }

    [[nodiscard]] bool quotes(std::size_t index, std::size_t column) const {
        const unsigned byte = byte_at(bytes, index);
        // Mail may lose blanks at the end of a line, and takes a dot alone on a line for the end of the message.
        if (byte == ' ' || byte == '\t') return quotes_tabs || index + 1 == bytes.size() || breaks_at(index + 1);
        if (byte == '.') {
            const unsigned next = byte_at(bytes, index + 1);
            return column == 0 && (next == '\n' || next == '\r' || next == 0);
        }
        if (byte == '\r' || byte == '\n') return !is_text;
        return byte < ' ' || byte > '~' || byte == '=' || (header && byte == '_');
    }

    // Whether the line must be broken before this byte, to leave room for the `=` that says so.
    [[nodiscard]] bool overflows(std::size_t index, std::size_t column, bool quoted) const {
        constexpr std::size_t longest_line = 76;
        if (quoted) return column + 3 >= longest_line;
        return column + 1 >= longest_line && index + 1 != bytes.size() && byte_at(bytes, index + 1) != '\n';
    }

    std::string_view bytes;
    bool quotes_tabs;
    bool is_text;
    bool header;
};

New<> to_quoted_printable(Context& cx, const Buffer& data, bool quotes_tabs, bool is_text, bool header) {
    constexpr char hex_digits[] = "0123456789ABCDEF";
    const std::string_view bytes = data.view();
    const QuotingRules rules{bytes, quotes_tabs, is_text, header};
    // All lines end as the first does.
    const std::size_t first_break = bytes.find('\n');
    const bool has_returns = first_break != std::string_view::npos && byte_at(bytes, first_break - 1) == '\r';
    const std::string_view line_end = has_returns ? "\r\n" : "\n";
    Output out;
    TRY(out.open(cx, bytes.size() * 4 + 4));
    std::size_t column = 0;
    for (std::size_t index = 0; index < bytes.size(); ++index) {
        const unsigned byte = byte_at(bytes, index);
        if (rules.breaks_at(index)) {
            out.put(line_end);
            if (byte == '\r') ++index;
            column = 0;
            continue;
        }
        const bool quoted = rules.quotes(index, column);
        if (rules.overflows(index, column, quoted)) {
            out.put('=');
            out.put(line_end);
            column = 0;
        }
        if (quoted) {
            out.put('=');
            out.put(hex_digits[byte / 16]);
            out.put(hex_digits[byte % 16]);
            column += 3;
        } else {
            out.put(header && byte == ' ' ? '_' : byte);
            ++column;
        }
    }
    return out.finish(cx);
}

// CRC-CCITT, a bit at a time.
Result<unsigned> crc_hqx(Context& cx, const Buffer& data, Value start) {
    constexpr unsigned polynomial = 0x1021;
    constexpr int top_bit = 15;
    const Ref<> whole_start = TRY(to_index(cx, start));
    auto crc = static_cast<unsigned>(int_low_bits(whole_start));
    for (const char byte : data.view()) {
        crc ^= static_cast<std::uint8_t>(byte) << 8;
        for (int bit = 0; bit < 8; ++bit) {
            const unsigned carry = (crc >> top_bit) & 1;
            crc = (crc << 1) ^ (carry * polynomial);
        }
    }
    return crc & UINT16_MAX;
}

Result<std::uint64_t> crc_32(Context& cx, const Buffer& data, Value start) {
    const Ref<> whole_start = TRY(to_index(cx, start));
    return crc32_z(int_low_bits(whole_start) & UINT32_MAX, reinterpret_cast<const Bytef*>(data.data()), data.size());
}

void define_module(ModuleBuilder& module) {
    module.add_types<Error, Incomplete>();
    module.function("b2a_hex(data, sep=<absent>, bytes_per_sep=1)", to_hex);
    module.function("hexlify(data, sep=<absent>, bytes_per_sep=1)", to_hex);
    module.function("a2b_hex(hexstr, /)", from_hex);
    module.function("unhexlify(hexstr, /)", from_hex);
    module.function("b2a_base64(data, /, *, newline=True)", to_base64);
    module.function("a2b_base64(data, /, *, strict_mode=False)", from_base64);
    module.function("b2a_uu(data, /, *, backtick=False)", to_uu);
    module.function("a2b_uu(data, /)", from_uu);
    module.function("b2a_qp(data, quotetabs=False, istext=True, header=False)", to_quoted_printable);
    module.function("a2b_qp(data, header=False)", from_quoted_printable);
    module.function("crc_hqx(data, crc, /)", crc_hqx);
    module.function("crc32(data, crc=0, /)", crc_32);
}

const BuiltinError<Error> error_type{"binascii.Error", type_for<ValueError>};
const BuiltinError<Incomplete> incomplete_type{"binascii.Incomplete"};
const BuiltinModule binascii_module{"binascii", define_module};

}  // namespace
}  // namespace skerry::py
