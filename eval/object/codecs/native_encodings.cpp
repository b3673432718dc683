// UTF-8, ASCII and Latin-1, which need no codec from the registry.
#include "eval/object/codecs/error_handler.hpp"
#include "eval/object/text/widths.hpp"
#include "eval/syntax/unicode.hpp"

namespace skerry::py {
namespace {

// For an encoding in which each byte stands for the character with its number.
New<Bytes> encode_up_to(Context& cx, Str& text, char32_t largest, std::string_view encoding, std::string_view errors,
                        std::string_view reason) {
    const auto put = [&](char32_t character, Vector<char>& output) -> Result<bool> {
        if (character > largest) return false;
        TRY(output.push(cx, static_cast<char>(character)));
        return true;
    };
    return encode_each(cx, text, encoding, errors, reason, put);
}

struct ByteRange {
    [[nodiscard]] bool has(char byte) const {
        return unicode::is_between(static_cast<std::uint8_t>(byte), first, last);
    }

    std::uint8_t first;
    std::uint8_t last;
};
constexpr ByteRange lead_bytes{0xc2, 0xf4};
constexpr ByteRange continuation_bytes{0x80, 0xbf};

// A few lead bytes narrow what may follow them.
ByteRange second_bytes_after(char lead) {
    constexpr ByteRange needing_three_bytes{0xa0, 0xbf};
    constexpr ByteRange below_surrogates{0x80, 0x9f};
    constexpr ByteRange needing_four_bytes{0x90, 0xbf};
    constexpr ByteRange within_unicode{0x80, 0x8f};
    switch (lead) {
        case '\xe0': return needing_three_bytes;
        case '\xed': return below_surrogates;
        case '\xf0': return needing_four_bytes;
        case '\xf4': return within_unicode;
        default: return continuation_bytes;
    }
}

// How many of these bytes, which start no whole character, could begin one.
Size plausible_prefix(std::string_view bytes) {
    if (!lead_bytes.has(bytes[0])) return 0;
    if (bytes.size() < 2 || !second_bytes_after(bytes[0]).has(bytes[1])) return 1;
    if (bytes.size() < 3 || !continuation_bytes.has(bytes[2])) return 2;
    return 3;
}

// Whether more input could finish these bytes. Two thirds of a surrogate count, since a handler may let it pass.
bool is_unfinished(std::string_view bytes) {
    constexpr ByteRange within_surrogates{0xa0, 0xbf};
    if (plausible_prefix(bytes) == std::ssize(bytes)) return true;
    return bytes.size() == 2 && bytes[0] == '\xed' && within_surrogates.has(bytes[1]);
}

// Gives the position at which to go on.
Result<Size> handle_malformed(CodecErrors& handler, std::string_view bytes, Size position, StrBuilder& text) {
    const Size begun = plausible_prefix(bytes.substr(position));
    if (begun == 0) return handler.on_decode(bytes, position, position + 1, "invalid start byte", text);
    const Size end = position + begun;
    const char* reason = end == std::ssize(bytes) ? "unexpected end of data" : "invalid continuation byte";
    return handler.on_decode(bytes, position, end, reason, text);
}

// The bytes without a last character that more input could finish.
std::string_view finished_part(std::string_view bytes) {
    for (std::size_t held = 1; held < unicode::longest_utf8 && held <= bytes.size(); ++held) {
        const std::string_view tail = bytes.substr(bytes.size() - held);
        if (continuation_bytes.has(tail[0])) continue;
        const char* next = tail.data();
        const bool is_whole = unicode::decode_utf8(next, tail.end()) != unicode::no_character;
        if (!is_whole && is_unfinished(tail)) bytes.remove_suffix(held);
        break;
    }
    return bytes;
}

// Text is mostly ASCII, so both passes of the decoder take this many bytes at once where they can.
constexpr Size word_size = sizeof(std::uint64_t);

bool is_ascii_word(const char* bytes) {
    constexpr std::uint64_t top_bit_of_each_byte = 0x8080808080808080;
    std::uint64_t word = 0;
    std::memcpy(&word, bytes, sizeof word);
    return (word & top_bit_of_each_byte) == 0;
}

// The str that some UTF-8 will make, if it is well formed and not all ASCII.
struct Forecast {
    Size length;
    char32_t largest;  // in the same range as its largest character
};

Forecast forecast_of(std::string_view bytes) {
    constexpr std::uint8_t last_lead_of_latin1 = 0xc3;
    constexpr std::uint8_t last_lead_of_16_bits = 0xef;
    const Size size = std::ssize(bytes);
    Size length = size;
    std::uint8_t highest = 0;
    for (Size start = 0; start < size; start += word_size) {
        const Size stop = smaller(start + word_size, size);
        if (stop - start == word_size && is_ascii_word(bytes.data() + start)) continue;
        for (Size index = start; index < stop; ++index) {
            length -= continuation_bytes.has(bytes[index]) ? 1 : 0;
            highest = std::max(highest, static_cast<std::uint8_t>(bytes[index]));
        }
    }
    if (highest <= last_lead_of_latin1) return {length, unicode::largest_latin1};
    return {length, highest <= last_lead_of_16_bits ? unicode::largest_basic : unicode::largest};
}

// False unless the bytes are well formed and are what was forecast. They may have changed since, if they are shared.
template <class Character>
bool fill_from_utf8(Character* target, Forecast forecast, std::string_view bytes) {
    const Character* const full = target + forecast.length;
    const char* next = bytes.begin();
    char32_t bits = 0;
    while (target != full && next != bytes.end()) {
        if (next[0] < 0) {
            const char32_t character = unicode::decode_utf8(next, bytes.end());
            if (character == unicode::no_character || unicode::is_surrogate(character)) return false;
            bits |= character;
            *target = static_cast<Character>(character);
            ++target;
        } else if (smaller(full - target, bytes.end() - next) >= word_size && is_ascii_word(next)) {
            for (Size index = 0; index < word_size; ++index) target[index] = next[index] & unicode::largest_ascii;
            target += word_size;
            next += word_size;
        } else {
            *target = next[0] & unicode::largest_ascii;
            ++target;
            ++next;
        }
    }
    const bool has_its_range = bits > unicode::largest_ascii && text::width_for(bits) == sizeof(Character);
    return target == full && next == bytes.end() && has_its_range;
}

// Straight into a str of the right size. Empty if the bytes need an error handler, or are all ASCII.
New<Str> decode_flawless_utf8(Context& cx, std::string_view bytes) {
    const Forecast forecast = forecast_of(bytes);
    if (forecast.length == 0) return Ref<Str>();
    Ref<Str> made = TRY(allocate_str(cx, forecast.length, forecast.largest));
    const bool is_filled = made->with_characters([&](auto* target) { return fill_from_utf8(target, forecast, bytes); });
    if (!is_filled) return Ref<Str>();
    return made;
}

// Straight into bytes of the right size. Empty if there is a surrogate.
template <class Character>
New<Bytes> encode_flawless_utf8(Context& cx, const Character* characters, Size length) {
    Size size = 0;
    for (Size index = 0; index < length; ++index) {
        if (unicode::is_surrogate(characters[index])) return Ref<Bytes>();
        size += unicode::utf8_size(characters[index]);
    }
    Ref<Bytes> made = TRY(allocate_bytes(cx, size));
    char* target = made->data;
    for (Size index = 0; index < length; ++index) target += unicode::encode_utf8(characters[index], target);
    return made;
}

}  // namespace

NativeEncoding classify_encoding(std::string_view name) {
    if (name.empty() || name == "utf-8") return NativeEncoding::utf8;
    char letters[16];  // more than any name below has
    std::size_t size = 0;
    for (const char character : name) {
        if (size == sizeof letters) break;
        if (character == '-' || character == '_' || character == ' ') continue;
        letters[size] = static_cast<char>(unicode::to_ascii_lower(character));
        ++size;
    }
    const std::string_view bare(letters, size);
    if (bare == "utf8") return NativeEncoding::utf8;
    if (bare == "ascii" || bare == "usascii") return NativeEncoding::ascii;
    if (bare == "latin1" || bare == "iso88591") return NativeEncoding::latin1;
    return NativeEncoding::other;
}

New<Bytes> encode_latin1(Context& cx, Str& text, std::string_view errors) {
    if (text.width == 1) return make_bytes(cx, text.latin1());
    return encode_up_to(cx, text, unicode::largest_latin1, "latin-1", errors, "ordinal not in range(256)");
}

New<Str> decode_latin1(Context& cx, std::string_view bytes) { return make_str(cx, bytes.data(), std::ssize(bytes), 1); }

New<Bytes> encode_ascii(Context& cx, Str& text, std::string_view errors) {
    if (text.ascii) return make_bytes(cx, text.latin1());
    return encode_up_to(cx, text, unicode::largest_ascii, "ascii", errors, "ordinal not in range(128)");
}

New<Str> decode_ascii(Context& cx, std::string_view bytes, std::string_view errors) {
    StrBuilder text(cx);
    CodecErrors handler(cx, "ascii", errors);
    for (Size position = 0;;) {
        const std::size_t plain = unicode::ascii_prefix_size(bytes.substr(position));
        TRY(text.append_latin1(bytes.substr(position, plain)));
        position += static_cast<Size>(plain);
        if (position == std::ssize(bytes)) return text.finish();
        position = TRY(handler.on_decode(bytes, position, position + 1, "ordinal not in range(128)", text));
    }
}

New<Bytes> encode_utf8(Context& cx, Str& text, std::string_view errors) {
    if (text.ascii) return make_bytes(cx, text.latin1());
    Ref<Bytes> flawless =
        TRY(text.with_characters([&](const auto* first) { return encode_flawless_utf8(cx, first, text.length); }));
    if (!flawless.empty()) return flawless;
    const bool passes_surrogates = errors == "surrogatepass";
    const auto put = [&](char32_t character, Vector<char>& output) -> Result<bool> {
        if (unicode::is_surrogate(character) && !passes_surrogates) return false;
        TRY(output.make_room(cx, unicode::longest_utf8));
        const int written = unicode::encode_utf8(character, output.end());
        output.set_size(output.size() + written);
        return true;
    };
    return encode_each(cx, text, "utf-8", errors, "surrogates not allowed", put);
}

New<Str> decode_utf8(Context& cx, std::string_view bytes, std::string_view errors, Size* consumed) {
    const Size size = std::ssize(bytes);
    if (consumed != nullptr) *consumed = size;
    if (unicode::ascii_prefix_size(bytes) == bytes.size()) return make_ascii_str(cx, bytes);
    const std::string_view finished = consumed == nullptr ? bytes : finished_part(bytes);
    Ref<Str> flawless = TRY(decode_flawless_utf8(cx, finished));
    if (!flawless.empty()) {
        if (consumed != nullptr) *consumed = std::ssize(finished);
        return flawless;
    }
    StrBuilder text(cx);
    CodecErrors handler(cx, "utf-8", errors);
    for (Size position = 0; position < size;) {
        const std::string_view rest = bytes.substr(position);
        if (const std::size_t plain = unicode::ascii_prefix_size(rest); plain > 0) {
            TRY(text.append_latin1(rest.substr(0, plain)));
            position += static_cast<Size>(plain);
            continue;
        }
        const char* next = rest.data();
        const char32_t character = unicode::decode_utf8(next, rest.end());
        const bool is_refused = unicode::is_surrogate(character) && errors != "surrogatepass";
        if (character != unicode::no_character && !is_refused) {
            TRY(text.append(character));
            position += next - rest.data();
            continue;
        }
        if (consumed != nullptr && is_unfinished(rest)) {
            *consumed = position;
            break;
        }
        position = TRY(handle_malformed(handler, bytes, position, text));
    }
    return text.finish();
}

New<Bytes> encode_file_name(Context& cx, Str& name) { return encode_utf8(cx, name, "surrogateescape"); }
New<Str> decode_file_name(Context& cx, std::string_view bytes) { return decode_utf8(cx, bytes, "surrogateescape"); }

std::string lossless_utf8(const Str& text) {
    if (text.ascii) return std::string(text.latin1());
    std::string utf8;
    for (Size index = 0; index < text.length; ++index) {
        char bytes[unicode::longest_utf8];
        const int count = unicode::encode_utf8(text[index], bytes);
        utf8.append(bytes, count);
    }
    return utf8;
}

}  // namespace skerry::py
