// UTF-7 (RFC 2152): what is not plain ASCII goes as UTF-16 in base64, after a "+".
#include "eval/object/codecs/error_handler.hpp"

namespace skerry::py {
namespace {

constexpr std::string_view digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

int digit_value(char32_t c) { return c < 0x80 ? static_cast<int>(digits.find(static_cast<char>(c))) : -1; }
bool is_direct(char32_t c) {
    return (c >= ' ' && c < '~' && c != '+' && c != '\\') || c == '\t' || c == '\n' || c == '\r';
}

New<> encode(Context& cx, Str& text, const char* /*errors*/) {
    StrBuilder output(cx);
    for (Size index = 0; index < text.length;) {
        if (is_direct(text[index]) || text[index] == '+') {
            TRY(output.append(text[index]));
            if (text[index++] == '+') TRY(output.append('-'));
            continue;
        }
        TRY(output.append('+'));
        std::uint64_t bits = 0;
        int count = 0;
        for (; index < text.length && !is_direct(text[index]); ++index) {
            const char32_t c = text[index];
            bits = c > 0xffff ? bits << 32 | (0xd7c0 + (c >> 10)) << 16 | (0xdc00 + (c & 0x3ff)) : bits << 16 | c;
            for (count += c > 0xffff ? 32 : 16; count >= 6; count -= 6)
                TRY(output.append(digits[bits >> (count - 6) & 63]));
        }
        if (count > 0) TRY(output.append(digits[bits << (6 - count) & 63]));
        if (index == text.length || text[index] == '-' || digit_value(text[index]) >= 0) TRY(output.append('-'));
    }
    return pack(cx, encode_latin1(cx, *TRY(output.finish())), text.length);
}

// Appends what a run of base64 digits stands for. Gives what is wrong with it, or null.
Result<const char*> decode_run(std::string_view run, StrBuilder& text) {
    char32_t bits = 0, high = 0;
    int count = 0;
    for (const char digit : run) {
        bits = bits << 6 | digit_value(digit);
        if ((count += 6) < 16) continue;
        const char32_t unit = bits >> (count -= 16);
        bits &= (1U << count) - 1;
        const bool completes = high != 0 && unit - 0xdc00 < 0x400;
        if (high != 0) TRY(text.append(completes ? ((high - 0xd7c0) << 10) + (unit - 0xdc00) : high));
        high = unit - 0xd800 < 0x400 ? unit : 0;
        if (!completes && high == 0) TRY(text.append(unit));
    }
    if (count >= 6 || bits != 0)
        return count >= 6 ? "partial character in shift sequence" : "non-zero padding bits in shift sequence";
    if (high != 0) TRY(text.append(high));
    return nullptr;
}

New<> decode(Context& cx, const Buffer& buffer, const char* errors, bool final) {
    const std::string_view input = buffer.view();
    CodecErrors handler(cx, "utf7", errors != nullptr ? errors : "");
    StrBuilder text(cx);
    Size position = 0;
    while (position < buffer.size()) {
        const char32_t c = input[position] & 0xff;
        Size end = position + 1;
        while (c == '+' && end < buffer.size() && digit_value(input[end] & 0xff) >= 0) ++end;
        const bool is_cut = c == '+' && end == buffer.size(), has_dash = c == '+' && !is_cut && input[end] == '-';
        if (is_cut && !final) break;
        const bool is_bare = c == '+' && end == position + 1;
        const char* fault = c >= 0x80 ? "unexpected special character"
                            : is_bare && !has_dash && !is_cut
                                ? "ill-formed sequence"
                                : TRY(decode_run(input.substr(position + 1, end - position - 1), text));
        if (fault == nullptr && (c != '+' || (is_bare && has_dash))) TRY(text.append(c));
        position = fault == nullptr
                       ? end + (has_dash ? 1 : 0)
                       : TRY(handler.on_decode(input, position, end + (c == '+' && !is_cut ? 1 : 0), fault, text));
    }
    return pack(cx, text.finish(), position);
}

const BuiltinModule codecs_module{"_codecs", [](ModuleBuilder& module) {
                                      module.function("utf_7_encode(str, errors=None, /)", encode);
                                      module.function("utf_7_decode(data, errors=None, final=False, /)", decode);
                                  }};

}  // namespace
}  // namespace skerry::py
