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
