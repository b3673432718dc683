// UTF-8, ASCII and Latin-1, which need no codec from the registry.
#include <bit>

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
constexpr char32_t largest_in_two_bytes = 0x7ff;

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

// The decoder looks at this many bytes at once, and the first is the lowest.
constexpr Size word_size = sizeof(std::uint64_t);
static_assert(std::endian::native == std::endian::little);

bool is_continuation(char byte) { return static_cast<std::int8_t>(byte) < static_cast<std::int8_t>('\xc0'); }

// The characters that take `size` bytes, as the low bytes of a word.
template <int size>
struct Sequence {
    static constexpr std::uint64_t marks = size == 2 ? 0x80c0 : 0x8080e0;
    static constexpr std::uint64_t mask = size == 2 ? 0xc0e0 : 0xc0c0f0;  // which bits are marks
    static constexpr int bits = 8 * size;

    static bool starts(std::uint64_t word) { return (word & mask) == marks; }
    static bool starts_twice(std::uint64_t word) { return (word & (mask << bits | mask)) == (marks << bits | marks); }

    static char32_t decode(std::uint64_t word) {
        word ^= marks;
        char32_t character = 0;
        for (int shift = 0; shift < bits; shift += 8)
            character = character << unicode::continuation_bits | static_cast<std::uint8_t>(word >> shift);
        return character;
    }
    // False for a character that has a shorter form, or is a surrogate.
    static bool allows(char32_t character) {
        if (size == 2) return character > unicode::largest_ascii;
        return character > largest_in_two_bytes && !unicode::is_surrogate(character);
    }
    static std::uint32_t encode(char32_t character) {
        std::uint32_t word = 0;
        for (int index = 1; index < size; ++index) {
            word = (word | (character & unicode::continuation_mask)) << 8;
            character >>= unicode::continuation_bits;
        }
        return word | character | marks;
    }
};

// Decodes into the characters of a str. Each `take` is false if the bytes are malformed.
template <class Character>
struct Utf8Reader {
    // There must be a word to read, and room for as many characters.
    SKERRY_INLINE bool take_from_word() {
        constexpr std::uint64_t top_bit_of_each_byte = 0x8080808080808080;
        std::uint64_t word = 0;
        std::memcpy(&word, next, sizeof word);
        if (Sequence<2>::starts(word)) return take_sequences<2>(word);
        if (sizeof(Character) > 1 && Sequence<3>::starts(word)) return take_sequences<3>(word);
        if (static_cast<std::int8_t>(word) < 0) return take_character(next + word_size);
        // What is copied past the ASCII is written over.
        std::uint8_t bytes[word_size];
        std::memcpy(bytes, &word, sizeof word);
        for (Size index = 0; index < word_size; ++index) target[index] = bytes[index];
        const std::uint64_t top_bits = word & top_bit_of_each_byte;
        if (top_bits == 0) return advance(word_size, word_size);
        const bool is_lone = static_cast<std::int16_t>(word) < 0;  // as a space between words of another script is
        if (is_lone) return advance(1, 1);
        const Size plain = std::countr_zero(top_bits) / 8;
        return advance(plain, plain);
    }

    template <int size>
    SKERRY_INLINE bool take_sequences(std::uint64_t word) {
        using Form = Sequence<size>;
        const char32_t first = Form::decode(word);
        if (!Form::allows(first)) return false;
        put(0, first);
        if (!Form::starts_twice(word)) return advance(1, size);
        const char32_t second = Form::decode(word >> Form::bits);
        if (!Form::allows(second)) return false;
        put(1, second);
        return advance(2, Size{2} * size);
    }

    SKERRY_INLINE bool take_character(const char* end) {
        const char lead = *next;
        if (lead >= 0) {
            put(0, lead);
            return advance(1, 1);
        }
        const char* after = next;  // a copy, so that the reader can stay in registers
        const char32_t character = unicode::decode_utf8(after, end);
        if (character == unicode::no_character || unicode::is_surrogate(character)) return false;
        put(0, character);
        return advance(1, after - next);
    }

    SKERRY_INLINE void put(Size index, char32_t character) {
        target[index] = static_cast<Character>(character);
        bits |= character;
    }
    SKERRY_INLINE bool advance(Size characters, Size bytes) {
        target += characters;
        next += bytes;
        return true;
    }

