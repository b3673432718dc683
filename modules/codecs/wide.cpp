// UTF-16 and UTF-32. `unit` is the size of a code unit in bytes.
#include "eval/object/codecs/error_handler.hpp"
#include "eval/object/codecs/wide_encodings.hpp"
#include "eval/syntax/unicode.hpp"

namespace skerry::py {
namespace {

using wide::big_endian;
using wide::byte_order_mark;
using wide::little_endian;
using wide::marked;

template <int unit>
std::string_view encoding_name(int order) {
    if (order == marked) return unit == 2 ? "utf-16" : "utf-32";
    if (order < 0) return unit == 2 ? "utf-16-le" : "utf-32-le";
    return unit == 2 ? "utf-16-be" : "utf-32-be";
}

template <int unit>
int shift_of_byte(int index, int order) {
    return 8 * (order > 0 ? unit - 1 - index : index);
}

template <int unit>
Status write_unit(Context& cx, char32_t code, int order, Vector<char>& output) {
    TRY(output.make_room(cx, unit));
    for (int index = 0; index < unit; ++index) {
        output.push_reserved(static_cast<char>(code >> shift_of_byte<unit>(index, order)));
    }
    return ok;
}

template <int unit>
char32_t read_unit(const char* bytes, int order) {
    char32_t code = 0;
    for (int index = 0; index < unit; ++index) {
        const char32_t byte = static_cast<unsigned char>(bytes[index]);
        code |= byte << shift_of_byte<unit>(index, order);
    }
    return code;
}

// How many units there are, less a last one that begins a pair and a part of one. More input could finish those.
template <int unit>
Size count_finished_units(std::string_view bytes, int order) {
    const Size count = std::ssize(bytes) / unit;
    if (unit == 4 || count == 0) return count;
    const char32_t last = read_unit<unit>(bytes.data() + (count - 1) * unit, order);
    return unicode::is_high_surrogate(last) ? count - 1 : count;
}

// A handler may give whole units, or ASCII.
template <int unit>
Status write_replacement(Context& cx, Value replacement, int order, CodecErrors& handler, Vector<char>& output) {
    if (const Bytes* const bytes = cast<Bytes>(replacement)) {
        if (bytes->size % unit != 0) return handler.refuse();
        return output.append(cx, bytes->data, bytes->size);
    }
    if (!replacement.as<Str>().ascii) return handler.refuse();
    for (const char c : replacement.as<Str>().latin1()) TRY(write_unit<unit>(cx, c, order, output));
    return ok;
}

template <int unit>
New<> encode(Context& cx, Str& text, const char* errors, int order) {
    const Ref<Bytes> flawless = TRY(wide::encode_flawless(cx, text, unit, order));
    if (!flawless.empty()) return pack(cx, flawless, text.length);
    CodecErrors handler(cx, encoding_name<unit>(order), errors != nullptr ? errors : "");
    Vector<char> output;
    TRY(output.reserve(cx, (text.length + 1) * unit));
    if (order == marked) TRY(write_unit<unit>(cx, byte_order_mark, order, output));
    for (Size position = 0; position < text.length;) {
        const Size start = position;
        ++position;
        const char32_t c = text[start];
        if (unicode::is_surrogate(c)) {
            const Ref<> replacement = TRY(handler.on_encode(text, start, position, "surrogates not allowed"));
            TRY(write_replacement<unit>(cx, replacement, order, handler, output));
        } else if (unit == 2 && c > UINT16_MAX) {
            TRY(write_unit<unit>(cx, unicode::high_surrogate_of(c), order, output));
            TRY(write_unit<unit>(cx, unicode::low_surrogate_of(c), order, output));
        } else {
            TRY(write_unit<unit>(cx, c, order, output));
        }
    }
    return pack(cx, make_bytes(cx, {output.begin(), output.end()}), text.length);
}

// A character, or else what is wrong, and the bytes that either takes.
struct Reading {
    char32_t character = 0;
    Size size = 0;
    const char* fault = nullptr;
    bool is_cut = false;  // more bytes might mend it
};

template <int unit>
Reading read_character(std::string_view bytes, int order) {
    const Size left = std::ssize(bytes);
    if (left < unit) return {0, left, "truncated data", true};
    const char32_t first = read_unit<unit>(bytes.data(), order);
    if (first > unicode::largest) return {0, unit, "code point not in range(0x110000)"};
    if (!unicode::is_surrogate(first)) return {first, unit};
    if (unit == 4) return {0, unit, "code point in surrogate code point range(0xd800, 0xe000)"};
    if (!unicode::is_high_surrogate(first)) return {0, unit, "illegal encoding"};
    constexpr Size pair_size = 4;
    if (left < pair_size) return {0, left, "unexpected end of data", true};
    const char32_t second = read_unit<unit>(bytes.data() + unit, order);
    if (!unicode::is_low_surrogate(second)) return {0, unit, "illegal UTF-16 surrogate"};
    return {unicode::join_surrogates(first, second), pair_size};
}

// Gives the text, the count of bytes taken, and the order, which a mark may have settled.
template <int unit>
New<Tuple> decode(Context& cx, const Buffer& input, const char* errors, int order, bool final) {
    Size position = 0;
    if (order == marked) {
        order = wide::order_from_mark(input.view(), unit);
        if (order != marked) position = unit;
    }
    const Size count = count_finished_units<unit>(input.view().substr(position), order);
    const Size finished = position + count * unit;
    if (count > 0 && (finished == input.size() || !final)) {
        const std::string_view units = input.view().substr(position, count * unit);
        const Ref<Str> flawless = TRY(wide::decode_flawless(cx, units, unit, order > 0 ? big_endian : little_endian));
        if (!flawless.empty()) return pack(cx, flawless, finished, order);
    }
    CodecErrors handler(cx, encoding_name<unit>(order > 0 ? big_endian : little_endian),
                        errors != nullptr ? errors : "");
    StrBuilder text(cx);
    while (position < input.size()) {
        const Reading next = read_character<unit>(input.view().substr(position), order);
        if (next.is_cut && !final) break;
        if (next.fault != nullptr) {
            position = TRY(handler.on_decode(input.view(), position, position + next.size, next.fault, text));
            continue;
        }
        TRY(text.append(next.character));
        position += next.size;
    }
    return pack(cx, text.finish(), position, order);
}

template <int unit, int order>
New<> encode_in_order(Context& cx, Str& text, const char* errors) {
    return encode<unit>(cx, text, errors, order);
}

template <int unit, int order>
New<> decode_in_order(Context& cx, const Buffer& input, const char* errors, bool final) {
    const Ref<Tuple> outcome = TRY(decode<unit>(cx, input, errors, order, final));
    return pack(cx, (*outcome)[0], (*outcome)[1]);
}

template <int unit>
void add_functions(ModuleBuilder& module) {
    const std::string prefix = unit == 2 ? "utf_16_" : "utf_32_";
    const auto add = [&](const char* rest, auto function) { module.function(module.keep(prefix + rest), function); };
    add("encode(str, errors=None, byteorder=0, /)", encode<unit>);
    add("le_encode(str, errors=None, /)", encode_in_order<unit, little_endian>);
    add("be_encode(str, errors=None, /)", encode_in_order<unit, big_endian>);
    add("decode(data, errors=None, final=False, /)", decode_in_order<unit, marked>);
    add("le_decode(data, errors=None, final=False, /)", decode_in_order<unit, little_endian>);
    add("be_decode(data, errors=None, final=False, /)", decode_in_order<unit, big_endian>);
    add("ex_decode(data, errors=None, byteorder=0, final=False, /)", decode<unit>);
}

void define_module(ModuleBuilder& module) {
    add_functions<2>(module);
    add_functions<4>(module);
}

const BuiltinModule codecs_module{"_codecs", define_module};

}  // namespace
}  // namespace skerry::py
