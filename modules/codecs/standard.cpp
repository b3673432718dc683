// The functions of `_codecs` that the `encodings` package is made of: the native encodings, tables of characters, and
// backslash escapes. Each gives its result and how much of the input it took.
#include "eval/object/codecs/error_handler.hpp"
#include "eval/object/text/widths.hpp"
#include "eval/syntax/escapes.hpp"
#include "eval/syntax/unicode.hpp"

namespace skerry::py {
namespace {

std::string_view or_strict(const char* errors) { return errors != nullptr ? errors : ""; }

// A str stands for its UTF-8.
Result<Buffer> bytes_or_utf8(Context& cx, Value source) {
    if (!is<Str>(source)) return Buffer::of(cx, source);
    const Ref<Bytes> utf8 = TRY(encode_utf8(cx, source.as<Str>()));
    return Buffer::of(cx, utf8);
}

template <New<Bytes> (*encode)(Context&, Str&, std::string_view)>
New<> encoder(Context& cx, Str& text, const char* errors) {
    return pack(cx, encode(cx, text, or_strict(errors)), text.length);
}

New<> utf8_decoder(Context& cx, const Buffer& input, const char* errors, bool final) {
    Size used = input.size();
    const Ref<Str> text = TRY(decode_utf8(cx, input.view(), or_strict(errors), final ? nullptr : &used));
    return pack(cx, text, used);
}

New<> ascii_decoder(Context& cx, const Buffer& input, const char* errors) {
    return pack(cx, decode_ascii(cx, input.view(), or_strict(errors)), input.size());
}

New<> latin1_decoder(Context& cx, const Buffer& input, const char* /*errors*/) {
    return pack(cx, decode_latin1(cx, input.view()), input.size());
}

New<> copy_buffer(Context& cx, Value data, const char* /*errors*/) {
    const Buffer bytes = TRY(bytes_or_utf8(cx, data));
    return pack(cx, make_bytes(cx, bytes.view()), bytes.size());
}

// Stands in a decoding table for a byte that has no character.
constexpr char32_t undefined_mark = 0xfffe;
constexpr std::string_view undefined_reason = "character maps to <undefined>";

// None where the table has nothing.
New<> look_up(Context& cx, Value table, char32_t code) {
    if (is_exactly<Dict>(table)) {
        const Ref<> found = TRY(table.as<Dict>().get(cx, Value::small(code)));
        return found.or_none();
    }
    New<> found = get_item(cx, table, Value::small(code));
    if (found.failed() && catch_error<LookupError>(cx)) return none;
    return found;
}

// Straight into bytes of the right size. Empty unless the table has one byte for each character.
template <class Character>
New<Bytes> encode_one_for_one(Context& cx, const Character* characters, Size length, Dict& table) {
    // Text has few different characters, so the answers are kept: each as a character and then its byte.
    constexpr std::size_t answer_count = 512;
    constexpr int byte_bits = 8;
    std::uint32_t answers[answer_count];
    std::memset(answers, UINT8_MAX, sizeof answers);  // which is no character
    Ref<Bytes> made = TRY(allocate_bytes(cx, length));
    char* const target = made->data;
    for (Size index = 0; index < length; ++index) {
        const char32_t character = characters[index];
        // Each alphabet starts at a round number, so without the higher bits it would clash with ASCII.
        std::uint32_t& answer = answers[(character ^ (character >> 2 & ~unicode::largest_latin1)) % answer_count];
        if (answer >> byte_bits != character) [[unlikely]] {
            const Ref<> found = TRY(look_up(cx, table, character));
            if (!found.is_small() || !std::in_range<std::uint8_t>(found.as_small())) return Ref<Bytes>();
            answer = character << byte_bits | static_cast<std::uint32_t>(found.as_small());
        }
        target[index] = static_cast<char>(answer);
    }
    return made;
}

New<> encode_by_table(Context& cx, Str& text, const char* errors, Value table) {
    if (table.is_none()) return encoder<encode_latin1>(cx, text, errors);
    if (is_exactly<Dict>(table)) {
        const Ref<Bytes> flawless = TRY(text.with_characters(
            [&](const auto* characters) { return encode_one_for_one(cx, characters, text.length, table.as<Dict>()); }));
        if (!flawless.empty()) return pack(cx, flawless, text.length);
    }
    const auto put = [&](char32_t character, Vector<char>& output) -> Result<bool> {
        Ref<> found = TRY(look_up(cx, table, character));
        if (found.is_none()) return false;
        if (found.is_small() && std::in_range<std::uint8_t>(found.as_small())) {
            TRY(output.push(cx, static_cast<char>(found.as_small())));
            return true;
        }
        if (const Bytes* const bytes = cast<Bytes>(found)) {
            TRY(output.append(cx, bytes->data, bytes->size));
            return true;
        }
        if (is_int(found)) return raise<TypeError>(cx, "character mapping must be in range(256)");
        return raise<TypeError>(cx, "character mapping must return integer, bytes or None, not {}", type_name(found));
    };
    const Ref<Bytes> encoded = TRY(encode_each(cx, text, "charmap", or_strict(errors), undefined_reason, put));
    return pack(cx, encoded, text.length);
}

// A str, or None if the byte is undefined.
New<> decode_byte(Context& cx, Value table, std::uint8_t byte) {
    if (table.is_none()) return latin1_character(byte);
    Ref<> found = TRY(look_up(cx, table, byte));
    if (found.is_none()) return none;
    if (is_int(found)) {
        const Size code = TRY(to_clamped_size(cx, found));
        if (code < 0 || code > unicode::largest)
            return raise<TypeError>(cx, "character mapping must be in range(0x110000)");
        found = TRY(make_character(cx, static_cast<char32_t>(code)));
    }
    if (!is<Str>(found)) return raise<TypeError>(cx, "character mapping must return integer, None or str");
    if (found.as<Str>()[0] == undefined_mark) return none;
    return found;
}

// By a table that has a place for every byte. Empty if one is undefined.
template <class Character>
New<Str> decode_one_for_one(Context& cx, std::string_view bytes, const Character* table, char32_t table_range) {
    Ref<Str> made = TRY(allocate_str(cx, std::ssize(bytes), table_range));
    auto* const target = static_cast<Character*>(made->data);
    for (std::size_t index = 0; index < bytes.size(); ++index)
        target[index] = table[static_cast<std::uint8_t>(bytes[index])];
    Character bits = 0;
    Character undefined = 0;
    for (std::size_t index = 0; index < bytes.size(); ++index) {
        bits |= target[index];
        undefined |= char32_t{target[index]} == undefined_mark ? 1 : 0;
    }
    if (undefined != 0) return Ref<Str>();
    const bool fills_range = bits > unicode::largest_ascii && text::width_for(bits) == made->width;
    if (fills_range) return made;
    return make_str(cx, target, made->length, made->width);
}

New<> decode_by_table(Context& cx, const Buffer& input, const char* errors, Value table) {
    // The table of each of the library's codecs is a str.
    const Str& characters = is_exactly<Str>(table) ? table.as<Str>() : ""_name;
    if (characters.length > UINT8_MAX && input.size() > 0) {
        const Ref<Str> flawless = TRY(characters.with_characters([&](const auto* first) {
            return decode_one_for_one(cx, input.view(), first, text::range_of(characters));
        }));
        if (!flawless.empty()) return pack(cx, flawless, input.size());
    }
    CodecErrors handler(cx, "charmap", or_strict(errors));
    StrBuilder text(cx);
    for (Size position = 0; position < input.size();) {
        const auto byte = static_cast<std::uint8_t>(input.data()[position]);
        if (byte < characters.length && characters[byte] != undefined_mark) {
            TRY(text.append(characters[byte]));
            ++position;
            continue;
        }
        const Ref<> found = TRY(decode_byte(cx, table, byte));
        if (found.is_none()) {
            position = TRY(handler.on_decode(input.view(), position, position + 1, undefined_reason, text));
        } else {
            TRY(text.append(found.as<Str>()));
            ++position;
        }
    }
    return pack(cx, text.finish(), input.size());
}

New<> invert_table(Context& cx, Str& characters) {
    Ref<Dict> table = TRY(make<Dict>(cx));
    for (Size index = 0; index < characters.length; ++index) {
        if (characters[index] == undefined_mark) continue;
        TRY(table->set(cx, Value::small(characters[index]), Value::small(index)));
    }
    return table;
}

// Those of a str literal; only \u and \U; or those of a bytes literal.
enum class Escapes : std::uint8_t { all, raw, bytes };

template <Escapes kind>
Status append_escaped(StrBuilder& escaped, char32_t character) {
    if (kind == Escapes::raw) {
        if (character <= unicode::largest_latin1) return escaped.append(character);
        return escaped.append_escape(character);
    }
    const bool is_quote = kind == Escapes::bytes && character == '\'';
    const char32_t letter = is_quote ? character : unicode::escape_letter(character);
    if (letter != 0) {
        TRY(escaped.append('\\'));
        return escaped.append(letter);
    }
    if (unicode::is_ascii_printable(character)) return escaped.append(character);
    return escaped.append_escape(character);
}

template <Escapes kind>
New<Bytes> escape(Context& cx, Str& text, std::string_view /*errors*/) {
    StrBuilder builder(cx);
    for (Size index = 0; index < text.length; ++index) TRY(append_escaped<kind>(builder, text[index]));
    const Ref<Str> escaped = TRY(builder.finish());
    return make_bytes(cx, escaped->latin1());
}

New<> escape_bytes(Context& cx, Bytes& bytes, const char* errors) {
    const Ref<Str> text = TRY(decode_latin1(cx, bytes.view()));
    return encoder<escape<Escapes::bytes>>(cx, *text, errors);
}

bool starts_with_escape(std::string_view text, Escapes kind) {
    if (kind == Escapes::raw) return text.starts_with("\\u") || text.starts_with("\\U");
    return text.starts_with('\\');
}

// An escape that means nothing, or an octal one that is too large for a byte.
bool is_deprecated(const syntax::Escape& found, std::string_view text) {
    if (found.kind == syntax::Escape::Kind::unknown) return true;
    return found.character > unicode::largest_latin1 && unicode::is_ascii_digit(text[1]);
}

Status warn_of_escape(Context& cx, std::string_view escape) {
    const Ref<Str> shown = TRY(decode_latin1(cx, escape));
    const char* const kind = escape.size() > 2 ? "octal " : "";
    return warn<DeprecationWarning>(cx, "invalid {}escape sequence '{}'", kind, *shown);
}

// `escape_decode` has no handlers, but knows the names of three. `escape` lies at `position`.
Status mend_bytes_escape(Context& cx, std::string_view errors, std::string_view escape, Size position,
                         StrBuilder& text) {
    if (escape.size() == 1) return raise<ValueError>(cx, "Trailing \\ in string");
    if (errors == "replace") return text.append('?');
    if (errors == "ignore") return ok;
    if (errors.empty() || errors == "strict")
        return raise<ValueError>(cx, "invalid \\x escape at position {}", position);
    return raise<ValueError>(cx, "decoding error; unknown error handling code: {}", errors);
}

// Gives the position at which to go on.
template <Escapes kind>
Result<Size> mend_escape(Context& cx, CodecErrors& handler, std::string_view errors, std::string_view input, Size start,
                         const syntax::Escape& found, StrBuilder& text) {
    const Size end = start + static_cast<Size>(found.size);
    if (kind != Escapes::bytes) return handler.on_decode(input, start, end, found.complaint, text);
    TRY(mend_bytes_escape(cx, errors, input.substr(start, found.size), start, text));
    return end;
}

template <Escapes kind>
New<> unescape(Context& cx, Value source, const char* errors, bool final) {
    using Found = syntax::Escape::Kind;
    const Buffer input = TRY(bytes_or_utf8(cx, source));
    CodecErrors handler(cx, kind == Escapes::raw ? "rawunicodeescape" : "unicodeescape", or_strict(errors));
    StrBuilder text(cx);
    Size position = 0;
    std::string_view deprecated;  // the first
    while (position < input.size()) {
        const std::string_view rest = input.view().substr(position);
        if (rest == "\\" && !final) break;
        if (!starts_with_escape(rest, kind)) {
            // The second of two backslashes starts no escape.
            const std::string_view plain = rest.substr(0, rest.starts_with("\\\\") ? 2 : 1);
            TRY(text.append_latin1(plain));
            position += std::ssize(plain);
            continue;
        }
        const syntax::Escape found = syntax::read_escape(rest, kind == Escapes::bytes);
        const Size end = position + static_cast<Size>(found.size);
        if (found.kind == Found::malformed) {
            if (end == input.size() && !final) break;
            position = TRY(mend_escape<kind>(cx, handler, or_strict(errors), input.view(), position, found, text));
            continue;
        }
        if (deprecated.empty() && is_deprecated(found, rest))
            deprecated = rest.substr(0, std::max<std::size_t>(found.size, 2));
        if (found.kind == Found::character || found.kind == Found::unknown) {
            TRY(text.append(kind == Escapes::bytes ? found.character & unicode::largest_latin1 : found.character));
        }
        position = end;
    }
    if (!deprecated.empty()) TRY(warn_of_escape(cx, deprecated));
    const Ref<Str> decoded = TRY(text.finish());
    if (kind == Escapes::bytes) return pack(cx, encode_latin1(cx, *decoded), position);
    return pack(cx, decoded, position);
}

void define_functions(ModuleBuilder& module) {
    module.function("utf_8_encode(str, errors=None, /)", encoder<encode_utf8>);
    module.function("ascii_encode(str, errors=None, /)", encoder<encode_ascii>);
    module.function("latin_1_encode(str, errors=None, /)", encoder<encode_latin1>);
    module.function("utf_8_decode(data, errors=None, final=False, /)", utf8_decoder);
    module.function("ascii_decode(data, errors=None, /)", ascii_decoder);
    module.function("latin_1_decode(data, errors=None, /)", latin1_decoder);
    module.function("readbuffer_encode(data, errors=None, /)", copy_buffer);
    module.function("charmap_encode(str, errors=None, mapping=None, /)", encode_by_table);
    module.function("charmap_decode(data, errors=None, mapping=None, /)", decode_by_table);
    module.function("charmap_build(map, /)", invert_table);
    module.function("unicode_escape_encode(str, errors=None, /)", encoder<escape<Escapes::all>>);
    module.function("raw_unicode_escape_encode(str, errors=None, /)", encoder<escape<Escapes::raw>>);
    module.function("escape_encode(data, errors=None, /)", escape_bytes);
    module.function("unicode_escape_decode(data, errors=None, final=True, /)", unescape<Escapes::all>);
    module.function("raw_unicode_escape_decode(data, errors=None, final=True, /)", unescape<Escapes::raw>);
    module.function("escape_decode(data, errors=None, final=True, /)", unescape<Escapes::bytes>);
}

const BuiltinModule codecs_module{"_codecs", define_functions};

}  // namespace
}  // namespace skerry::py
