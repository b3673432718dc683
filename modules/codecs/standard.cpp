// The functions of `_codecs` that the `encodings` package is made of.
#include "eval/object/codecs/error_handler.hpp"
#include "eval/syntax/escapes.hpp"
#include "eval/syntax/unicode.hpp"

namespace skerry::py {
namespace {

std::string_view or_strict(const char* errors) { return errors != nullptr ? errors : ""; }

template <New<Bytes> (*encode)(Context&, Str&, std::string_view)>
New<> encoder(Context& cx, Str& text, const char* errors) {
    return pack(cx, encode(cx, text, or_strict(errors)), text.length);
}

// `order` is -1 for little-endian, 1 for big-endian, and 0 for a byte order mark.
template <int unit, int order>
New<Bytes> encode_wide(Context& cx, Str& text, std::string_view errors) {
    const Ref<Str> marked = order == 0 ? TRY(format_str(cx, "\xef\xbb\xbf{}", text)) : Ref<Str>(text);
    const std::string name = (unit == 2 ? "utf-16" : "utf-32") + std::string(order == 0  ? ""
                                                                             : order < 0 ? "-le"
                                                                                         : "-be");
    return encode_each(
        cx, *marked, name, errors, "surrogates not allowed", [&](char32_t c, Vector<char>& output) -> Result<bool> {
            if (unicode::is_surrogate(c)) return false;
            const bool splits = unit == 2 && c > 0xffff;
            for (int half = 0; half < (splits ? 2 : 1); ++half) {
                const char32_t code = !splits ? c : half == 0 ? 0xd7c0 + (c >> 10) : 0xdc00 + (c & 0x3ff);
                for (int index = 0; index < unit; ++index)
                    TRY(output.push(cx, static_cast<char>(code >> 8 * (order > 0 ? unit - 1 - index : index))));
            }
            return true;
        });
}

template <int unit>
New<Tuple> decode_wide(Context& cx, const Buffer& input, const char* errors, int order, bool final) {
    const auto read = [&](Size at) {
        char32_t code = 0;
        for (int index = 0; index < unit; ++index)
            code |= static_cast<char32_t>(input.data()[at + index] & 0xff)
                    << 8 * (order > 0 ? unit - 1 - index : index);
        return code;
    };
    Size position = 0;
    if (order == 0 && input.size() >= unit && (read(0) == 0xfeff || read(0) == 0xfffeU << 8 * (unit - 2))) {
        order = read(0) == 0xfeff ? -1 : 1;
        position = unit;
    }
    const std::string name = (unit == 2 ? "utf-16" : "utf-32") + std::string(order > 0 ? "-be" : "-le");
    CodecErrors handler(cx, name, or_strict(errors));
    StrBuilder text(cx);
    while (position < input.size()) {
        char32_t code = position + unit <= input.size() ? read(position) : 0;
        const Size needed = unit == 2 && code - 0xd800 < 0x400 ? 4 : unit;
        const bool is_cut = position + needed > input.size();
        if (is_cut && !final) break;
        if (!is_cut && needed > unit && read(position + 2) - 0xdc00 < 0x400)
            code = ((code - 0xd7c0) << 10) + (read(position + 2) - 0xdc00);
        if (is_cut || unicode::is_surrogate(code) || code > unicode::largest) {
            position = TRY(handler.on_decode(input.view(), position, is_cut ? input.size() : position + unit,
                                             is_cut ? "truncated data" : "illegal encoding", text));
        } else {
            TRY(text.append(code));
            position += needed;
        }
    }
    return pack(cx, text.finish(), position, order);
}

template <int unit, int order>
New<> wide_decoder(Context& cx, const Buffer& input, const char* errors, bool final) {
    return slice_tuple(cx, *TRY(decode_wide<unit>(cx, input, errors, order, final)), {0, 2, 1});
}

template <int unit>
void add_wide(ModuleBuilder& module, std::initializer_list<const char*> declarations) {
    const char* const* next = declarations.begin();
    module.function(*next++, [](Context& cx, Str& text, const char* errors, int order) {
        return (order == 0  ? encoder<encode_wide<unit, 0>>
                : order < 0 ? encoder<encode_wide<unit, -1>>
                            : encoder<encode_wide<unit, 1>>)(cx, text, errors);
    });
    module.function(*next++, encoder<encode_wide<unit, -1>>);
    module.function(*next++, encoder<encode_wide<unit, 1>>);
    module.function(*next++, wide_decoder<unit, 0>);
    module.function(*next++, wide_decoder<unit, -1>);
    module.function(*next++, wide_decoder<unit, 1>);
    module.function(*next, decode_wide<unit>);
}

// None where the table has nothing.
New<> look_up(Context& cx, Value table, char32_t code) {
    New<> found = get_item(cx, table, Value::small(code));
    return found.failed() && catch_error<LookupError>(cx) ? New<>(none) : std::move(found);
}

New<> encode_by_table(Context& cx, Str& text, const char* errors, Value table) {
    if (table.is_none()) return encoder<encode_latin1>(cx, text, errors);
    return pack(cx,
                encode_each(cx, text, "charmap", or_strict(errors), "character maps to <undefined>",
                            [&](char32_t c, Vector<char>& output) -> Result<bool> {
                                const Ref<> found = TRY(look_up(cx, table, c));
                                if (found.is_none()) return false;
                                const Ref<Bytes> bytes =
                                    TRY(to_bytes(cx, is_int(found) ? Ref<>(TRY(tuple_of(cx, found))) : found));
                                TRY(output.append(cx, bytes->data, bytes->size));
                                return true;
                            }),
                text.length);
}

New<> decode_by_table(Context& cx, const Buffer& input, const char* errors, Value table) {
    CodecErrors handler(cx, "charmap", or_strict(errors));
    StrBuilder text(cx);
    for (Size position = 0; position < input.size();) {
        Ref<> found = table.is_none() ? Ref<>(Value::small(input.data()[position] & 0xff))
                                      : TRY(look_up(cx, table, input.data()[position] & 0xff));
        if (is_int(found)) found = TRY(call(cx, TRY(find_builtin(cx, "chr"_name)), found));
        if (!found.is_none() && !is<Str>(found))
            return raise<TypeError>(cx, "character mapping must return integer, None or str");
        if (found.is_none() || found.as<Str>()[0] == 0xfffe) {
            position =
                TRY(handler.on_decode(input.view(), position, position + 1, "character maps to <undefined>", text));
        } else {
            TRY(text.append(found.as<Str>()));
            ++position;
        }
    }
    return pack(cx, text.finish(), input.size());
}

enum class Escapes : std::uint8_t { all, raw, bytes };

template <Escapes kind>
New<Bytes> escape(Context& cx, Str& text, std::string_view /*errors*/) {
    StrBuilder escaped(cx);
    for (Size index = 0; index < text.length; ++index) {
        const char32_t c = text[index];
        const bool is_short = kind != Escapes::raw && (c == '\\' || c == '\n' || c == '\r' || c == '\t' ||
                                                       (c == '\'' && kind == Escapes::bytes));
        if (is_short) TRY(escaped.append('\\'));
        TRY(is_short                                            ? escaped.append(c == '\n'   ? 'n'
                                                                                 : c == '\r' ? 'r'
                                                                                 : c == '\t' ? 't'
                                                                                             : c)
            : (kind == Escapes::raw ? c < 0x100 : c - ' ' < 95) ? escaped.append(c)
                                                                : escaped.append_escape(c));
    }
    return make_bytes(cx, TRY(escaped.finish())->latin1());
}

template <Escapes kind>
New<> unescape(Context& cx, Value source, const char* errors, bool final) {
    const Buffer input =
        TRY(Buffer::of(cx, is<Str>(source) ? Ref<>(TRY(encode_utf8(cx, source.as<Str>()))) : Ref<>(source)));
    CodecErrors handler(cx, kind == Escapes::raw ? "rawunicodeescape" : "unicodeescape", or_strict(errors));
    StrBuilder text(cx);
    Size position = 0;
    while (position < input.size()) {
        const std::string_view rest = input.view().substr(position);
        if (rest[0] != '\\' || (kind == Escapes::raw && (rest.size() < 2 || (rest[1] | 0x20) != 'u'))) {
            const std::string_view plain = rest.substr(0, rest.starts_with("\\\\") ? 2 : 1);
            TRY(text.append_latin1(plain));
            position += static_cast<Size>(plain.size());
            continue;
        }
        const syntax::Escape found = syntax::read_escape(rest, kind == Escapes::bytes);
        const Size end = position + static_cast<Size>(found.size);
        if (found.kind == syntax::Escape::Kind::malformed && end == input.size() && !final) break;
        if (found.kind == syntax::Escape::Kind::character || found.kind == syntax::Escape::Kind::unknown)
            TRY(text.append(kind == Escapes::bytes ? found.character & 0xff : found.character));
        position = found.kind == syntax::Escape::Kind::malformed
                       ? TRY(handler.on_decode(input.view(), position, end, found.complaint, text))
                       : end;
    }
    return kind == Escapes::bytes ? pack(cx, encode_latin1(cx, *TRY(text.finish())), position)
                                  : pack(cx, text.finish(), position);
}

const BuiltinModule codecs_module{
    "_codecs", [](ModuleBuilder& module) {
        module.function("utf_8_encode(str, errors=None, /)", encoder<encode_utf8>);
        module.function("ascii_encode(str, errors=None, /)", encoder<encode_ascii>);
        module.function("latin_1_encode(str, errors=None, /)", encoder<encode_latin1>);
        module.function("utf_8_decode(data, errors=None, final=False, /)",
                        [](Context& cx, const Buffer& input, const char* errors, bool final) -> New<> {
                            Size used = input.size();
                            const Ref<> text =
                                TRY(decode_utf8(cx, input.view(), or_strict(errors), final ? nullptr : &used));
                            return pack(cx, text, used);
                        });
        module.function("ascii_decode(data, errors=None, /)", [](Context& cx, const Buffer& input, const char* errors) {
            return pack(cx, decode_ascii(cx, input.view(), or_strict(errors)), input.size());
        });
        module.function("latin_1_decode(data, errors=None, /)", [](Context& cx, const Buffer& input, const char*) {
            return pack(cx, decode_latin1(cx, input.view()), input.size());
        });
#define WIDE(bits)                                                 \
    {"utf_" #bits "_encode(str, errors=None, byteorder=0, /)",     \
     "utf_" #bits "_le_encode(str, errors=None, /)",               \
     "utf_" #bits "_be_encode(str, errors=None, /)",               \
     "utf_" #bits "_decode(data, errors=None, final=False, /)",    \
     "utf_" #bits "_le_decode(data, errors=None, final=False, /)", \
     "utf_" #bits "_be_decode(data, errors=None, final=False, /)", \
     "utf_" #bits "_ex_decode(data, errors=None, byteorder=0, final=False, /)"}
        add_wide<2>(module, WIDE(16));
        add_wide<4>(module, WIDE(32));
#undef WIDE
        module.function("readbuffer_encode(data, errors=None, /)", [](Context& cx, Value data, const char*) -> New<> {
            const Buffer bytes =
                TRY(Buffer::of(cx, is<Str>(data) ? Ref<>(TRY(encode_utf8(cx, data.as<Str>()))) : Ref<>(data)));
            return pack(cx, make_bytes(cx, bytes.view()), bytes.size());
        });
        module.function("charmap_encode(str, errors=None, mapping=None, /)", encode_by_table);
        module.function("charmap_decode(data, errors=None, mapping=None, /)", decode_by_table);
        module.function("charmap_build(map, /)", [](Context& cx, Str& characters) -> New<> {
            Ref<Dict> table = TRY(make<Dict>(cx));
            for (Size index = 0; index < characters.length; ++index)
                TRY(characters[index] != 0xfffe ? table->set(cx, Value::small(characters[index]), Value::small(index))
                                                : ok);
            return table;
        });
        module.function("unicode_escape_encode(str, errors=None, /)", encoder<escape<Escapes::all>>);
        module.function("raw_unicode_escape_encode(str, errors=None, /)", encoder<escape<Escapes::raw>>);
        module.function("escape_encode(data, errors=None, /)",
                        [](Context& cx, Bytes& bytes, const char* errors) -> New<> {
                            return encoder<escape<Escapes::bytes>>(cx, *TRY(decode_latin1(cx, bytes.view())), errors);
                        });
        module.function("unicode_escape_decode(data, errors=None, final=True, /)", unescape<Escapes::all>);
        module.function("raw_unicode_escape_decode(data, errors=None, final=True, /)", unescape<Escapes::raw>);
        module.function("escape_decode(data, errors=None, final=True, /)", unescape<Escapes::bytes>);
    }};

}  // namespace
}  // namespace skerry::py
