// UTF-7 (RFC 2152): what is not plain ASCII goes as UTF-16 in base64, after a "+".
#include "eval/object/codecs/error_handler.hpp"
#include "eval/syntax/unicode.hpp"

namespace skerry::py {
namespace {

constexpr std::string_view digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
constexpr int digit_bits = 6;
constexpr int unit_bits = 16;

bool is_base64_digit(char32_t c) { return unicode::is_ascii_alphanumeric(c) || c == '+' || c == '/'; }
char32_t digit_value(char digit) { return static_cast<char32_t>(digits.find(digit)); }

// Whether a character is written as itself.
bool is_direct(char32_t c) {
    if (unicode::is_ascii_printable(c)) return c != '+' && c != '\\' && c != '~';
    return c == '\t' || c == '\n' || c == '\r';
}

// Writes units of UTF-16 as base64 digits.
class DigitWriter {
public:
    explicit DigitWriter(StrBuilder& output) : output_(output) {}

    Status write(char32_t unit) {
        bits_ = bits_ << unit_bits | unit;
        count_ += unit_bits;
        while (count_ >= digit_bits) {
            count_ -= digit_bits;
            TRY(write_digit(bits_ >> count_));
        }
        return ok;
    }
    // Fills the last digit with zeros.
    Status finish() {
        if (count_ == 0) return ok;
        return write_digit(bits_ << (digit_bits - count_));
    }

private:
    Status write_digit(std::uint32_t bits) { return output_.append(digits[bits % digits.size()]); }

    StrBuilder& output_;
    std::uint32_t bits_ = 0;
    int count_ = 0;  // how many of the low bits are not yet written
};

// Encodes the characters from `index` up to the next direct one, and gives its index.
Result<Size> encode_shifted(const Str& text, Size index, StrBuilder& output) {
    TRY(output.append('+'));
    DigitWriter writer(output);
    for (; index < text.length && !is_direct(text[index]); ++index) {
        const char32_t c = text[index];
        if (c <= unicode::largest_basic) {
            TRY(writer.write(c));
        } else {
            TRY(writer.write(unicode::high_surrogate_of(c)));
            TRY(writer.write(unicode::low_surrogate_of(c)));
        }
    }
    TRY(writer.finish());
    const bool needs_ending = index == text.length || text[index] == '-' || is_base64_digit(text[index]);
    if (needs_ending) TRY(output.append('-'));
    return index;
}

New<> encode(Context& cx, Str& text, const char* /*errors*/) {
    StrBuilder output(cx);
    for (Size index = 0; index < text.length;) {
        const char32_t c = text[index];
        if (!is_direct(c) && c != '+') {
            index = TRY(encode_shifted(text, index, output));
            continue;
        }
        TRY(output.append(c));
        if (c == '+') TRY(output.append('-'));
        ++index;
    }
    const Ref<Str> encoded = TRY(output.finish());
    return pack(cx, encode_latin1(cx, *encoded), text.length);
}

// What is left over after a run of base64 digits.
struct Leftover {
    char32_t bits = 0;
    int count = 0;
    char32_t high_surrogate = 0;
};

// Appends what a run of base64 digits stands for.
Status decode_run(std::string_view run, StrBuilder& text, Leftover& left) {
    for (const char digit : run) {
        left.bits = left.bits << digit_bits | digit_value(digit);
        left.count += digit_bits;
        if (left.count < unit_bits) continue;
        left.count -= unit_bits;
        const char32_t unit = left.bits >> left.count;
        left.bits &= (1U << left.count) - 1;
        const char32_t high = std::exchange(left.high_surrogate, 0);
        if (high != 0 && unicode::is_low_surrogate(unit)) {
            TRY(text.append(unicode::join_surrogates(high, unit)));
            continue;
        }
        if (high != 0) TRY(text.append(high));
        if (unicode::is_high_surrogate(unit)) {
            left.high_surrogate = unit;
        } else {
            TRY(text.append(unit));
        }
    }
    return ok;
}

// Decodes what follows a "+": a run of digits, and the byte that ends it, if there is one. Gives what is wrong, or
// null.
Result<const char*> decode_shifted(std::string_view run, std::string_view ending, StrBuilder& text) {
    Leftover left;
    TRY(decode_run(run, text, left));
    if (ending.empty()) {
        const bool is_whole = left.high_surrogate == 0 && left.count < digit_bits && left.bits == 0;
        return is_whole ? nullptr : "unterminated shift sequence";
    }
    if (run.empty() && ending != "-") return "ill-formed sequence";
    if (left.count >= digit_bits) return "partial character in shift sequence";
    if (left.bits != 0) return "non-zero padding bits in shift sequence";
    if (run.empty()) TRY(text.append('+'));
    const bool ends_in_ascii = static_cast<unsigned char>(ending[0]) <= unicode::largest_ascii;
    if (left.high_surrogate != 0 && ends_in_ascii) TRY(text.append(left.high_surrogate));
    return nullptr;
}

New<> decode(Context& cx, const Buffer& buffer, const char* errors, bool final) {
    const std::string_view input = buffer.view();
    CodecErrors handler(cx, "utf7", errors != nullptr ? errors : "");
    StrBuilder text(cx);
    Size position = 0;
    while (position < buffer.size()) {
        const char32_t c = static_cast<unsigned char>(input[position]);
        if (c >= 0x80) {
            position = TRY(handler.on_decode(input, position, position + 1, "unexpected special character", text));
            continue;
        }
        if (c != '+') {
            TRY(text.append(c));
            ++position;
            continue;
        }
        const std::string_view rest = input.substr(position + 1);
        const std::string_view run = rest.substr(0, rest.find_first_not_of(digits));
        const std::string_view ending = rest.substr(run.size(), 1);
        if (ending.empty() && !final) break;
        const Size end = position + 1 + std::ssize(run);
        if (const char* const fault = TRY(decode_shifted(run, ending, text))) {
            position = TRY(handler.on_decode(input, position, end + std::ssize(ending), fault, text));
        } else {
            position = ending == "-" ? end + 1 : end;
        }
    }
    return pack(cx, text.finish(), position);
}

void define_functions(ModuleBuilder& module) {
    module.function("utf_7_encode(str, errors=None, /)", encode);
    module.function("utf_7_decode(data, errors=None, final=False, /)", decode);
}

const BuiltinModule codecs_module{"_codecs", define_functions};

}  // namespace
}  // namespace skerry::py
