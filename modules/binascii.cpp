// `binascii`: bytes as hexadecimal, Base64, uuencoded and quoted-printable text, and checksums.
#include <zlib.h>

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
        return str->ascii ? ok : raise<ValueError>(argument.cx, "string argument should contain only ASCII characters");
    }
    [[nodiscard]] Ascii get() const { return {str != nullptr ? str->latin1() : held.view()}; }

    const Str* str = nullptr;
};

namespace {

struct Error;
struct Incomplete;

// Bytes whose greatest size is known beforehand.
class Output {
public:
    Status open(Context& cx, std::size_t most) { return bytes_ = TRY(allocate_bytes(cx, static_cast<Size>(most))), ok; }
    void put(unsigned byte) { bytes_->data[size_++] = static_cast<char>(byte); }
    void put(std::string_view text) { size_ += static_cast<Size>(text.copy(bytes_->data + size_, text.size())); }
    New<> finish(Context& cx) { return truncate_bytes(cx, std::move(bytes_), size_); }

private:
    Ref<Bytes> bytes_;
    Size size_ = 0;
};

unsigned byte_at(std::string_view bytes, std::size_t index) {
    return index < bytes.size() ? static_cast<std::uint8_t>(bytes[index]) : 0;
}

unsigned triple_at(std::string_view bytes, std::size_t index) {
    return byte_at(bytes, index) << 16 | byte_at(bytes, index + 1) << 8 | byte_at(bytes, index + 2);
}

New<> to_hex(Context& cx, const Buffer& bytes, Value separator, int group) {
    return make_bytes(cx, TRY(bytes_to_hex(cx, bytes.view(), separator, group))->latin1());
}

New<> from_hex(Context& cx, Ascii digits) {
    if (digits.text.size() % 2 != 0) return raise<Error>(cx, "Odd-length string");
    Output out;
    TRY(out.open(cx, digits.text.size() / 2));
    for (std::size_t index = 0; index < digits.text.size(); index += 2) {
        const int high = unicode::hex_digit_value(digits.text[index]),
                  low = unicode::hex_digit_value(digits.text[index + 1]);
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
            out.put(index + part > bytes.size() ? '=' : digits[bits >> (18 - 6 * part) & 63]);
    }
    if (newline) out.put('\n');
    return out.finish(cx);
}

int base64_value(char digit) {
    if (unicode::is_ascii_letter(digit)) return digit >= 'a' ? digit - 'a' + 26 : digit - 'A';
    return unicode::is_ascii_digit(digit) ? digit - '0' + 52 : digit == '+' ? 62 : digit == '/' ? 63 : -1;
}

New<> from_base64(Context& cx, Ascii data, bool strict) {
    if (strict && data.text.starts_with('=')) return raise<Error>(cx, "Leading padding not allowed");
    Output out;
    TRY(out.open(cx, data.text.size() / 4 * 3 + 3));
    Size digits = 0, pads = 0;
    unsigned bits = 0;
    bool padded = false;
    for (const char& digit : data.text) {
        if (digit == '=') {
            padded = true;
            if (digits % 4 < 2 || digits % 4 + ++pads < 4) continue;
            if (strict && &digit != &data.text.back()) return raise<Error>(cx, "Excess data after padding");
            return out.finish(cx);
        }
        const int value = base64_value(digit);
        if (strict && (value < 0 || padded))
            return raise<Error>(cx, value < 0 ? "Only base64 data is allowed" : "Discontinuous padding not allowed");
        if (value < 0) continue;
        pads = 0;
        bits = bits << 6 | value;
        if (digits % 4 != 0) out.put(bits >> (6 - digits % 4 * 2));
        ++digits;
    }
    if (digits % 4 == 0) return out.finish(cx);
    if (digits % 4 > 1) return raise<Error>(cx, "Incorrect padding");
    return raise<Error>(
        cx, "Invalid base64-encoded string: number of data characters ({}) cannot be 1 more than a multiple of 4",
        digits);
}

New<> to_uu(Context& cx, const Buffer& data, bool backtick) {
    if (data.size() > 45) return raise<Error>(cx, "At most 45 bytes at once");
    Output out;
    TRY(out.open(cx, 64));
    const auto put = [&](unsigned value) { out.put(value == 0 && backtick ? '`' : ' ' + value); };
    put(data.size());
    for (Size index = 0; index < data.size(); index += 3) {
        for (int shift = 18; shift >= 0; shift -= 6) put(triple_at(data.view(), index) >> shift & 63);
    }
    out.put('\n');
    return out.finish(cx);
}

New<> from_uu(Context& cx, Ascii data) {
    Output out;
    TRY(out.open(cx, 64));
    std::size_t index = 1;
    for (unsigned left = (byte_at(data.text, 0) - ' ') & 63, bits = 0, count = 0; left > 0; ++index) {
        unsigned digit = index < data.text.size() ? byte_at(data.text, index) : ' ';
        if (digit == '\n' || digit == '\r') digit = ' ';
        if (digit < ' ' || digit > '`') return raise<Error>(cx, "Illegal char");
        bits = bits << 6 | ((digit - ' ') & 63);
        if ((count += 6) >= 8) out.put(bits >> (count -= 8)), --left;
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
        const char first = text[index++];
        const unsigned second = byte_at(text, index);
        const int high = unicode::hex_digit_value(second), low = unicode::hex_digit_value(byte_at(text, index + 1));
        if (first != '=') {
            out.put(header && first == '_' ? ' ' : first);
        } else if (index == text.size() || second == '\n' || second == '\r') {
            index = std::min(text.find('\n', index), text.size()) + 1;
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

New<> to_quoted_printable(Context& cx, const Buffer& data, bool quotes_tabs, bool is_text, bool header) {
    constexpr std::size_t longest_line = 76;
    const std::string_view bytes = data.view();
    const std::size_t first_break = bytes.find('\n');
    const std::string_view line_end =
        first_break != std::string_view::npos && byte_at(bytes, first_break - 1) == '\r' ? "\r\n" : "\n";
    const auto breaks_at = [&](std::size_t index) {
        return is_text &&
               (byte_at(bytes, index) == '\n' || (byte_at(bytes, index) == '\r' && byte_at(bytes, index + 1) == '\n'));
    };
    Output out;
    TRY(out.open(cx, bytes.size() * 4 + 4));
    for (std::size_t index = 0, column = 0; index < bytes.size(); ++index) {
        const unsigned byte = byte_at(bytes, index), next = byte_at(bytes, index + 1);
        if (breaks_at(index)) {
            out.put(line_end);
            index += byte == '\r' ? 1 : 0;
            column = 0;
            continue;
        }
        const bool is_last = index + 1 == bytes.size();
        const bool quoted = byte == ' ' || byte == '\t'    ? quotes_tabs || is_last || breaks_at(index + 1)
                            : byte == '\r' || byte == '\n' ? !is_text
                            : byte == '.'                  ? column == 0 && (next == '\n' || next == '\r' || next == 0)
                                          : byte < ' ' || byte > '~' || byte == '=' || (header && byte == '_');
        if (quoted ? column + 3 >= longest_line : column + 1 >= longest_line && !is_last && next != '\n') {
            out.put('=');
            out.put(line_end);
            column = 0;
        }
        out.put(quoted ? '=' : header && byte == ' ' ? '_' : byte);
        for (int shift = 4; quoted && shift >= 0; shift -= 4) out.put("0123456789ABCDEF"[byte >> shift & 15]);
        column += quoted ? 3 : 1;
    }
    return out.finish(cx);
}

Result<unsigned> crc_hqx(Context& cx, const Buffer& data, Value start) {
    auto crc = static_cast<unsigned>(int_low_bits(TRY(to_index(cx, start))));
    for (const char byte : data.view()) {
        crc ^= static_cast<std::uint8_t>(byte) << 8;
        for (int bit = 0; bit < 8; ++bit) crc = crc << 1 ^ (crc >> 15 & 1) * 0x1021;
    }
    return crc & 0xffff;
}

Result<std::uint64_t> crc_32(Context& cx, const Buffer& data, Value start) {
    return crc32_z(int_low_bits(TRY(to_index(cx, start))) & UINT32_MAX, reinterpret_cast<const Bytef*>(data.data()),
                   data.size());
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