    Character* target;
    const char* next;
    char32_t bits = 0;  // of the characters that are not ASCII, at least
};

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
    // In blocks whose count fits a byte, and with no branch, so that it is vectorized a byte to a lane.
    constexpr Size block_size = 224;
    for (Size start = 0; start < size; start += block_size) {
        std::uint8_t continuations = 0;
        for (const char byte : bytes.substr(start, block_size)) {
            continuations += is_continuation(byte) ? 1 : 0;
            highest = std::max(highest, static_cast<std::uint8_t>(byte));
        }
        length -= continuations;
    }
    if (highest <= last_lead_of_latin1) return {length, unicode::largest_latin1};
    return {length, highest <= last_lead_of_16_bits ? unicode::largest_basic : unicode::largest};
}

// False unless the bytes are well formed and are what was forecast. They may have changed since, if they are shared.
template <class Character>
bool fill_from_utf8(Character* target, Forecast forecast, std::string_view bytes) {
    const Character* const full = target + forecast.length;
    Utf8Reader<Character> reader{target, bytes.begin()};
    if (forecast.length >= word_size) {
        const Character* const last_room = full - word_size;
        const char* const last_word = bytes.end() - word_size;
        while (reader.target <= last_room && reader.next <= last_word) {
            if (!reader.take_from_word()) return false;
        }
    }
    while (reader.target != full && reader.next != bytes.end()) {
        if (!reader.take_character(bytes.end())) return false;
    }
    const bool has_its_range =
        reader.bits > unicode::largest_ascii && text::width_for(reader.bits) == sizeof(Character);
    return reader.target == full && reader.next == bytes.end() && has_its_range;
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

// Zero if there is a surrogate. Like the forecast, it counts in blocks and in the characters' own width.
template <class Character>
Size size_in_utf8(const Character* characters, Size length) {
    constexpr Size block_size = 224;
    Size size = length;
    Character surrogates = 0;
    for (Size start = 0; start < length; start += block_size) {
        const Size stop = smaller(start + block_size, length);
        Character extra = 0;
        for (Size index = start; index < stop; ++index) {
            const char32_t character = characters[index];
            extra += character > unicode::largest_ascii ? 1 : 0;
            extra += character > largest_in_two_bytes ? 1 : 0;
            extra += character > unicode::largest_basic ? 1 : 0;
            surrogates |= (character & ~largest_in_two_bytes) == unicode::first_high_surrogate ? 1 : 0;
        }
        size += extra;
    }
    return surrogates == 0 ? size : 0;
}

// Gives the end of the character's bytes. It may also write a zero there.
SKERRY_INLINE char* put_utf8(char32_t character, char* target) {
    if (character <= unicode::largest_ascii) {
        *target = static_cast<char>(character);
        return target + 1;
    }
    if (character <= largest_in_two_bytes) {
        const auto pair = static_cast<std::uint16_t>(Sequence<2>::encode(character));
        std::memcpy(target, &pair, sizeof pair);
        return target + 2;
    }
    if (character > unicode::largest_basic) return target + unicode::encode_utf8(character, target);
    const std::uint32_t triple = Sequence<3>::encode(character);
    std::memcpy(target, &triple, sizeof triple);
    return target + 3;
}

// Straight into bytes of the right size. Empty if there is a surrogate.
template <class Character>
New<Bytes> encode_flawless_utf8(Context& cx, const Character* characters, Size length) {
    const Size size = size_in_utf8(characters, length);
    if (size == 0) return Ref<Bytes>();
    Ref<Bytes> made = TRY(allocate_bytes(cx, size));
    char* target = made->data;
    // Four at a time, so that a run of ASCII takes one test for them all.
    const Character* const end = characters + length;
    for (; end - characters >= 4; characters += 4) {
        Character four[4];
        std::memcpy(four, characters, sizeof four);
        const char32_t bits = four[0] | four[1] | four[2] | four[3];
        if (bits <= unicode::largest_ascii) {
            for (int index = 0; index < 4; ++index) target[index] = static_cast<char>(four[index]);
            target += 4;
            continue;
        }
        target = put_utf8(four[0], target);
        target = put_utf8(four[1], target);
        target = put_utf8(four[2], target);
        target = put_utf8(four[3], target);
    }
    for (; characters != end; ++characters) target = put_utf8(*characters, target);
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
